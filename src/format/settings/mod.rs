//! A loop's settings, and how they come together from its front matter, its entry and the defaults.

mod debate;
mod delegation;
mod gates;
mod git;
mod layer;
mod limits;
mod lists;
mod models;
mod prerequisites;
mod project;
mod rlms;
mod roles;
mod steps;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::cast::{Casting, Runner};
use super::config::Config;
use super::problem::{Checked, Problem};

pub use debate::*;
pub use delegation::*;
pub use gates::*;
pub use git::*;
pub(super) use layer::{Layer, check_keys, evict_machine_keys, unknown_runners};
pub(super) use layer::{is_key, resembles_key};
pub use limits::*;
pub use prerequisites::{Prerequisite, PrerequisiteKind, Prerequisites};
pub use project::ProjectSettings;
pub use rlms::*;
pub use roles::*;
pub use steps::*;

// A stopped loop goes on when the digest of its settings changes. So a key that format 1 lacks is not serialized
// while it has its built-in value, here and in every nested type. The upgrade test fails otherwise.
/// The settings of one loop. Every key is optional.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Settings {
    /// What the loop does with its spec.
    pub workflow: Workflow,
    /// Where agents work; fixed at the first turn. An entry with `spec_file` works in place unless this is set.
    pub workspace: WorkspaceMode,
    /// Where a new worktree starts, if not on the main branch or the unmerged branches of `after`.
    #[schemars(extend("format" = "git-revision"))]
    pub base: Option<String>,
    /// The folder of a monorepo in which `setup`, the tests and agents start. Paths and globs stay relative to the top.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "inner-folder"))]
    pub directory: Option<String>,
    /// A task list in the repository, whose boxes on the loop's branch follow the loop's own. `import` sets it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "inner-path"))]
    pub tasks_file: Option<String>,
    /// Commands and agents use the workspace's own `.venv` and `target`, and none that the daemon's shell names.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub own_environment: bool,
    /// Shell commands to run in a new worktree.
    #[serde(deserialize_with = "lists::one_or_many")]
    #[schemars(schema_with = "lists::texts")]
    pub setup: Vec<String>,
    /// Globs of ignored files to copy to a new worktree.
    #[serde(deserialize_with = "lists::one_or_many")]
    #[schemars(schema_with = "lists::globs")]
    pub copy: Vec<String>,
    /// Globs of files that no agent may change.
    #[serde(deserialize_with = "lists::one_or_many")]
    #[schemars(schema_with = "lists::globs")]
    pub protect: Vec<String>,
    /// The ids of loops to wait for.
    #[serde(deserialize_with = "lists::one_or_many")]
    #[schemars(schema_with = "lists::texts")]
    pub after: Vec<String>,
    /// Higher goes first.
    pub priority: i64,
    /// A draft does not start.
    pub draft: bool,
    /// The most that this loop may spend.
    pub budget: Budget,
    /// The most iterations of a build loop; 0 is no limit.
    pub max_iterations: u32,
    /// The text between promise tags with which a reviewer may say that the work is done.
    pub completion_promise: String,
    /// Each `AC-n` of the spec must name a test that exists.
    pub coverage: bool,
    /// What becomes of the findings about the spec.
    pub lint: Lint,
    /// The test gate.
    pub tests: Tests,
    /// Whether the daemon proves, test by test, that the change does what was asked and breaks nothing.
    #[serde(skip_serializing_if = "ProofMode::is_off")]
    pub proof: ProofMode,
    /// Which roles a build loop calls, and when.
    #[serde(skip_serializing_if = "is_built_in")]
    pub pace: Pace,
    /// Paths or globs of Markdown files in which every box must be ticked.
    #[serde(deserialize_with = "lists::one_or_many")]
    #[schemars(schema_with = "lists::globs")]
    pub checklists: Vec<String>,
    /// Commits, and what becomes of the finished branch.
    pub git: Git,
    /// The name of the runner for every role that is not given another.
    pub runner: Option<String>,
    /// Who plays each role; or, as a list, the roles of a build loop in order.
    pub roles: Roles,
    /// Time limits, in seconds.
    pub timeouts: Timeouts,
    /// What happens after a failed turn.
    pub retry: Retry,
    /// When a loop that makes no progress stops.
    pub stuck: Stuck,
    /// What happens as a runner nears its usage limit.
    pub usage_check: UsageCheck,
    /// The `steps` workflow.
    pub steps: Steps,
    /// The `debate` workflow.
    pub debate: Debate,
    /// Whether a person must approve before the loop completes.
    pub approval: Approval,
    /// Files that the work must produce.
    pub evidence: Evidence,
    /// Checks from a mapping file.
    pub validation: Validation,
    /// Checks on the contents of files.
    pub prerequisites: Prerequisites,
    /// The audit of feature branches. On where this key is present, and for an entry with `spec_file`.
    pub lifecycle: Lifecycle,
    /// Child turns for the planner and the implementer.
    pub delegation: Delegation,
    /// Digests of a long context, made before a role's turn.
    pub rlms: Rlms,
    /// Has no effect: the reviewer always gets its summary.
    pub reviewer_packet: Option<Map<String, Value>>,
    /// Browser instructions for the tester's prompt.
    pub tester_exploration: TesterExploration,
    /// The id of a horizon in `horizons.json`.
    pub horizon_ref: Option<String>,
    /// Has no effect.
    pub planning: Option<Map<String, Value>>,
    /// Has no effect.
    pub recovery: Option<Map<String, Value>>,

    // The rest are not keys of a loop: `combine` fills them in.
    /// Whether the spec's "Test Commands" count. Not when the loop's entry has `tests` of its own.
    #[schemars(skip)]
    pub spec_tests: bool,
    /// The roles that were listed, kept apart so that one place can order them and another cast them.
    #[schemars(skip)]
    pub lineup: Vec<String>,
    #[schemars(skip)]
    pub runners: BTreeMap<String, Runner>,
    #[schemars(skip)]
    pub role_defaults: BTreeMap<String, Casting>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            workflow: Workflow::default(),
            workspace: WorkspaceMode::default(),
            base: None,
            directory: None,
            tasks_file: None,
            own_environment: false,
            setup: Vec::new(),
            copy: Vec::new(),
            protect: Vec::new(),
            after: Vec::new(),
            priority: 0,
            draft: false,
            budget: Budget::default(),
            max_iterations: 10,
            completion_promise: "SUPERLOOP_COMPLETE".to_owned(),
            coverage: true,
            lint: Lint::default(),
            tests: Tests::default(),
            proof: ProofMode::Off,
            pace: Pace::Full,
            checklists: Vec::new(),
            git: Git::default(),
            runner: None,
            roles: Roles::default(),
            timeouts: Timeouts::default(),
            retry: Retry::default(),
            stuck: Stuck::default(),
            usage_check: UsageCheck::default(),
            steps: Steps::default(),
            debate: Debate::default(),
            approval: Approval::default(),
            evidence: Evidence::default(),
            validation: Validation::default(),
            prerequisites: Prerequisites::default(),
            // Someone's unrelated feature branch must not hold up a spec that was only dropped in.
            lifecycle: Lifecycle { enabled: false, ..Lifecycle::default() },
            delegation: Delegation::default(),
            rlms: Rlms::default(),
            reviewer_packet: None,
            tester_exploration: TesterExploration::default(),
            horizon_ref: None,
            planning: None,
            recovery: None,
            spec_tests: true,
            lineup: Vec::new(),
            runners: BTreeMap::new(),
            role_defaults: BTreeMap::new(),
        }
    }
}

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Workflow {
    /// Plan, implement, test and review, until it is done.
    #[default]
    Build,
    /// One step at a time, each judged against a rubric.
    Steps,
    /// Agents argue over a design, and a judge sums up. Changes no code.
    Debate,
    /// Questions and answers that turn an idea into a spec.
    Construct,
}

