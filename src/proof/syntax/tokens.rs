//! The parts of a source file that a diff shows in colour.

use std::ops::Range;

use super::Source;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Token {
    Comment,
    Literal,
    Keyword,
}

impl Source {
    /// In order, and none inside another. The grammars name their nodes alike, so one rule serves them all.
    pub fn tokens(&self) -> Vec<(Range<usize>, Token)> {
        const LITERALS: [&str; 7] =
            ["string", "number", "integer", "float", "true", "false", "template_string"];
        const COMPOUND: [&str; 3] = ["composite_literal", "func_literal", "class_literal"];
        let (mut cursor, mut tokens) = (self.tree.walk(), Vec::new());
        loop {
            let (node, kind) = (cursor.node(), cursor.node().kind());
            let token = match node.is_named() {
                true if kind.ends_with("comment") => Some(Token::Comment),
                true if LITERALS.contains(&kind)
                    || kind.ends_with("_literal") && !COMPOUND.contains(&kind) =>
                {
                    Some(Token::Literal)
                }
                false if kind.bytes().all(|byte| byte.is_ascii_lowercase()) => Some(Token::Keyword),
                _ => None,
            };
            tokens.extend(token.map(|token| (node.byte_range(), token)));
            if token.is_some() || !cursor.goto_first_child() {
                while !cursor.goto_next_sibling() {
                    if !cursor.goto_parent() {
                        return tokens;
                    }
                }
            }
        }
    }
}
