//! The functions and other names that a source file defines, and how a function is disabled.

use tree_sitter::Node;

use super::{Edit, Language, Source, children, is_comment, walk};

const MESSAGE: &str = "\"superloop disabled this function\"";
const DECLARATIONS: [&str; 7] = [
    "function_definition",
    "function_item",
    "function_declaration",
    "generator_function_declaration",
    "method_declaration",
    "method_definition",
    "constructor_declaration",
];
/// JavaScript's functions that take their name from where they stand.
const EXPRESSIONS: [&str; 3] = ["function_expression", "arrow_function", "generator_function"];
/// The fields in which a node names what it defines.
const NAME_FIELDS: [&str; 4] = ["name", "left", "key", "property"];

#[derive(Debug, Clone)]
pub struct Function {
    pub name: String,
    pub line: usize,
    /// Equal for two functions that differ only in layout and comments.
    pub shape: String,
    /// Makes it raise an error on entry.
    pub disabling: Edit,
}

impl Source {
    /// The outermost named functions, apart from tests.
    pub fn functions(&self) -> Vec<Function> {
        let mut functions = Vec::new();
        self.walk_code(|node| {
            let function = self.function(node);
            let is_other = function.is_none();
            functions.extend(function);
            is_other
        });
        functions
    }

    /// The name and shape of each constant, type and field. A class counts only if it has no methods.
    pub fn data(&self) -> Vec<(String, String)> {
        let mut data = Vec::new();
        self.walk_code(|node| {
            let is_import = node.kind().contains("import") || node.kind() == "use_declaration";
            if is_import || self.function(node).is_some() {
                return false;
            }
            let is_use =
                ["attribute", "member_expression", "keyword_argument", "mod_item", "export_specifier"]
                    .contains(&node.kind());
            let name = self.defined_name(node).filter(|name| *name != "exports");
            if let Some(name) = name
                .filter(|_| !is_use && !self.holds_function(node) && !self.text_of(node).contains("require("))
            {
                data.push((name.to_owned(), self.shape(node, |_| None)));
            }
            true
        });
        data
    }

    fn walk_code<'a>(&'a self, mut visit: impl FnMut(Node<'a>) -> bool) {
        let tests = self.test_items();
        walk(self.tree.root_node(), |node| {
            let is_test =
                node.parent().is_some() && tests.iter().any(|range| range.contains(&node.start_byte()));
            !is_test && visit(node)
        });
    }

    fn holds_function(&self, top: Node<'_>) -> bool {
        let mut found = false;
        walk(top, |node| {
            found = found || self.function(node).is_some();
            !found
        });
        found
    }

    /// The last part of the name, so that `exports.add` defines `add`.
    fn defined_name(&self, node: Node<'_>) -> Option<&str> {
        let name = NAME_FIELDS.iter().find_map(|field| self.field(node, field))?.rsplit('.').next()?;
        Some(name).filter(|name| {
            name.starts_with(|c: char| c.is_alphabetic() || "_$#".contains(c)) && !name.contains([' ', '('])
        })
    }

    fn function(&self, node: Node<'_>) -> Option<Function> {
        let name = match node.kind() {
            kind if DECLARATIONS.contains(&kind) => self.field(node, "name")?,
            kind if !EXPRESSIONS.contains(&kind) => return None,
            _ => match node.parent()? {
                parent if parent.kind() == "export_statement" => "default",
                parent => self.defined_name(parent)?,
            },
        };
        let disabling = self.disabling(node, node.child_by_field_name("body")?)?;
        let (line, shape) = (node.start_position().row + 1, self.shape(node, |_| None));
        Some(Function { name: name.to_owned(), line, shape, disabling })
    }

    /// A condition keeps compilers from refusing the rest of the body as unreachable.
    /// None for a function that runs before any test does.
    fn disabling(&self, function: Node<'_>, body: Node<'_>) -> Option<Edit> {
        let at = |byte: usize, text: String| Some((byte..byte, text));
        let inside = body.start_byte() + 1;
        match self.language {
            Language::Python => {
                let first = children(body).find(|node| !is_comment(*node)).unwrap_or(body).start_byte();
                let before = self.text.get(..first)?.rsplit('\n').next()?;
                let gap = if before.trim().is_empty() { format!("\n{before}") } else { "; ".into() };
                at(first, format!("raise AssertionError({MESSAGE}){gap}"))
            }
            Language::Rust => {
                let is_const = |node: Node<'_>| {
                    node.kind() == "function_modifiers" && self.text_of(node).contains("const")
                };
                at(inside, format!("if true {{ panic!({MESSAGE}) }}"))
                    .filter(|_| !children(function).any(is_const))
            }
            Language::Go => at(inside, format!("if true {{ panic({MESSAGE}) }};"))
                .filter(|_| self.field(function, "name") != Some("init")),
            Language::Java => {
                let delegation = children(body).find(|node| node.kind() == "explicit_constructor_invocation");
                at(
                    delegation.map_or(inside, |node| node.end_byte()),
                    format!("if (true) throw new AssertionError({MESSAGE});"),
                )
            }
            Language::JavaScript => {
                let throw = format!("if (Math.PI) throw new Error({MESSAGE});");
                match body.kind() {
                    "statement_block" => at(inside, throw),
                    _ => Some((body.byte_range(), format!("{{ {throw} return ({}); }}", self.text_of(body)))),
                }
            }
        }
    }

    /// The text with these functions' `disabling` edits.
    pub fn with_disabled(&self, mut edits: Vec<Edit>) -> String {
        // Many `test` scripts run a linter first, which would refuse the edits' layout before any test ran.
        if matches!(self.language, Language::JavaScript) {
            let top =
                if self.text.starts_with("#!") { self.text.find('\n').map_or(0, |end| end + 1) } else { 0 };
            edits.push((top..top, "/* eslint-disable */ ".into()));
        }
        self.edited(edits)
    }

    /// A Go test file in which a panic fails one test. Otherwise it ends the package's run.
    pub fn with_panics_caught(&self) -> String {
        let mut edits = Vec::new();
        walk(self.tree.root_node(), |node| {
            let name = self
                .field(node, "parameters")
                .and_then(|list| list.strip_prefix('(')?.strip_suffix(" *testing.T)"));
            let name = name.filter(|name| *name != "_" && !name.contains(' '));
            if let Some((name, body)) = name.zip(node.child_by_field_name("body")) {
                let guard = format!(
                    "defer func() {{ if cause := recover(); cause != nil {{ {name}.Error(cause) }} }}();"
                );
                edits.push((body.start_byte() + 1..body.start_byte() + 1, guard));
            }
            true
        });
        self.edited(edits)
    }
}
