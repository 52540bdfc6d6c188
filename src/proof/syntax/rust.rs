//! Rust keeps tests in its source files: as `#[cfg(test)]` items, and in documentation.

use std::ops::Range;

use tree_sitter::Node;

use super::{Language, Source, children};
use crate::format::results::mentions;

impl Source {
    /// The top-level items that only tests compile, with their attributes. Empty for other languages.
    pub(super) fn test_items(&self) -> Vec<Range<usize>> {
        let items = children(self.tree.root_node())
            .filter(|item| self.language == Language::Rust && !is_preamble(*item));
        let range = |item: Node<'_>| Some(preamble(item).last()?.start_byte()..item.end_byte());
        items.filter(|item| self.is_marked_as_test(*item)).filter_map(range).collect()
    }

    pub(super) fn is_marked_as_test(&self, item: Node<'_>) -> bool {
        preamble(item).filter(|node| node.kind() == "attribute_item").any(|node| {
            let attribute: String = self.text_of(node).split_whitespace().collect();
            let is_condition = attribute == "#[cfg(test)]" || attribute.starts_with("#[cfg(all(test,");
            let name = attribute.split(['(', ']']).next().unwrap_or_default();
            is_condition || ["test", "rstest", "test_case"].iter().any(|word| mentions(name, word))
        })
    }

    pub fn test_part(&self) -> String {
        self.test_items().into_iter().flat_map(|range| [&self.text[range], "\n"]).collect()
    }

    /// This file's code with `tests` as its test part.
    pub fn with_test_part(&self, tests: &str) -> String {
        self.edited(self.test_items().into_iter().map(|range| (range, String::new())).collect())
            + "\n"
            + tests
    }

    /// The code in an item's documentation.
    pub(super) fn examples(&self, item: Node<'_>) -> String {
        let lines: Vec<_> =
            preamble(item).filter_map(|node| self.text_of(node).strip_prefix("///")).collect();
        let documentation: String = lines.into_iter().rev().flat_map(|line| [line.trim(), "\n"]).collect();
        documentation
            .split("```")
            .skip(1)
            .step_by(2)
            .filter_map(|code| Some(code.split_once('\n')?.1))
            .collect()
    }
}

fn is_preamble(node: Node<'_>) -> bool {
    // `//!` belongs to the file, not to the item below it.
    node.kind() == "attribute_item"
        || (node.kind().ends_with("comment") && node.child_by_field_name("inner").is_none())
}

/// The attributes and comments above an item, nearest first.
pub(super) fn preamble(item: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    std::iter::successors(item.prev_named_sibling(), Node::prev_named_sibling)
        .take_while(|node| is_preamble(*node))
}
