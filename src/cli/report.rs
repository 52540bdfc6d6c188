//! `superloop report`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context as _, Result};

use super::context::{Context, NO_LOOP, Which};
use super::output;
use crate::compat;
use crate::disk::Care;
use crate::query::inspect::Inspector;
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
        let inspector = Inspector::new(&world);
        let looks = self.which.looks(&inspector)?;
        let first = compat::in_order(&looks).into_iter().next();
        let look = first.context(NO_LOOP)?;
        let html = report::html(&inspector, look)?;
        let path = self.out.unwrap_or_else(|| world.store.folder(&look.snapshot.id).path.join(report::FILE));
        // In place, since it may be a link or a device.
        world.store.disk.write(&path, html.as_bytes(), Care::Scratch)?;
        output::done(format!("Wrote {}", path.display()))
    }
}
