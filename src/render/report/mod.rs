//! One loop's story as a document. The report is that document in a file, and the web page shows it live.

mod changes;
mod chart;
pub mod diff;
mod inherited;
mod markdown;
pub mod node;
pub mod output;
mod patch;
mod plot;
pub mod story;
mod tasks;
mod turns;

use anyhow::{Result, ensure};

use self::node::el;
use self::story::{Controls, Past};
use crate::query::inspect::{LoopView, Query};

pub const FILE: &str = "report.html";
pub const STYLE: &str = include_str!("style.css");

/// Where a story is told. The page can load more on demand, and a report has to hold it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
pub enum Medium {
    Report,
    Page { since_review: bool },
}

/// A whole HTML file, which runs no script and loads nothing.
pub fn html(query: &Query<'_>, view: &LoopView) -> Result<String> {
    let (id, past) = (&view.snapshot.id, Past::read(query.world, view, usize::MAX, Medium::Report)?);
    let ran = past.inherited.is_some() || query.world.store.folder(id).has_turns();
    ensure!(ran, "{id} has never run, so there is nothing to report; start it with `superloop run {id}`");
    let story =
        story::tell(query, view, past, Controls::default(), &|checkbox, _| checkbox.set("disabled", ""));
    let signature = format!("Superloop's report on {id}, as of {}", view.outside.clock(view.now));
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
