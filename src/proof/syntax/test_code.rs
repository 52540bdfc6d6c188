//! The code of single tests.

use std::collections::BTreeSet;

use tree_sitter::Node;

use super::{Language, Source, children, is_comment, is_literal, rust, walk};

const TOOL_WORDS: [&str; 12] =
    ["self", "t", "T", "testing", "test", "it", "expect", "ok", "equal", "strictEqual", "toBe", "toEqual"];

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Definition {
    pub name: String,
    pub text: String,
    /// Its tokens with every name masked, which a renaming leaves as they are.
    pub shape: String,
    /// The numbers, strings and truth values in it.
    pub literals: BTreeSet<String>,
    pub assertions: usize,
    /// It has no names but those of the test tool, so it cannot reach any code.
    pub is_empty: bool,
    /// It stands among the code, so it cannot be run in its old form.
    pub is_embedded: bool,
    pub is_example: bool,
}

impl Source {
    /// In a test file, any function may be a test.
    pub fn tests(&self, is_test_file: bool) -> Vec<Definition> {
        let (mut tests, test_items) = (Vec::new(), self.test_items());
        walk(self.tree.root_node(), |node| {
            let is_function =
                ["function_definition", "function_item", "function_declaration", "method_declaration"]
                    .contains(&node.kind());
            let name = self.field(node, "name").filter(|_| is_function);
            if self.language == Language::JavaScript {
                tests.extend(
                    self.title(node)
                        .filter(|_| is_test_file)
                        .map(|(title, skip)| self.definition(title, node, Some(skip))),
                );
            } else if let Some(name) = name.filter(|_| is_test_file || self.is_marked_as_test(node)) {
                let is_embedded =
                    !is_test_file && !test_items.iter().any(|range| range.contains(&node.start_byte()));
                let whole =
                    node.parent().filter(|parent| parent.kind() == "decorated_definition").unwrap_or(node);
                tests.push(Definition { is_embedded, ..self.definition(name, whole, None) });
            } else if self.language == Language::Python {
                tests.extend(self.doctest(node));
            } else if let Some(name) = name.filter(|_| self.language == Language::Rust) {
                let code = Some(self.examples(node)).filter(|code| !code.is_empty());
                let example = code.and_then(|code| Self::parse(".rs", &code));
                let example = example.map(|it| it.definition(name, it.tree.root_node(), None));
                tests.extend(example.map(|it| Definition { is_embedded: true, is_example: true, ..it }));
            }
            true
        });
        tests
    }

    /// The examples in the docstring of a Python function or class.
    fn doctest(&self, node: Node<'_>) -> Option<Definition> {
        let name = self.field(node, "name")?;
        let docstring = children(node.child_by_field_name("body")?)
            .find(|it| is_comment(*it) && it.kind() != "comment")?;
        let lines: Vec<_> =
            self.text_of(docstring).trim_end_matches(['"', '\'']).lines().map(str::trim).collect();
        let examples = lines
            .split(|line| line.is_empty())
            .flat_map(|paragraph| paragraph.iter().skip_while(|line| !line.starts_with(">>>")));
        let text: String = examples.flat_map(|line| [line, "\n"]).collect();
        if text.is_empty() {
            return None;
        }
        let as_code = |line: &str| match line.strip_prefix(">>> ").or_else(|| line.strip_prefix("... ")) {
            Some(code) => format!("{code}\n"),
            None => format!("assert {line:?}\n"),
        };
        let code = Self::parse(".py", &text.lines().map(as_code).collect::<String>())?;
        Some(Definition {
            text,
            is_embedded: true,
            is_example: true,
            ..code.definition(name, code.tree.root_node(), None)
        })
    }

    /// Of a call such as `it("adds", …)`, with the node that holds it.
    fn title<'a>(&'a self, call: Node<'a>) -> Option<(&'a str, Node<'a>)> {
        let callee = self.field(call, "function")?.split('(').next()?;
        let title = children(call.child_by_field_name("arguments")?)
            .next()
            .filter(|it| it.kind().ends_with("string"))?;
        let text = self.text_of(title);
        let is_test = callee.split('.').any(|part| ["it", "test", "xit", "xtest", "specify"].contains(&part));
        Some((text.get(1..text.len().checked_sub(1)?)?, title)).filter(|_| is_test)
    }

    fn definition(&self, name: &str, top: Node<'_>, title: Option<Node<'_>>) -> Definition {
        let (mut literals, mut assertions, mut is_empty) = (BTreeSet::new(), 0, true);
        walk(top, |node| {
            let (text, is_skipped) = (self.text_of(node), is_comment(node) || Some(node) == title);
            if !is_skipped && is_literal(node) {
                literals.insert(text.trim_matches(['"', '\'', '`']).to_owned());
            } else if node.child_count() == 0 && !is_skipped {
                let asserts = ["assert", "expect", "raises", "require", "Error", "Fatal"]
                    .iter()
                    .any(|it| text.starts_with(it));
                assertions += usize::from(asserts);
                is_empty &= !node.kind().ends_with("identifier")
                    || text.starts_with("assert")
                    || text == name
                    || TOOL_WORDS.contains(&text);
            }
            !is_skipped && !is_literal(node)
        });
        let is_name = |node: Node<'_>| node.kind().ends_with("identifier") || node.kind().contains("string");
        let shape = self.shape(top, |node| is_name(node).then_some("_"));
        let first = rust::preamble(top).filter(|node| node.kind() == "attribute_item").last().unwrap_or(top);
        let start = first.start_byte() - first.start_position().column;
        let text = self.text.get(start..top.end_byte()).unwrap_or_default().to_owned() + "\n";
        Definition {
            name: name.replace('\\', ""),
            text,
            shape,
            literals,
            assertions,
            is_empty,
            ..Definition::default()
        }
    }
}
