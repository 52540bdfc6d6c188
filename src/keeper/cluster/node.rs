//! The far side of a launcher: it makes a workspace, runs one turn in it, and sends back what came of it.

use std::fs::{File, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;

use super::papers::Papers;
use super::quarters::Quarters;
use crate::format::launch::{Confinement, End, Exit, Launch, Order, Setup, file};
use crate::format::text;
use crate::git::{Mirror, disk};
use crate::keeper::relay::{Cargo, Deputy, Frame, Message, Part, host_name};
use crate::keeper::run::run_here;
use crate::keeper::supervisor::{Owner, Signals};
use crate::runner::DESK_GITIGNORE;

/// How long the keeper has to answer the greeting.
const FIRST_PATIENCE: Duration = Duration::from_secs(60);

pub fn serve() -> Result<()> {
    let (mut deputy, signals) = Deputy::begin("superloop-node")?;
    deputy.link.patience = Some(FIRST_PATIENCE);
    let Frame::Message(message) = deputy.next()? else { bail!("the stream holds no turn") };
    let Message::Cargo(cargo) = *message else { bail!("the stream holds no turn") };
    deputy.link.patience = Some(Duration::from_secs(cargo.heartbeat_timeout_seconds));

    // The result goes first, and the quarters are cleared after.
    let (_quarters, exit) = match Quarters::make(&cargo) {
        Ok(quarters) => {
            let exit = Visit { cargo: &cargo, quarters: &quarters, signals: &signals }.host(&mut deputy);
            (Some(quarters), exit)
        }
        Err(error) => (None, Err(error)),
    };
    // An error that comes of losing the keeper must not reach it late, and pass for the turn's own.
    if exit.is_ok() || !deputy.is_gone() {
        deputy.end(exit.with_context(|| format!("on {}", host_name())));
    }
    Ok(())
}

struct Visit<'a> {
    cargo: &'a Cargo,
    quarters: &'a Quarters,
    signals: &'a Signals,
}

struct Delivery {
    order: Order,
    pack: File,
    program: Vec<u8>,
    desk: Papers,
}

