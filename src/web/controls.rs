//! The buttons, and what each does. Each button carries its [`Order`]; the page adds only the text that was typed.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::control::{Control, TaskRef};
use crate::engine::snapshot::Marker;
use crate::format::state::{Queued, State, Stopped, Waiting};
use crate::format::tasks;
use crate::format::term::Term;
use crate::format::turn::Basis;
use crate::format::verdict::Word;
use crate::query::inspect::{LoopView, Query};
use crate::render::report::node::{Element, el};
use crate::world::World;

const SIGNATURE: &str = "the web page";
const NOTE: &str = "A note for the next turn";

#[derive(Serialize, Deserialize)]
pub struct Order {
    #[serde(rename = "loop")]
    id: String,
    #[serde(flatten)]
    action: Action,
    #[serde(default, skip_serializing)]
    words: String,
}

/// Actions that lower the requirements carry what the page showed, so that a stale page cannot agree to anything else.
#[derive(Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
enum Action {
    Approve { seen: Basis },
    Accept { seen: Vec<Term> },
    Skip { seen: Basis },
    Reject,
    Note,
    Pause,
    Resume,
    Start,
    Mark { task: TaskRef, state: tasks::State },
}

impl Order {
    /// Performs the action, and returns a message for the page to show.
    pub fn carry_out(self, world: &World) -> Result<String> {
        const STALE: &str = "the loop has changed since the page showed it; look again";
        let view = Query::new(world).one(&self.id)?;
        let (control, words) = (Control::new(world, &view)?, self.words.trim());
        let agree = |word, seen: Basis| {
            ensure!(seen.same_work(&view.snapshot.basis()), STALE);
            control.say(word, &[words], SIGNATURE)
        };
        match self.action {
            Action::Approve { seen } => agree(Word::Done, seen),
            Action::Skip { seen } => agree(Word::Skip, seen),
            Action::Accept { seen } => {
                ensure!(seen == view.decision_context().requirements.held, STALE);
                control.accept()
            }
            Action::Reject => control.say(Word::Continue, &[words], SIGNATURE),
            Action::Note => control.note(words),
            Action::Pause => control.pause(&format!("paused from {SIGNATURE}"), false),
            Action::Resume => control.resume(),
            Action::Start => control.start(),
            Action::Mark { task, state } => control.mark(&task, state),
        }
    }
}

fn ordering(element: Element, view: &LoopView, action: Action) -> Element {
    let order = Order { id: view.snapshot.id.clone(), action, words: String::new() };
    element.set("data-order", serde_json::to_string(&order).unwrap_or_default())
}

/// Makes a click on a task's checkbox toggle the task.
pub fn wire(view: &LoopView, checkbox: Element, task: TaskRef) -> Element {
    let done = checkbox.attributes.contains_key("checked");
    ordering(
        checkbox,
        view,
        Action::Mark { task, state: if done { tasks::State::Open } else { tasks::State::Done } },
    )
}

/// Draws the controls. Every state uses the same text box, so that half-typed text survives a change of state.
pub fn draw(view: &LoopView) -> Element {
    let (ctx, state, seen) = (view.decision_context(), &view.status.state, || view.snapshot.basis());
    let note = || ("Send note", Action::Note);
    let (prompt, mut offers) = match state {
        State::Waiting(Waiting::Question) => ("Your answer", vec![("Answer", Action::Note)]),
        State::Waiting(Waiting::Approval) => (
            "A reason, or what to change",
            vec![("Approve", Action::Approve { seen: seen() }), ("Reject", Action::Reject)],
        ),
        State::Waiting(Waiting::Escalation) => (
            "What the next attempt should do",
            vec![("Try again", Action::Reject), ("Skip the step", Action::Skip { seen: seen() })],
        ),
        State::Stopped(Stopped::MaxIterations | Stopped::Budget) => {
            ("What the next round should do", vec![("One more round", Action::Reject)])
        }
        State::Complete { .. } => ("What is still wrong", vec![("Reopen", Action::Reject)]),
        State::Queued(Queued::Draft | Queued::Typing) => (NOTE, vec![("Start now", Action::Start), note()]),
        State::Waiting(Waiting::Login)
        | State::Stopped(Stopped::Stuck | Stopped::RunnerFailed | Stopped::SetupFailed) => {
            (NOTE, vec![("Try again", Action::Start), note()])
        }
        _ => (NOTE, vec![note()]),
    };
    if !ctx.requirements.held.is_empty() {
        offers.insert(0, ("Accept what is held", Action::Accept { seen: ctx.requirements.held.clone() }));
    }
    if ctx.has(Marker::Pause) || ctx.has(Marker::Cancel) {
        offers.insert(0, ("Resume", Action::Resume));
    } else if !state.is_complete() {
        offers.push(("Pause", Action::Pause));
    }
    let buttons = offers.into_iter().enumerate().map(|(index, (label, action))| {
        let leads = index == 0 && (state.needs_person() || matches!(action, Action::Resume));
        let worded =
            matches!(action, Action::Approve { .. } | Action::Skip { .. } | Action::Reject | Action::Note);
        let button = el("button").key(label).class(if leads { "primary" } else { "" });
        ordering(button.set_if(worded, "data-worded", "").with(label), view, action)
    });
    let words = el("textarea").set("id", "words").set("data-draft", &view.snapshot.id).set("rows", 1);
    el("div.controls")
        .key("controls")
        .with(words.set("placeholder", prompt).set("aria-label", prompt))
        .all(buttons)
}
