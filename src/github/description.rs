//! A pull request's description: the receipt, between two marks. What people write around the marks stays.

use anyhow::Result;

use super::outgoing;
use crate::engine::DecisionContext;
use crate::format::tree::Oid;
use crate::render::receipt::Receipt;
use crate::world::World;

const BEGIN: &str = "<!-- superloop:receipt -->";
const END: &str = "<!-- /superloop:receipt -->";
/// GitHub's limit, in characters.
const LONGEST: usize = 65_536;
/// In bytes. It leaves room for people's own words.
const LONGEST_OWN: usize = 60_000;

/// The receipt is for `commit`. `head` is the pull request's, if that is known.
pub fn of(world: &World, ctx: &DecisionContext<'_>, commit: &Oid, head: Option<&Oid>) -> Result<String> {
    let closes =
        ctx.snapshot.issue().map(|issue| format!("Closes #{}\n\n", issue.number)).unwrap_or_default();
    let later = match head.filter(|head| *head != commit) {
        Some(head) => format!(" The branch has since moved to {}, which it does not cover.", head.short()),
        None => String::new(),
    };
    let receipt = cut(outgoing::harmless(&Receipt::read(world, ctx)?.markdown(), world));
    Ok(format!(
        "{BEGIN}\n{closes}Superloop wrote this receipt for {}.{later}\n\n{}\n{END}",
        commit.short(),
        receipt.trim_end()
    ))
}

/// A description that is not kept current. It is a person's own spec, so it may mention people and close issues.
pub fn plain(words: &str, world: &World) -> String {
    cut(outgoing::without_paths(words, world))
}

/// `current` with the receipt of `fresh`. None if that changes nothing, or if a person took the marks out.
pub fn updated(current: &str, fresh: &str) -> Option<String> {
    let marked = |text: &str| Some(text.find(BEGIN)?..text.rfind(END)?).filter(|range| !range.is_empty());
    // A browser saves the description with other line ends.
    let current = current.replace("\r\n", "\n");
    let mut updated = current.clone();
    updated.replace_range(marked(&current)?, &fresh[marked(fresh)?]);
    (updated != current && updated.chars().count() <= LONGEST).then_some(updated)
}

fn cut(mut words: String) -> String {
    if words.len() <= LONGEST_OWN {
        return words;
    }
    words.truncate(words.floor_char_boundary(LONGEST_OWN));
    // The notice comes first, since the cut may leave a code block open.
    format!("This is cut short to fit; `superloop receipt` and the spec have the rest.\n\n{words}…\n")
}

#[test]
fn only_the_receipt_is_replaced() {
    let with = |receipt: &str| format!("Mine\n{BEGIN}\n{receipt}\n{END}\nAlso mine");
    let fresh = format!("Note\n{BEGIN}\nnew\n{END}");
    assert_eq!(updated(&with("old"), &fresh), Some(with("new")));
    assert_eq!(updated(&with("new").replace('\n', "\r\n"), &fresh), None);
    assert_eq!(updated("All mine", &fresh), None);
    assert_eq!(updated(&format!("{END}{BEGIN}"), &fresh), None);
}
