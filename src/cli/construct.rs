//! `superloop construct`: a terminal front end for a conversation whose state is all in files.

use std::io::{IsTerminal, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context as _, Result, ensure};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use signal_hook::consts::{SIGINT, SIGTERM};

use super::context::{Context, refuse_inside_turn};
use super::{attend, dry_run, output};
use crate::control::Control;
use crate::disk::Durability;
use crate::engine::briefing::REPORT;
use crate::flows::AllFlows;
use crate::flows::construct::{DRAFT, ROLE, draft};
use crate::format::settings::Workflow;
use crate::format::state::{State, Stopped, Waiting};
use crate::format::verdict::Word;
use crate::query::inspect::{LoopView, Query};
use crate::world::World;

/// Be interviewed about an idea, and get a spec that a loop can finish
#[derive(clap::Args)]
pub struct Args {
    /// The idea in a line, or the id of a conversation to go on with
    #[arg(required = true)]
    idea: Vec<String>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        refuse_inside_turn()?;
        let world = context.world()?;
        let id = conversation(self.idea.join(" ").trim(), &world)?;
        output::say(format!(
            "The constructor is at work. If you leave, `superloop construct {id}` goes on from here."
        ))?;
        // While turns run, signals are the daemon's to handle. At a prompt they end the program.
        let prompting = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register_conditional_default(signal, Arc::clone(&prompting))?;
        }
        loop {
            // Following a running daemon installs no signal handlers, so let signals end the program then too.
            prompting.store(Query::new(&world).daemon.is_some(), Ordering::SeqCst);
            if attend::quietly(context.world()?, Some(id.clone()))?.is_none() {
                output::warn(format!("Stopped; `superloop construct {id}` goes on from here."));
                return Ok(ExitCode::FAILURE);
            }
            prompting.store(true, Ordering::SeqCst);
            let view = Query::new(&world).attended().one(&id)?;
            match view.status.state {
                State::Waiting(Waiting::Question) => interview(&view, &world)?,
                State::Waiting(Waiting::Approval) => review(&view, &world)?,
                State::Complete { .. } => return hand_over(&view, &world),
                State::Stopped(Stopped::Cancelled) => return output::done("Aborted. No spec was written."),
                _ if view.status.state.is_active() => {}
                _ => anyhow::bail!("{id} is {}: {}", view.status.state, view.status.hint),
            }
        }
    }
}

/// The id of the construct loop for `idea`: the existing loop, or a new one.
fn conversation(idea: &str, world: &World) -> Result<String> {
    ensure!(!idea.is_empty(), "say what the idea is, as in: superloop construct \"a login form\"");
    world.git.check_ready()?;
    let query = Query::new(world);
    let is_open = |view: &LoopView| {
        !matches!(view.status.state, State::Complete { .. } | State::Stopped(Stopped::Cancelled))
    };
    let is_same = |view: &LoopView| {
        view.snapshot.id == idea || (view.snapshot.spec.content.body.trim() == idea && is_open(view))
    };
    let mut conversations = query.all()?;
    conversations.retain(|view| view.snapshot.workflow() == Workflow::Construct);
    if let Some(view) = conversations.iter().find(|view| is_same(view)) {
        Control::new(world, view)?.start()?;
        return Ok(view.snapshot.id.clone());
    }
    let (stem, specs) = (format!("idea-{}", draft::short_id(idea)), query.specs()?);
    let id = draft::numbered(&stem)
        .find(|id| !specs.contains_key(id) && !world.store.folder(id).exists())
        .context("no id is free")?;
    world.store.folder(&id).create_with_idea(&format!("---\nworkflow: construct\n---\n{idea}\n"))?;
    Ok(id)
}

