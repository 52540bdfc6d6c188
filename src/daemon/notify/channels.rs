//! The ways in which a notice goes out. No error from here holds an address or a token.

use std::fmt;
use std::io::{Seek, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use rustix::process::{Pid, Signal, kill_process_group};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::{Notice, Shared};
use crate::format::machine::{Notify, Webhook, WebhookFormat};
use crate::format::text;
use crate::world::World;

const COMMAND_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Channel {
    Command,
    Desktop,
    /// By its place in the list.
    Webhook(usize),
}

impl Channel {
    pub fn all(settings: &Notify) -> Vec<Self> {
        let command = (!settings.command.is_empty()).then_some(Self::Command);
        let local = command.into_iter().chain(settings.desktop.then_some(Self::Desktop));
        local.chain((0..settings.webhooks.len()).map(Self::Webhook)).collect()
    }

    /// A command that failed may have done its job, and is not run again.
    pub fn retries(self, settings: &Notify) -> u32 {
        match self {
            Self::Webhook(index) => settings.webhooks.get(index).map_or(0, |webhook| webhook.retries),
            Self::Command | Self::Desktop => 0,
        }
    }

    pub(super) fn send(self, notice: &Notice, settings: &Notify, shared: &Shared) -> Result<()> {
        match self {
            Self::Command => run(&shared.world.located(settings.command.clone()), notice, shared),
            Self::Desktop => run(&desktop_command(&notice.message), notice, shared),
            Self::Webhook(index) => {
                let webhook = settings.webhooks.get(index).context("it is no longer configured")?;
                post(webhook, notice, &shared.world)
            }
        }
    }
}

impl fmt::Display for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Command => f.write_str("command"),
            Self::Desktop => f.write_str("desktop"),
            Self::Webhook(index) => write!(f, "webhook {}", index + 1),
        }
    }
}

/// The message is an argument, never part of a script.
fn desktop_command(message: &str) -> Vec<String> {
    const SCRIPT: &str = "display notification (item 1 of argv) with title \"Superloop\"";
    let escaped = text::without_markup(message);
    let words: &[&str] = if cfg!(target_os = "macos") {
        &["osascript", "-e", "on run argv", "-e", SCRIPT, "-e", "end run", "--", message]
    } else {
        &["notify-send", "--", "Superloop", &escaped]
    };
    words.iter().map(|word| (*word).to_owned()).collect()
}

fn run(argv: &[String], notice: &Notice, shared: &Shared) -> Result<()> {
    let folder = shared.fallback().folder.clone().unwrap_or_else(|| shared.world.store.root.clone());
    let (program, arguments) = argv.split_first().context("it is no longer configured")?;
    let mut input = tempfile::tempfile()?;
    writeln!(input, "{}", json!(notice))?;
    input.rewind()?;
    let mut command = Command::new(program);
    command.args(arguments).current_dir(folder).process_group(0).env_remove("NOTIFY_SOCKET");
    command.stdin(input).stdout(Stdio::null()).stderr(Stdio::null());
    let mut child = command.spawn().with_context(|| format!("cannot run {program}"))?;
    let deadline = Instant::now() + COMMAND_TIMEOUT;
    while Instant::now() < deadline && !shared.leaving.load(Ordering::Relaxed) {
        if let Some(status) = child.try_wait()? {
            ensure!(status.success(), "{program} ended with {status}");
            return Ok(());
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    // The child has not been reaped, so its group is still ours.
    kill_process_group(Pid::from_child(&child), Signal::KILL)?;
    child.wait()?;
    bail!("{program} took too long")
}

fn post(webhook: &Webhook, notice: &Notice, world: &World) -> Result<()> {
    let secret = |name: &String| world.host.variable(name).with_context(|| format!("{name} is not set"));
    let secret_url = webhook.url_env.as_ref().map(secret).transpose()?;
    let url = secret_url.or(webhook.url.as_deref()).context("it has no address")?;
    let (kind, body) = match webhook.format {
        WebhookFormat::Json => ("application/json", json!(notice).to_string()),
        WebhookFormat::Slack => {
            ("application/json", json!({ "text": text::without_markup(&notice.message) }).to_string())
        }
        WebhookFormat::Ntfy => ("text/plain; charset=utf-8", notice.message.clone()),
    };
    // Installing the provider fails only if one is installed already.
    #[expect(
        deprecated,
        reason = "it lacks post-quantum key exchange, but builds ten times as fast as aws-lc"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // A redirect would carry the notice to an address that nobody chose.
    let config = ureq::Agent::config_builder()
        .timeout_global(Some(Duration::from_secs(webhook.timeout_seconds)))
        .tls_config(TlsConfig::builder().root_certs(roots()).build())
        .max_redirects(0);
    let mut request =
        config.http_status_as_error(false).build().new_agent().post(url.trim()).header("Content-Type", kind);
    if webhook.format == WebhookFormat::Ntfy {
        request = request.header("Title", "Superloop");
    }
    if let Some(token) = webhook.token_env.as_ref().map(secret).transpose()? {
        request = request.header("Authorization", format!("Bearer {}", token.trim()));
    }
    let response = request.send(body).map_err(|error| match error {
        ureq::Error::Timeout(_) => anyhow!("no answer in time"),
        ureq::Error::Io(error) => anyhow!("{}", error.kind()),
        ureq::Error::HostNotFound => anyhow!("its host is unknown"),
        _ => anyhow!("the request failed; check its address and token"),
    })?;
    if response.status().is_success() {
        return Ok(());
    }
    let asked = response.headers().get("Retry-After").and_then(|value| value.to_str().ok());
    Err(Refused {
        status: response.status(),
        retry_after: asked.and_then(|text| retry_after(text, world.now())),
    }
    .into())
}

/// The system's roots, which may hold a company's own, and the bundled ones for a system that has none.
fn roots() -> RootCerts {
    let system = rustls_native_certs::load_native_certs().certs;
    let all = system.iter().chain(webpki_root_certs::TLS_SERVER_ROOT_CERTS);
    all.map(|root| Certificate::from_der(root).to_owned()).into()
}

/// Seconds, or a date.
fn retry_after(text: &str, now: jiff::Timestamp) -> Option<Duration> {
    let until_date = || jiff::fmt::rfc2822::parse(text).ok()?.timestamp().duration_since(now).try_into().ok();
    text.trim().parse().ok().map(Duration::from_secs).or_else(until_date)
}

#[derive(Debug)]
pub struct Refused {
    status: ureq::http::StatusCode,
    pub retry_after: Option<Duration>,
}

impl std::fmt::Display for Refused {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "it answered {}", self.status)
    }
}

impl std::error::Error for Refused {}
