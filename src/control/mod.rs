//! The actions behind commands and buttons. Each function only writes the file that a person would write, so it
//! works with the daemon down. Most return a line to show.

mod branch;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::disk::Durability;
use crate::engine::snapshot::Marker;
use crate::engine::{PARKED, PAUSE_NOW, Status, handover, held};
use crate::format::digest::Digest;
use crate::format::settings::OnComplete;
use crate::format::state::{State, Stopped};
use crate::format::term::Term;
use crate::format::text::some_of;
use crate::format::tree::Presence;
use crate::format::verdict::{Issue, Verdict, Word};
use crate::format::{judging, tasks, text};
use crate::query::inspect::LoopView;
use crate::store::{Folder, to_json};
use crate::world::World;

const NOT_TODAY: &str = "but today's budget is spent, so no agent is called yet";

pub struct Control<'a> {
    world: &'a World,
    view: &'a LoopView,
    folder: Folder<'a>,
}

/// A task as somebody saw it, perhaps a while ago.
#[derive(Clone, Serialize, Deserialize)]
pub struct TaskRef {
    pub file: String,
    /// The task's key.
    pub text: String,
    /// How many tasks of the file had that key. If several did, `line` tells them apart.
    pub twins: usize,
    pub line: usize,
}

impl<'a> Control<'a> {
    pub fn new(world: &'a World, view: &'a LoopView) -> Result<Self> {
        world.store.prepare()?;
        Ok(Self { world, view, folder: world.store.folder(&view.snapshot.id) })
    }

    /// A verdict with a person's words: open issues if it is `CONTINUE`, and otherwise its reasoning.
    pub fn say(&self, word: Word, words: &[&str], by: &str) -> Result<String> {
        let words = words.iter().copied().filter(|words| !words.trim().is_empty());
        let verdict = match word {
            Word::Continue => {
                Verdict { open_issues: words.map(Issue::plain).collect(), ..Verdict::new(word) }
            }
            _ => Verdict { reasoning: words.collect(), ..Verdict::new(word) },
        };
        self.verdict(&verdict, by)
    }

    pub fn verdict(&self, verdict: &Verdict, by: &str) -> Result<String> {
        let (id, snapshot) = (self.folder.id, &self.view.snapshot);
        if verdict.verdict == Word::Done {
            ensure!(!self.view.status.state.is_complete(), "{id} is complete already");
            ensure!(snapshot.has_begun(), "{id} has done nothing yet that could be approved");
        }
        let unheard = held::unrecorded(snapshot).find(|file| file.stamp.copy.is_none());
        let mut document = json!(verdict.after(unheard.map(|file| &file.verdict)));
        // The time makes it a new verdict even if the words are the last one's.
        document["by"] = json!(format!("{by} at {}", self.world.now()));
        let bytes = to_json(&document)?;
        ensure_fits("verdict", bytes.len())?;
        self.folder.write(judging::FILE, &bytes, Durability::Durable)?;
        if matches!(verdict.verdict, Word::Done | Word::Skip) {
            self.add_acceptance(&[Term::Judgement(Digest::of(&bytes))])?;
        }
        let ctx = self.view.decision_context();
        let objection =
            ctx.flow().objects_to(verdict, &ctx).map(|it| format!(", but {}; {}", it.reason, it.hint));
        let waits = verdict.verdict == Word::Continue && self.view.is_out_of_daily_budget();
        let objection = objection.or_else(|| waits.then(|| format!(", {NOT_TODAY}")));
        Ok(format!("{id}: you said {}{}", verdict.verdict, objection.unwrap_or_default()))
    }

    pub fn note(&self, words: &str) -> Result<String> {
        ensure!(!text::trim(words).is_empty(), "the note is empty");
        ensure_fits("note", words.len())?;
        let path = self.folder.add_note(words, self.world.now())?;
        let (id, state) = (self.folder.id, &self.view.status.state);
        let merges_by_itself = self.view.snapshot.on_complete() == OnComplete::Merge;
        let fate = if is_over(state) {
            format!("no turn will read it while the loop is {state}")
        } else if self.view.snapshot.loop_state.completion.is_some() && !merges_by_itself {
            format!("the loop is complete, so no turn may read it; `superloop reject {id}` reopens it")
        } else {
            "the next turn gets it".into()
        };
        Ok(format!("{id}: left {}; {fate}", path.display()))
    }

    /// Ticks or unticks a task, unless the file has changed so that another could be meant.
    pub fn mark(&self, seen: &TaskRef, state: tasks::State) -> Result<String> {
        let path = self.folder.shown.join(&seen.file);
        let stale = || format!("{} no longer has that task where it was; look again", path.display());
        ensure!(self.view.snapshot.plan.phases.iter().any(|phase| phase.name == seen.file), stale());
        self.folder.edit(&seen.file, |bytes| {
            let source = text::decode(&path, bytes.with_context(stale)?)?;
            let mut twins = tasks::parse(&path, source).tasks;
            twins.retain(|task| task.key() == seen.text);
            let task = twins.iter().find(|task| twins.len() == 1 || task.line == seen.line);
            ensure!(twins.len() == seen.twins, stale());
            let task = task.with_context(stale)?;
            Ok(Some(tasks::set(source, task, state).into_bytes()))
        })?;
        let verb = if state == tasks::State::Done { "ticked" } else { "unticked" };
        Ok(format!("{}: {verb} \"{}\"", self.folder.id, text::shorten(&seen.text, 60)))
    }

