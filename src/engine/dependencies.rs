//! `after`: the loops that a loop waits for.

use std::collections::{BTreeMap, BTreeSet};

use super::snapshot::Peer;
use super::{DecisionContext, Status};
use crate::format::problem::Problem;
use crate::format::state::{Queued, State};
use crate::format::text::some_of;
use crate::format::tree::LoopBranch;

/// Why the loop may not begin yet, if it may not.
pub fn check(ctx: &DecisionContext<'_>) -> Result<Option<Status>, Problem> {
    let (snapshot, peers) = (ctx.snapshot, &ctx.outside.peers);
    let after = &ctx.requirements.settings.after;
    let problem = |message: String, hint: &str| {
        let line = snapshot.spec.content.line_of("after");
        Problem::error(&snapshot.spec.path, line.unwrap_or(1), message, hint)
    };
    if let Some(path) = way_back(&snapshot.id, after, peers) {
        return Err(problem(
            format!("`after` forms a cycle: {}", path.join(" -> ")),
            "remove one of these from `after`",
        ));
    }
    if let Some(unknown) = after.iter().find(|id| !peers.contains_key(*id)) {
        return Err(problem(
            format!("`after` names `{unknown}`, and there is no such loop"),
            "add that spec, or correct the name",
        ));
    }
    let unfinished: Vec<_> =
        after.iter().filter(|id| peers.get(*id).is_none_or(|peer| !peer.complete)).collect();
    let hint = format!(
        "begins when {} has completed; `superloop why {}` says what that waits for",
        some_of(&unfinished, 5),
        unfinished.first().map_or("", |id| id.as_str())
    );
    Ok((!unfinished.is_empty()).then(|| Status::new(State::Queued(Queued::After), hint)))
}

/// The branches of the loops that `after` leads to, directly or not, each after those that it builds on.
pub fn branches<'a>(after: &'a [String], peers: &'a BTreeMap<String, Peer>) -> Vec<&'a LoopBranch> {
    let (mut visited, mut found) = (BTreeSet::new(), Vec::new());
    let mut path = vec![(None, after.iter())];
    while let Some((_, remaining)) = path.last_mut() {
        match remaining.next() {
            Some(next) if visited.insert(next) => {
                path.extend(peers.get(next).map(|peer| (peer.work.as_ref(), peer.after.iter())))
            }
            Some(_) => {}
            None => found.extend(path.pop().and_then(|(work, _)| work)),
        }
    }
    found
}

/// A chain of `after` that leads from `id` to itself.
fn way_back<'a>(id: &'a str, after: &'a [String], peers: &'a BTreeMap<String, Peer>) -> Option<Vec<&'a str>> {
    let mut visited = BTreeSet::new();
    let mut path = vec![(id, after.iter())];
    while let Some((_, remaining)) = path.last_mut() {
        match remaining.next() {
            Some(next) if next == id => {
                return Some(path.iter().map(|(name, _)| *name).chain([id]).collect());
            }
            Some(next) if visited.insert(next) => {
                path.extend(peers.get(next).map(|peer| (next.as_str(), peer.after.iter())))
            }
            Some(_) => {}
            None => drop(path.pop()),
        }
    }
    None
}
