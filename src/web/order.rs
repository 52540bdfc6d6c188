//! What a control asks for. Each control carries its [`Order`]; the page adds only what was typed.

use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::control::{Control, TaskRef};
use crate::engine::held;
use crate::format::digest::Digest;
use crate::format::term::Term;
use crate::format::turn::Basis;
use crate::format::verdict::Word;
use crate::format::{tasks, text};
use crate::query::inspect::{LoopView, Query};
use crate::world::World;

const SIGNATURE: &str = "the web page";
const STALE: &str = "the loop has changed since the page showed it; look again";

#[derive(Serialize, Deserialize)]
pub struct Order {
    #[serde(rename = "loop")]
    id: String,
    #[serde(flatten)]
    action: Action,
    /// How the loop stood when the page showed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    shown: Option<Digest>,
    #[serde(default, skip_serializing)]
    words: String,
    #[serde(default, skip_serializing)]
    comments: Vec<Comment>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Action {
    Approve {
        seen: Basis,
    },
    Accept {
        seen: Vec<Term>,
    },
    Skip {
        seen: Basis,
    },
    Reject,
    Note,
    Pause,
    PauseNow,
    Resume,
    Start,
    Cancel,
    Merge,
    AbortMerge,
    Propose,
    Sync,
    /// `to` is the marker's text.
    Rewind {
        to: String,
    },
    Restart,
    Remove,
    Mark {
        task: TaskRef,
        state: tasks::State,
    },
}

/// A remark on a line of the diff.
#[derive(Deserialize)]
struct Comment {
    path: String,
    line: usize,
    is_removed: bool,
    /// The line itself, since its number may be stale by the time an agent reads this.
    quote: String,
    words: String,
}

impl Comment {
    fn describe(&self) -> String {
        let place = text::code_span(&format!("{}:{}", self.path, self.line));
        let side = if self.is_removed { "the removed line " } else { "" };
        let quote = text::brief(self.quote.trim(), 200);
        let quote = if quote.is_empty() { quote } else { format!(" ({})", text::code_span(&quote)) };
        format!("At {side}{place}{quote}: {}", self.words.trim())
    }
}

impl Action {
    /// Whether typed words go with it, and whether comments on lines do.
    pub fn takes(&self) -> (bool, bool) {
        match self {
            Self::Reject | Self::Note | Self::Start => (true, true),
            Self::Approve { .. } | Self::Skip { .. } => (true, false),
            _ => (false, false),
        }
    }

    /// Whether it would mean something else once the loop has moved on.
    fn answers_the_state(&self) -> bool {
        use Action::{Approve, Merge, Propose, Reject, Restart, Rewind, Skip, Start};
        matches!(
            self,
            Approve { .. } | Skip { .. } | Reject | Start | Merge | Propose | Rewind { .. } | Restart
        )
    }
}

/// Changes with the loop's state and its work, and as soon as anybody gives a verdict.
fn standing(view: &LoopView) -> Digest {
    let (snapshot, basis) = (&view.snapshot, view.snapshot.basis());
    let unheard: Vec<_> = held::unrecorded(snapshot).map(|file| &file.verdict).collect();
    Digest::of_value(&(&view.status.state, basis.code, basis.spec, snapshot.loop_state.resets, unheard))
}

impl Order {
    pub fn new(view: &LoopView, action: Action) -> Self {
        let shown = action.answers_the_state().then(|| standing(view));
        Self { id: view.snapshot.id.clone(), action, shown, words: String::new(), comments: Vec::new() }
    }

    /// Performs the action, and returns a message for the page to show.
    pub fn carry_out(self, world: &World) -> Result<String> {
        let view = Query::new(world).one(&self.id)?;
        ensure!(self.shown.is_none_or(|shown| shown == standing(&view)), STALE);
        let (control, id) = (Control::new(world, &view)?, &view.snapshot.id);
        let mut remarks = vec![self.words.trim().to_owned()];
        remarks.extend(self.comments.iter().map(Comment::describe));
        let remarks: Vec<_> = remarks.iter().map(String::as_str).filter(|words| !words.is_empty()).collect();
        let agree = |word, seen: Basis| {
            ensure!(seen.same_work(&view.snapshot.basis()), STALE);
            control.say(word, &remarks, SIGNATURE)
        };
        let paused = format!("paused from {SIGNATURE}");
        match self.action {
            Action::Approve { seen } => agree(Word::Done, seen),
            Action::Skip { seen } => agree(Word::Skip, seen),
            Action::Accept { seen } => {
                ensure!(seen == view.decision_context().requirements.held, STALE);
                control.accept()
            }
            Action::Reject => control.say(Word::Continue, &remarks, SIGNATURE),
            Action::Note => control.note(&remarks.join("\n\n")),
            Action::Pause => control.pause(&paused, false),
            Action::PauseNow => control.pause(&paused, true),
            Action::Resume => control.resume(),
            Action::Start => {
                // The note comes first, so that the turn which `start` causes has it.
                if !remarks.is_empty() {
                    control.note(&remarks.join("\n\n"))?;
                }
                control.start()
            }
            Action::Cancel => control.cancel(&format!("cancelled from {SIGNATURE}")),
            Action::Merge => control.merge(),
            Action::AbortMerge => control.abort_merge().map(|()| format!("{id}: the merge is called off")),
            Action::Propose => control.propose(false),
            Action::Sync => control.sync(),
            Action::Rewind { to } => {
                control.rewind(&to).map(|()| format!("{id}: rewinding, and then pausing"))
            }
            Action::Restart => control.restart(),
            Action::Remove => remove(id, world),
            Action::Mark { task, state } => control.mark(&task, state),
        }
    }
}

/// A removal is more than a file: it waits for the daemon to stop the turn. So the page runs the command.
fn remove(id: &str, world: &World) -> Result<String> {
    let mut command = Command::new(crate::keeper::own_program());
    command
        .arg("--repo")
        .arg(&world.store.root)
        .arg("--config")
        .arg(world.store.root.join(&world.store.config_path));
    let output = command.args(["remove", "--", id]).stdin(Stdio::null()).output()?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{}", errors.lines().last().unwrap_or("the loop could not be removed"));
    Ok(String::from_utf8_lossy(&output.stdout).trim_end().to_owned())
}
