//! `superloop init`

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::context::Context;
use super::output;
use crate::format::cast::BUILT_IN_RUNNERS;
use crate::format::text::some_of;
use crate::setup::init::{Found, Setting};
use crate::setup::strays;
use crate::store::SPECS;

/// Set this repository up: find its agent CLIs and tests, and write a short config. If there is one, only suggest
#[derive(clap::Args)]
pub struct Args {
    /// Replace the config that is there, and keep a copy of it
    #[arg(long)]
    force: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let repository = Arc::new(context.repository()?);
        let world = context.world_of(Arc::clone(&repository))?;
        let config = world.store.config_path.display();
        let found = Found::in_checkout(&world, &repository, &context.folder_in(&world.store.root));
        for problem in strays::homes(&repository).iter().chain(&found.problems) {
            output::say(format!("{}\n", problem.on_one_line()))?;
        }
        if !self.force && world.store.has(&world.store.config_path) {
            suggest(&found.suggestions(&world.store, false).unwrap_or_default())?;
            bail!(
                "{config} exists already, and is unchanged; edit it, or replace it with `superloop init --force`"
            );
        }
        let kept = found.write(&world.store)?;

        output::say(format!("Wrote {config} in {}.\n\n{}", world.store.root.display(), describe(&found)))?;
        if let Some(kept) = kept {
            output::say(format!("\nThe earlier config is now {}.", kept.display()))?;
        }

        if let Err(error) = world.git.check_ready() {
            output::say(format!("\nBefore a loop can start:\n{error}"))?;
        }
        output::done(format!(
            "\nNext:\n  \
             superloop doctor      tries all of this in a scratch worktree\n  \
             superloop new NAME    drafts a spec in {SPECS}/; plain prose there will do too\n  \
             superloop daemon      turns each spec into a tested branch"
        ))
    }
}

fn suggest(settings: &[Setting]) -> Result<()> {
    if !settings.is_empty() {
        output::say("For this project, consider these under `defaults`:\n")?;
    }
    settings.iter().try_for_each(|Setting { key, value, purpose }| {
        output::say(format!("  {key}: {value}\n      {purpose}"))
    })
}

fn describe(found: &Found) -> String {
    let agent = match found.runners.split_first() {
        None => format!("none found; install one of {}, or add to `runners`", BUILT_IN_RUNNERS.join(", ")),
        Some((used, [])) => used.clone(),
        Some((used, others)) => format!("{used} (also found: {})", others.join(", ")),
    };
    let mut rows = vec![("agent", agent)];
    rows.extend(
        found.directory.iter().map(|it| ("package", format!("{it}, where set-up, tests and agents start"))),
    );
    for toolchain in &found.toolchains {
        rows.push(("project", format!("{}, because of {}", toolchain.name, toolchain.reasons.join("; "))));
        rows.extend(toolchain.setup.iter().map(|command| ("setup", command.clone())));
        rows.extend(toolchain.test.iter().map(|command| ("tests", command.clone())));
    }
    if found.tests().is_empty() {
        rows.push(("tests", "none found; fill in `tests.commands`, or loops complete unverified".into()));
    }
    let lists = [
        (
            "packages",
            some_of(found.packages.iter().map(|it| it.display()), 8),
            "run `superloop init --force` in one of them",
        ),
        ("copy", found.copy.join(", "), "git ignores them, so each worktree gets a copy"),
        ("hooks", found.hooks.join(", "), "each change must pass them"),
    ];
    let lists = lists.into_iter().filter(|(_, list, _)| !list.is_empty());
    rows.extend(lists.map(|(name, list, remark)| (name, format!("{list}: {remark}"))));
    rows.iter().map(|(name, value)| format!("  {name:8} {value}\n")).collect()
}
