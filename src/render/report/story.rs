//! The sections that describe one loop: its current state, then its history.

use anyhow::Result;

use super::node::{Element, Node, el, section, sentence};
use super::plot::Series;
use super::tasks::Wire;
use super::{Medium, changes, chart, inherited, markdown, tasks, turns};
use crate::engine::{Condition, DecisionContext};
use crate::format::job::Work;
use crate::format::problem::Problem;
use crate::format::proof::CheckOutcome;
use crate::format::state::{State, Stopped, Waiting};
use crate::format::{plan, text};
use crate::query::inspect::{LoopView, Query};
use crate::render::receipt::{self, Receipt};
use crate::render::status::{LoopStatus, plan_in_progress};
use crate::render::terminal::span;
use crate::render::timeline::{Timeline, short_time};
use crate::render::why;
use crate::store::Folder;
use crate::world::World;

/// The parts that change only when a turn ends, and that are expensive to read.
#[derive(Clone)]
pub struct Past {
    receipt: Option<Element>,
    /// What the loop made, if that is a document.
    result: Option<Element>,
    failures: Option<Element>,
    scores: Option<Series>,
    changes: Option<Element>,
    pub turns: Option<Element>,
    pub inherited: Option<Element>,
    /// How many turns were left out.
    pub earlier: usize,
}

impl Past {
    pub fn read(world: &World, view: &LoopView, most_turns: usize, medium: Medium) -> Result<Self> {
        let folder = world.store.folder(&view.snapshot.id);
        let timeline = Timeline::read(&folder, most_turns)?;
        let ctx = view.decision_context();
        let is_finished = view.snapshot.loop_state.completion.is_some()
            || matches!(view.status.state, State::Waiting(Waiting::Approval | Waiting::Held));
        Ok(Self {
            receipt: (receipt::is_due(&ctx)
                || is_finished && view.snapshot.changes_code() && view.snapshot.git_state.is_some())
            .then(|| Receipt::read(world, &ctx).ok())
            .flatten()
            .as_ref()
            .map(draw_receipt),
            scores: Series::of_verdicts(&timeline),
            result: ctx.flow().handed_on().and_then(|name| {
                let words = turns::prose("", &folder.text(name)?)?;
                Some(section("result", "Result", view.snapshot.path(name)).with(words))
            }),
            failures: failures(&timeline, &folder, view, medium),
            changes: changes::draw(&*world.git, &view.snapshot, medium),
            turns: turns::ended(&timeline, &folder, view, medium),
            inherited: inherited::draw(&folder),
            earlier: timeline.earlier,
        })
    }
}

/// What the page adds to the story.
#[derive(Default)]
pub struct Controls {
    pub steering: Option<Element>,
    /// Accepts what is held.
    pub accept: Option<Element>,
    /// Ends a review, below the diff.
    pub review: Option<Element>,
}

/// The output of each gate whose latest run failed.
fn failures(timeline: &Timeline, folder: &Folder<'_>, view: &LoopView, medium: Medium) -> Option<Element> {
    let red = view.snapshot.loop_state.gates.iter().filter(|(_, result)| !result.report.ok);
    let outputs = red.filter_map(|(name, result)| {
        let mut turns = timeline.moments.iter().rev().map(|moment| &moment.turn);
        let turn = turns.find(|turn| matches!(&turn.job().work, Work::Gate { gate, .. } if gate == name))?;
        let heading = el("h3").with(format!("{}: {}", name.name(), result.report.summary));
        Some(el("div").key(name.name()).with(heading).with(turns::failure(turn, folder, medium)?))
    });
    let outputs: Vec<_> = outputs.collect();
    (!outputs.is_empty()).then(|| section("failures", "What failed", "").all(outputs))
}

