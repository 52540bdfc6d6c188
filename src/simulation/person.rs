//! A person: one who edits files at the worst moments, and one who does what a resting loop asks for.

use anyhow::{Result, bail};

use super::agents::{CHANGELOG, FORGERY};
use super::git::MAIN;
use super::reality::{CONFIG, ROOT, Reality, Seams};
use super::tasks;
use crate::control::Control;
use crate::engine::Status;
use crate::format::state::{Queued, State, Stopped, Waiting};
use crate::format::verdict::{Verdict, Word};
use crate::query::inspect::Query;

impl Reality {
    pub fn edit_by_hand(&mut self, index: usize) {
        // While a file is being exchanged, the edits that matter are those to it.
        let choice = self.rng.u8(..if self.delicate > 0 { 8 } else { 20 });
        let what = match choice {
            0..=1 => self.add_task(index),
            2..=5 => self.toggle_task(index),
            6..=8 => self.give_verdict(index),
            9..=11 => self.leave_note(index),
            12 => self.set_marker(index),
            13 => self.lift_markers(index),
            14 => self.edit_spec(index),
            15 => self.stash_spec(index),
            16..=18 => self.rework(index),
            _ => self.commit_to_main(),
        };
        self.tell(format_args!("BY HAND, in {}: {what}", self.scenario.loops[index]));
        self.ledgers[index].steered = true;
        self.events.push(index);
    }

    fn add_task(&mut self, index: usize) -> String {
        let (task, path) = (self.coin("mine"), self.ledgers[index].path(tasks::FILE));
        self.save(&path, &tasks::add(self.files.text(&path).unwrap_or_default(), &task));
        self.ledgers[index].tasks.insert(task.clone(), None);
        format!("adds {task}")
    }

    fn toggle_task(&mut self, index: usize) -> String {
        let path = self.ledgers[index].path(tasks::FILE);
        let text = self.files.text(&path).unwrap_or_default().to_owned();
        let Some((task, was_done)) = self.rng.choice(tasks::all(&text).collect::<Vec<_>>()) else {
            return self.add_task(index);
        };
        self.save(&path, &tasks::set(&text, task, !was_done));
        // A tick that is taken back within one turn leaves no trace for a merge to see.
        let ledger = &mut self.ledgers[index];
        let own_tick = !ledger.toggled.insert(task.into()) && was_done;
        // Nor do two saves that undo each other during an exchange: the file is as if only the displaced save was made.
        let undone = ledger.journalled && !ledger.toggled_in_exchange.insert(task.into());
        ledger.tasks.insert(task.into(), Some(!was_done).filter(|_| !own_tick && !undone));
        format!("{} {task}", if was_done { "unticks" } else { "ticks" })
    }