impl Visit<'_> {
    fn host(&self, deputy: &mut Deputy) -> Result<Exit> {
        let work = self.quarters.work();
        let code = self.quarters.mirror.as_ref().zip(self.cargo.code.as_ref());
        let Delivery { mut order, pack, program, mut desk } = self.receive(deputy)?;
        self.quarters.name(&order.id)?;
        self.move_in(&mut order.launch, &mut deputy.prompt, &program)?;
        if let Some((mirror, code)) = code {
            let made = mirror.check_out(&work, &code.workspace.path, &code.commit, &code.tree, &pack);
            made.or_else(|error| mirror.forget().and(Err(error)))?;
        }
        desk.rewrite(file::PROMPT, &deputy.prompt);
        lay(&desk, &order.launch.desk)?;
        if !self.cargo.setup.commands.is_empty()
            && let Some((mirror, code)) = code
        {
            self.set_up(&order, deputy)?;
            mirror.put_back(&work, &code.tree)?;
        }
        if self.signals.must_stop(deputy) {
            return Ok(Exit::without_runs(End::Stopped, Timestamp::now()));
        }

        let mut exit = run_here(&order, self.signals, deputy)?;
        // What the turn cost is worth telling even if its work cannot be.
        if let Err(error) = self.send_back(deputy, &desk, &order.launch.desk) {
            deputy.link.check()?;
            exit.end = End::Unstartable(format!("its work cannot be sent from {}: {error:#}", host_name()));
        }
        Ok(exit)
    }

    fn receive(&self, deputy: &mut Deputy) -> Result<Delivery> {
        let held = self.quarters.mirror.as_ref().map(Mirror::held).transpose()?;
        deputy.link.send(Message::Held(held.unwrap_or_default()))?;
        let (mut pack, mut program, mut desk) = (tempfile::tempfile()?, Vec::new(), Papers::default());
        loop {
            match deputy.next()? {
                Frame::Part(Part::Objects, bytes) => pack.write_all(&bytes)?,
                Frame::Part(Part::Program, bytes) => program.extend(bytes),
                Frame::Paper { name, content } => desk.add(name, content)?,
                Frame::Message(message) => {
                    let Message::Turn { order, prompt } = *message else { continue };
                    deputy.prompt = prompt;
                    return Ok(Delivery { order: *order, pack, program, desk });
                }
                _ => {}
            }
        }
    }

    /// Points every mention of the keeper's workspace at this one, and the command at its own program.
    fn move_in(&self, launch: &mut Launch, prompt: &mut String, program: &[u8]) -> Result<()> {
        let work = self.quarters.work();
        let (from, to) = (launch.cwd.to_string_lossy().into_owned(), work.to_string_lossy());
        let texts = launch.commands.iter_mut().flatten().chain(launch.env.values_mut()).chain([prompt]);
        texts.for_each(|text| *text = text.replace(&from, &to));
        launch.desk =
            work.join(launch.desk.strip_prefix(&launch.cwd).context("the desk is not in the workspace")?);
        launch.cwd = work;
        if let Some(terms) = &mut launch.sandbox {
            terms.hidden.push(self.quarters.cache.clone());
        }
        if !program.is_empty()
            && let Some(name) = launch.commands.iter_mut().flatten().next()
        {
            let path: PathBuf = self.quarters.bin().join(Path::new(name).file_name().unwrap_or_default());
            disk::ensure(&path, program)?;
            fs_err::set_permissions(&path, Permissions::from_mode(0o700))?;
            *name = path.to_string_lossy().into_owned();
        }
        Ok(())
    }

    /// An agent goes on after a failure, which it may be there to mend. A gate does not.
    fn set_up(&self, order: &Order, deputy: &mut Deputy) -> Result<()> {
        let Setup { commands, timeout_seconds } = self.cargo.setup.clone();
        let turn = order.launch.clone();
        let mut launch = Launch {
            commands,
            timeout_seconds,
            keep_going: false,
            prompt_on_stdin: false,
            dialect: None,
            silence_seconds: None,
            sandbox: turn.sandbox.map(|terms| Confinement { network: true, clis: Vec::new(), ..terms }),
            ..turn
        };
        launch.env.insert("SUPERLOOP_ROLE".into(), "setup".into());
        let exit = run_here(&Order { launch, ..order.clone() }, self.signals, deputy)?;
        let why = match (exit.end, exit.runs.iter().find(|run| run.code != 0)) {
            (End::Finished, None) | (End::Stopped, _) => return Ok(()),
            (End::Finished, Some(run)) => format!("exit {}: {}", run.code, text::tail(run.tail.trim(), 400)),
            (End::Unstartable(reason), _) => reason,
            (End::TimedOut | End::Silent | End::Lost, _) => "it did not finish".to_owned(),
        };
        if order.launch.dialect.is_none() {
            bail!("`setup` failed: {why}");
        }
        deputy.log(b"[superloop: `setup` failed, and the agent starts without it]\n");
        Ok(())
    }

    fn send_back(&self, deputy: &Deputy, given: &Papers, desk: &Path) -> Result<()> {
        let (link, mut tree) = (&deputy.link, None);
        if let (Some(mirror), Some(code)) = (&self.quarters.mirror, &self.cargo.code) {
            let after = tree.insert(mirror.tree(&self.quarters.work())?);
            if *after != code.tree {
                mirror.0.pack(&[after], std::slice::from_ref(&code.tree), &mut link.parts(Part::Objects))?;
            }
        }
        Papers::collect(desk).changed_from(given).send(link)?;
        Ok(link.send(Message::Files { tree, removed: given.missing_from(desk) })?)
    }
}

/// As the daemon lays a desk.
fn lay(papers: &Papers, desk: &Path) -> Result<()> {
    fs_err::create_dir_all(desk.join("tasks"))?;
    fs_err::write(desk.with_file_name(".gitignore"), DESK_GITIGNORE)?;
    papers.lay(desk, &[])
}
