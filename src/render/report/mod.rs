//! One loop's story as a document. The report is that document in a file, and the web page shows it live.

mod changes;
mod chart;
mod inherited;
pub mod node;
mod patch;
mod plot;
pub mod story;
mod tasks;
mod turns;

use anyhow::{Result, ensure};

use self::node::el;
use self::story::Past;
use crate::query::inspect::{Inspector, Look};

pub const FILE: &str = "report.html";
pub const STYLE: &str = include_str!("style.css");

/// A whole HTML file, which runs no script and loads nothing.
pub fn html(inspector: &Inspector<'_>, look: &Look) -> Result<String> {
    let (id, past) = (&look.snapshot.id, Past::read(inspector.world, look, usize::MAX)?);
    let ran = past.inherited.is_some() || inspector.world.store.folder(id).has_turns();
    ensure!(ran, "{id} has never run, so there is nothing to report; start it with `superloop run {id}`");
    let story = story::tell(inspector, look, past, None, &|checkbox, _| checkbox.set("disabled", ""));
    let signature = format!("Superloop's report on {id}, as of {}", look.outside.clock(look.now));
    let title = el("title").with(format!("{id} · Superloop report"));
    let body = el("main.report").with(story).with(el("footer.quiet").with(signature));
    Ok(format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
{title}
<style>
{STYLE}</style>
{body}
</html>
"#
    ))
}