    pub fn pause(&self, reason: &str, now: bool) -> Result<String> {
        let marker = if now { format!("{reason}\n{PAUSE_NOW}\n") } else { format!("{reason}\n") };
        self.folder.set_marker(Marker::Pause, &marker)?;
        let when = match (self.view.decision_context().is_busy(), now) {
            (false, _) => "paused",
            (true, true) => "pausing; the running turn is being stopped, and its work is kept",
            (true, false) => "pauses when the running turn has finished",
        };
        Ok(format!("{}: {when}", self.folder.id))
    }

    pub fn resume(&self) -> Result<String> {
        let ctx = self.view.decision_context();
        if !ctx.has(Marker::Pause) && !ctx.has(Marker::Cancel) {
            return self.start();
        }
        self.unpause()?;
        self.folder.remove_marker(Marker::Cancel)?;
        Ok(format!("{}: resumed", self.folder.id))
    }

    pub fn cancel(&self, reason: &str) -> Result<String> {
        self.folder.set_marker(Marker::Cancel, &format!("{reason}\n"))?;
        Ok(format!("{0}: cancelled; its work is kept, and `superloop resume {0}` goes on", self.folder.id))
    }

    pub fn start(&self) -> Result<String> {
        self.folder.set_marker(Marker::Start, "")?;
        self.folder.remove_marker(Marker::Pause)?;
        let status = &self.view.status;
        let shelved = self.view.snapshot.horizons.values().any(|status| status.holds_loops());
        let unmoved = shelved || is_over(&status.state) || matches!(status.state, State::Invalid(_));
        let fate = if unmoved {
            format!("still {}: {}", status.state, status.hint)
        } else if self.view.is_out_of_daily_budget() {
            format!("started, {NOT_TODAY}")
        } else {
            "started".into()
        };
        Ok(format!("{}: {fate}", self.folder.id))
    }

    /// Lifts a pause that the daemon made, but not one that a person made.
    pub fn unpark(&self) -> Result<()> {
        match self.view.snapshot.markers.get(&Marker::Pause) {
            Some(marker) if marker.text.starts_with(PARKED) => self.unpause(),
            _ => Ok(()),
        }
    }

    fn unpause(&self) -> Result<()> {
        // Without `start`, a daemon that has not seen the spec yet would park it again.
        if self.view.snapshot.loop_state.taken == 0 && !self.view.snapshot.settings.draft {
            self.folder.set_marker(Marker::Start, "")?;
        }
        self.folder.remove_marker(Marker::Pause)
    }

    pub fn accept(&self) -> Result<String> {
        let held = self.view.decision_context().requirements.held;
        if held.is_empty() {
            return Ok(format!("{}: nothing is held", self.folder.id));
        }
        self.add_acceptance(&held)?;
        Ok(format!("{}: accepted {}", self.folder.id, some_of(&held, 10)))
    }

    /// Adds `terms` to the `accept` marker, keeping the terms in it that the daemon has yet to record.
    fn add_acceptance(&self, terms: &[Term]) -> Result<()> {
        let earlier = self.view.decision_context().requirements.accepted(&self.view.snapshot);
        self.folder.set_marker(Marker::Accept, &held::acceptance(&[terms, &earlier].concat()))
    }

    pub fn merge(&self) -> Result<String> {
        let (id, snapshot) = (self.folder.id, &self.view.snapshot);
        let (base, Status { state, hint, .. }) = (snapshot.base(), &self.view.status);
        ensure!(
            snapshot.loop_state.completion.is_some(),
            "{id} is {state}, and only a complete loop is merged; see `superloop why {id}`"
        );
        let branch = snapshot.branch().with_context(|| format!("{id} has no branch to merge"))?;
        match &snapshot.presence {
            Some(Presence::Merged(_)) => return Ok(format!("{id}: merged into {base} already")),
            Some(Presence::Empty) => return Ok(format!("{id}: {} has nothing to merge", branch.name)),
            Some(Presence::Reverted(commit)) => bail!("{id}: {}", handover::reverted(base, commit)),
            Some(Presence::Absent | Presence::Partial) | None => {}
        }
        // Otherwise the marker would stay, and start an unexpected merge when the loop resumes.
        ensure!(!is_halted(state), "{id} is {state}, so nothing is merged; {hint}");
        self.folder.set_marker(Marker::Merge, "")?;
        Ok(format!("{id}: merging into {base}"))
    }

    /// Takes back a request to merge that has not been carried out.
    pub fn abort_merge(&self) -> Result<()> {
        let snapshot = &self.view.snapshot;
        if snapshot.loop_state.handover.is_under_way() || !snapshot.live.is_empty() {
            self.folder.set_marker(Marker::Merge, handover::ABORT)
        } else {
            self.folder.remove_marker(Marker::Merge)
        }
    }
}

/// A larger file could not be read, and would make the loop invalid.
fn ensure_fits(what: &str, bytes: usize) -> Result<()> {
    let most = text::MAX_FILE_BYTES >> 20;
    ensure!(
        bytes < text::MAX_FILE_BYTES,
        "the {what} is over {most} MB; put the text in a file, and name that"
    );
    Ok(())
}

/// Whether neither a note nor `start` can get the loop going.
fn is_over(state: &State) -> bool {
    matches!(
        state,
        State::Complete { .. }
            | State::Stopped(Stopped::MaxIterations | Stopped::Budget | Stopped::Cancelled)
    )
}

/// Whether a person or a broken file keeps the loop from doing anything.
pub fn is_halted(state: &State) -> bool {
    matches!(state, State::Paused | State::Invalid(_) | State::Stopped(Stopped::Cancelled))
}
