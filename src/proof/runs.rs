//! Runs the tests on a tree, in the proof's checkout, unless the result is known.

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use fs_err as fs;
use serde::{Deserialize, Serialize};

use super::kinds::{self, Kind};
use super::trees::Trees;
use crate::format::digest::Digest;
use crate::format::launch::{End, Exit};
use crate::format::proof::ProofOrder;
use crate::format::results::Suite;
use crate::format::text;
use crate::format::tree::{Head, Oid};
use crate::git::Git;

/// A result also depends on tools and services outside the tree, so it is not trusted for ever.
const CACHE_LIFE: Duration = Duration::from_hours(24);
const LOCK_RETRY: Duration = Duration::from_millis(200);

/// Runs commands in the proof's checkout: here, in a sandbox or through a launcher.
pub trait Harness {
    fn commands(&self) -> Vec<String>;
    /// What decides a result, besides the tree.
    fn fingerprint(&self) -> Digest;
    /// None if there is nothing to run here.
    fn set_up(&mut self) -> Result<Option<Exit>>;
    fn test(&mut self, trial: &Trial<'_>) -> Result<Exit>;
    /// Says what comes next.
    fn announce(&mut self, step: &str);
    fn must_stop(&self) -> bool;
}

/// One run of the test commands.
#[derive(Debug, Clone, Copy)]
pub struct Trial<'a> {
    pub step: &'a str,
    pub tree: &'a Oid,
    /// The tree on which `setup` runs.
    pub dependencies: &'a Oid,
    /// A folder to lay over the checkout.
    pub sealed: Option<&'a Path>,
    /// A limit in place of the commands' own.
    pub seconds: Option<u64>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Observed {
    pub suite: Suite,
    /// The files of tests, or of what they expect, that the run itself wrote.
    pub written: Vec<String>,
    pub milliseconds: u64,
}

/// The proof ends without an outcome, as its turn does.
#[derive(Debug)]
pub struct Interrupted(pub End);

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            End::Unstartable(cause) => f.write_str(cause),
            _ => f.write_str("the proof was interrupted"),
        }
    }
}

impl std::error::Error for Interrupted {}

pub struct Runs<'a> {
    order: &'a ProofOrder,
    trees: &'a Trees<'a>,
    harness: &'a mut dyn Harness,
    known: HashMap<Digest, Rc<Observed>>,
    is_open: bool,
    pub count: u32,
}

impl<'a> Runs<'a> {
    pub fn new(order: &'a ProofOrder, trees: &'a Trees<'a>, harness: &'a mut dyn Harness) -> Self {
        Self { order, trees, harness, known: HashMap::new(), is_open: false, count: 0 }
    }

    pub fn observe(&mut self, trial: Trial<'_>) -> Result<Rc<Observed>> {
        let key = self.key(trial);
        if let Some(known) = self.known.get(&key) {
            return Ok(Rc::clone(known));
        }
        let observed = Rc::new(match self.cache_file(trial) {
            Some(file) => self.observe_shared(trial, &file)?,
            None => self.run(trial)?,
        });
        self.known.insert(key, Rc::clone(&observed));
        Ok(observed)
    }

    /// The next `observe` runs the tests again: for a result that may be chance, or that a person may have cured.
    pub fn forget(&mut self, trial: Trial<'_>) {
        self.known.remove(&self.key(trial));
        let _ = self.cache_file(trial).map(fs::remove_file);
    }

    fn key(&self, trial: Trial<'_>) -> Digest {
        let order = self.order;
        Digest::of_value(&(
            self.harness.fingerprint(),
            trial.tree,
            trial.sealed,
            &order.setup,
            &order.copy,
            &order.rules.files,
        ))
    }

    /// The output of sealed tests is not kept where agents can read it.
    fn cache_file(&self, trial: Trial<'_>) -> Option<PathBuf> {
        let name = format!("proofs/{}.json", self.key(trial).as_str());
        (self.order.shares_results && trial.sealed.is_none())
            .then(|| self.trees.repo.private_dir().join(name))
    }

