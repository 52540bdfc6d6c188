//! The real `gh`, against a mock on a unix socket. `origin` is a local bare repository.

mod description;
mod faults;
mod forge;
mod issues;
mod pull_requests;
mod server;
mod story;

use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::{Value, json};

use self::forge::{Forge, LABEL};
use crate::support::{Project, write};

/// Has `bin/gh`, and the npm package `@octokit/openapi`.
fn tools() -> PathBuf {
    std::env::var_os("SUPERLOOP_GITHUB").expect("set SUPERLOOP_GITHUB, as .ci/run does").into()
}

struct Hub {
    project: Project,
    forge: Arc<Mutex<Forge>>,
}

impl std::ops::Deref for Hub {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl Hub {
    /// Labelled issues become loops, which open pull requests and follow up on them.
    fn new() -> Self {
        let mut project = Project::new();
        let (stage, socket) = (project.stage.clone(), project.stage.join("gh.sock"));
        project.sh(&format!(
            "git init -q --bare -b main {0}/origin.git; git remote add origin {0}/origin.git; git push -q origin main",
            stage.display()
        ));
        let forge =
            Forge { bare: stage.join("origin.git"), fork: stage.join("fork.git"), ..Forge::default() };
        let forge = Arc::new(Mutex::new(forge));
        server::serve(UnixListener::bind(&socket).unwrap(), forge.clone());
        write(&stage.join("gh/config.yml"), &format!("version: 1\nhttp_unix_socket: {}\n", socket.display()));
        let path = format!("{}:{}", tools().join("bin").display(), std::env::var("PATH").unwrap());
        let config = stage.join("gh");
        let variables = [
            ("PATH", &*path),
            ("GH_CONFIG_DIR", config.to_str().unwrap()),
            ("GH_TOKEN", "made-up"),
            ("GH_REPO", "octo/app"),
            ("GH_NO_UPDATE_NOTIFIER", "1"),
            ("GH_TELEMETRY", "false"),
        ];
        project.env.extend(variables.map(|(name, value)| (name.to_owned(), value.to_owned())));
        let hub = Self { project, forge };
        hub.settle(json!({}));
        let machine =
            hub.read("superloop.toml") + &format!("\n[github]\nlabel = \"{LABEL}\"\npoll_seconds = 1\n");
        hub.write("superloop.toml", &machine);
        hub
    }

    /// Writes the config, with these keys over the usual ones.
    fn settle(&self, keys: Value) -> &Self {
        let mut defaults =
            json!({ "pace": "lean", "git": { "on_complete": "pr", "follow_up": 3, "history": "squash" } });
        defaults.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
        self.config(defaults);
        self
    }

    fn forge(&self) -> MutexGuard<'_, Forge> {
        self.forge.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn polls(&self) -> usize {
        self.forge().requests.iter().filter(|(request, _)| request == "GET /repos/octo/app/issues").count()
    }

    /// Waits until this many whole polls have seen GitHub as it is now.
    fn wait_for_polls(&self, polls: usize) {
        let before = self.polls();
        self.wait("more polls", || self.polls() > before + polls);
    }

    fn wait_for_words(&self, list: &str, words: &str) {
        self.wait(&format!("`{words}` in {list}"), || !self.forge().said(list, words).is_empty());
    }

    /// Runs `script` in a colleague's clone, commits, and pushes.
    fn push_to(&self, branch: &str, script: &str) -> String {
        self.sh(&format!(
            "cd {}; rm -rf clone; git clone -q -b {branch} origin.git clone; cd clone
             git config user.name Colleague; git config user.email colleague@example.com
             {script}; git add -A; git commit -q --allow-empty -m 'By a colleague'; git push -q; git rev-parse HEAD",
            self.stage.display()
        ))
    }
}

impl Drop for Hub {
    fn drop(&mut self) {
        let complaints = std::mem::take(&mut self.forge().complaints);
        assert!(complaints.is_empty() || std::thread::panicking(), "{complaints:#?}");
    }
}
