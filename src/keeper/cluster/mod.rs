//! A turn on another machine, seen from its keeper, which stays here and owns the launcher.
//!
//! Nothing that comes back touches the workspace until all of it has come. Then the workspace and the desk
//! are made what they would be had the turn run here, and the daemon checks them as it does any.

mod node;
mod papers;
mod quarters;

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;

pub use self::node::serve;
use self::papers::Papers;
use super::NODE_ARGUMENT;
use super::relay::{Cargo, Carrier, Frame, Link, Message, Part};
use super::supervisor::{Owner, Signals};
use crate::format::launch::{End, Exit, Journey, Launch, Order};
use crate::format::text;
use crate::format::tree::Oid;
use crate::git::{self, Repository};

/// Before each further try of a launcher that ended with nothing run, as when a node fails to start a job.
const PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(3)];

pub fn run(order: &Order, journey: &Journey, signals: &Signals, owner: &mut impl Owner) -> Result<Exit> {
    let (program, arguments) = journey.command.split_first().context("the launcher is empty")?;
    let repo = journey.code.as_ref().map(|_| Repository::discover(&journey.checkout)).transpose()?;
    let trip = Trip { order, journey, repo };
    let mut pauses = PAUSES.into_iter();
    loop {
        let mut command = Command::new(program);
        command.args(arguments).arg(NODE_ARGUMENT);
        let mut carrier =
            Carrier::start(command, order, signals, owner).context("the launcher is of no use")?;
        carrier.note(&format!("waiting for {program} to start the turn"));
        match (carrier.greeting(), pauses.next()) {
            (Ok(Some((version, host))), _) => return trip.make(carrier, &version, &text::one_line(&host)),
            (Ok(None), _) => return Ok(Exit::without_runs(End::Stopped, Timestamp::now())),
            (Err(_), Some(pause)) => std::thread::sleep(pause),
            (Err(error), None) => bail!("the launcher `{program}` did not reach superloop: {error}"),
        }
    }
}

struct Trip<'a> {
    order: &'a Order,
    journey: &'a Journey,
    /// If the turn has code.
    repo: Option<Repository>,
}

impl Trip<'_> {
    fn make(&self, mut carrier: Carrier<'_, impl Owner>, version: &str, host: &str) -> Result<Exit> {
        let (journey, launch, own) = (self.journey, &self.order.launch, env!("CARGO_PKG_VERSION"));
        ensure!(
            version == own,
            "{host} has superloop {}, and this machine has {own}: install the same version on both",
            text::one_line(version)
        );
        carrier.note(&format!("running on {host}"));
        carrier.link.patience = Some(Duration::from_secs(journey.heartbeat_timeout_seconds));
        carrier.link.send(Message::Cargo(Cargo {
            heartbeat_timeout_seconds: journey.heartbeat_timeout_seconds,
            project: git::label(&journey.checkout),
            code: journey.code.clone(),
            shallow: self.repo.as_ref().map(Repository::shallow).unwrap_or_default(),
            setup: journey.setup.clone(),
        }))?;

        let (mut pack, mut desk, mut files) = (tempfile::tempfile()?, Papers::default(), None);
        let exit = carrier.follow(|carrier, frame| {
            match frame {
                Frame::Part(Part::Objects, bytes) => pack.write_all(&bytes)?,
                Frame::Paper { name, content } => desk.add(name, content)?,
                Frame::Message(message) => match *message {
                    Message::Held(held) => {
                        self.send_files(&carrier.link, &held)?;
                        carrier.send_turn(self.order, Launch { launcher: None, ..launch.clone() })?;
                    }
                    Message::Files { tree, removed } => files = Some((tree, removed)),
                    Message::Cargo(_) | Message::Turn { .. } => {}
                },
                _ => {}
            }
            Ok(())
        });
        let mut exit = exit.with_context(|| format!("the turn on {host} was given up"))?;
        // Work that was cut short is kept, but only from a stream that is whole.
        let is_whole = !exit.runs.is_empty();
        let taken = match files {
            Some((tree, removed)) if is_whole => {
                self.take_back(tree, &pack).and_then(|()| desk.lay(&launch.desk, &removed))
            }
            _ => Ok(()),
        };
        if let Err(error) = taken {
            exit.end = End::Unstartable(format!("what came back from {host} is refused: {error:#}"));
        }
        Ok(exit)
    }

    fn send_files(&self, link: &Link, held: &[Oid]) -> Result<()> {
        let launch = &self.order.launch;
        if let (Some(repo), Some(code)) = (&self.repo, &self.journey.code) {
            repo.pack(&[&code.commit, &code.tree], held, &mut link.parts(Part::Objects))?;
        }
        let program = launch.commands.first().and_then(|words| words.first()).map(Path::new);
        if let Some(program) = program.filter(|program| program.starts_with(&self.journey.checkout)) {
            io::copy(&mut fs_err::File::open(program)?, &mut link.parts(Part::Program))?;
        }
        Ok(Papers::collect(&launch.desk).send(link)?)
    }

    fn take_back(&self, tree: Option<Oid>, pack: &File) -> Result<()> {
        match (&self.repo, &self.journey.code, tree) {
            (Some(repo), Some(code), Some(tree)) if tree != code.tree => {
                repo.take_back(&code.workspace, &code.tree, &tree, pack)
            }
            _ => Ok(()),
        }
    }
}