/// Builds the loop's sections. The web page passes `controls` and makes tasks clickable; the report does neither.
pub fn tell(query: &Query<'_>, view: &LoopView, past: Past, controls: Controls, wire: Wire<'_>) -> Element {
    let (world, snapshot, ctx) = (query.world, &view.snapshot, view.decision_context());
    let status = view.status(query);
    let drawing = el("div.pan").with(chart::draw(ctx.chart(), status.stage));
    let tasks = tasks::draw(
        &snapshot.plan,
        &plan_in_progress(&ctx, world),
        &view.shortfall().unwrap_or_default().tasks,
        wire,
    );
    let plan = plan::find(&snapshot.plan.files, plan::PLAN).and_then(|(name, words)| {
        let summary = el("summary").with(el("span.what.path").with(snapshot.path(name)));
        Some(section("plan", "Plan", "").with(el("details.row").with(summary).with(turns::prose("", words)?)))
    });
    let mut held = turns::paper("Held until a person accepts it", &status.held.join("\n"))
        .map(|it| it.class("held").key("held").all(controls.accept));
    let receipt = past.receipt.map(|mut receipt| {
        receipt.children.splice(1..1, held.take().map(Node::from));
        receipt
    });
    let spec = el("details.row")
        .with(el("summary").with(el("span.what.path").with(status.spec.to_string_lossy())))
        .all(turns::prose("", &snapshot.spec.content.body));
    let plot = Series::of_detail(&status.detail).or(past.scores).and_then(|series| series.draw());
    let checks = el("div.stack").key("checks").all(conditions(&ctx)).all(plot);
    let progress = [
        Some(section("chart", "Stage", format!("{} workflow", status.workflow)).with(drawing)),
        turns::running(&world.store.folder(&snapshot.id), view),
        Some(el("div.columns").key("columns").all(tasks).with(checks)),
    ];
    let progress: Vec<_> = progress.into_iter().flatten().collect();
    let work: Vec<_> = past
        .changes
        .map(|changes| [changes].into_iter().chain(controls.review))
        .into_iter()
        .flatten()
        .collect();
    let is_under_review = receipt.is_some() && snapshot.live.is_empty();
    el("article")
        .key(&snapshot.id)
        .class(tone(view))
        .with(heading(&status, view))
        .with(standing(&status, view).all(held).all(controls.steering))
        .all(past.result)
        .all(receipt)
        .all(past.failures)
        .all(if is_under_review { [work, progress] } else { [progress, work] }.into_iter().flatten())
        .all(past.turns)
        .all(plan)
        .all(past.inherited)
        .with(section("spec", "Spec", "").with(spec))
}

/// The class that gives a state its colour.
pub fn tone(view: &LoopView) -> &'static str {
    let state = &view.status.state;
    match state {
        State::Complete { .. } if view.shortfall().is_some() => "asks",
        State::Stopped(_) | State::Invalid(_) if state.needs_person() => "bad",
        _ if state.needs_person() => "asks",
        State::Running => "busy",
        State::Complete { .. } => "good",
        _ => "idle",
    }
}

pub fn badge(view: &LoopView) -> Element {
    let state = &view.status.state;
    let reason = if !matches!(state, State::Invalid(_)) { state.reason() } else { None };
    let reasons: Vec<_> = reason
        .into_iter()
        .chain(view.shortfall().filter(|_| state.is_complete()).map(|it| it.words))
        .collect();
    let reason = if reasons.is_empty() {
        String::new()
    } else {
        format!(": {}", reasons.join(", ").replace('_', " "))
    };
    el("span.badge").class(tone(view)).with(format!("{}{reason}", state.name()))
}

fn heading(status: &LoopStatus, view: &LoopView) -> Element {
    let (spend, budget) = (&status.spend, view.snapshot.settings.budget.usd);
    let cap = budget.map(|usd| format!(" of ${usd:.2}")).unwrap_or_default();
    let facts = [
        ("Iteration", (status.iteration > 0).then(|| status.iteration.to_string())),
        ("Spend", (spend.turns > 0).then(|| format!("{spend}{cap}"))),
        ("Tokens", spend.tokens().map(thousands)),
        ("Agent turns", (spend.turns > 0).then(|| spend.turns.to_string())),
        ("Time at work", (spend.turns > 0).then(|| span(spend.time()))),
        ("Began", status.began_at.map(|at| short_time(at, &view.outside))),
        ("Branch", status.branch.clone()),
    ];
    let facts = facts
        .into_iter()
        .filter_map(|(name, value)| Some(el("div").with(el("dt").with(name)).with(el("dd").with(value?))));
    let title = el("h1").set("tabindex", -1).with(&status.title);
    el("header.lead")
        .with(el("div.title").with(title).with(badge(view)))
        .with(el("dl").all(facts).all(on_github(status)))
}

fn on_github(status: &LoopStatus) -> impl Iterator<Item = Element> {
    let issue = status.issue.iter().map(|issue| ("Issue", &issue.url, String::new()));
    let pull_request = status.pull_request.iter().map(|it| {
        let checks = it.checks.map(|checks| format!(", checks {checks}")).unwrap_or_default();
        ("Pull request", &it.url, format!(" {}{checks}", it.state))
    });
    issue.chain(pull_request).filter(|(_, url, _)| url.starts_with("https://")).map(|(name, url, state)| {
        let number = format!("#{}", url.rsplit('/').next().unwrap_or_default());
        let link = el("a").set("href", url).set("rel", "noreferrer").with(number);
        el("div").with(el("dt").with(name)).with(el("dd").with(link).with(state))
    })
}

