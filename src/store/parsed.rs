//! What a loop's files last parsed as, so that a pass which reads them again parses only what has changed.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use crate::format::config::Config;
use crate::format::digest::Digest;
use crate::format::memo::Memo;
use crate::format::plan::{Plan, PlanFiles};
use crate::format::problem::{Checked, Problem};
use crate::format::settings::Settings;
use crate::format::verdict::Verdict;
use crate::workflow::snapshot::SpecFile;

#[derive(Default)]
pub struct Parsed {
    pub(super) spec: Memo<(PathBuf, String), SpecFile>,
    pub(super) settings: Memo<SettingsSource, Checked<(Arc<Settings>, Digest)>>,
    pub(super) plan: Memo<PlanFiles, Arc<Plan>>,
    /// The loop's own, and its workflow's copies by their names.
    pub(super) verdicts: BTreeMap<Option<String>, Memo<Vec<u8>, Checked<Signed>>>,
}

/// With its file's digest, and who signed it.
type Signed = (Verdict, Digest, Option<String>);

pub(super) struct SettingsSource {
    pub config: Arc<Config>,
    pub spec: (PathBuf, Option<Digest>),
    /// A lone debate's own file of settings.
    pub terms: Result<Option<Vec<u8>>, Problem>,
}

impl PartialEq for SettingsSource {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.config, &other.config) && self.spec == other.spec && self.terms == other.terms
    }
}
