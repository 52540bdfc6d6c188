//! What passes between the daemon and a keeper: the processes to run, and how they ended.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::digest::Digest;
use super::proof::{Proof, ProofOrder};
use super::results::Results;
use super::settings::ProjectSettings;
use super::tree::{Oid, Workspace};

/// The files of a turn's folder that a keeper reads or writes.
pub mod file {
    pub const REQUEST: &str = "request.json";
    pub const PROMPT: &str = "prompt.md";
    pub const STARTED: &str = "started";
    pub const LOG: &str = "output.log";
    /// The runs that a proof has begun, one on each line.
    pub const STEPS: &str = "steps.log";
    pub const EXIT: &str = "exit.json";
    /// The desk file that `{last_message_file}` stands for.
    pub const LAST_MESSAGE: &str = "last-message.txt";
}

/// File times come from a coarser clock than ours, and can lag it by a tick.
pub const CLOCK_TICK: SignedDuration = SignedDuration::from_millis(20);

/// The variable that marks every process of a turn with the turn's id.
pub const TURN_VARIABLE: &str = "SUPERLOOP_TURN";

/// The part of `request.json` that a keeper reads.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Order {
    pub version: u32,
    /// Unique on the machine: it is the proof that a process belongs to this turn.
    pub id: String,
    pub launch: Launch,
}

/// The processes of one turn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Launch {
    pub cwd: PathBuf,
    /// The turn's desk, a folder below `cwd`.
    pub desk: PathBuf,
    /// Argument vectors, run in order with no shell. An agent turn has one.
    pub commands: Vec<Vec<String>>,
    /// Whether the commands after a failed one still run.
    pub keep_going: bool,
    /// Added to the keeper's own environment.
    pub env: BTreeMap<String, String>,
    /// Whether `prompt.md` is the standard input; otherwise there is none.
    pub prompt_on_stdin: bool,
    /// How an agent's output is read. Gates and set-up have none.
    pub dialect: Option<Dialect>,
    #[serde(default, skip_serializing_if = "Notices::is_empty")]
    pub notices: Notices,
    /// Awake time for all commands together.
    pub timeout_seconds: Option<u64>,
    /// Awake time without output.
    pub silence_seconds: Option<u64>,
    /// What confines the commands, on whichever machine they run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<SandboxSettings>,
    /// How the turn gets to another machine.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub launcher: Option<RemoteSettings>,
    /// The files in which an agent could lower what the loop has to meet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub guarded: Vec<GuardedFile>,
    /// Set for test commands whose per-test results are wanted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub results: Option<Collection>,
    /// Set if the commands are to run as often, and on whichever files, as this proof needs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proof: Option<Box<ProofOrder>>,
    /// Where below `cwd` the commands start, and in what environment.
    #[serde(default, skip_serializing_if = "ProjectSettings::is_default")]
    pub project: ProjectSettings,
}

/// Where per-test results are found, besides the commands' output.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Collection {
    /// Globs for report files, from the working folder.
    pub reports: Vec<String>,
    /// Whether `exit.json` lists every test, and not only those that failed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keeps_all: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct GuardedFile {
    pub kind: Guarded,
    pub path: PathBuf,
    /// Its ctime before the turn. None if it was not there.
    #[schemars(with = "Option<String>")]
    pub changed_at: Option<Timestamp>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Guarded {
    Config,
    Spec,
    Mapping,
    Verdict,
}

/// A guarded file that changed while a turn ran.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ChangedFile {
    pub kind: Guarded,
    /// Of its bytes when the turn ended. None if it could not be read.
    pub digest: Option<Digest>,
}

/// The terms of a sandbox. `~` in a path is the home folder on the machine that runs the turn.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Confinement")]
pub struct SandboxSettings {
    pub writable: Vec<PathBuf>,
    pub readable: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
    pub network: bool,
    /// The agent CLIs whose settings and login the turn gets.
    pub clis: Vec<Dialect>,
}

/// The terms of a turn that runs on another machine.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Journey")]
pub struct RemoteSettings {
    /// The launcher, ending in the path of superloop on the far side.
    pub command: Vec<String>,
    /// How long either side waits for a sign of life from the other.
    pub heartbeat_timeout_seconds: u64,
    /// Git objects come from here and return here. A program that lies in it travels with the turn.
    pub checkout: PathBuf,
    /// None for a turn that has only its desk.
    pub code: Option<Code>,
    pub setup: Setup,
    /// What the turn writes stays on the node.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub one_way: bool,
    /// Further commits and trees that the commands name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub objects: Vec<Oid>,
}

/// The files that a turn begins with.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Code {
    pub workspace: Workspace,
    pub commit: Oid,
    pub tree: Oid,
}

/// What makes a new workspace ready, since ignored files do not travel.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Setup {
    pub commands: Vec<Vec<String>>,
    pub timeout_seconds: Option<u64>,
}