impl Workflow {
    /// Whether its loops change code, and so have a branch, set-up and a hand-over.
    pub fn changes_code(self) -> bool {
        matches!(self, Self::Build | Self::Steps)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WorkspaceMode {
    /// A git worktree of the loop's own, on its own branch.
    #[default]
    Worktree,
    /// The checkout itself, one loop at a time.
    InPlace,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Lint {
    /// Findings are shown, and reach the planner.
    #[default]
    Advice,
    /// A finding keeps the loop from starting.
    Strict,
    /// The spec is not linted.
    Off,
}

/// The settings of loop `id`. `front_matter` is the YAML and the line of the spec on which it begins.
///
/// What `Config::parse` has already warned of is not repeated.
pub fn resolve(
    config: &Config,
    id: &str,
    spec_path: &Path,
    front_matter: Option<(&str, usize)>,
) -> Checked<Settings> {
    let (settings, problems) = combine(config, id, spec_path, front_matter)?;
    if problems.iter().any(Problem::is_error) { Err(problems) } else { Ok((settings, problems)) }
}

/// Like [`resolve`], but fails only on malformed settings. Errors for what cannot be run come with the settings.
pub fn combine(
    config: &Config,
    id: &str,
    spec_path: &Path,
    front_matter: Option<(&str, usize)>,
) -> Checked<Settings> {
    let (front_matter, mut problems) = match front_matter {
        Some((yaml, first_line)) => Layer::front_matter(spec_path, yaml, first_line, config.runners())?,
        None => Default::default(),
    };
    let entry = config.entry_layer(id);
    let has_spec_file = config.entry(id).is_some_and(|entry| entry.spec_file.is_some());
    let implied = has_spec_file.then(Layer::implied_by_spec_file);
    let weakest_first = [implied.as_ref(), Some(config.defaults()), entry, Some(&front_matter)];
    let layers: Vec<_> = weakest_first.into_iter().flatten().collect();

    let mut settings = match merge(config, &layers) {
        Ok(settings) => settings,
        Err(cause) => {
            let hint = "compare the spec's front matter with the loop's settings in config.json";
            problems.push(Problem::error(spec_path, 1, cause.to_string(), hint));
            return Err(problems);
        }
    };
    settings.spec_tests = !entry.is_some_and(|entry| entry.sets("tests"));
    models::drop_stale(&mut settings, config, &layers);
    settings.git.pre_commit_commands.take_if(|commands| commands.trim().is_empty());
    settings.clamp_durations();
    settings.directory = settings.directory.as_deref().and_then(project::plain_folder);
    settings.tasks_file = settings.tasks_file.as_deref().and_then(project::plain_folder);

    problems.extend(layers.iter().flat_map(|layer| layer.problems_with(&settings)));
    Ok((settings, problems))
}

fn merge(config: &Config, weakest_first: &[&Layer]) -> serde_json::Result<Settings> {
    let mut settings = Layer::merge(weakest_first)?;
    settings.runner = settings.runner.or_else(|| config.usual_runner().map(str::to_owned));
    settings.runners = config.runners().clone();
    settings.role_defaults = config.role_defaults().clone();
    Ok(settings)
}

/// For a key that format 1 lacks, which must not change the digest of the settings while it is unset.
fn is_built_in<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
