//! The files that all loops share, as they stand in force: the last good version of each.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use jiff::Timestamp;

use super::{MACHINE, Store};
use crate::disk::{Durability, RACY, Stat, Trust};
use crate::format::config::Config;
use crate::format::horizons::{self, Horizons};
use crate::format::machine::Machine;
use crate::format::problem::{Checked, Problem};

/// A file of settings as it stands in force.
#[derive(Debug, Default)]
pub struct InForce<T> {
    /// The last good one, if the file is broken.
    pub value: Arc<T>,
    pub problems: Vec<Problem>,
    /// False if the file is broken and there never was a good one.
    pub usable: bool,
    pub changed_at: Timestamp,
    /// The file's bytes, if they are good.
    good: Option<Vec<u8>>,
    stat: Option<Stat>,
    read_at: Timestamp,
}

#[derive(Default)]
pub(super) struct Cache {
    config: Mutex<Option<Arc<InForce<Config>>>>,
    machine: Mutex<Option<Arc<InForce<Machine>>>>,
    horizons: Mutex<Option<Arc<InForce<Horizons>>>>,
}

impl Store {
    pub fn config(&self, now: Timestamp) -> Arc<InForce<Config>> {
        self.in_force(&self.cache.config, &self.config_path, Config::parse, now)
    }

    pub fn machine(&self, now: Timestamp) -> Arc<InForce<Machine>> {
        self.in_force(&self.cache.machine, Path::new(MACHINE), Machine::parse, now)
    }

    pub fn horizons(&self, now: Timestamp) -> Arc<InForce<Horizons>> {
        self.in_force(&self.cache.horizons, Path::new(horizons::FILE), Horizons::parse, now)
    }

    /// Whether a broken `superloop.toml` may be asking for a sandbox that the last good one lacks.
    pub(super) fn may_want_sandbox(&self, machine: &InForce<Machine>) -> bool {
        let asks = |text: &str| {
            let lines: Vec<_> = text
                .lines()
                .map(|line| line.split('#').next().unwrap_or_default().replace(' ', ""))
                .collect();
            lines.iter().any(|line| line.contains("sandbox"))
                && !lines.iter().any(|line| line == "enabled=false")
        };
        let written = || self.file(Path::new(MACHINE)).ok().flatten();
        let is_broken = machine.problems.iter().any(Problem::is_error);
        is_broken
            && !machine.value.sandbox.enabled
            && written().is_some_and(|saved| asks(&String::from_utf8_lossy(&saved.bytes).replace('\0', "")))
    }

    /// Keeps a copy of each valid file, to fall back on if the file breaks or disappears.
    pub fn keep_last_good(&self, now: Timestamp) -> Result<()> {
        let (config, machine, horizons) = (self.config(now), self.machine(now), self.horizons(now));
        for (path, good) in [
            (self.config_path.as_path(), &config.good),
            (Path::new(MACHINE), &machine.good),
            (Path::new(horizons::FILE), &horizons.good),
        ] {
            let copy = self.last_good(path);
            let kept = self.disk.read(&copy, Trust::Ours)?.map(|saved| saved.bytes);
            if let Some(bytes) = good.as_ref().filter(|bytes| kept.as_ref() != Some(*bytes)) {
                self.disk.write(&copy, bytes, Durability::Durable)?;
            }
        }
        Ok(())
    }

    fn last_good(&self, path: &Path) -> PathBuf {
        self.record_path(&format!("last-good-{}", path.file_name().unwrap_or_default().display()))
    }

    fn in_force<T: Default>(
        &self,
        cache: &Mutex<Option<Arc<InForce<T>>>>,
        path: &Path,
        parse: fn(&Path, &[u8]) -> Checked<T>,
        now: Timestamp,
    ) -> Arc<InForce<T>> {
        let stat_now = || self.disk.stat(&self.root.join(path)).ok().flatten();
        let stat = stat_now();
        let mut cache = cache.lock().unwrap_or_else(PoisonError::into_inner);
        // A file that is gone stays in force only for as long as its last good copy is there.
        let misses_copy = || stat.is_none() && !self.has(self.last_good(path));
        if let Some(known) = cache.as_ref().filter(|known| {
            known.stat == stat
                && known.read_at.duration_since(known.changed_at) > RACY
                && (known.problems.is_empty() || !misses_copy())
        }) {
            return Arc::clone(known);
        }
        let last_good = || {
            let saved = self.disk.read(&self.last_good(path), Trust::Ours).ok()??;
            Some(Arc::new(parse(path, &saved.bytes).ok()?.0))
        };
        let parsed = self
            .file(path)
            .map_err(|problem| vec![problem])
            .and_then(|found| found.map(|saved| Ok((parse(path, &saved.bytes)?, saved.bytes))).transpose());
        let (value, problems, good) = match parsed {
            Ok(Some(((value, warnings), bytes))) => (Some(Arc::new(value)), warnings, Some(bytes)),
            Err(problems) => (last_good(), problems, None),
            // An editor's rename or a branch switch must not drop the tests, the runner or the sandbox.
            Ok(None) => match last_good() {
                Some(value) => {
                    let hint =
                        format!("put it back, or delete {} to do without it", self.last_good(path).display());
                    (
                        Some(value),
                        vec![Problem::warning(
                            path,
                            1,
                            "the file is gone, and its last good version stays in force",
                            hint,
                        )],
                        None,
                    )
                }
                None => (Some(Arc::default()), Vec::new(), None),
            },
        };
        let changed_at = stat_now().unwrap_or_default().changed_at;
        let usable = value.is_some();
        Arc::clone(cache.insert(Arc::new(InForce {
            value: value.unwrap_or_default(),
            problems,
            usable,
            changed_at,
            good,
            stat,
            read_at: now,
        })))
    }
}
