//! Which loops there are.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{CONFIG, LOOPS, SPECS, Store};
use crate::format::config::Config;
use crate::format::spec;

/// Where a loop's spec is, from the root.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SpecSource {
    pub path: PathBuf,
    /// Another spec whose name gives the same id.
    pub rival: Option<PathBuf>,
}

impl Store {
    /// Every loop by its id, including those whose spec is blank or gone.
    pub fn specs(&self, config: &Config) -> Result<BTreeMap<String, SpecSource>> {
        let mut specs = self.written_specs(config, |_| true)?;
        if self.lone.is_some() {
            return Ok(specs);
        }
        for listed in self.disk.list(&self.root.join(LOOPS))? {
            if !listed.is_folder || listed.name.starts_with('.') || specs.contains_key(&listed.name) {
                continue;
            }
            let folder = self.folder(&listed.name);
            let path = folder.idea().or_else(|| folder.has_turns().then(|| Self::spec_path(&listed.name)));
            specs.extend(path.map(|path| (listed.name.clone(), SpecSource { path, rival: None })));
        }
        Ok(specs)
    }

    /// The spec of one loop, if the config names it or it lies among the specs.
    pub fn spec(&self, id: &str, config: &Config) -> Result<Option<SpecSource>> {
        Ok(self.written_specs(config, |other| other == id)?.remove(id))
    }

    /// A config other than the one in force that gives the loop a spec which exists, and that spec.
    ///
    /// Turns of the first release do not record their config, so the last good copies are searched too.
    pub fn spec_under_another_config(&self, id: &str) -> Result<Option<(PathBuf, PathBuf)>> {
        let records = self.record_path("");
        let copies = self.disk.list(&records)?.into_iter().filter(|it| it.name.starts_with("last-good-"));
        let known = self.folder(id).config_path()?.into_iter().chain([CONFIG.into()]);
        for path in known.chain(copies.map(|it| records.join(it.name))) {
            let parsed = self.file(&path)?.and_then(|saved| Config::parse(&path, &saved.bytes).ok());
            let config = parsed.map(|(config, _)| config).unwrap_or_default();
            if let Some(spec) = self.spec(id, &config)?.filter(|spec| self.has(&spec.path)) {
                return Ok(Some((path, spec.path)));
            }
        }
        Ok(None)
    }

    fn written_specs(
        &self,
        config: &Config,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<BTreeMap<String, SpecSource>> {
        let source = |path: PathBuf| SpecSource { path, rival: None };
        if let Some(lone) = &self.lone {
            return Ok([(super::lone::ID.to_owned(), source(lone.spec()))].into());
        }
        let entered = config
            .entries()
            .filter_map(|entry| Some((entry.id.to_owned(), source(entry.spec_file?.to_owned()))));
        let mut specs: BTreeMap<_, _> = entered.collect();
        let claimed: BTreeSet<_> = specs.values().map(|spec| spec.path.clone()).collect();
        for listed in self.disk.list(&self.root.join(SPECS))?.into_iter().filter(|listed| !listed.is_folder) {
            let Some(id) = spec::loop_id(&listed.name).filter(|id| wanted(id)) else { continue };
            let path = Path::new(SPECS).join(&listed.name);
            if !claimed.contains(&path) {
                specs
                    .entry(id)
                    .and_modify(|first| first.rival = Some(path.clone()))
                    .or_insert_with(|| source(path));
            }
        }
        Ok(specs)
    }
}