/// The language that an agent's output speaks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Dialect {
    Plain,
    Claude,
    Codex,
    Gemini,
    Opencode,
    /// Any agent, through the Agent Client Protocol.
    Acp,
}

impl Launch {
    /// Commands that run here and unconfined, one after the other until one fails.
    pub fn new(
        cwd: PathBuf,
        desk: PathBuf,
        commands: Vec<Vec<String>>,
        timeout_seconds: Option<u64>,
    ) -> Self {
        Self {
            cwd,
            desk,
            commands,
            keep_going: false,
            env: BTreeMap::new(),
            prompt_on_stdin: false,
            dialect: None,
            notices: Notices::default(),
            timeout_seconds,
            silence_seconds: None,
            sandbox: None,
            launcher: None,
            guarded: Vec::new(),
            results: None,
            proof: None,
            project: ProjectSettings::default(),
        }
    }

    /// The folder in which the commands start.
    pub fn start_folder(&self) -> PathBuf {
        self.project.directory.as_ref().map_or_else(|| self.cwd.clone(), |directory| self.cwd.join(directory))
    }
}

/// `started`: the keeper that took the turn, named so that a reused pid cannot pass for it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Started {
    pub version: u32,
    pub boot_id: String,
    pub pid: u32,
    /// The process's start time, in the kernel's own unit.
    pub start_time: u64,
    /// The device and inode of what it holds: a turn's folder, or the daemon's lock. A copy of that has others.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub holds: Option<(u64, u64)>,
    #[schemars(with = "String")]
    pub at: Timestamp,
}

/// `exit.json`: written once no process of the turn is left.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Exit {
    pub version: u32,
    #[schemars(with = "String")]
    pub at: Timestamp,
    pub awake_ms: u64,
    pub end: End,
    /// One for each command that ran.
    pub runs: Vec<Run>,
    /// What an agent's output said.
    pub reading: Option<Reading>,
    /// Recorded here, since a later save hides that from a file's own times.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changed: Vec<ChangedFile>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proof: Option<Proof>,
}

impl Exit {
    /// The end of a turn in which no command is known to have run.
    pub fn without_runs(end: End, at: Timestamp) -> Self {
        Self {
            version: super::VERSION,
            at,
            awake_ms: 0,
            end,
            runs: Vec::new(),
            reading: None,
            changed: Vec::new(),
            proof: None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum End {
    /// The commands ran to their end, or the agent gave its result and was ended after a grace period.
    Finished,
    TimedOut,
    /// No output for too long.
    Silent,
    /// Asked to stop.
    Stopped,
    /// The keeper, its machine or its node died.
    Lost,
    /// The turn could not be started, for this reason.
    Unstartable(String),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    /// 128 plus the signal, for a command that was killed; 0 for an agent that was ended after its result.
    pub code: i32,
    /// The last few kilobytes of its output.
    pub tail: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub results: Option<Results>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reading {
    /// The final message.
    pub message: String,
    /// Why the call failed, in the CLI's own judgement.
    pub failure: Option<Failure>,
    pub usage: Usage,
    pub utilisation: Option<Utilisation>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Failure {
    pub kind: FailureKind,
    /// The CLI's words, shortened.
    pub message: String,
    #[schemars(with = "Option<String>")]
    pub resets_at: Option<Timestamp>,
}

/// Words by which a runner reports a failure, beside those that Superloop knows. Letter case does not count.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Notices {
    /// The loop waits, and tries again by itself.
    pub usage_limit: Vec<String>,
    /// The loop waits for a person.
    pub login: Vec<String>,
}

impl Notices {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn kind_of(&self, text: &str) -> Option<FailureKind> {
        let has =
            |words: &String| !words.trim().is_empty() && text.to_lowercase().contains(&words.to_lowercase());
        let kinds = [(&self.usage_limit, FailureKind::UsageLimit), (&self.login, FailureKind::Login)];
        kinds.into_iter().find(|(wordings, _)| wordings.iter().any(has)).map(|(_, kind)| kind)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    UsageLimit,
    Login,
    Credit,
    /// Overload, or a rate limit with no stated end.
    Overloaded,
    Network,
    /// The model declined the task.
    Refusal,
    /// The turn used all the tokens or requests that it may.
    TokenLimit,
    Unknown,
}

/// What a call used. `None` is unknown, which is not zero.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Usage {
    pub cost_usd: Option<f64>,
    /// Cached tokens included.
    pub input_tokens: Option<u64>,
    /// Those of the input tokens that the provider read from its cache.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cached_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
}

/// How much of a subscription's window is used.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Utilisation {
    /// From 0 to 100.
    pub percent: f64,
    #[schemars(with = "Option<String>")]
    pub resets_at: Option<Timestamp>,
}
