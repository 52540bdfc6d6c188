//! Waits until loops have nothing left to run, either acting as their daemon or following the running one.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::output;
use crate::daemon::{self, Mode, Statuses};
use crate::engine::Action;
use crate::format::event::LoggedEvent;
use crate::format::state::{Queued, State};
use crate::format::text;
use crate::query::inspect::{LoopView, Query};
use crate::world::World;
use crate::world::lock::Lock;

const POLL: Duration = Duration::from_millis(100);

/// Shows progress on standard error, and then where each loop stands on standard output.
pub fn until_idle(world: World, only: Option<String>) -> Result<Statuses> {
    let statuses = quietly(world, only)?;
    for (id, status) in statuses.iter().flatten() {
        output::say(text::one_line(&format!("{id}: {}: {}", status.state, status.hint)))?;
    }
    Ok(statuses)
}

/// Like [`until_idle`], but does not print the final statuses.
pub fn quietly(world: World, only: Option<String>) -> Result<Statuses> {
    let (mut offsets, mut idle_at) = (BTreeMap::new(), None);
    let statuses = loop {
        if let Some(lock) = Lock::take(&world.host.private_dir)? {
            break daemon::run(world, Mode::Attend(only), lock)?;
        }
        let query = Query::new(&world);
        let views = query.chosen(only.as_deref())?;
        if offsets.is_empty() {
            tracing::info!("following the daemon that is running; Ctrl-C leaves it at work");
        }
        for id in views.iter().map(|view| &view.snapshot.id) {
            let path = world.store.folder(id).events_path();
            let offset =
                offsets.entry(id.clone()).or_insert_with(|| path.metadata().map_or(0, |it| it.len()));
            // A loop with no events yet has no file.
            let _ = relay_events(&path, offset);
        }
        // One poll can miss both a marker and the turn that has just replaced it, so wait for two polls that agree.
        let turns: u32 = views.iter().map(|view| view.snapshot.loop_state.taken).sum();
        let all_idle = views.iter().all(is_idle) && !is_about_to_begin(&views, &query);
        let before = std::mem::replace(&mut idle_at, all_idle.then_some(turns));
        if all_idle && before == idle_at {
            break Some(views.into_iter().map(|view| (view.snapshot.id, view.status)).collect());
        }
        std::thread::sleep(POLL);
    };
    Ok(statuses)
}

fn is_idle(view: &LoopView) -> bool {
    let settled = if view.snapshot.seen.fault.is_some() {
        !view.decision_context().has_running_turn()
    } else {
        matches!(view.action, Action::Nothing | Action::Refuse(_)) && !view.decision_context().is_busy()
    };
    settled && !view.status.state.is_active()
}

/// Whether any of `views` waits for another loop that the daemon is working on.
fn is_about_to_begin(views: &[LoopView], query: &Query<'_>) -> bool {
    views.iter().any(|view| view.status.state == State::Queued(Queued::After))
        && views
            .iter()
            .flat_map(|view| view.outside.peers.keys())
            .any(|id| query.one(id).is_ok_and(|peer| !is_idle(&peer)))
}

fn relay_events(path: &Path, offset: &mut u64) -> Result<()> {
    let mut file = BufReader::new(fs_err::File::open(path)?);
    file.seek(SeekFrom::Start(*offset))?;
    let mut line = Vec::new();
    while file.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
        *offset += line.len() as u64;
        if let Ok(LoggedEvent { loop_id, event, .. }) = serde_json::from_slice(&line)
            && let Some(message) = event.message
        {
            tracing::info!(loop_id, event = event.event, "{message}");
        }
        line.clear();
    }
    Ok(())
}
