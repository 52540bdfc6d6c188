//! What an agent is told, and which files are put on its desk.

use serde::Serialize;
use serde_json::{Value, json};

use super::DecisionContext;
use super::snapshot::Snapshot;
use crate::format::job::{Job, role};
use crate::format::plan;
use crate::format::tree::Oid;
use crate::format::turn::Ending;
use crate::gates;

pub const SPEC: &str = "spec.md";
pub const REPORT: &str = "report.md";
pub const QUESTION: &str = "question.md";

#[derive(Debug, Clone)]
pub struct Briefing {
    /// Names under `prompts/roles/`, read in order. `.superloop/roles/` can replace each.
    pub roles: Vec<String>,
    /// A name under `prompts/contracts/`. It is always appended.
    pub contract: &'static str,
    /// What the templates can refer to.
    pub facts: Value,
    /// Facts that have to be looked up.
    pub lookups: Vec<(&'static str, Source)>,
    /// The files for the desk, by name. A file whose source is missing is left out.
    pub papers: Vec<(String, Source)>,
}

#[derive(Debug, Clone)]
pub enum Source {
    Text(String),
    /// A file of an earlier turn's desk.
    Desk {
        turn: String,
        name: String,
    },
    /// A file below a loop's folder.
    Loop {
        id: String,
        path: String,
    },
    /// The text files of a subfolder of the loop's folder. On the desk, they go below the paper's name.
    Folder(&'static str),
    Patch {
        from: Oid,
        to: Oid,
    },
    DiffStat {
        from: Oid,
        to: Oid,
    },
    /// The files that differ, a line each.
    Changes {
        from: Oid,
        to: Oid,
    },
    /// The test files that were changed or deleted.
    TouchedTests {
        from: Oid,
        to: Oid,
    },
    /// The subjects of the base's latest commits.
    Subjects,
    /// The ignored files of the worktree that may be work.
    Strays,
    /// How the spec differs from what an earlier turn was given.
    SpecChanges {
        turn: String,
    },
    /// A name under `prompts/parts/`.
    Part(&'static str),
}

impl Source {
    /// The report of an earlier turn.
    pub fn report_of(turn: &str) -> Self {
        Self::Desk { turn: turn.to_owned(), name: REPORT.into() }
    }
}

impl Briefing {
    pub fn new(role: &str, contract: &'static str, facts: Value) -> Self {
        Self { roles: vec![role.to_owned()], contract, facts, lookups: Vec::new(), papers: Vec::new() }
    }

    /// The same facts and papers, under the prompt and the contract called `name`.
    pub fn recast(self, name: &'static str) -> Self {
        Self { roles: vec![name.to_owned()], contract: name, ..self }
    }

    pub fn fact(mut self, name: &str, value: impl Serialize) -> Self {
        self.facts[name] = json!(value);
        self
    }

    pub fn lookup(mut self, name: &'static str, source: Source) -> Self {
        self.lookups.push((name, source));
        self
    }

    pub fn paper(mut self, name: impl Into<String>, source: Source) -> Self {
        self.papers.push((name.into(), source));
        self
    }

    /// Adds each gate's latest result, for `prompts/parts/gates.md` and as `gates/<name>.txt`.
    pub fn with_gates(mut self, ctx: &DecisionContext<'_>) -> Self {
        let mut facts = Vec::new();
        for active in ctx.gates() {
            let Some(result) = ctx.snapshot.loop_state.gates.get(&active.gate) else { continue };
            let (name, report) = (active.gate.name(), &result.report);
            let current = active.result(ctx).is_some();
            let outcome =
                report.per_test.as_ref().filter(|_| active.gate.has_own_checkout()).map(|it| it.outcome);
            // What the base's tests did is told as `inherited`.
            if active.schedule.timing == gates::Timing::BeforeWork {
                continue;
            }
            facts.push(json!({ "name": name, "outcome": outcome, "ok": report.ok, "summary": report.summary, "detail": report.detail, "current": current }));
            self = self.paper(
                format!("gates/{name}.txt"),
                Source::Text(format!("{}\n\n{}", report.summary, report.detail)),
            );
        }
        let rows = gates::TABLE.iter().filter(|row| ctx.flow().has_gate(row.gate));
        let demands: Vec<_> = rows
            .flat_map(|row| {
                (row.terms)(&ctx.requirements).into_iter().filter_map(|term| (row.describe)(&term))
            })
            .collect();
        self.fact("gates", facts).fact("demands", demands)
    }

    /// The workflow's briefing for `job`, with what every role gets.
    pub fn of(job: &Job, ctx: &DecisionContext<'_>) -> Self {
        let (snapshot, settings) = (ctx.snapshot, &ctx.requirements.settings);
        let (loop_state, seat) = (&snapshot.loop_state, job.seat());
        let mut briefing = super::handover::brief(job, ctx)
            .or_else(|| super::commit::brief(job, ctx))
            .unwrap_or_else(|| ctx.flow().brief(job, ctx));

        for (name, text) in standing_papers(snapshot) {
            briefing = briefing.paper(name, Source::Text(text.to_owned()));
        }
        let bequests =
            settings.after.iter().filter_map(|id| Some((id, ctx.outside.peers.get(id)?.handed_on.as_ref()?)));
        for (index, (id, path)) in bequests.enumerate() {
            let file = path.rsplit('/').next().unwrap_or(path);
            let name = if index == 0 { file.to_owned() } else { format!("{id}-{file}") };
            briefing = briefing.paper(name, Source::Loop { id: id.clone(), path: path.clone() });
        }

        let retry_state = loop_state.retry_states.get(&seat);
        let remarks =
            loop_state.notes.unread_for(job).into_iter().chain(retry_state.iter().flat_map(|it| &it.remarks));
        let suspects = snapshot.git_state.iter().flat_map(|git_state| &git_state.suspects);
        let ending = retry_state.map(|retry_state| &retry_state.ending);
        let incidents =
            loop_state.incidents.iter().filter(|incident| incident.seat == seat && !incident.told);
        let mut facts = json!({
            "loop_id": snapshot.id,
            "title": ctx.title(),
            "role": job.role,
            "iteration": job.mark.iteration,
            "test_commands": settings.tests.commands,
            "directory": settings.directory,
            "test_env": settings.tests.env.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>(),
            "proof": proof_facts(ctx),
            "pre_commit": loop_state.commit_progress.feedback,
            "protect": settings.protect,
            "exploration": Some(&settings.tester_exploration).filter(|it| it.enabled && job.role == role::TESTER),
            "criteria": ctx.requirements.criteria,
            "findings": if job.role == role::PLANNER { &snapshot.spec.findings[..] } else { &[] },
            "earlier_remarks": loop_state.notes.read_before(job),
            "remarks": remarks.collect::<Vec<_>>(),
            "suspects": suspects.map(ToString::to_string).collect::<Vec<_>>(),
            "swept": loop_state.leftovers.swept,
            "interrupted": ending.filter(|ending| ending.is_interruption() || matches!(ending, Ending::Failed(_))).map(Ending::describe),
            "unreadable": if let Some(Ending::Unreadable { reason }) = ending { Some(reason) } else { None },
            "incidents": incidents.map(|incident| &incident.what).collect::<Vec<_>>(),
        });
        if let (Value::Object(common), Value::Object(own)) = (&mut facts, briefing.facts) {
            common.extend(own);
        }
        Self { facts, ..briefing }
    }
}

/// What agents are told of the proof. Null while it is off.
fn proof_facts(ctx: &DecisionContext<'_>) -> Value {
    let (requirements, tests) = (&ctx.requirements, &ctx.requirements.settings.tests);
    if !ctx.gates().iter().any(|active| active.gate.has_own_checkout()) {
        return Value::Null;
    }
    let inherited = gates::proof::inherited(&ctx.gate_inputs());
    json!({ "inherited": &inherited[..inherited.len().min(30)], "inherited_count": inherited.len(), "known_failures": tests.known_failures, "may_change": tests.may_change, "unchanged": requirements.unchanged, "sealed": requirements.sealed.is_some() })
}

/// The spec and the plan files, which every desk gets, by their names on the desk.
pub fn standing_papers(snapshot: &Snapshot) -> impl Iterator<Item = (&str, &str)> {
    let plan = snapshot.plan.files.iter().map(|(name, text)| {
        (if name.eq_ignore_ascii_case(plan::PLAN) { plan::PLAN } else { name }, text.as_str())
    });
    [(SPEC, snapshot.spec.content.body.as_str())].into_iter().chain(plan)
}
