//! `superloop verify`

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context as _, Result};

use super::context::Context;
use super::output;
use crate::format::coverage::Claims;
use crate::format::problem::Problem;
use crate::format::proof::Proof;
use crate::format::{json, spec, text};
use crate::setup::Subject;
use crate::setup::proving::Request;

/// For a proof that could not run, since 1 says that something failed or is held.
pub const COULD_NOT_RUN: u8 = 2;

/// Prove any commit, test by test, with no daemon or agent
///
/// Runs the tests on the base and on the commit, in a checkout of its own, and prints the proof as Markdown. Where
/// GITHUB_STEP_SUMMARY names a file, it is added to that too. Exits 0 if nothing failed or is held, 1 if something
/// did, and 2 if the proof could not run.
#[derive(clap::Args)]
pub struct Args {
    /// The commit to prove; uncommitted changes are left out
    #[arg(value_name = "REV", default_value = "HEAD")]
    revision: String,
    /// Prove against the merge base with this [default: the main branch]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// A spec, whose criteria and front matter count
    #[arg(long, value_name = "FILE")]
    spec: Option<PathBuf>,
    /// A coverage.json that names each criterion's test
    #[arg(long, value_name = "FILE", requires = "spec")]
    coverage: Option<PathBuf>,
    /// Run this first, and again when a manifest changes; can be repeated
    #[arg(long, value_name = "COMMAND")]
    setup: Vec<String>,
    /// A test command; can be repeated [default: the config's, else what `init` would find]
    #[arg(long, value_name = "COMMAND")]
    test: Vec<String>,
    /// A glob of JUnit XML files that the tests write; can be repeated
    #[arg(long, value_name = "GLOB")]
    report: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let as_json = self.json;
        let shown = self.prove(context).and_then(|proof| {
            let markdown =
                format!("### Proof: {} ({})\n\n{}", proof.outcome.name(), proof.tally(), proof.markdown());
            if let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) {
                writeln!(fs_err::OpenOptions::new().create(true).append(true).open(path)?, "{markdown}")?;
            }
            // A reader that has gone away does not change the outcome.
            let _ = if as_json { output::json(&proof) } else { output::say(markdown) };
            Ok(output::exit_code(!proof.outcome.blocks()))
        });
        Ok(shown.unwrap_or_else(|error| {
            output::fail(&error);
            ExitCode::from(COULD_NOT_RUN)
        }))
    }

    fn prove(self, context: &Context) -> Result<Proof> {
        let repository = Arc::new(context.repository()?);
        let world = context.world_of(Arc::clone(&repository))?;
        let path = self.spec.unwrap_or_default();
        let content = if path.as_os_str().is_empty() {
            spec::Spec::default()
        } else {
            spec::parse(&path, &read(&path)?)
        };
        refuse_errors(&content.problems_when_new())?;
        content.problems.iter().for_each(|problem| output::warn(problem.to_string()));
        refuse_errors(&world.store.config(world.now()).problems)?;
        let whole = fs_err::canonicalize(&path).unwrap_or(path);
        let subject =
            Subject::of_file(whole.strip_prefix(repository.root()).unwrap_or(&whole), content, &world);
        let subject = subject.context(
            "the settings cannot be read; check the spec's front matter, and run `superloop validate`",
        )?;
        let claims = match &self.coverage {
            Some(path) => match json::read::<Claims>(path, read(path)?.as_bytes()) {
                Ok((claims, _)) => claims,
                Err(problems) => {
                    return Err(problems.into_iter().next().context("the file cannot be read")?.into());
                }
            },
            None => Claims::default(),
        };
        if self.revision == "HEAD"
            && repository
                .output(&["status", "--porcelain", "--untracked-files=no"])
                .is_ok_and(|it| !it.is_empty())
        {
            output::warn("Uncommitted changes are not part of the proof.");
        }
        let request = Request {
            revision: self.revision,
            base: self.base,
            subject,
            claims,
            setup: self.setup,
            tests: self.test,
            reports: self.report,
        };
        let began = Instant::now();
        request.prove(&world, &repository, &mut |step| {
            output::warn(format!("[{:>4} s] {step}", began.elapsed().as_secs()))
        })
    }
}

fn read(path: &Path) -> Result<String> {
    Ok(text::decode(path, &fs_err::read(path)?)?.to_owned())
}

fn refuse_errors(problems: &[Problem]) -> Result<()> {
    problems.iter().find(|problem| problem.is_error()).map_or(Ok(()), |problem| Err(problem.clone().into()))
}
