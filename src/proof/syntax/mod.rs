//! What a source file defines, as tree-sitter reads it.

mod functions;
mod rust;
mod test_code;
pub mod tokens;

use std::ops::Range;

use tree_sitter::{Node, Parser, Tree};

pub use self::functions::Function;
pub use self::test_code::Definition;

/// Larger files are generated, and are treated as having no grammar.
const MAX_BYTES: usize = 2 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Language {
    Go,
    Java,
    /// Also TypeScript.
    JavaScript,
    Python,
    Rust,
}

/// A range of a text, and what takes its place.
pub type Edit = (Range<usize>, String);

pub struct Source {
    pub text: String,
    language: Language,
    tree: Tree,
}

impl Source {
    /// None if there is no grammar for the file.
    pub fn parse(path: &str, text: &str) -> Option<Self> {
        let (language, grammar) = match path.rsplit_once('.')?.1 {
            "go" => (Language::Go, tree_sitter_go::LANGUAGE),
            "java" => (Language::Java, tree_sitter_java::LANGUAGE),
            "js" | "jsx" | "mjs" | "cjs" => (Language::JavaScript, tree_sitter_javascript::LANGUAGE),
            "ts" | "mts" | "cts" => (Language::JavaScript, tree_sitter_typescript::LANGUAGE_TYPESCRIPT),
            "tsx" => (Language::JavaScript, tree_sitter_typescript::LANGUAGE_TSX),
            "py" => (Language::Python, tree_sitter_python::LANGUAGE),
            "rs" => (Language::Rust, tree_sitter_rust::LANGUAGE),
            _ => return None,
        };
        let mut parser = Parser::new();
        parser.set_language(&grammar.into()).ok().filter(|()| text.len() <= MAX_BYTES)?;
        Some(Self { text: text.to_owned(), language, tree: parser.parse(text, None)? })
    }

    /// The text with these edits, which must not overlap.
    pub fn edited(&self, mut edits: Vec<Edit>) -> String {
        edits.sort_by_key(|(range, _)| std::cmp::Reverse(range.start));
        let mut text = self.text.clone();
        for (range, new) in edits {
            text.replace_range(range, &new);
        }
        text
    }

    /// Whether the two differ in comments and layout alone.
    pub fn is_same_code(&self, other: &Self) -> bool {
        let shape = |source: &Self| source.shape(source.tree.root_node(), |_| None);
        shape(self) == shape(other)
    }

    fn text_of(&self, node: Node<'_>) -> &str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    fn field(&self, node: Node<'_>, name: &str) -> Option<&str> {
        Some(self.text_of(node.child_by_field_name(name)?))
    }

    /// The node's structure and tokens, without layout and comments. `word` gives a node's text, if it is one token.
    fn shape<'a>(&'a self, node: Node<'_>, word: impl Fn(Node<'_>) -> Option<&'a str>) -> String {
        let mut shape = String::new();
        walk(node, |node| {
            let token = if is_comment(node) { Some("") } else { word(node) };
            let token =
                token.or_else(|| (node.child_count() == 0 || is_literal(node)).then(|| self.text_of(node)));
            match token {
                Some("" | "," | ";") => {}
                Some(token) => shape.extend([token, " "]),
                // Only this tells Python's blocks apart.
                None if node.kind() == "block" && self.language == Language::Python => {
                    shape += &format!("{} ", children(node).filter(|child| !is_comment(*child)).count());
                }
                None => {}
            }
            token.is_none()
        });
        shape
    }
}

/// Visits `top` and what is below it in order, entering the nodes for which `visit` says so.
fn walk<'a>(top: Node<'a>, mut visit: impl FnMut(Node<'a>) -> bool) {
    let mut stack = vec![top];
    while let Some(node) = stack.pop() {
        if visit(node) {
            let first = stack.len();
            stack.extend(node.children(&mut node.walk()));
            stack[first..].reverse();
        }
    }
}

fn children(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    node.named_children(&mut node.walk()).collect::<Vec<_>>().into_iter()
}

/// A docstring counts as one.
fn is_comment(node: Node<'_>) -> bool {
    let is_docstring =
        node.kind() == "expression_statement" && node.child(0).is_some_and(|it| it.kind() == "string");
    node.kind().ends_with("comment") || is_docstring
}

fn is_literal(node: Node<'_>) -> bool {
    let kind = node.kind();
    let is_compound = ["func_literal", "composite_literal", "class_literal"].contains(&kind);
    let is_plain =
        ["string", "template_string", "number", "integer", "float", "true", "false", "regex"].contains(&kind);
    node.is_named() && (is_plain || (kind.ends_with("_literal") && !is_compound))
}
