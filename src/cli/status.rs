//! `superloop status`

use std::io::{IsTerminal, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;

use super::context::{Context, Which};
use super::output;
use crate::compat;
use crate::query::inspect::Query;
use crate::render::status::Overview;
use crate::render::terminal::board;
use crate::world::World;

const REFRESH: Duration = Duration::from_secs(1);

/// Show where every loop stands, those that need you first
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// Keep the table up to date until you press Ctrl-C
    #[arg(long, short, conflicts_with_all = ["json", "summary"])]
    watch: bool,
    /// Print JSON, as it does whenever its output is no terminal
    #[arg(long)]
    json: bool,
    /// Print the table even into a pipe
    #[arg(long, conflicts_with = "json")]
    table: bool,
    /// Print one line of key=value words, about the loop that is named or else the first
    #[arg(long)]
    summary: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let world = context.world()?;
        if self.summary {
            let views = self.which.views(&Query::new(&world))?;
            let line = compat::in_order(&views)
                .first()
                .map(|view| compat::summary_line(view, &world.store.folder(&view.snapshot.id)));
            return output::done(line.as_deref().unwrap_or("There is no loop yet."));
        }
        if self.watch {
            return self.watch(&world);
        }
        if self.json || !(self.table || std::io::stdout().is_terminal()) {
            output::json(&self.overview(&world)?)?;
        } else {
            writeln!(std::io::stdout(), "{}", self.table(&world)?.join("\n"))?;
        }
        Ok(ExitCode::SUCCESS)
    }

    fn overview(&self, world: &World) -> Result<Overview> {
        let query = Query::new(world);
        Ok(Overview::of(&query, &self.which.views(&query)?))
    }

    fn table(&self, world: &World) -> Result<Vec<String>> {
        Ok(board::draw(&self.overview(world)?, world.now(), output::screen()))
    }

    /// Redraws the table until Ctrl-C. No terminal mode is changed, so nothing needs restoring on exit.
    fn watch(&self, world: &World) -> Result<ExitCode> {
        let (mut stdout, mut shown) = (std::io::stdout(), Vec::new());
        loop {
            let mut lines = self.table(world)?;
            if let Some(size) = rustix::termios::tcgetwinsize(&stdout).ok().filter(|size| size.ws_row > 2) {
                lines = output::screen().clip(lines, size.ws_row.into());
            }
            if lines != shown && stdout.is_terminal() {
                // To avoid flicker: move the cursor home, overwrite each line, then clear the rest of the screen.
                write!(
                    stdout,
                    "\x1b[H{}\x1b[J",
                    lines.iter().map(|line| format!("\x1b[2K{line}\n")).collect::<String>()
                )?;
                stdout.flush()?;
            } else if lines != shown {
                writeln!(stdout, "{}\n", lines.join("\n"))?;
            }
            shown = lines;
            output::pause(REFRESH)?;
        }
    }
}
