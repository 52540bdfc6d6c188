//! The pinned agent CLIs, set up to talk to a scripted model on loopback.
//!
//! Needs python3, node, and `SUPERLOOP_CLIS` naming the folder that `tests/agent-clis/install.sh` filled.
#![allow(dead_code, reason = "the runners' unit tests share this file, and each binary uses a part")]

use std::env::consts::{ARCH, OS};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use fs_err as fs;
use serde_json::{Value, json};
use tempfile::TempDir;

pub const CLIS: [&str; 4] = ["claude", "codex", "gemini", "opencode"];

/// What the model says once its script has run.
pub const ANSWER: &str = "The script has run.";

/// The scripted model. It stops when dropped.
pub struct Model {
    server: Child,
    url: String,
    folder: TempDir,
}

impl Model {
    /// Has every agent run this shell command and then answer. `SUPERLOOP_ROLE` tells it which role to play.
    pub fn running(script: &str) -> Self {
        Self::playing(&json!([{"shell": script}, {"text": ANSWER}]))
    }

    /// Refuses every request. `error` is a key of the mock's `ERRORS`, such as `usage_limit` or `auth`.
    pub fn failing(error: &str) -> Self {
        Self::playing(&json!([{"error": error}]))
    }

    /// Refuses the first `times` requests, with a limit that ends in `reset_in` seconds, and then runs the script.
    pub fn failing_at_first(error: &str, times: u32, reset_in: u32, script: &str) -> Self {
        let first = json!({"error": error, "reset_in": reset_in, "times": times, "then": {"shell": script}});
        Self::playing(&json!([first, {"text": ANSWER}]))
    }

    /// Plays these turns, in the mock's own format, in every conversation.
    pub fn playing(turns: &Value) -> Self {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("rules.json"), json!([{"match": "", "turns": turns}]).to_string())
            .unwrap();
        let server = Command::new("python3")
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/agent-clis/mock_model.py"))
            .args(["rules.json", "--log-bodies"])
            .current_dir(folder.path())
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .spawn()
            .expect("python3 runs the scripted model");
        let mut model = Self { server, url: String::new(), folder };
        let mut port = String::new();
        BufReader::new(model.server.stdout.take().unwrap()).read_line(&mut port).unwrap();
        let port: u16 = port.trim().parse().expect("the scripted model prints its port");
        model.url = format!("http://127.0.0.1:{port}");
        model
    }

    /// The requests so far, each with its `api`, `model`, `turn` and `body`.
    pub fn requests(&self) -> Vec<Value> {
        let log = fs::read_to_string(self.folder.path().join("requests.jsonl")).unwrap_or_default();
        log.lines().map_while(|line| serde_json::from_str(line).ok()).collect()
    }

    /// A whole environment, for use after `env_clear`, and the CLIs' settings in `home`.
    /// `cli` names the agent CLIs on its PATH: one, or several separated by spaces or commas.
    pub fn env(&self, cli: &str, home: &Path) -> Vec<(String, String)> {
        self.write_settings(home);
        let path = path_folder(cli, home);
        let temporary = home.join("tmp");
        fs::create_dir_all(&temporary).unwrap();
        let variables = [
            ("PATH", path.to_str().unwrap()),
            ("HOME", home.to_str().unwrap()),
            ("TMPDIR", temporary.to_str().unwrap()),
            ("SHELL", "/bin/bash"),
            ("LANG", "C.UTF-8"),
            ("ANTHROPIC_BASE_URL", &self.url),
            // A subscription's token: with an API key, Claude Code takes a usage limit for a plain 429.
            ("CLAUDE_CODE_OAUTH_TOKEN", "dummy-token"),
            ("CLAUDE_CODE_MAX_RETRIES", "0"),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("DISABLE_TELEMETRY", "1"),
            ("DISABLE_ERROR_REPORTING", "1"),
            ("DISABLE_AUTOUPDATER", "1"),
            ("OPENAI_API_KEY", "dummy-key"),
            ("GOOGLE_GEMINI_BASE_URL", &self.url),
            ("GEMINI_API_KEY", "dummy-key"),
            ("OPENCODE_DISABLE_AUTOUPDATE", "1"),
            ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
            ("OPENCODE_DISABLE_DEFAULT_PLUGINS", "1"),
            ("OPENCODE_DISABLE_LSP_DOWNLOAD", "1"),
            ("COPILOT_OFFLINE", "true"),
            ("COPILOT_AUTO_UPDATE", "false"),
            ("COPILOT_PROVIDER_BASE_URL", &self.url),
            ("COPILOT_PROVIDER_TYPE", "anthropic"),
            ("COPILOT_PROVIDER_API_KEY", "dummy-key"),
            ("COPILOT_MODEL", "claude-sonnet-5-5"),
            ("npm_config_offline", "true"),
        ];
        variables.map(|(name, value)| (name.to_owned(), value.to_owned())).into()
    }

    fn write_settings(&self, home: &Path) {
        let api = format!("{}/v1", self.url);
        let codex = format!(
            r#"model_provider = "mock"
            check_for_update_on_startup = false
            analytics.enabled = false
            feedback.enabled = false
            features = {{ plugins = false, apps = false }}
            [model_providers.mock]
            name = "mock"
            base_url = "{api}"
            env_key = "OPENAI_API_KEY"
            wire_api = "responses"
            stream_max_retries = 0
            "#
        );
        let gemini = json!({
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "model": {"name": "gemini-2.5-pro"},
            "telemetry": {"enabled": false},
            "privacy": {"usageStatisticsEnabled": false},
            "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
        });
        let opencode = json!({
            "autoupdate": false,
            "share": "disabled",
            "enabled_providers": ["anthropic"],
            "model": "anthropic/claude-sonnet-5-5",
            "provider": {"anthropic": {"options": {"baseURL": api, "apiKey": "dummy-key"}}},
        });
        for (file, text) in [
            (".codex/config.toml", codex),
            (".gemini/settings.json", gemini.to_string()),
            (".config/opencode/opencode.json", opencode.to_string()),
            (".gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n".to_owned()),
        ] {
            let file = home.join(file);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, text).unwrap();
        }
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