fn interview(view: &LoopView, world: &World) -> Result<()> {
    let (loop_state, folder) = (&view.snapshot.loop_state, world.store.folder(&view.snapshot.id));
    let asking = loop_state.retry_states.get(ROLE);
    let turn = asking.map(|it| &it.turn).or(loop_state.latest.get(ROLE));
    let report = turn.and_then(|turn| folder.handed_in(turn, REPORT));
    let question = asking.and_then(|it| it.question());
    let question = question.unwrap_or("The constructor has nothing to ask. Is there more to say?");
    let report = report.as_deref().unwrap_or_default().trim();
    if !report.is_empty() && report != question {
        output::say(format!("\n{report}"))?;
    }
    output::say(format!("\n{}", question.trim()))?;
    let answer = ask("Your answer, or \"finalize\" to get the draft, or \"abort\"", view)?;
    Control::new(world, view)?.note(&answer)?;
    output::say("One moment.")
}

fn review(view: &LoopView, world: &World) -> Result<()> {
    let (folder, ctx) = (world.store.folder(&view.snapshot.id), view.decision_context());
    let draft = AllFlows::of(&view.snapshot).construct.draft(&ctx).context("the draft is gone")?;
    output::say(format!("\n{}\n", draft.text))?;
    let advice = view.snapshot.loop_state.latest.get(ROLE).and_then(|turn| folder.handed_in(turn, REPORT));
    advice.iter().try_for_each(|advice| output::say(format!("{}\n", advice.trim())))?;
    draft.findings.iter().try_for_each(output::say)?;
    let path = view.snapshot.path(DRAFT);
    output::say(format!("This would be .superloop/specs/{}.md. You may also edit {path}.", draft.id))?;
    let answer = ask("\"approve\", or what to change, or \"id NEW-NAME\", or \"abort\"", view)?;
    let control = Control::new(world, view)?;
    match answer.to_lowercase().trim_end_matches(['.', '!']).split_whitespace().collect::<Vec<_>>()[..] {
        ["approve" | "approved" | "yes" | "y" | "ok" | "done" | "finalize" | "lgtm"] => {
            match draft.faults().next() {
                Some(fault) => output::say(format!("It cannot be saved as it is: {}", fault.message)),
                None => control.say(Word::Done, &[], "a person").map(drop),
            }
        }
        ["id" | "id:", id] => {
            let source = folder.text(DRAFT).unwrap_or_default();
            folder.write(DRAFT, draft::renamed(&source, id).as_bytes(), Durability::Durable)
        }
        _ => control.note(&answer).map(drop),
    }
}

fn hand_over(view: &LoopView, world: &World) -> Result<ExitCode> {
    let id = AllFlows::of(&view.snapshot).construct.landed().context("the conversation wrote no spec")?;
    let query = Query::new(world);
    let spec = query.one(id)?;
    output::say(format!("\nWrote {}, as a draft.\n", spec.snapshot.spec.path.display()))?;
    spec.snapshot.spec.findings.iter().try_for_each(output::say)?;
    let validity = dry_run::show(&query, &[spec])?;
    let and_run = if query.daemon.is_some() { "" } else { " && superloop run" };
    output::say(format!("\nTo start it: superloop start {id}{and_run}"))?;
    Ok(validity)
}

fn ask(prompt: &str, view: &LoopView) -> Result<String> {
    let (mut line, id) = (String::new(), &view.snapshot.id);
    while line.trim().is_empty() {
        write!(std::io::stdout(), "\n{prompt}\n> ")?;
        std::io::stdout().flush()?;
        let read = std::io::stdin().read_line(&mut line)?;
        ensure!(read > 0, "the input has ended; `superloop construct {id}` goes on from here");
    }
    // Several lines pasted at once are one answer. A terminal hands them over one read at a time.
    while std::io::stdin().is_terminal() && is_typed_ahead() && std::io::stdin().read_line(&mut line)? > 0 {}
    Ok(line.trim().to_owned())
}

fn is_typed_ahead() -> bool {
    let (stdin, moment) = (std::io::stdin(), Timespec { tv_sec: 0, tv_nsec: 30_000_000 });
    poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&moment)).is_ok_and(|ready| ready > 0)
}
