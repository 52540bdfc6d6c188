//! The loop's diff: the list of its files, with the tests apart from the code.

use anyhow::Result;

use super::Medium;
use super::diff::{self, Span};
use super::node::{Element, el, on_demand, section};
use super::patch::{self, Tally};
use crate::engine::snapshot::Snapshot;
use crate::format::text::{self, count};
use crate::git::{DiffStyle, Git};
use crate::proof::{Kind, Kinds};
use crate::query::branch;

/// A diff with more changed lines opens as a list of its files.
const LINES_UNFOLDED: usize = 600;
/// How much of the patch a report holds.
const BYTES_IN_REPORT: usize = 400_000;

/// None if the loop has changed nothing.
pub fn draw(git: &dyn Git, snapshot: &Snapshot, medium: Medium) -> Option<Element> {
    snapshot.git_state.as_ref()?;
    let failed =
        |error| Some(section("changes", "Changes", "").with(el("p.quiet").with(format!("{error:#}"))));
    listing(git, snapshot, medium).unwrap_or_else(failed)
}

fn listing(git: &dyn Git, snapshot: &Snapshot, medium: Medium) -> Result<Option<Element>> {
    let is_recent = medium == Medium::Page { since_review: true };
    let recent = if is_recent { branch::trees_since_review(snapshot, git)? } else { None };
    let against = if recent.is_some() {
        "since your last review".into()
    } else {
        format!("against {}", snapshot.base())
    };
    let is_recent = recent.is_some();
    let (from, to) = recent.map_or_else(|| branch::trees(snapshot, git), Ok)?;
    if from == to && !is_recent {
        return Ok(None);
    }
    let (span, settings) = (Span { from, to }, &snapshot.settings);
    let files = patch::tallies(&git.diff(&span.from, &span.to, DiffStyle::Tallies, usize::MAX)?);
    let kinds = Kinds::new(&settings.tests.files, &settings.tests.commands, settings.directory.as_deref());
    let (tests, code): (Vec<_>, Vec<_>) = files.iter().partition(|file| kinds.of(&file.path) == Kind::Test);

    // Each file costs a request, however short it is.
    let is_small =
        files.iter().map(|file| (file.added + file.removed).max(20)).sum::<usize>() <= LINES_UNFOLDED;
    let mut room = BYTES_IN_REPORT;
    let mut rows = Vec::new();
    for (name, group) in [("Code", code), ("Tests", tests)].into_iter().filter(|(_, group)| !group.is_empty())
    {
        rows.push(el("h3").key(name).with(format!("{name} · {}", count(group.len(), "file"))));
        for file in group {
            rows.push(match medium {
                Medium::Report => row(file).with(whole(git, &span, file, &mut room)?),
                Medium::Page { .. } => folded(&span, file).set_if(is_small, "open", ""),
            });
        }
    }
    let choice = (medium != Medium::Report && snapshot.loop_state.reviewed.is_some()).then(|| {
        let link = |label: &str, more: &str, is_chosen| {
            let link = el("a").set("href", format!("#loop={}{more}", snapshot.id));
            link.set_if(is_chosen, "aria-current", "true").with(label)
        };
        el("p.choice").with(link("All changes", "", !is_recent)).with(link(
            "Since my last review",
            "&since=review",
            is_recent,
        ))
    });
    Ok(Some(
        section("changes", "Changes", format!("{} {against}", count(files.len(), "file")))
            .all(choice)
            .all(rows),
    ))
}

fn folded(span: &Span, file: &Tally) -> Element {
    let old = file.renamed_from.as_ref().unwrap_or(&file.path);
    let lines =
        on_demand("diff", &[("from", &span.from.0), ("to", &span.to.0), ("old", old), ("new", &file.path)]);
    row(file).with(lines)
}

fn whole(git: &dyn Git, span: &Span, file: &Tally, room: &mut usize) -> Result<Element> {
    if *room == 0 {
        return Ok(span.left_out("This file"));
    }
    let old = file.renamed_from.as_ref().unwrap_or(&file.path);
    let (lines, bytes) = diff::draw(git, span, old, &file.path, *room)?;
    *room = room.saturating_sub(bytes.max(2000));
    Ok(lines)
}

fn row(file: &Tally) -> Element {
    let tally =
        |sign, number, class| (number > 0).then(|| el("span").class(class).with(format!("{sign}{number}")));
    let figures =
        el("span.figures").all(tally('+', file.added, "added")).all(tally('-', file.removed, "removed"));
    let names =
        file.renamed_from.iter().chain([&file.path]).map(|name| text::one_line(&name.replace('\t', "\\t")));
    let name = el("span.what.path").with(names.collect::<Vec<_>>().join(" → "));
    el("details.row.file").key(&file.path).with(el("summary").with(name).with(figures))
}
