//! The loop's diff, file by file.

use super::node::{Element, el, section};
use super::patch::{self, FileDiff};
use crate::format::text::count;
use crate::format::turn::GitState;
use crate::git::{DiffStyle, Git};

const MOST_BYTES: usize = 400_000;

/// The diff up to the end of the latest turn. None if nothing has changed.
pub fn draw(git: &dyn Git, git_state: &GitState) -> Option<Element> {
    if git_state.origin == git_state.code {
        return None;
    }
    let patch = match git.diff(&git_state.origin, &git_state.code, DiffStyle::Patch, MOST_BYTES) {
        Ok(patch) => patch,
        Err(error) => {
            return Some(section("changes", "Changes", "").with(el("p.quiet").with(format!("{error:#}"))));
        }
    };
    let files: Vec<_> = patch::files(&patch).iter().map(file).collect();
    // The patch is cut at a character boundary, so a cut patch can be a few bytes short of the limit.
    let cut = (patch.len() + 4 > MOST_BYTES).then(|| {
        let whole = format!("git diff {} {}", git_state.origin.short(), git_state.code.short());
        el("p.quiet").with("The rest is left out. For all of it, run ").with(el("code").with(whole))
    });
    let at_least = if cut.is_some() { "at least " } else { "" };
    let aside = format!("{at_least}{} against {}", count(files.len(), "file"), git_state.base);
    Some(section("changes", "Changes", aside).all(files).all(cut))
}

fn file(FileDiff { name, head, hunks }: &FileDiff<'_>) -> Element {
    let kind = |line: &str| match line.bytes().next() {
        Some(b'+') => "added",
        Some(b'-') => "removed",
        Some(b'@') => "hunk",
        _ => "",
    };
    let tally = |sign: char, class| {
        let number = hunks.iter().filter(|line| line.starts_with(sign)).count();
        (number > 0).then(|| el("span").class(class).with(format!("{sign}{number}")))
    };
    let figures = el("span.figures").all(tally('+', "added")).all(tally('-', "removed"));
    // A rename, a new mode or a binary file has only its header to show.
    let runs = if hunks.is_empty() { head } else { hunks }.chunk_by(|one, next| kind(one) == kind(next));
    let runs =
        runs.map(|run| el("span").class(run.first().map_or("", |line| kind(line))).with(run.join("\n")));
    el("details.row")
        .key(name)
        .with(el("summary").with(el("span.what.path").with(name)).with(figures))
        .with(el("pre.diff").all(runs))
}
