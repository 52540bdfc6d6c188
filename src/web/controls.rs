//! Which controls a loop has in each state, and what each says before it spends money or takes work away.

use super::order::{Action, Order};
use crate::control::TaskRef;
use crate::engine::handover::{proposal, sync};
use crate::engine::reset;
use crate::engine::snapshot::Marker;

use crate::format::state::{Queued, State, Stopped, Waiting};
use crate::format::tasks;
use crate::format::tree::Presence;
use crate::query::inspect::LoopView;
use crate::render::report::node::{Element, el, section};
use crate::render::report::story::Controls;

const NOTE: &str = "A note for the next turn";
const REWINDS_OFFERED: usize = 3;

struct Offer {
    label: String,
    action: Action,
    /// What the person has to confirm.
    warning: Option<String>,
}

fn offer(label: impl Into<String>, action: Action) -> Offer {
    Offer { label: label.into(), action, warning: None }
}

impl Offer {
    fn after(self, warning: impl Into<String>) -> Self {
        Self { warning: Some(warning.into()), ..self }
    }

    fn draw(self, view: &LoopView) -> Element {
        // One element serves both, so that it keeps the focus.
        let key = if matches!(self.action, Action::Resume) { "Pause" } else { &self.label };
        let (words, comments) = self.action.takes();
        let button =
            el("button").key(key).set_if(words, "data-worded", "").set_if(comments, "data-commented", "");
        self.attach(button.with(&self.label), view)
    }

    fn attach(&self, mut element: Element, view: &LoopView) -> Element {
        if let Some(warning) = &self.warning {
            element = element.set("data-warning", warning).set("data-label", &self.label);
        }
        element.set(
            "data-order",
            serde_json::to_string(&Order::new(view, self.action.clone())).unwrap_or_default(),
        )
    }
}

/// Makes a click on a task's checkbox toggle the task.
pub fn wire(view: &LoopView, checkbox: Element, task: TaskRef) -> Element {
    let done = checkbox.attributes.contains_key("checked");
    let mark = offer(
        "Untick",
        Action::Mark { task, state: if done { tasks::State::Open } else { tasks::State::Done } },
    );
    let reopens =
        done && matches!(view.status.state, State::Complete { .. } | State::Waiting(Waiting::Approval));
    if reopens { mark.after(pays("An open task sends the loop round again.", view)) } else { mark }
        .attach(checkbox, view)
}

pub fn draw(view: &LoopView, has_remote: bool) -> Controls {
    let held = view.decision_context().requirements.held;
    let accept = (!held.is_empty()).then(|| offer("Accept what is held", Action::Accept { seen: held }));
    let others: Vec<_> = others(view).into_iter().map(|offer| offer.draw(view)).collect();
    let more = el("details.others")
        .key("more")
        .with(el("summary").with("More"))
        .with(el("div.controls").all(others));
    let comments = el("div").set("id", "comments").set("data-own", "");
    let advice = el("p.quiet")
        .with("Choose a line of the diff to comment on it. Comments are sent together, with your words.");
    Controls {
        steering: Some(el("div.stack").key("steering").with(bar(view, has_remote, "words")).with(more)),
        accept: accept.map(|offer| offer.draw(view).class("primary")),
        review: Some(section("review", "Your review", "").with(advice).with(comments).with(bar(
            view,
            has_remote,
            "review-words",
        ))),
    }
}

/// Every state uses the same text box, so that half-typed text survives a change of state.
fn bar(view: &LoopView, has_remote: bool, id: &'static str) -> Element {
    let (ctx, state) = (view.decision_context(), &view.status.state);
    let (prompt, mut offers) = next_steps(view);
    offers.retain(|offer| has_remote || !matches!(offer.action, Action::Propose));
    if ctx.has(Marker::Pause) || ctx.has(Marker::Cancel) {
        let warning = view.snapshot.loop_state.completion.is_none().then(|| pays("The loop goes on.", view));
        offers.push(Offer { warning, ..offer("Resume", Action::Resume) });
    } else if !state.is_complete() {
        offers.push(offer("Pause", Action::Pause));
    }
    let buttons = offers.into_iter().enumerate().map(|(index, offer)| {
        let leads = match offer.action {
            Action::Resume | Action::Merge => true,
            Action::Pause => false,
            _ => index == 0 && state.needs_person() && ctx.requirements.held.is_empty(),
        };
        offer.draw(view).class(if leads { "primary" } else { "" })
    });
    let words = el("textarea").set("id", id).set("data-draft", &view.snapshot.id).set("rows", 1);
    el("div.controls")
        .key("controls")
        .with(words.set("placeholder", prompt).set("aria-label", prompt))
        .all(buttons)
}

