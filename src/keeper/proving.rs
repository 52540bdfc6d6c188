//! Runs a proof: each of its runs as a turn's commands would run, here, in the sandbox or through the launcher.

use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use fs_err as fs;
use jiff::Timestamp;

use super::run::run_anywhere;
use super::supervisor::{Owner, Signals};
use crate::format::digest::Digest;
use crate::format::launch::{Code, End, Exit, Launch, Order};
use crate::format::proof::ProofOrder;
use crate::format::tree::DESKS;
use crate::git::{Git, Repository};
use crate::proof::{self, Harness, Interrupted, Trial};

/// Where sealed tests wait in the desk, which travels to a node as no file outside git does.
const SEALED: &str = "sealed";

pub fn run(order: &Order, asked: &ProofOrder, signals: &Signals, owner: &mut impl Owner) -> Result<Exit> {
    let (began, repo) = (Instant::now(), Repository::discover(&asked.repository)?);
    let mut harness = Commands { order, asked, signals, owner };
    let mut proved = proof::prove(&repo, asked, &mut harness);
    // Nothing refers to the trees of a proof, so a `git gc --prune=now` can take them. They are made again.
    if proved.as_ref().is_err_and(|error| !error.is::<Interrupted>() && repo.may_be_due_to_gc(error)) {
        proved = proof::prove(&repo, asked, &mut harness);
    }
    let (end, proof) = match proved {
        Ok(proof) => (End::Finished, Some(proof)),
        Err(error) => (error.downcast::<Interrupted>()?.0, None),
    };
    let awake_ms = began.elapsed().as_millis().try_into().unwrap_or(u64::MAX);
    Ok(Exit { awake_ms, proof, ..Exit::without_runs(end, Timestamp::now()) })
}

struct Commands<'a, O> {
    order: &'a Order,
    asked: &'a ProofOrder,
    signals: &'a Signals,
    owner: &'a mut O,
}

impl<O: Owner> Commands<'_, O> {
    fn launch(&self) -> Launch {
        let cwd = self.asked.workspace.path.clone();
        let mut launch =
            Launch { desk: cwd.join(DESKS).join("proof"), cwd, proof: None, ..self.order.launch.clone() };
        for value in launch.env.values_mut() {
            for (theirs, ours) in
                [(&self.order.launch.desk, &launch.desk), (&self.order.launch.cwd, &launch.cwd)]
            {
                if Path::new(value) == theirs {
                    *value = ours.to_string_lossy().into_owned();
                }
            }
        }
        // A folder shared with other checkouts would hold their builds, and cargo trusts those by their times.
        if std::env::var_os("CARGO_TARGET_DIR").is_some() && !launch.project.own_environment {
            launch.env.insert("CARGO_TARGET_DIR".into(), "target".into());
        }
        launch
    }

    fn run(&mut self, launch: Launch) -> Result<Exit> {
        fs::create_dir_all(&launch.desk)?;
        let desks = self.asked.workspace.path.join(DESKS);
        fs::write(desks.join(".gitignore"), "*\n")?;
        let exit = run_anywhere(&Order { launch, ..self.order.clone() }, self.signals, self.owner);
        let _ = fs::remove_dir_all(desks);
        exit
    }
}

impl<O: Owner> Harness for Commands<'_, O> {
    fn commands(&self) -> Vec<String> {
        self.order.launch.commands.iter().map(|words| words.join(" ")).collect()
    }

    fn fingerprint(&self) -> Digest {
        let launch = &self.order.launch;
        let launcher = launch.launcher.as_ref().map(|remote| &remote.command);
        let network = launch.sandbox.as_ref().map(|sandbox| sandbox.network);
        let terms = (env!("CARGO_PKG_VERSION"), &launch.commands, &launch.results, network, launcher);
        launch.project.add_to(Digest::of_value(&terms))
    }

    fn set_up(&mut self) -> Result<Option<Exit>> {
        let (mut launch, setup) = (self.launch(), &self.asked.setup);
        // A node sets up its own copy.
        if launch.launcher.is_some() {
            return Ok(None);
        }
        launch.sandbox.iter_mut().for_each(|sandbox| sandbox.network = true);
        launch.project = launch.project.without_test_env();
        let (commands, timeout_seconds) = (setup.commands.clone(), setup.timeout_seconds);
        self.run(Launch { commands, timeout_seconds, keep_going: false, results: None, ..launch }).map(Some)
    }

    fn test(&mut self, trial: &Trial<'_>) -> Result<Exit> {
        let mut launch = self.launch();
        launch.timeout_seconds = launch.timeout_seconds.into_iter().chain(trial.seconds).min();
        if let Some(remote) = &mut launch.launcher {
            let (workspace, commit) = (self.asked.workspace.clone(), self.asked.commit.clone());
            remote.code = Some(Code { workspace, commit, tree: trial.tree.clone() });
            remote.one_way = trial.sealed.is_some();
        }
        let Some(sealed) = trial.sealed else { return self.run(launch) };
        copy_folder(sealed, &launch.desk.join(SEALED))?;
        let top = "../".repeat(launch.project.directory.iter().flat_map(|it| it.split('/')).count());
        let lay = format!("cd ./{top} && cp -R {DESKS}/proof/{SEALED}/. . && rm -r {DESKS}/proof/{SEALED}");
        launch.commands.insert(0, vec!["sh".into(), "-c".into(), lay]);
        let mut exit = self.run(launch)?;
        if !exit.runs.is_empty() {
            let laid = exit.runs.remove(0);
            ensure!(
                laid.code == 0 || exit.end != End::Finished,
                "the sealed tests cannot be copied: {}",
                laid.tail.trim()
            );
        }
        Ok(exit)
    }

    fn announce(&mut self, step: &str) {
        self.owner.announce(step);
    }

    fn must_stop(&self) -> bool {
        self.signals.must_stop(self.owner)
    }
}

fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    for entry in ignore::WalkBuilder::new(from).standard_filters(false).follow_links(true).build() {
        let entry = entry?;
        let target = to.join(entry.path().strip_prefix(from)?);
        if entry.path().is_dir() {
            fs::create_dir_all(target)?;
        } else {
            fs::copy(entry.path(), target)?;
        }
    }
    Ok(())
}
