//! The remote worker that a launcher starts: it makes a workspace, runs one turn in it, and sends back the result.

use std::fs::{File, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;

use super::desk_files::DeskFiles;
use super::remote_dir::RemoteDir;
use crate::format::launch::{End, Exit, Launch, Order, SandboxSettings, Setup, file};
use crate::format::text;
use crate::git::{Mirror, disk};
use crate::keeper::relay::{Frame, Message, Part, Payload, Worker, host_name};
use crate::keeper::run::run_here;
use crate::keeper::supervisor::{Owner, Signals};
use crate::runner::DESK_GITIGNORE;

/// How long the keeper has to answer the greeting.
const FIRST_PATIENCE: Duration = Duration::from_secs(60);

pub fn serve() -> Result<()> {
    let (mut worker, signals) = Worker::begin("superloop-node")?;
    worker.link.patience = Some(FIRST_PATIENCE);
    let Frame::Message(message) = worker.next()? else { bail!("the stream holds no turn") };
    let Message::Payload(payload) = *message else { bail!("the stream holds no turn") };
    worker.link.patience = Some(Duration::from_secs(payload.heartbeat_timeout_seconds));

    // Keep the remote dir until the result is sent, so that deleting it does not delay the result.
    let (_remote_dir, exit) = match RemoteDir::make(&payload) {
        Ok(remote_dir) => {
            let exit =
                Session { payload: &payload, remote_dir: &remote_dir, signals: &signals }.host(&mut worker);
            (Some(remote_dir), exit)
        }
        Err(error) => (None, Err(error)),
    };
    // Do not send an error caused by losing the keeper: arriving late, it would look like the turn's own failure.
    if exit.is_ok() || !worker.is_gone() {
        worker.end(exit.with_context(|| format!("on {}", host_name())));
    }
    Ok(())
}

struct Session<'a> {
    payload: &'a Payload,
    remote_dir: &'a RemoteDir,
    signals: &'a Signals,
}

struct Delivery {
    order: Order,
    pack: File,
    program: Vec<u8>,
    desk: DeskFiles,
}