    /// The lock makes a second loop on the same base wait for the first one's result.
    fn observe_shared(&mut self, trial: Trial<'_>, file: &Path) -> Result<Observed> {
        let folder = file.parent().unwrap_or(file);
        fs::create_dir_all(folder)?;
        let is_old = |path: &Path| {
            path.metadata()
                .and_then(|it| it.modified())
                .is_ok_and(|at| at.elapsed().is_ok_and(|age| age > CACHE_LIFE))
        };
        for old in fs::read_dir(folder)?.flatten().map(|entry| entry.path()).filter(|path| is_old(path)) {
            let _ = fs::remove_file(old);
        }
        let lock = std::fs::File::create(file.with_extension("lock"))?;
        while matches!(lock.try_lock(), Err(std::fs::TryLockError::WouldBlock)) {
            if self.harness.must_stop() {
                return Err(Interrupted(End::Stopped).into());
            }
            std::thread::sleep(LOCK_RETRY);
        }
        if let Some(known) = fs::read(file).ok().and_then(|json| serde_json::from_slice(&json).ok()) {
            self.harness.announce(&format!("{} (known from an earlier run)", trial.step));
            return Ok(known);
        }
        let observed = self.run(trial)?;
        // A run that gave no results may have failed for a passing cause.
        if observed.suite.problem.is_none()
            && (observed.suite.other_failure.is_none() || trial.tree != trial.dependencies)
        {
            let _ = fs::write(file, serde_json::to_vec(&observed)?);
        }
        Ok(observed)
    }

    fn run(&mut self, trial: Trial<'_>) -> Result<Observed> {
        let (repo, workspace) = (self.trees.repo, &self.order.workspace);
        if let Some(failure) = self.set_up(trial.dependencies)? {
            let mut observed = Observed::default();
            observed.suite.other_failure = Some(failure);
            return Ok(observed);
        }
        repo.lay_out(workspace, trial.tree)?;
        self.harness.announce(trial.step);
        let exit = self.harness.test(&trial);
        self.count += 1;
        if trial.sealed.is_some() {
            repo.lay_out(workspace, trial.tree)?;
        }
        let exit = finished(exit?)?;
        let mut suite = Suite::of(&exit.runs);
        if exit.end != End::Finished {
            suite.other_failure = None;
            suite.problem = Some(format!("the tests timed out after {} s", exit.awake_ms / 1000));
        }
        let left = repo.leftovers(workspace)?;
        let is_test = |path: &str| self.trees.kinds.of(path) == Kind::Test;
        let changed = left.changed.into_iter().filter(|path| is_test(path) || kinds::is_expectation(path));
        let written =
            changed.chain(left.ignored.into_iter().filter(|path| kinds::is_expectation(path))).collect();
        Ok(Observed { suite, written, milliseconds: exit.awake_ms })
    }

    /// Gives the checkout the dependencies of `tree`. Returns why that failed, if it did.
    fn set_up(&mut self, tree: &Oid) -> Result<Option<String>> {
        let (repo, order) = (self.trees.repo, self.order);
        if !std::mem::replace(&mut self.is_open, true) {
            repo.open(&order.workspace, &order.commit, &order.copy)?;
            repo.reset_head(&order.workspace, &Head { commit: order.commit.clone(), branch: None })?;
            if let Some(change) = &order.change {
                repo.widen(&order.workspace, &order.base, &change.code)?;
            }
        }
        if order.setup.commands.is_empty() {
            return Ok(None);
        }
        let wanted =
            Digest::of_value(&(self.trees.manifests(tree)?, &order.setup.commands, &order.directory));
        if repo.set_up_for(&order.workspace).as_deref() == Some(wanted.as_str()) {
            return Ok(None);
        }
        repo.lay_out(&order.workspace, tree)?;
        // A setup that is cut short leaves the dependencies of neither tree.
        repo.note_set_up(&order.workspace, "")?;
        self.harness.announce("setup");
        let exit = self.harness.set_up()?.map(finished).transpose()?;
        if let Some(run) = exit.iter().flat_map(|exit| &exit.runs).find(|run| run.code != 0) {
            return Ok(Some(format!(
                "setup failed with exit {}\n{}",
                run.code,
                text::uncoloured(text::tail(run.tail.trim_end(), 3 << 10))
            )));
        }
        repo.note_set_up(&order.workspace, wanted.as_str())?;
        Ok(None)
    }
}

/// A time-out is a result. Any other early end is none.
fn finished(exit: Exit) -> Result<Exit> {
    match exit.end {
        End::Finished | End::TimedOut | End::Silent => Ok(exit),
        end => Err(Interrupted(end).into()),
    }
}
