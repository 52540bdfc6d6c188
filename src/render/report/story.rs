//! The sections that describe one loop: its current state, then its history.

use anyhow::Result;

use super::node::{Element, el, section, sentence};
use super::plot::Series;
use super::tasks::Wire;
use super::{changes, chart, inherited, tasks, turns};
use crate::engine::{Condition, DecisionContext};
use crate::format::problem::Problem;
use crate::format::proof::CheckOutcome;
use crate::format::state::{State, Waiting};
use crate::query::inspect::{LoopView, Query};
use crate::render::receipt::{self, Receipt};
use crate::render::status::{LoopStatus, plan_in_progress};
use crate::render::terminal::span;
use crate::render::timeline::{Timeline, short_time};
use crate::render::why;
use crate::world::World;

/// The parts that change only when a turn ends, and that are expensive to read.
#[derive(Clone)]
pub struct Past {
    receipt: Option<Element>,
    scores: Option<Series>,
    changes: Option<Element>,
    pub turns: Option<Element>,
    pub inherited: Option<Element>,
    /// How many turns were left out.
    pub earlier: usize,
}

impl Past {
    pub fn read(world: &World, view: &LoopView, most_turns: usize) -> Result<Self> {
        let folder = world.store.folder(&view.snapshot.id);
        let timeline = Timeline::read(&folder, most_turns)?;
        let ctx = view.decision_context();
        Ok(Self {
            receipt: receipt::is_due(&ctx)
                .then(|| Receipt::read(world, &ctx))
                .transpose()?
                .as_ref()
                .map(draw_receipt),
            scores: Series::of_verdicts(&timeline),
            changes: view
                .snapshot
                .git_state
                .as_ref()
                .and_then(|git_state| changes::draw(&*world.git, git_state)),
            turns: turns::ended(&timeline, &folder, view),
            inherited: inherited::draw(&folder),
            earlier: timeline.earlier,
        })
    }
}

/// Builds the loop's sections. The web page passes `controls` and makes tasks clickable; the report does neither.
pub fn tell(
    query: &Query<'_>,
    view: &LoopView,
    past: Past,
    controls: Option<Element>,
    wire: Wire<'_>,
) -> Element {
    let (world, snapshot, ctx) = (query.world, &view.snapshot, view.decision_context());
    let status = view.status(query);
    let drawing = el("div.pan").with(chart::draw(ctx.chart(), status.stage));
    let tasks = tasks::draw(&snapshot.plan, &plan_in_progress(&ctx, world), wire);
    let spec = el("details.row")
        .with(el("summary").with(el("span.what.path").with(status.spec.to_string_lossy())))
        .all(turns::paper("", &snapshot.spec.content.body));
    let plot = Series::of_detail(&status.detail).or(past.scores).and_then(|series| series.draw());
    let checks = el("div.stack").key("checks").all(conditions(&ctx)).all(plot);
    el("article")
        .key(&snapshot.id)
        .class(tone(&view.status.state))
        .with(heading(&status, view))
        .with(standing(&status, view).all(controls))
        .all(past.receipt)
        .with(section("chart", "Stage", format!("{} workflow", status.workflow)).with(drawing))
        .all(turns::running(&world.store.folder(&snapshot.id), view))
        .with(el("div.columns").all(tasks).with(checks))
        .all(past.changes)
        .all(past.turns)
        .all(past.inherited)
        .with(section("spec", "Spec", "").with(spec))
}

/// The class that gives a state its colour.
pub fn tone(state: &State) -> &'static str {
    match state {
        State::Stopped(_) | State::Invalid(_) if state.needs_person() => "bad",
        _ if state.needs_person() => "asks",
        State::Running => "busy",
        State::Complete { .. } => "good",
        _ => "idle",
    }
}

pub fn badge(state: &State) -> Element {
    let reason = if !matches!(state, State::Invalid(_)) { state.reason() } else { None };
    let reason = reason.map(|reason| format!(": {}", reason.replace('_', " "))).unwrap_or_default();
    el("span.badge").class(tone(state)).with(format!("{}{reason}", state.name()))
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
        .with(el("div.title").with(title).with(badge(&view.status.state)))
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
        view.questions().filter_map(|(seat, question)| turns::paper(&format!("The {seat} asks"), question));
    let mut said: Vec<_> = asked.collect();
    if said.is_empty() {
        // The usual approval hint names commands for viewing the work, which this document already shows.
        let approval = view.status.state == State::Waiting(Waiting::Approval);
        let hint =
            if approval { "The work waits for your approval. What was done is below." } else { &status.hint };
        said.push(el("p.hint").all(sentence(hint)));
    }
    el("section.card")
        .set("id", "standing")
        .class(if status.needs_person { "urgent" } else { "" })
        .all(said)
        .all(turns::paper("Held until a person accepts it", &status.held.join("\n")))
        .all(view.snapshot.notes().filter_map(|note| turns::paper("A note for the next turn", &note.text)))
        .all(status.problems.iter().map(problem))
}

pub fn problem(problem: &Problem) -> Element {
    el("pre.problem").class(if problem.is_error() { "bad" } else { "asks" }).with(problem.to_string())
}

fn draw_receipt(receipt: &Receipt) -> Element {
    let line = |(line, diff): (String, String)| {
        el("dd").all(sentence(&line)).all((!diff.is_empty()).then(|| el("pre").with(diff)))
    };
    let part = |(heading, lines): receipt::Part| {
        [el("dt").with(heading)].into_iter().chain(lines.into_iter().map(line))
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
                        .all(output.map(|output| el("pre").with(output))),
                )
        },
    );
    let list = el("ul.conditions").all(items);
    (!list.children.is_empty()).then(|| section("conditions", "Conditions and gates", aside).with(list))
}
