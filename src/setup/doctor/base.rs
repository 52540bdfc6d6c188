//! Which commit loops start from, and whether that is the one a person would expect.

use anyhow::Result;

use crate::format::settings::{Settings, WorkspaceMode};
use crate::format::text::count;
use crate::git::{Git, Repository};
use crate::setup::Report;

pub fn examine(repository: &Repository, settings: &Settings) -> Result<Vec<Report>> {
    if settings.workspace == WorkspaceMode::InPlace {
        return Ok(vec![Report::ok("base", "loops work in the checkout, on whatever branch it has")]);
    }
    let base = settings.base.clone().map_or_else(|| repository.main_branch(), Ok)?;
    let Some(tip) = repository.resolve(&base)? else { return Ok(Vec::new()) };
    let ask = |words: &[&str]| Some(repository.output(words).ok()?.trim().to_owned());
    let lacks = |other: &str| {
        let number = ask(&["rev-list", "--count", &format!("{tip}..{other}"), "--"])?.parse().ok()?;
        (number > 0).then(|| count(number, "commit"))
    };

    let mut reports = vec![Report::ok("base", format!("loops start from {base} ({})", tip.short()))];
    if let Some(upstream) = ask(&["rev-parse", "--abbrev-ref", &format!("{base}@{{upstream}}")])
        && let Some(commits) = lacks(&upstream)
    {
        let cure = format!("pull {base}, or set `\"base\": \"{upstream}\"`");
        reports.push(Report::warning("base", format!("{base} is {commits} behind {upstream}"), cure));
    }
    if let Some(own) = ask(&["symbolic-ref", "--quiet", "--short", "HEAD"]).filter(|own| *own != base)
        && !base.ends_with(&format!("/{own}"))
    {
        let ahead = lacks("HEAD")
            .map(|commits| format!(", which has {commits} that {base} lacks"))
            .unwrap_or_default();
        let cure = format!("to build on it, set `\"base\": \"{own}\"`");
        reports.push(Report::warning(
            "base",
            format!("you are on {own}{ahead}; loops do not start there"),
            cure,
        ));
    }
    Ok(reports)
}
