//! `superloop import`

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context as _, Result, ensure};

use super::context::{Context, refuse_inside_turn};
use super::output;
use crate::format::{quoted_task, text};
use crate::git::Repository;
use crate::github::Client;
use crate::github::intake::{self, Taken};
use crate::setup::{draft, spec_import};
use crate::world::World;

/// How many words of a task's title name its loop.
const WORDS_IN_ID: usize = 6;

/// Make a loop of a spec-kit, OpenSpec or Kiro folder, a Markdown file, or an issue
///
/// A folder or file becomes a draft. Import it again to take over its changes; ticks and edits by hand are kept.
/// The text of an issue is only ever the task: it cannot set anything, or name a command to run.
#[derive(clap::Args)]
pub struct Args {
    /// A folder, a file, or an issue as '#12' or its address. With -, standard input, whose first line is the title
    source: String,
    /// The new loop's name
    #[arg(long)]
    id: Option<String>,
    /// Do not make a draft of a folder or file
    #[arg(long)]
    start: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        refuse_inside_turn()?;
        let world = context.world()?;
        let path = Path::new(&self.source);
        if self.source != "-" && (path.exists() || !intake::names_an_issue(&self.source)) {
            return output::done(spec_import::import(path, self.id.as_deref(), self.start, &world)?);
        }
        let id = self.id.map(|name| draft::free_id(&name, &world)).transpose()?;
        let Taken { id, path, is_draft } = match self.source.as_str() {
            "-" => from_stdin(id, &world)?,
            source => {
                let repository = Repository::discover(&world.store.root)?;
                intake::import(source, id.as_deref(), &mut Client::new(&repository), &world)?
            }
        };
        let next = if is_draft {
            format!(
                "It is a draft, since an outsider's issue changed after it was labelled. Read it, then run `superloop start {id}`."
            )
        } else {
            format!("A daemon starts it by itself, and `superloop run {id}` does so now.")
        };
        output::done(format!("Wrote {}.\n{next}", path.display()))
    }
}

fn from_stdin(id: Option<String>, world: &World) -> Result<Taken> {
    let input = std::io::read_to_string(std::io::stdin()).context("standard input is not UTF-8 text")?;
    let input = text::trim(&input);
    ensure!(!input.is_empty(), "standard input is empty; pipe the task into `superloop import -`");
    ensure!(
        input.chars().count() <= quoted_task::LONGEST,
        "the task is over {} characters; shorten it, or save it as a spec",
        quoted_task::LONGEST
    );
    let (title, body) = input.split_once(['\n', '\r']).unwrap_or((input, ""));
    let title = title.trim_start_matches(['#', ' ']);
    let id = match id {
        Some(id) => id,
        None => {
            let words = title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
            let name = words.take(WORDS_IN_ID).collect::<Vec<_>>().join("-").to_lowercase();
            draft::free_id(if name.is_empty() { "task" } else { &name }, world)
                .context("name the loop with `--id`")?
        }
    };
    let path = draft::save(&id, &quoted_task::spec(title, body, "another tracker", false), world)?;
    Ok(Taken { id, path, is_draft: false })
}