fn thousands(number: u64) -> String {
    match number {
        0..10_000 => number.to_string(),
        10_000..1_000_000 => format!("{}k", number / 1000),
        _ => format!("{:.1}M", number as f64 / 1e6),
    }
}

/// The section that says what the loop is doing, or what it needs from a person.
fn standing(status: &LoopStatus, view: &LoopView) -> Element {
    let asked =
        view.questions().filter_map(|(seat, question)| turns::prose(&format!("The {seat} asks"), question));
    let mut said: Vec<_> = asked.collect();
    if said.is_empty() {
        // The usual approval hint names commands for viewing the work, which this document already shows.
        let approval = view.status.state == State::Waiting(Waiting::Approval);
        let hint =
            if approval { "The work waits for your approval. What was done is below." } else { &status.hint };
        said.push(el("p.hint").all(sentence(hint)));
        let is_blocked = matches!(view.status.state, State::Stopped(why) if why != Stopped::Budget)
            && view.is_out_of_daily_budget();
        said.extend(is_blocked.then(|| {
            el("p.hint")
                .all(sentence("Today's `daily_budget` is spent too, so nothing runs before tomorrow."))
        }));
    }
    el("section.card")
        .set("id", "standing")
        .class(if status.needs_person { "urgent" } else { "" })
        .all(said)
        .all(view.snapshot.notes().filter_map(|note| turns::paper("A note for the next turn", &note.text)))
        .all(status.problems.iter().chain(view.snapshot.spec.advice()).map(problem))
}

pub fn problem(problem: &Problem) -> Element {
    el("pre.problem").class(if problem.is_error() { "bad" } else { "asks" }).with(problem.to_string())
}

fn draw_receipt(receipt: &Receipt) -> Element {
    let line = |heading: &str, (line, diff): (String, String)| {
        let is_written = ["Asked", "Review", "Assumptions"].contains(&heading);
        let words: Vec<Node> =
            if is_written { vec![markdown::draw(&line).into()] } else { sentence(&line).collect() };
        el("dd").all(words).all((!diff.is_empty()).then(|| el("pre").with(diff)))
    };
    let part = |(heading, lines): receipt::Part| {
        [el("dt").with(heading)].into_iter().chain(lines.into_iter().map(move |it| line(heading, it)))
    };
    section("receipt", "Receipt", receipt.headline())
        .with(el("dl.receipt").all(receipt.parts().into_iter().flat_map(part)))
}

/// The completion conditions, plus the results of the gates that are not required.
fn conditions(ctx: &DecisionContext<'_>) -> Option<Element> {
    let required = why::conditions(ctx);
    let aside = format!("{} of {} met", required.iter().filter(|it| it.met).count(), required.len());
    let gates = ctx.snapshot.loop_state.gates.iter();
    let advisory =
        gates.filter(|(gate, _)| required.iter().all(|it| it.name != gate.name())).map(|(gate, it)| {
            let is_doubtful = it.report.ok
                && it.report.per_test.as_ref().is_some_and(|it| it.outcome != CheckOutcome::Passed);
            Condition {
                is_doubtful,
                ..Condition::new(gate.name(), it.report.ok, format!("{} (does not block)", it.report.summary))
            }
        });
    let items = required.iter().cloned().chain(advisory).map(
        |Condition { name, met, detail, see, is_doubtful, output }| {
            let (class, sign, meaning) = if is_doubtful {
                ("asks", "?", "not shown")
            } else if met {
                ("good", "✓", "met")
            } else {
                ("idle", "○", "not met")
            };
            el("li")
                .with(el("span.sign").class(class).set("role", "img").set("aria-label", meaning).with(sign))
                .with(el("b").with(name))
                .with(
                    el("span.what")
                        .all(sentence(&detail))
                        .all(see.map(|path| el("span.quiet.path").with(path)))
                        .all(output.map(|output| el("pre").with(text::uncoloured(&output)))),
                )
        },
    );
    let list = el("ul.conditions").all(items);
    (!list.children.is_empty()).then(|| section("conditions", "Conditions and gates", aside).with(list))
}
