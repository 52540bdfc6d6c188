//! `superloop tasks`

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;

use super::context::Context;
use super::output;
use crate::disk::FileSystem;
use crate::format::problem::Problem;
use crate::format::tasks::{self, State};
use crate::format::text;
use crate::store::Store;

/// List the tasks that Superloop reads in a Markdown file
#[derive(clap::Args)]
pub struct Args {
    file: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let root = if self.file.exists() { PathBuf::new() } else { context.repo.clone() };
        let missing = || {
            Problem::error(&self.file, 1, "there is no such file", "name a PHASE file, or any Markdown file")
        };
        let (source, _) = Store::new(Arc::new(FileSystem), root).text(&self.file)?.ok_or_else(missing)?;
        let list = tasks::parse(&self.file, &source);
        let open = list.tasks.iter().filter(|task| task.is_open()).count();
        let done = list.tasks.iter().filter(|task| task.state == State::Done).count();
        list.problems.iter().for_each(output::warn);
        if self.json {
            output::json(
                &serde_json::json!({ "open": open, "done": done, "tasks": list.tasks, "problems": list.problems }),
            )?;
        } else {
            for task in &list.tasks {
                let (mark, optional) =
                    (if task.state == State::Done { "x" } else { " " }, if task.optional { "*" } else { "" });
                output::say(format!(
                    "{:>4}  [{mark}]{optional} {} {}",
                    task.line,
                    task.id,
                    text::one_line(&task.text)
                ))?;
            }
            output::say(format!("{open} open, {done} done"))?;
        }
        Ok(output::exit_code(!list.problems.iter().any(Problem::is_error)))
    }
}
