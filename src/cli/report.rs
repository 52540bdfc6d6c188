//! `superloop report`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context as _, Result};

use super::context::{Context, NO_LOOP, Which};
use super::output;
use crate::compat;
use crate::disk::Durability;
use crate::query::inspect::Query;
use crate::render::report;

/// Write a loop's story as one HTML file; with no ID, the first loop's
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// Where to write it, if not report.html in the loop's folder
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let world = context.world()?;
        let query = Query::new(&world);
        let views = self.which.views(&query)?;
        let first = compat::in_order(&views).into_iter().next();
        let view = first.context(NO_LOOP)?;
        let html = report::html(&query, view)?;
        let path = self.out.unwrap_or_else(|| world.store.folder(&view.snapshot.id).path.join(report::FILE));
        // Write in place rather than by renaming, since the path may be a link or a device.
        world.store.disk.write(&path, html.as_bytes(), Durability::Scratch)?;
        output::done(format!("Wrote {}", path.display()))
    }
}