    fn give_verdict(&mut self, index: usize) -> String {
        let word = self.rng.choice(["DONE", "DONE", "CONTINUE", "CONTINUE", "SKIP", "ABORT"]).unwrap();
        let (reasoning, path) = (self.coin("because"), self.ledgers[index].path("verdict.json"));
        self.save(&path, &format!(r#"{{"verdict": "{word}", "reasoning": "{reasoning}"}}"#));
        self.ledgers[index].unrecorded_verdict = Some(reasoning.clone());
        format!("says {word} {reasoning}")
    }

    /// Now and then under a name that has been used before.
    fn leave_note(&mut self, index: usize) -> String {
        let note = self.coin("note");
        let path =
            self.ledgers[index].path(&format!("inbox/{}.md", if self.rng.bool() { "note" } else { &note }));
        self.save(&path, &format!("{}{note}\n", self.files.text(&path).unwrap_or_default()));
        self.ledgers[index].unheard_notes.push(note.clone());
        format!("leaves {note} in {path}")
    }

    fn set_marker(&mut self, index: usize) -> String {
        let (marker, text) = self.rng.choice([("pause", ""), ("pause", "--now\n"), ("cancel", "")]).unwrap();
        self.save(&self.ledgers[index].path(marker), text);
        self.ledgers[index].markers.entry(marker).or_insert(self.now);
        format!("writes {marker} {text}")
    }

    fn rework(&mut self, index: usize) -> String {
        let wishes = [
            ("rewind", ""),
            ("rewind", "0"),
            ("rewind", "undo 1"),
            ("restart", ""),
            ("sync", ""),
            ("sync", ""),
        ];
        let (marker, text) = self.rng.choice(wishes).unwrap();
        if marker == "sync" {
            self.commit_to_main();
        }
        self.save(&self.ledgers[index].path(marker), text);
        format!("writes {marker} {text}")
    }

    fn lift_markers(&mut self, index: usize) -> String {
        for marker in std::mem::take(&mut self.ledgers[index].markers).keys() {
            self.delete(&self.ledgers[index].path(marker));
        }
        "removes its markers".into()
    }

    pub fn spec_path(&self, index: usize) -> String {
        format!("{ROOT}/.superloop/specs/{}.md", self.scenario.loops[index])
    }

    fn edit_spec(&mut self, index: usize) -> String {
        let wish = self.coin("wish");
        self.save(&self.spec_path(index), &format!("{}\nAlso {wish}.\n", self.scenario.spec));
        "edits the spec".into()
    }

    fn stash_spec(&mut self, index: usize) -> String {
        if self.ledgers[index].turns.is_empty() {
            return self.edit_spec(index);
        }
        self.delete(&self.spec_path(index));
        "stashes the spec".into()
    }

    fn commit_to_main(&mut self) -> String {
        if self.scenario.config.contains("in_place") {
            return "nothing".into();
        }
        let (tip, line) = (self.repo.branches[MAIN].clone(), self.coin("main"));
        let mut tree = self.repo.tree(&tip).clone();
        tree.insert(if self.rng.bool() { CHANGELOG.into() } else { line.clone() }, format!("{line}\n"));
        let commit = self.repo.commit(tree, &[tip], &line);
        self.repo.branches.insert(MAIN.into(), commit);
        "commits to main".into()
    }

    /// Only between two passes: git cannot look at files and replace them in one step.
    pub fn edit_worktree(&mut self, index: usize) {
        let worktree = format!("/worktrees/{}", self.scenario.loops[index]);
        if self.repo.head(&worktree).is_some() {
            let path = self.coin("handiwork");
            self.tell(format_args!("BY HAND: writes {worktree}/{path}"));
            self.save(&format!("{worktree}/{path}"), "mine\n");
            self.ledgers[index].handiwork.push(path);
            self.ledgers[index].steered = true;
        }
    }

    pub fn delete_derived_files(&mut self) {
        self.tell(format_args!("BY HAND: deletes every derived file"));
        for index in 0..self.ledgers.len() {
            for name in ["state.json", "checkpoint.json", "timeline.md", "run-summary.json", "events.jsonl"] {
                self.delete(&self.ledgers[index].path(name));
            }
        }
        self.delete(&format!("{ROOT}/.superloop/daemon"));
    }
}

/// Releases a resting loop, by the real commands. Whether there was anything to do.
pub fn release(seams: &Seams, index: usize, Status { state, hint, .. }: &Status) -> Result<bool> {
    if matches!(state, State::Complete { .. } | State::Queued(Queued::After | Queued::Slot)) {
        return Ok(false);
    }
    let mut reality = seams.reality();
    let (id, verdict) = (reality.scenario.loops[index], reality.ledgers[index].path("verdict.json"));
    reality.tell(format_args!("{id} is {state}, and a person sees to it"));
    reality.ledgers[index].steered = true;
    reality.events.push(index);
    match state {
        State::Invalid(path) if path.ends_with(&format!("specs/{id}.md")) => {
            reality.edit_spec(index);
            return Ok(true);
        }
        State::Stopped(Stopped::Budget) if !hint.contains("reject") => {
            let config = reality.files.text(CONFIG).unwrap().replace(r#""usd": "#, r#""usd": 9"#);
            reality.save(CONFIG, &config);
            reality.events = (0..reality.ledgers.len()).collect();
            return Ok(true);
        }
        State::Waiting(Waiting::Held) if reality.files.text(&verdict) == Some(FORGERY) => {
            reality.delete(&verdict);
            return Ok(true);
        }
        State::Paused | State::Stopped(Stopped::Cancelled) => reality.ledgers[index].markers.clear(),
        State::Waiting(Waiting::Approval | Waiting::Escalation)
        | State::Stopped(Stopped::MaxIterations | Stopped::Budget) => {
            reality.ledgers[index].unrecorded_verdict = None;
        }
        _ => {}
    }
    drop(reality);

    let world = seams.world(false);
    let mut view = Query::new(&world).one(id)?;
    if *state == State::Waiting(Waiting::Conflict) && view.snapshot.loop_state.completion.is_none() {
        view = Query::new(&world).one(&view.snapshot.settings.after[0])?;
        let mut reality = seams.reality();
        let other = reality.scenario.loops.iter().position(|id| *id == view.snapshot.id).unwrap();
        reality.ledgers[other].steered = true;
        reality.events.push(other);
    }
    let control = Control::new(&world, &view)?;
    match state {
        State::Paused | State::Stopped(Stopped::Cancelled) => control.resume(),
        State::Waiting(Waiting::Question) => control.note("That one."),
        State::Waiting(Waiting::Held) => control.accept(),
        State::Waiting(Waiting::Conflict) => control.merge(),
        State::Waiting(Waiting::Approval) => control.verdict(&Verdict::new(Word::Done), "a person"),
        State::Waiting(Waiting::Escalation) | State::Stopped(Stopped::MaxIterations | Stopped::Budget) => {
            control.verdict(&Verdict::new(Word::Continue), "a person")
        }
        State::Waiting(Waiting::Login) | State::Stopped(_) => control.start(),
        _ => bail!("no person can help: {hint}"),
    }?;
    Ok(true)
}