impl Session<'_> {
    fn host(&self, worker: &mut Worker) -> Result<Exit> {
        let work = self.remote_dir.work();
        let code = self.remote_dir.mirror.as_ref().zip(self.payload.code.as_ref());
        let Delivery { mut order, pack, program, mut desk } = self.receive(worker)?;
        self.remote_dir.name(&order.id)?;
        self.move_in(&mut order.launch, &mut worker.prompt, &program)?;
        if let Some((mirror, code)) = code {
            let made = mirror.check_out(&work, &code.workspace.path, &code.commit, &code.tree, &pack);
            made.or_else(|error| mirror.forget().and(Err(error)))?;
        }
        desk.rewrite(file::PROMPT, &worker.prompt);
        lay(&desk, &order.launch.desk)?;
        if !self.payload.setup.commands.is_empty()
            && let Some((mirror, code)) = code
        {
            self.set_up(&order, worker)?;
            mirror.put_back(&work, &code.tree)?;
        }
        if self.signals.must_stop(worker) {
            return Ok(Exit::without_runs(End::Stopped, Timestamp::now()));
        }

        let mut exit = run_here(&order, self.signals, worker)?;
        // Report what the turn cost even if its work cannot be sent back.
        if let Err(error) = self.send_back(worker, &desk, &order.launch.desk) {
            worker.link.check()?;
            exit.end = End::Unstartable(format!("its work cannot be sent from {}: {error:#}", host_name()));
        }
        Ok(exit)
    }

    fn receive(&self, worker: &mut Worker) -> Result<Delivery> {
        let held = self.remote_dir.mirror.as_ref().map(Mirror::held).transpose()?;
        worker.link.send(Message::Held(held.unwrap_or_default()))?;
        let (mut pack, mut program, mut desk) = (tempfile::tempfile()?, Vec::new(), DeskFiles::default());
        loop {
            match worker.next()? {
                Frame::Part(Part::Objects, bytes) => pack.write_all(&bytes)?,
                Frame::Part(Part::Program, bytes) => program.extend(bytes),
                Frame::Paper { name, content } => desk.add(name, content)?,
                Frame::Message(message) => {
                    let Message::Turn { order, prompt } = *message else { continue };
                    worker.prompt = prompt;
                    return Ok(Delivery { order: *order, pack, program, desk });
                }
                _ => {}
            }
        }
    }

    /// Rewrites the keeper's workspace path to the remote one, and points the command at the program that was sent.
    fn move_in(&self, launch: &mut Launch, prompt: &mut String, program: &[u8]) -> Result<()> {
        let work = self.remote_dir.work();
        let (from, to) = (launch.cwd.to_string_lossy().into_owned(), work.to_string_lossy());
        let texts = launch.commands.iter_mut().flatten().chain(launch.env.values_mut()).chain([prompt]);
        texts.for_each(|text| *text = text.replace(&from, &to));
        launch.desk =
            work.join(launch.desk.strip_prefix(&launch.cwd).context("the desk is not in the workspace")?);
        launch.cwd = work;
        if let Some(terms) = &mut launch.sandbox {
            terms.hidden.push(self.remote_dir.cache.clone());
        }
        if !program.is_empty()
            && let Some(name) = launch.commands.iter_mut().flatten().next()
        {
            let path: PathBuf = self.remote_dir.bin().join(Path::new(name).file_name().unwrap_or_default());
            disk::ensure(&path, program)?;
            fs_err::set_permissions(&path, Permissions::from_mode(0o700))?;
            *name = path.to_string_lossy().into_owned();
        }
        Ok(())
    }

    /// Runs the set-up commands. If they fail, an agent still runs, since it may be there to fix them. A gate does not.
    fn set_up(&self, order: &Order, worker: &mut Worker) -> Result<()> {
        let Setup { commands, timeout_seconds } = self.payload.setup.clone();
        let turn = order.launch.clone();
        let mut launch = Launch {
            commands,
            timeout_seconds,
            keep_going: false,
            prompt_on_stdin: false,
            dialect: None,
            silence_seconds: None,
            sandbox: turn.sandbox.map(|terms| SandboxSettings { network: true, clis: Vec::new(), ..terms }),
            project: turn.project.without_test_env(),
            ..turn
        };
        launch.env.insert("SUPERLOOP_ROLE".into(), "setup".into());
        let exit = run_here(&Order { launch, ..order.clone() }, self.signals, worker)?;
        let why = match (exit.end, exit.runs.iter().find(|run| run.code != 0)) {
            (End::Finished, None) | (End::Stopped, _) => return Ok(()),
            (End::Finished, Some(run)) => format!("exit {}: {}", run.code, text::tail(run.tail.trim(), 400)),
            (End::Unstartable(reason), _) => reason,
            (End::TimedOut | End::Silent | End::Lost, _) => "it did not finish".to_owned(),
        };
        if order.launch.dialect.is_none() {
            bail!("`setup` failed: {why}");
        }
        worker.log(b"[superloop: `setup` failed, and the agent starts without it]\n");
        Ok(())
    }

    fn send_back(&self, worker: &Worker, given: &DeskFiles, desk: &Path) -> Result<()> {
        let (link, mut tree) = (&worker.link, None);
        if let (Some(mirror), Some(code)) = (&self.remote_dir.mirror, &self.payload.code) {
            let after = tree.insert(mirror.tree(&self.remote_dir.work())?);
            if *after != code.tree {
                mirror.0.pack(&[after], std::slice::from_ref(&code.tree), &mut link.parts(Part::Objects))?;
            }
        }
        DeskFiles::collect(desk).changed_from(given).send(link)?;
        Ok(link.send(Message::Files { tree, removed: given.missing_from(desk) })?)
    }
}

/// Creates the desk with the same layout that the daemon gives it.
fn lay(desk_files: &DeskFiles, desk: &Path) -> Result<()> {
    fs_err::create_dir_all(desk.join("tasks"))?;
    fs_err::write(desk.with_file_name(".gitignore"), DESK_GITIGNORE)?;
    desk_files.lay(desk, &[])
}
