//! `superloop construct`: a terminal in front of a conversation that is all in files.

use std::io::{IsTerminal, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context as _, Result, ensure};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use signal_hook::consts::{SIGINT, SIGTERM};

use super::context::{Context, refuse_inside_turn};
use super::{attend, dry_run, output};
use crate::control::Helm;
use crate::disk::Care;
use crate::engine::briefing::REPORT;
use crate::flows::AllFlows;
use crate::flows::construct::{DRAFT, ROLE, draft};
use crate::format::settings::Workflow;
use crate::format::state::{State, Stopped, Waiting};
use crate::format::verdict::Word;
use crate::query::inspect::{Inspector, Look};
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
            // Following a daemon installs no handlers.
            prompting.store(Inspector::new(&world).daemon.is_some(), Ordering::SeqCst);
            if attend::quietly(context.world()?, Some(id.clone()))?.is_none() {
                output::warn(format!("Stopped; `superloop construct {id}` goes on from here."));
                return Ok(ExitCode::FAILURE);
            }
            prompting.store(true, Ordering::SeqCst);
            let look = Inspector::new(&world).attended().one(&id)?;
            match look.rest.state {
                State::Waiting(Waiting::Question) => interview(&look, &world)?,
                State::Waiting(Waiting::Approval) => review(&look, &world)?,
                State::Complete { .. } => return hand_over(&look, &world),
                State::Stopped(Stopped::Cancelled) => return output::done("Aborted. No spec was written."),
                _ if look.rest.state.is_active() => {}
                _ => anyhow::bail!("{id} is {}: {}", look.rest.state, look.rest.hint),
            }
        }
    }
}

/// The loop of this idea: the one that is under way, or a new one.
fn conversation(idea: &str, world: &World) -> Result<String> {
    ensure!(!idea.is_empty(), "say what the idea is, as in: superloop construct \"a login form\"");
    world.git.check_ready()?;
    let inspector = Inspector::new(world);
    let is_open =
        |look: &Look| !matches!(look.rest.state, State::Complete { .. } | State::Stopped(Stopped::Cancelled));
    let is_same = |look: &Look| {
        look.snapshot.id == idea || (look.snapshot.spec.content.body.trim() == idea && is_open(look))
    };
    if let Some(look) =
        inspector.all()?.iter().find(|look| look.snapshot.workflow() == Workflow::Construct && is_same(look))
    {
        Helm::new(world, look)?.start()?;
        return Ok(look.snapshot.id.clone());
    }
    let (stem, specs) = (format!("idea-{}", draft::short_id(idea)), inspector.specs()?);
    let mut ids = [stem.clone()].into_iter().chain((2..).map(|n| format!("{stem}-{n}")));
    let id = ids
        .find(|id| !specs.contains_key(id) && !world.store.folder(id).exists())
        .context("no id is free")?;
    world.store.folder(&id).create_with_idea(&format!("---\nworkflow: construct\n---\n{idea}\n"))?;
    Ok(id)
}

fn interview(look: &Look, world: &World) -> Result<()> {
    let (memory, folder) = (&look.snapshot.memory, world.store.folder(&look.snapshot.id));
    let asking = memory.setbacks.get(ROLE);
    let report = asking
        .map(|setback| &setback.turn)
        .or(memory.latest.get(ROLE))
        .and_then(|turn| folder.handed_in(turn, REPORT));
    let question = asking
        .and_then(|setback| setback.question())
        .unwrap_or("The constructor has nothing to ask. Is there more to say?");
    let report = report.as_deref().unwrap_or_default().trim();
    if !report.is_empty() && report != question {
        output::say(format!("\n{report}"))?;
    }
    output::say(format!("\n{}", question.trim()))?;
    let answer = ask("Your answer, or \"finalize\" to get the draft, or \"abort\"", look)?;
    Helm::new(world, look)?.note(&answer)?;
    output::say("One moment.")
}

fn review(look: &Look, world: &World) -> Result<()> {
    let (folder, situation) = (world.store.folder(&look.snapshot.id), look.situation());
    let draft = AllFlows::of(&look.snapshot).construct.draft(&situation).context("the draft is gone")?;
    output::say(format!("\n{}\n", draft.text))?;
    draft.findings.iter().try_for_each(output::say)?;
    output::say(format!(
        "This would be .superloop/specs/{}.md. You may also edit {}.",
        draft.id,
        look.snapshot.path(DRAFT)
    ))?;
    let answer = ask("\"approve\", or what to change, or \"id NEW-NAME\", or \"abort\"", look)?;
    let helm = Helm::new(world, look)?;
    match answer.to_lowercase().trim_end_matches(['.', '!']).split_whitespace().collect::<Vec<_>>()[..] {
        ["approve" | "approved" | "yes" | "y" | "ok" | "done" | "finalize" | "lgtm"] => {
            match draft.faults().next() {
                Some(fault) => output::say(format!("It cannot be saved as it is: {}", fault.message)),
                None => helm.say(Word::Done, &[], "a person").map(drop),
            }
        }
        ["id" | "id:", id] => {
            let source = String::from_utf8_lossy(&folder.read(DRAFT).unwrap_or_default()).into_owned();
            folder.write(DRAFT, draft::renamed(&source, id).as_bytes(), Care::Durable)
        }
        _ => helm.note(&answer).map(drop),
    }
}

fn hand_over(look: &Look, world: &World) -> Result<ExitCode> {
    let id = AllFlows::of(&look.snapshot).construct.landed().context("the conversation wrote no spec")?;
    let inspector = Inspector::new(world);
    let spec = inspector.one(id)?;
    output::say(format!("\nWrote {}, as a draft.\n", spec.snapshot.spec.path.display()))?;
    spec.snapshot.spec.findings.iter().try_for_each(output::say)?;
    let validity = dry_run::show(&inspector, &[spec])?;
    output::say(format!(
        "\nTo start it: superloop start {id}{}",
        if inspector.daemon.is_some() { "" } else { " && superloop run" }
    ))?;
    Ok(validity)
}

fn ask(prompt: &str, look: &Look) -> Result<String> {
    let mut line = String::new();
    while line.trim().is_empty() {
        write!(std::io::stdout(), "\n{prompt}\n> ")?;
        std::io::stdout().flush()?;
        ensure!(
            std::io::stdin().read_line(&mut line)? > 0,
            "the input has ended; `superloop construct {}` goes on from here",
            look.snapshot.id
        );
    }
    // Several lines pasted at once are one answer. A terminal hands them over one read at a time.
    while std::io::stdin().is_terminal() && is_typed_ahead() && std::io::stdin().read_line(&mut line)? > 0 {}
    Ok(line.trim().to_owned())
}

fn is_typed_ahead() -> bool {
    let (stdin, moment) = (std::io::stdin(), Timespec { tv_sec: 0, tv_nsec: 30_000_000 });
    poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&moment)).is_ok_and(|ready| ready > 0)
}