/// Links to the pinned CLIs and to this machine's tools, but to no agent CLI that is installed on it.
fn path_folder(clis: &str, home: &Path) -> PathBuf {
    let clis: Vec<_> = clis.split([' ', ',']).filter(|cli| !cli.is_empty()).collect();
    let folder = home.join(format!("bin-{}", clis.join("-")));
    if folder.exists() {
        return folder;
    }
    fs::create_dir_all(&folder).unwrap();
    for cli in clis {
        symlink(pinned(cli), folder.join(cli)).unwrap();
    }
    let path = std::env::var_os("PATH").unwrap();
    for tool in std::env::split_paths(&path).flat_map(fs::read_dir).flatten().flatten() {
        let link = folder.join(tool.file_name());
        if !CLIS.iter().chain(&["copilot"]).any(|cli| tool.file_name() == *cli) && !link.is_symlink() {
            symlink(tool.path(), link).unwrap();
        }
    }
    folder
}

/// With install scripts off, three of the CLIs are found only in their platform's package.
fn pinned(cli: &str) -> PathBuf {
    let installed =
        std::env::var_os("SUPERLOOP_CLIS").expect("SUPERLOOP_CLIS names the folder of the pinned CLIs");
    let platform =
        format!("{}-{}", OS.replace("macos", "darwin"), if ARCH == "aarch64" { "arm64" } else { "x64" });
    let program = match cli {
        "claude" => format!("@anthropic-ai/claude-code-{platform}/claude"),
        "copilot" => format!("@github/copilot-{platform}/copilot"),
        "opencode" => format!("opencode-{platform}/bin/opencode"),
        _ => format!(".bin/{cli}"),
    };
    fs::canonicalize(Path::new(&installed).join("node_modules").join(program)).unwrap()
}
