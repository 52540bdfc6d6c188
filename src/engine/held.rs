//! Holds changes that lower the requirements, if an agent could have made them. The old requirements apply meanwhile.

use std::borrow::Cow;

use jiff::Timestamp;

use super::snapshot::{Live, Marker, Snapshot, TurnStatus, VerdictFile};
use super::{DecisionContext, Status, handover};
use crate::format::launch::{CLOCK_TICK, ChangedFile, Guarded};
use crate::format::settings::GateMode;
use crate::format::state::{State, Waiting};
use crate::format::term::{ProofTerm, Term};
use crate::format::verdict::Word;
use crate::gates::Requirements;

impl<'a> Requirements<'a> {
    pub fn of(snapshot: &'a Snapshot) -> Self {
        let mut requirements = Self::as_written(snapshot);
        let mut written = requirements.terms();
        // A sandboxed turn cannot write these files, so any change during such a turn is a person's.
        let unconfined =
            |live: &&Live| live.request.launch.as_ref().is_none_or(|launch| launch.sandbox.is_none());
        let suspects =
            snapshot.live.iter().filter(unconfined).flat_map(|live| lowered_during(live, snapshot));
        for term in snapshot.loop_state.held.iter().cloned().chain(suspects) {
            let applies = match &term {
                Term::Judgement(digest) => waivers(snapshot).any(|file| file.stamp.digest == *digest),
                // Removing an exception protects more.
                Term::Protect(glob) => !is_exception(glob),
                Term::ProtectList(globs) => !excepts_no_more(&snapshot.settings.protect, globs),
                // A suspect file is held for as long as the branch has it, which `held_suspects` checks below.
                Term::Suspect(_) | Term::Finding(_) => false,
                _ => true,
            };
            if applies && !written.contains(&term) {
                written.push(term.clone());
                requirements.restore(&term);
                // With the mode, the proof's other terms are required again, as far as they were not changed.
                if matches!(term, Term::Proof(ProofTerm::Mode(_))) {
                    written.extend(requirements.terms());
                }
                requirements.held.push(term);
            }
        }
        requirements.held.extend(handover::held_suspects(snapshot));
        requirements
    }

    fn as_written(snapshot: &'a Snapshot) -> Self {
        let (spec, mut settings) = (&snapshot.spec.content, Cow::Borrowed(&*snapshot.settings));
        if settings.tests.mode == GateMode::Disabled {
            settings.to_mut().tests.commands.clear();
        } else if settings.spec_tests
            && let Some(command) = spec.test_command.as_ref()
        {
            settings.to_mut().tests.commands.push(command.clone());
        }
        let criteria = spec.criteria.iter().map(|criterion| criterion.id.clone()).collect();
        let mappings = snapshot.mapping.checks.clone();
        let unchanged = spec.criteria.iter().filter(|it| it.is_unchanged()).map(|it| it.id.clone()).collect();
        let (roles, sealed) = (settings.role_order(), snapshot.sealed.clone());
        Self { roles, settings, criteria, unchanged, sealed, mappings, held: Vec::new() }
    }

    /// The held terms that the `accept` marker accepts. An agent could write an empty marker too, so a marker made
    /// during a turn accepts only the terms that it names. The commands always name them.
    pub fn accepted(&self, snapshot: &Snapshot) -> Vec<Term> {
        let Some(marker) = snapshot.markers.get(&Marker::Accept) else { return Vec::new() };
        let names_some = marker.text.starts_with(ACCEPTS);
        let takes_all = !names_some && !snapshot.live.iter().any(|live| live.spans(marker.changed_at));
        self.held
            .iter()
            .filter(|term| takes_all || marker.text.contains(term.key().as_str()))
            .cloned()
            .collect()
    }
}

const ACCEPTS: &str = "accepts";

/// The text of an `accept` marker that accepts only these terms.
pub fn acceptance(terms: &[Term]) -> String {
    terms.iter().map(|term| format!("{ACCEPTS} {}: {term}\n", term.key())).collect()
}

/// The held changes that may have been made in `config.json`, and so affect other loops too.
pub fn in_config(snapshot: &Snapshot) -> Vec<Term> {
    let turns = snapshot
        .live
        .iter()
        .filter(|live| live.may_have_changed(Guarded::Config, snapshot.config_changed_at));
    let mut terms: Vec<_> = turns.flat_map(|live| lowered_during(live, snapshot)).collect();
    terms.extend(snapshot.loop_state.held_in_config.iter().cloned());
    terms.retain(|term| {
        !matches!(
            term,
            Term::Criterion(_)
                | Term::Judgement(_)
                | Term::Proof(ProofTerm::Unchanged(_) | ProofTerm::Sealed(_))
        )
    });
    if terms.is_empty() {
        return terms;
    }
    Requirements::of(snapshot).held.into_iter().filter(|term| terms.contains(term)).collect()
}

