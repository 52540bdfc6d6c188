//! Writes what a turn has settled into the files that people read and edit.

use anyhow::{Context, Result};
use serde_json::json;

use super::Executor;
use crate::disk::Durability;
use crate::engine::reset::{marker_of, undo_command};
use crate::engine::snapshot::Marker;
use crate::engine::{Publication, commit};
use crate::format::digest::Digest;
use crate::format::job::Target;
use crate::format::job::{Entry, Work};
use crate::format::plan::{self, PlanFiles};
use crate::format::tasks::{self, State};
use crate::format::turn::Reset;
use crate::format::turn::{Ending, Request, Turn};
use crate::format::verdict::{Verdict, Word};
use crate::format::{VERSION, judging, text};
use crate::store::plan_edit::plan_edits;
use crate::store::{BeingSaved, Store, to_json};

impl Executor<'_> {
    /// Gives the plan files as they would be had no person touched them since the snapshot.
    pub(super) fn publish(&self, turn: &Turn) -> Result<PlanFiles> {
        let (request, name) = (&turn.request, turn.request.folder());
        let mut files = self.snapshot().plan.files.clone();
        if let (Some(assignment), Some(launch)) = (request.job.assignment(), &request.launch)
            && assignment.plan.is_some()
        {
            let (desk, given) = (self.folder.desk(&name, &launch.desk), self.folder.given(&name)?);
            for edit in plan_edits(&desk, &given, assignment, &turn.outcome.ending) {
                self.edit_plan(&name, &edit.real_name(&files), &mut files, |person| edit.merge(person).text)?;
            }
        }
        if let (Work::Reset { to }, Some(reset)) = (&request.job.work, turn.reset()) {
            self.publish_reset(&name, *to, reset, &mut files)?;
        }
        self.publish_verdict(turn, judging::FILE)?;
        let publications = self.ctx.flow().publications(turn, self.ctx);
        for publication in publications.into_iter().chain(commit::publications(turn)) {
            match publication {
                Publication::File { path, text } => {
                    self.folder.rewrite(&name, &path, |_| Ok(Some(text.clone().into_bytes())))?
                }
                Publication::Verdict { path } => self.publish_verdict(turn, &path)?,
                Publication::Tick { file, key } => self.edit_plan(&name, &file, &mut files, |person| {
                    let (source, list) = (person?, tasks::parse(file.as_ref(), person?));
                    let task =
                        list.tasks.iter().find(|task| task.depth == 0 && task.is_open() && task.key() == key);
                    Some(task.map_or_else(|| source.to_owned(), |task| tasks::set(source, task, State::Done)))
                })?,
                Publication::Spec { id, text } => {
                    let (disk, path) =
                        (&self.world.store.disk, self.world.store.root.join(Store::spec_path(&id)));
                    if disk.stat(&path)?.is_none() {
                        disk.write(&path, text.as_bytes(), Durability::Durable)?;
                    }
                }
            }
        }
        match turn.entry() {
            Some(Entry::Verdict { verdict, .. }) if verdict.verdict == Word::Abort => {
                self.folder.set_marker(Marker::Cancel, "aborted by a verdict\n")?
            }
            Some(Entry::Release { .. }) => self.folder.remove_marker(Marker::Start)?,
            Some(Entry::Sync) => self.folder.remove_marker(Marker::Sync)?,
            Some(Entry::Propose { .. }) => self.folder.remove_marker(Marker::Pr)?,
            Some(Entry::FollowUp { .. }) => self.folder.remove_marker(Marker::FollowUp)?,
            Some(Entry::Decline { marker }) => self.folder.remove_marker(marker.parse()?)?,
            Some(Entry::Import(_)) => self.folder.keep_old_files(&name)?,
            Some(Entry::Merge | Entry::AbortMerge) => self.folder.remove_marker(Marker::Merge)?,
            _ => {}
        }
        if matches!(request.job.work, Work::Setup { .. }) && turn.outcome.ending == Ending::Done {
            self.folder.remove_marker(Marker::Setup)?;
        }
        Ok(files)
    }

    fn publish_reset(&self, turn: &str, to: Target, reset: &Reset, files: &mut PlanFiles) -> Result<()> {
        for name in reset.old_plan.keys().chain(reset.plan.keys()) {
            self.folder
                .rewrite(turn, name, |_| Ok(reset.plan.get(name).map(|text| text.clone().into_bytes())))?;
        }
        files.clone_from(&reset.plan);
        if to != Target::Start {
            let undo = undo_command(self.folder.id, self.loop_state().resets + 1);
            let reason = format!("rewound to iteration {}, which `{undo}` undoes\n", reset.iteration);
            self.folder.set_marker(Marker::Pause, &reason)?;
        }
        self.folder.remove_marker(marker_of(to))
    }

    fn edit_plan(
        &self,
        turn: &str,
        name: &str,
        files: &mut PlanFiles,
        change: impl Fn(Option<&str>) -> Option<String>,
    ) -> Result<()> {
        let path = self.folder.shown.join(name);
        self.folder.rewrite(turn, name, |current| {
            let person = current.map(|bytes| text::decode(&path, bytes)).transpose()?;
            // An editor is saving: it has truncated or moved the file, and not yet written the new one.
            let vanished = person.is_none() && files.contains_key(name);
            if vanished
                || (plan::phase_number(name).is_some()
                    && person.is_some_and(|text| text::trim(text).is_empty()))
            {
                return Err(BeingSaved(path.clone()).into());
            }
            Ok(change(person).map(String::into_bytes))
        })?;
        match change(files.get(name).map(String::as_str)) {
            Some(text) => files.insert(name.to_owned(), text),
            None => files.remove(name),
        };
        Ok(())
    }

    /// Writes the turn's verdict to `name`, unless the file holds a person's verdict that no turn has recorded yet.
    fn publish_verdict(&self, turn: &Turn, name: &str) -> Result<()> {
        let Some(verdict) = turn.delivery().and_then(|delivery| delivery.verdict.as_ref()) else {
            return Ok(());
        };
        let request = &turn.request;
        let (loop_state, bytes) = (self.loop_state(), published_verdict(verdict, request)?);
        let known = |current: &[u8]| {
            let digest = Digest::of(current);
            let recorded = loop_state.recorded.as_ref().is_some_and(|(_, stamp)| stamp.digest == digest);
            recorded || loop_state.published.contains(&digest) || current.trim_ascii().is_empty()
        };
        let replace = |current: Option<&[u8]>| {
            Ok(Some(current.filter(|current| !known(current)).unwrap_or(&bytes).to_vec()))
        };
        self.folder.rewrite(&request.folder(), name, replace)
    }
}

/// The verdict as `verdict.json` shows it. The turn's name makes it unlike any other.
pub(super) fn published_verdict(verdict: &Verdict, request: &Request) -> Result<Vec<u8>> {
    let mut value = json!(verdict);
    let stamps =
        [("by", json!(request.job.role)), ("turn", json!(request.folder())), ("version", json!(VERSION))];
    value
        .as_object_mut()
        .context("a verdict is an object")?
        .extend(stamps.map(|(key, stamp)| (key.to_owned(), stamp)));
    to_json(&value)
}
