//! `superloop skill`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context as _, Result};

use super::context::Context;
use super::output;
use crate::embedded;

/// Where Claude Code and Codex look, below a repository or a home folder.
const PLACES: [&str; 2] = [".claude/skills/superloop-spec", ".agents/skills/superloop-spec"];

/// Teach an interactive Claude Code or Codex to write specs with you
#[derive(clap::Args)]
pub struct Args {
    action: Action,
    /// Install it in your home folder, for every repository
    #[arg(long)]
    user: bool,
    /// Replace a copy that differs
    #[arg(long)]
    force: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Action {
    Install,
    Print,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let skill: String = ["prompts/skill.md", "prompts/parts/spec_method.md"]
            .into_iter()
            .filter_map(embedded::file)
            .collect();
        let top = match self.action {
            Action::Print => return output::done(skill),
            Action::Install if self.user => {
                PathBuf::from(std::env::var_os("HOME").context("HOME is not set")?)
            }
            Action::Install => context.repository()?.root().to_owned(),
        };
        let mut all = true;
        for folder in PLACES.map(|place| top.join(place)) {
            let path = folder.join("SKILL.md");
            if !self.force && fs_err::read(&path).is_ok_and(|present| present != skill.as_bytes()) {
                output::warn(format!("Kept {}, which differs; --force replaces it", path.display()));
                all = false;
                continue;
            }
            fs_err::create_dir_all(&folder)?;
            fs_err::write(&path, &skill)?;
            output::say(format!("Wrote {}", path.display()))?;
        }
        Ok(output::exit_code(all))
    }
}