/// What to type, and what the state calls for.
fn next_steps(view: &LoopView) -> (&'static str, Vec<Offer>) {
    let (snapshot, seen) = (&view.snapshot, || view.snapshot.basis());
    let note = || offer("Send note", Action::Note);
    let again = |label, action| {
        offer(label, action).after(pays("The agents get your words, and go round again.", view))
    };
    let is_finished = snapshot.loop_state.completion.is_some();
    match &view.status.state {
        State::Waiting(Waiting::Question) => {
            let answer =
                offer("Answer", Action::Note).after(pays("The agent gets your answer, and goes on.", view));
            ("Your answer", vec![answer])
        }
        State::Waiting(Waiting::Approval) => (
            "A reason, or what to change",
            vec![offer("Approve", Action::Approve { seen: seen() }), again("Reject", Action::Reject)],
        ),
        State::Waiting(Waiting::Held) => ("What to change instead", vec![again("Reject", Action::Reject)]),
        State::Waiting(Waiting::Escalation) => {
            let skip = offer("Skip the step", Action::Skip { seen: seen() });
            let skip =
                skip.after(pays("The step counts as skipped, and the loop goes on to the next.", view));
            ("What the next attempt should do", vec![again("Try again", Action::Reject), skip])
        }
        State::Waiting(Waiting::Conflict) if is_finished => (
            "What is still wrong",
            hand_over(view).into_iter().chain([again("Reopen", Action::Reject)]).collect(),
        ),
        State::Waiting(Waiting::Conflict) => {
            (NOTE, vec![offer("Go on", Action::Start).after(pays("The loop goes on as it is.", view))])
        }
        // A round is bought from the loop's own budget, and would not pay for a merge.
        State::Stopped(Stopped::MaxIterations | Stopped::Budget)
            if view.is_out_of_daily_budget() || is_finished =>
        {
            (NOTE, vec![note()])
        }
        State::Stopped(Stopped::MaxIterations | Stopped::Budget) => {
            let round = offer("One more round", Action::Reject)
                .after(pays("The loop gets one round beyond its limit.", view));
            ("What the next round should do", vec![round])
        }
        State::Complete { .. } => (
            "What is still wrong",
            hand_over(view).into_iter().chain([again("Reopen", Action::Reject)]).collect(),
        ),
        State::Queued(Queued::Draft | Queued::Typing) => (
            NOTE,
            vec![offer("Start now", Action::Start).after(pays("Agents begin to work on the spec.", view))],
        ),
        State::Waiting(Waiting::Login)
        | State::Stopped(Stopped::Stuck | Stopped::RunnerFailed | Stopped::SetupFailed) => {
            ("Advice for the next turn", vec![again("Try again", Action::Start)])
        }
        _ => (NOTE, vec![note()]),
    }
}

/// The ways in which finished work reaches the base.
fn hand_over(view: &LoopView) -> Vec<Offer> {
    let (snapshot, base) = (&view.snapshot, view.snapshot.base());
    let Some(branch) =
        snapshot.branch().filter(|_| matches!(snapshot.presence, Some(Presence::Absent | Presence::Partial)))
    else {
        return Vec::new();
    };
    let merge = offer("Merge", Action::Merge).after(format!(
        "This merges {} into {base}. If {base} has moved, the tests run again, and a conflict pays for an agent's turn.",
        branch.name
    ));
    let label =
        if snapshot.link.pull_request.is_some() { "Update the pull request" } else { "Open a pull request" };
    let propose =
        offer(label, Action::Propose).after(format!("This pushes {}, where others can see it.", branch.name));
    [merge].into_iter().chain(proposal::check(snapshot).is_ok().then_some(propose)).collect()
}

/// The controls that no state calls for.
fn others(view: &LoopView) -> Vec<Offer> {
    let (snapshot, ctx, base) = (&view.snapshot, view.decision_context(), view.snapshot.base());
    let mut offers = Vec::new();
    if ctx.is_busy() {
        offers.push(
            offer("Pause at once", Action::PauseNow).after(
                "The running turn is stopped. Its work is kept, and it is paid for again on resuming.",
            ),
        );
    }
    if !view.status.state.is_complete() && !ctx.has(Marker::Cancel) {
        offers.push(
            offer("Cancel the loop", Action::Cancel)
                .after("A running turn is stopped, and no other starts. The work is kept."),
        );
    }
    if ctx.has(Marker::Merge) {
        offers.push(offer("Call off the merge", Action::AbortMerge));
    }
    if sync::check(snapshot).is_ok() {
        let warning = format!(
            "This brings {base} into the loop's branch, and runs the tests again. A conflict pays for an agent's turn."
        );
        offers.push(offer(format!("Sync with {base}"), Action::Sync).after(warning));
    }
    if reset::require_branch(Marker::Rewind, snapshot).is_ok() && !snapshot.loop_state.was_handed_over {
        for kept in (0..snapshot.iteration()).rev().take(REWINDS_OFFERED) {
            let (label, lost) = match kept {
                0 => ("Rewind to the start".to_owned(), "All code and ticks".to_owned()),
                _ => (
                    format!("Rewind to iteration {kept}"),
                    format!("The code and ticks after iteration {kept}"),
                ),
            };
            let rewind = offer(label, Action::Rewind { to: kept.to_string() });
            offers.push(
                rewind.after(format!("{lost} are taken away, and the loop pauses. This can be undone.")),
            );
        }
        let warning = pays(
            &format!(
                "The code, plan and tasks are taken away, which can be undone. The loop begins again from {base}."
            ),
            view,
        );
        offers.push(offer("Restart", Action::Restart).after(warning));
        if let resets @ 1.. = snapshot.loop_state.resets {
            let undo =
                offer("Undo the last rewind or restart", Action::Rewind { to: format!("undo {resets}") });
            offers.push(
                undo.after("The work from before it comes back, in place of what has been done since."),
            );
        }
    }
    offers.push(
        offer("Remove", Action::Remove).after(
            "The loop's spec, folder, worktree and branch are taken away. A command brings them back.",
        ),
    );
    offers
}

fn pays(effect: &str, view: &LoopView) -> String {
    let (spend, iterations) = (view.snapshot.loop_state.spend, view.snapshot.iteration().max(1));
    let each =
        spend.cost_usd.map(|usd| format!(", about ${:.2} an iteration so far", usd / f64::from(iterations)));
    let when = if view.is_out_of_daily_budget() {
        " Today's budget is spent, so that waits until tomorrow."
    } else {
        ""
    };
    format!("{effect} This pays for agent turns{}.{when}", each.unwrap_or_default())
}
