//! The actions that ask for a loop's branch to be moved, or that read it.

use anyhow::{Context, Result, anyhow, ensure};

use super::{Control, is_halted};
use crate::engine::handover::{proposal, sync};
use crate::engine::reset;
use crate::engine::snapshot::Marker;
use crate::format::job::Refusal;
use crate::format::place::Place;
use crate::format::text;
use crate::query::branch;

impl Control<'_> {
    /// `wanted` is the marker's text.
    pub fn rewind(&self, wanted: &str) -> Result<()> {
        self.ask_for_reset(Marker::Rewind, wanted)
    }

    pub fn restart(&self) -> Result<String> {
        let (id, snapshot) = (self.folder.id, &self.view.snapshot);
        self.ask_for_reset(Marker::Restart, "")?;
        for outdated in [Marker::Rewind, Marker::Cancel, Marker::Pause] {
            self.folder.remove_marker(outdated)?;
        }
        let undo = reset::undo_command(id, snapshot.loop_state.resets + 1);
        Ok(format!("{id}: begins again from {}\nTo undo: {undo}", snapshot.base()))
    }

    fn ask_for_reset(&self, marker: Marker, wanted: &str) -> Result<()> {
        reset::target(marker, wanted, &self.view.snapshot).map_err(explain)?;
        branch::require_private(&self.view.snapshot, &*self.world.git)?;
        self.folder.set_marker(marker, wanted)
    }

    pub fn sync(&self) -> Result<String> {
        let (id, snapshot, state) = (self.folder.id, &self.view.snapshot, &self.view.status.state);
        sync::check(snapshot).map_err(explain)?;
        let base = snapshot.base();
        let is_remote = sync::follows_remote(snapshot);
        if !is_remote && !branch::is_behind(snapshot, &*self.world.git)? {
            return Ok(format!("{id}: its branch has all of {base} already"));
        }
        self.folder.set_marker(Marker::Sync, "")?;
        Ok(if is_halted(state) {
            format!(
                "{id}: {base} is brought in once the loop is no longer {state}; {}",
                self.view.status.hint
            )
        } else if is_remote {
            format!("{id}: bringing in {base}, and what has been pushed to its pull request")
        } else {
            format!("{id}: bringing in {base}")
        })
    }

    pub fn propose(&self, carry: bool) -> Result<String> {
        let (id, status) = (self.folder.id, &self.view.status);
        proposal::check(&self.view.snapshot).map_err(explain)?;
        ensure!(!is_halted(&status.state), "{id} is {}, so nothing is pushed; {}", status.state, status.hint);
        self.folder.set_marker(Marker::Pr, if carry { proposal::CARRY } else { "" })?;
        Ok(format!("{id}: pushing its branch for a pull request"))
    }

    /// A note that quotes lines of the loop's code, since their numbers may be stale by the time it is read.
    pub fn note_at(&self, place: &Place, words: &str) -> Result<String> {
        ensure!(!text::trim(words).is_empty(), "the note is empty");
        let (id, git, path) = (self.folder.id, &*self.world.git, &place.path);
        let (_, code) = branch::trees(&self.view.snapshot, git)?;
        let lag = branch::lag(&self.view.snapshot).map(|lag| format!(" ({lag})")).unwrap_or_default();
        let file = git.read(&code, path)?;
        let file = file.with_context(|| {
            format!("{id} has no file {path}{lag}; give its path from the repository's root")
        })?;
        let lines = place.lines_of(&String::from_utf8_lossy(&file))?;
        let done = self.note(&format!(
            "At {}:\n\n{}\n\n{words}",
            text::code_span(&place.to_string()),
            text::fenced(&lines)
        ))?;
        Ok(if lag.is_empty() { done } else { format!("{done}\nIt quotes{lag}:\n{}", lines.trim_end()) })
    }
}

fn explain(Refusal { reason, hint }: Refusal) -> anyhow::Error {
    anyhow!("{reason}; {hint}")
}
