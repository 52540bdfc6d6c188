//! A turn on another machine, seen from its keeper, which stays here and owns the launcher.
//!
//! Nothing that comes back touches the workspace until all of it has arrived. The workspace and the desk are then
//! updated as if the turn had run here, and the daemon checks them as it does after any turn.

mod desk_files;
mod node;
mod remote_dir;

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;

use self::desk_files::DeskFiles;
pub use self::node::serve;
use super::NODE_ARGUMENT;
use super::relay::{Frame, Link, Message, Part, Payload, Transport};
use super::supervisor::{Owner, Signals};
use crate::format::launch::{End, Exit, Launch, Order, RemoteSettings};
use crate::format::text;
use crate::format::tree::Oid;
use crate::git::{self, Repository};

/// The pauses before each retry of a launcher that exited with nothing run, as when a node fails to start a job.
const PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(3)];

pub fn run(
    order: &Order,
    remote: &RemoteSettings,
    signals: &Signals,
    owner: &mut impl Owner,
) -> Result<Exit> {
    let (program, arguments) = remote.command.split_first().context("the launcher is empty")?;
    let repo = remote.code.as_ref().map(|_| Repository::discover(&remote.checkout)).transpose()?;
    let remote_turn = RemoteTurn { order, remote, repo };
    let mut pauses = PAUSES.into_iter();
    loop {
        let mut command = Command::new(program);
        command.args(arguments).arg(NODE_ARGUMENT);
        let mut transport =
            Transport::start(command, order, signals, owner).context("the launcher is of no use")?;
        transport.note(&format!("waiting for {program} to start the turn"));
        match (transport.greeting(), pauses.next()) {
            (Ok(Some((version, host))), _) => {
                return remote_turn.make(transport, &version, &text::one_line(&host));
            }
            (Ok(None), _) => return Ok(Exit::without_runs(End::Stopped, Timestamp::now())),
            (Err(_), Some(pause)) => std::thread::sleep(pause),
            (Err(error), None) => bail!("the launcher `{program}` did not reach superloop: {error}"),
        }
    }
}

struct RemoteTurn<'a> {
    order: &'a Order,
    remote: &'a RemoteSettings,
    /// `None` if the turn has no code.
    repo: Option<Repository>,
}

impl RemoteTurn<'_> {
    fn make(&self, mut transport: Transport<'_, impl Owner>, version: &str, host: &str) -> Result<Exit> {
        let (remote, launch, own) = (self.remote, &self.order.launch, env!("CARGO_PKG_VERSION"));
        ensure!(
            version == own,
            "{host} has superloop {}, and this machine has {own}: install the same version on both",
            text::one_line(version)
        );
        transport.note(&format!("running on {host}"));
        transport.link.patience = Some(Duration::from_secs(remote.heartbeat_timeout_seconds));
        transport.link.send(Message::Payload(Payload {
            heartbeat_timeout_seconds: remote.heartbeat_timeout_seconds,
            project: git::label(&remote.checkout),
            code: remote.code.clone(),
            shallow: self.repo.as_ref().map(Repository::shallow).unwrap_or_default(),
            setup: remote.setup.clone(),
        }))?;

        let (mut pack, mut desk, mut files) = (tempfile::tempfile()?, DeskFiles::default(), None);
        let exit = transport.follow(|transport, frame| {
            match frame {
                Frame::Part(Part::Objects, bytes) => pack.write_all(&bytes)?,
                Frame::Paper { name, content } => desk.add(name, content)?,
                Frame::Message(message) => match *message {
                    Message::Held(held) => {
                        self.send_files(&transport.link, &held)?;
                        transport.send_turn(self.order, Launch { launcher: None, ..launch.clone() })?;
                    }
                    Message::Files { tree, removed } => files = Some((tree, removed)),
                    Message::Payload(_) | Message::Turn { .. } => {}
                },
                _ => {}
            }
            Ok(())
        });
        let mut exit = exit.with_context(|| format!("the turn on {host} was given up"))?;
        // Keep the work of an interrupted turn too, but only if the stream arrived complete.
        let is_whole = !exit.runs.is_empty();
        let taken = match files {
            Some((tree, removed)) if is_whole && !remote.one_way => {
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
        if let (Some(repo), Some(code)) = (&self.repo, &self.remote.code) {
            let wanted: Vec<_> = [&code.commit, &code.tree].into_iter().chain(&self.remote.objects).collect();
            repo.pack(&wanted, held, &mut link.parts(Part::Objects))?;
        }
        let program = launch.commands.first().and_then(|words| words.first()).map(Path::new);
        if let Some(program) = program.filter(|program| program.starts_with(&self.remote.checkout)) {
            io::copy(&mut fs_err::File::open(program)?, &mut link.parts(Part::Program))?;
        }
        Ok(DeskFiles::collect(&launch.desk).send(link)?)
    }

    fn take_back(&self, tree: Option<Oid>, pack: &File) -> Result<()> {
        match (&self.repo, &self.remote.code, tree) {
            (Some(repo), Some(code), Some(tree)) if tree != code.tree => {
                repo.take_back(&code.workspace, &code.tree, &tree, pack)
            }
            _ => Ok(()),
        }
    }
}