/// Why this loop may not complete or merge: another loop holds a config change that lowers this loop's requirements.
pub fn by_another_loop(ctx: &DecisionContext<'_>) -> Option<Status> {
    let (snapshot, terms) = (ctx.snapshot, ctx.requirements.terms());
    let is_lost = |term: &&Term| !terms.contains(term) && !snapshot.loop_state.has_accepted(term);
    let mut others = ctx.outside.peers.iter().filter(|(id, _)| **id != snapshot.id);
    others.find_map(|(id, peer)| {
        let lost = peer.held_in_config.iter().find(is_lost)?;
        let hint = format!(
            "changed during a turn of {id}: {lost}; if that was you, run `superloop accept {id}`, otherwise put it back"
        );
        Some(Status::new(State::Waiting(Waiting::Held), hint))
    })
}

/// Each `verdict.json` that no turn has published or recorded.
pub fn unrecorded(snapshot: &Snapshot) -> impl Iterator<Item = &VerdictFile> {
    snapshot.verdicts().filter(|file| !snapshot.loop_state.knows(&file.stamp, file.verdict.verdict))
}

fn waivers(snapshot: &Snapshot) -> impl Iterator<Item = &VerdictFile> {
    unrecorded(snapshot).filter(|file| matches!(file.verdict.verdict, Word::Done | Word::Skip))
}

/// The terms that this turn's agent could have lowered, whether or not they are gone.
fn lowered_during(live: &Live, snapshot: &Snapshot) -> Vec<Term> {
    let changed = |kind, at| live.may_have_changed(kind, at);
    let in_spec = changed(Guarded::Spec, snapshot.spec.changed_at);
    let in_config = changed(Guarded::Config, snapshot.config_changed_at);
    let accepted = |term: &Term| {
        snapshot.loop_state.accepted.iter().any(|(turn, it)| *turn > live.request.number && it == term)
    };
    let globs = live.request.terms.iter().filter_map(Term::protected).map(str::to_owned);
    let list = Term::ProtectList(globs.collect());
    let terms = live.request.terms.iter().chain([&list]).filter(|term| match term {
        Term::Criterion(_) | Term::Proof(ProofTerm::Unchanged(_)) => in_spec,
        Term::Proof(ProofTerm::Sealed(_)) => live.started_at.is_some(),
        Term::Mapping(_) => in_spec || in_config || changed(Guarded::Mapping, snapshot.mapping.changed_at),
        _ => in_spec || in_config,
    });
    let was_left = |file: &VerdictFile| {
        live.changed()
            .contains(&ChangedFile { kind: Guarded::Verdict, digest: Some(file.stamp.digest.clone()) })
    };
    let judgement = waivers(snapshot)
        .filter(|file| live.spans(file.changed_at) || was_left(file))
        .map(|file| Term::Judgement(file.stamp.digest.clone()));
    terms.filter(|term| !accepted(term)).cloned().chain(judgement).collect()
}

fn is_exception(glob: &str) -> bool {
    glob.trim_start().starts_with('!')
}

/// Whether no `!` pattern of `new` lifts a protection that `old` gave. A pattern lifts those that come before it.
fn excepts_no_more(new: &[String], old: &[String]) -> bool {
    let lifts = |globs: &[String], exception: &String, glob: &String| {
        let place = |wanted| globs.iter().rposition(|glob| glob == wanted);
        place(glob).is_some() && place(exception) > place(glob)
    };
    let protected = || old.iter().filter(|glob| !is_exception(glob));
    let mut exceptions = new.iter().filter(|glob| is_exception(glob));
    exceptions.all(|it| protected().all(|glob| !lifts(new, it, glob) || lifts(old, it, glob)))
}

impl Live {
    /// Whether this turn's agent could have changed a file of this kind, which last changed `at`.
    fn may_have_changed(&self, kind: Guarded, at: Timestamp) -> bool {
        // A keeper from the first release reports no changed files, so a later save may hide the agent's edit.
        let is_unwatched = self.request.launch.as_ref().is_some_and(|launch| launch.guarded.is_empty());
        self.spans(at)
            || self.changed().iter().any(|file| file.kind == kind)
            || (is_unwatched && self.started_at.is_some_and(|start| start <= at))
    }

    /// The guarded files that the keeper saw change. Empty until the turn has ended.
    fn changed(&self) -> &[ChangedFile] {
        if let TurnStatus::Ended(Some(exit)) = &self.status { &exit.changed } else { &[] }
    }

    /// Whether the turn's processes ran at this moment.
    fn spans(&self, at: Timestamp) -> bool {
        let began = self.started_at.is_some_and(|start| start.duration_since(at) <= CLOCK_TICK);
        match &self.status {
            TurnStatus::Running | TurnStatus::Orphaned => began,
            TurnStatus::Ended(Some(exit)) => began && at <= exit.at,
            TurnStatus::Unstarted | TurnStatus::Ended(None) | TurnStatus::Journalled => false,
        }
    }
}
