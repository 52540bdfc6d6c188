//! `superloop.toml`: what this machine allows, and how it notifies its user.

use std::fmt;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::config::ConfigFile;
use super::problem::{Checked, Problem};
use super::schema::Document;
use super::settings::{Budget, MAX_SECONDS, Settings};

/// The settings of the daemon on this machine. Every key is optional.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(title = "superloop.toml")]
pub struct Machine {
    /// Agent turns that may run at the same time.
    #[schemars(range(min = 1))]
    pub slots: usize,
    /// Gate runs at the same time. Test suites often share ports.
    #[schemars(range(min = 1))]
    pub gate_slots: usize,
    /// Milliseconds that a saved file must stay unchanged before it wakes a loop.
    pub settle_ms: u64,
    /// Seconds that a spec or note that is being typed must stay unchanged.
    pub quiet_seconds: u64,
    /// Seconds between looks at every file, in case an event was lost.
    #[schemars(range(min = 1))]
    pub rescan_seconds: u64,
    /// Start specs that are already committed when first seen, instead of pausing them.
    pub start_committed_specs: bool,
    /// The most that all loops together may spend in a day.
    pub daily_budget: Budget,
    /// How to tell you that a loop has completed, has stopped or needs you.
    pub notify: Notify,
    /// The web page.
    pub web: Web,
    /// Confine turns with bubblewrap.
    pub sandbox: Sandbox,
    /// Run turns on other machines.
    pub launcher: Launcher,
    /// Take issues from GitHub, and watch pull requests.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub github: Option<Github>,
}

impl Default for Machine {
    fn default() -> Self {
        Self {
            slots: 2,
            gate_slots: 1,
            settle_ms: 500,
            quiet_seconds: 60,
            rescan_seconds: 30,
            start_committed_specs: false,
            daily_budget: Budget::default(),
            notify: Notify::default(),
            web: Web::default(),
            sandbox: Sandbox::default(),
            launcher: Launcher::default(),
            github: None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Github {
    /// Open issues with this label become loops. Without it, no issue is taken.
    #[schemars(length(min = 1))]
    pub label: Option<String>,
    /// Seconds between polls.
    #[schemars(range(min = 1))]
    pub poll_seconds: u64,
}

impl Default for Github {
    fn default() -> Self {
        Self { label: None, poll_seconds: 60 }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Notify {
    /// A program and its arguments. It gets the event as JSON on stdin.
    pub command: Vec<String>,
    /// Show desktop notifications.
    pub desktop: bool,
    /// Addresses to post to, each under `[[notify.webhooks]]`.
    pub webhooks: Vec<Webhook>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Webhook {
    /// The address. Use `url_env` instead if it is a secret.
    #[schemars(extend("format" = "web-address"))]
    pub url: Option<String>,
    /// The environment variable that holds the address.
    #[schemars(extend("format" = "variable-name"))]
    pub url_env: Option<String>,
    /// The form of the request.
    pub format: WebhookFormat,
    /// The environment variable that holds a bearer token.
    #[schemars(extend("format" = "variable-name"))]
    pub token_env: Option<String>,
    /// Seconds for each attempt.
    #[schemars(range(min = 1))]
    pub timeout_seconds: u64,
    /// Further attempts after a failure.
    pub retries: u32,
}

impl Default for Webhook {
    fn default() -> Self {
        Self {
            url: None,
            url_env: None,
            format: WebhookFormat::Json,
            token_env: None,
            timeout_seconds: 10,
            retries: 25,
        }
    }
}

/// Leaves out the address, which may be a secret.
impl fmt::Debug for Webhook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Webhook")
            .field("url_env", &self.url_env)
            .field("format", &self.format)
            .finish_non_exhaustive()
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WebhookFormat {
    #[default]
    Json,
    Slack,
    Ntfy,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Web {
    /// Where to serve the page, such as "127.0.0.1:7777"; port 0 picks a free one. Unless set, there is no page.
    #[schemars(extend("format" = "socket-address"))]
    pub listen: Option<SocketAddr>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Sandbox {
    pub enabled: bool,
    /// Further paths that a turn may write.
    pub writable: Vec<PathBuf>,
    /// Paths that a turn may read, though they would be hidden.
    pub readable: Vec<PathBuf>,
    /// Further paths that a turn may not see.
    pub hidden: Vec<PathBuf>,
    /// With false, gates have no network.
    pub network: bool,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self { enabled: false, writable: Vec::new(), readable: Vec::new(), hidden: Vec::new(), network: true }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Launcher {
    /// A command that carries stdin and stdout to another machine, such as ["srun"]. Empty means this one.
    pub command: Vec<String>,
    /// The path of superloop on that machine.
    #[schemars(extend("format" = "filled"))]
    pub program: String,
    /// Seconds without a sign of life from the other side, after which a turn is lost.
    #[schemars(range(min = 3))]
    pub heartbeat_timeout_seconds: u64,
}

impl Default for Launcher {
    fn default() -> Self {
        Self { command: Vec::new(), program: "superloop".to_owned(), heartbeat_timeout_seconds: 60 }
    }
}

impl Machine {
    pub fn parse(path: &Path, bytes: &[u8]) -> Checked<Self> {
        let hide = |problems| without_addresses(problems, bytes);
        let (machine, warnings) = read(path, bytes).map_err(hide)?;
        Ok((machine.with_clamped_durations(), hide(warnings)))
    }

    fn with_clamped_durations(mut self) -> Self {
        let timeouts = self.notify.webhooks.iter_mut().map(|webhook| &mut webhook.timeout_seconds);
        for seconds in timeouts.chain([&mut self.quiet_seconds, &mut self.rescan_seconds]) {
            *seconds = MAX_SECONDS.min(*seconds);
        }
        Self {
            settle_ms: self.settle_ms.min(MAX_SECONDS * 1000),
            daily_budget: self.daily_budget.clamped(),
            ..self
        }
    }
}

fn read(path: &Path, bytes: &[u8]) -> Checked<Machine> {
    let mut document = Document::toml(path, bytes)?;
    let mut problems = document.evict::<ConfigFile>("", "move it to .superloop/config.json");
    problems.extend(document.evict::<Settings>("", "move it to `defaults` in .superloop/config.json"));
    problems.extend(document.check::<Machine>());
    for (at, webhook) in document.select("/notify/webhooks/*") {
        let listed = document.value["notify"]["webhooks"].is_array();
        if listed && webhook.is_object() && webhook.get("url").is_some() == webhook.get("url_env").is_some() {
            problems.push(document.fault(
                &at,
                "needs exactly one address",
                "give it either `url` or `url_env`",
            ));
        }
    }
    document.finish(problems)
}

/// Hides webhook addresses, which are secrets. Works on the raw text, since such a line may not parse.
fn without_addresses(mut problems: Vec<Problem>, bytes: &[u8]) -> Vec<Problem> {
    let text = String::from_utf8_lossy(bytes).to_lowercase();
    let secret = |line: &str| ["/", "url", "token"].iter().any(|sign| line.contains(sign));
    let secrets: Vec<_> = text.lines().map(secret).collect();
    for problem in &mut problems {
        if secrets.get(problem.line.saturating_sub(1)) != Some(&false) {
            problem.text = None;
        }
    }
    problems
}

#[cfg(test)]
mod tests;
