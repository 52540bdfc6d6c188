//! Finds tests by the names and globs that people and agents write for them.

use globset::{Glob, GlobMatcher};

use super::SEPARATOR;

/// Matches a test by its full name or by whole parts of it: `test_adds` matches `tests/test_calc.py::test_adds[2]`,
/// and not `test_adds_floats`.
#[derive(Debug, Default)]
pub struct Selector(Vec<(String, Option<GlobMatcher>)>);

impl Selector {
    pub fn new(patterns: &[String]) -> Self {
        let parse = |pattern: &String| {
            // Brackets are part of a parametrised test's name, so only `*` and `?` are special.
            let escaped = globset::escape(pattern.trim()).replace("[*]", "*").replace("[?]", "?");
            let glob = Glob::new(&escaped).ok().filter(|_| pattern.contains(['*', '?']));
            (canonical(pattern.trim()), glob.map(|glob| glob.compile_matcher()))
        };
        Self(patterns.iter().filter(|pattern| !pattern.trim().is_empty()).map(parse).collect())
    }

    /// Takes `name` as it is, even if it holds a `*`.
    pub fn exact(name: &str) -> Self {
        Self(
            Some(canonical(name.trim()))
                .filter(|name| !name.is_empty())
                .map(|name| (name, None))
                .into_iter()
                .collect(),
        )
    }

    pub fn matches(&self, name: &str) -> bool {
        if self.0.is_empty() {
            return false;
        }
        let parts = canonical(name);
        let endings =
            || name.match_indices(SEPARATOR).map(|(at, _)| &name[at + SEPARATOR.len()..]).chain([name]);
        self.0.iter().any(|(pattern, glob)| {
            has_parts(&parts, pattern)
                || glob.as_ref().is_some_and(|glob| endings().any(|end| glob.is_match(end)))
        })
    }
}

/// One spelling for the separators of all tools. Go prints a space in a name as `_`.
fn canonical(name: &str) -> String {
    let name = name.replace(".py::", "/").replace(".py", "").replace(" #", "[");
    [SEPARATOR, " > ", " › ", ".", "#"].iter().fold(name, |name, it| name.replace(it, "/")).replace(' ', "_")
}

fn has_parts(name: &str, parts: &str) -> bool {
    name.match_indices(parts).any(|(at, _)| {
        let (before, after) = (&name[..at], &name[at + parts.len()..]);
        (before.is_empty() || before.ends_with('/'))
            && (after.is_empty() || after.starts_with(['/', '[', '(']))
    })
}

/// A test's own name, without its file and groups.
pub fn leaf(name: &str) -> &str {
    let parameters = name.find('[').unwrap_or(name.len());
    name[..parameters].rfind(SEPARATOR).map_or(name, |at| &name[at + SEPARATOR.len()..])
}

/// The name under which a test is defined: its own, without parameters, subtests or the number of a copy.
pub fn stem(name: &str) -> &str {
    let leaf = leaf(name);
    let leaf =
        leaf.rsplit_once(" #").filter(|(_, copy)| copy.parse::<u32>().is_ok()).map_or(leaf, |(leaf, _)| leaf);
    let function = leaf.split(['[', '/', '(']).next().unwrap_or(leaf);
    let is_identifier = !function.is_empty() && function.chars().all(is_word);
    if is_identifier { function } else { leaf }
}

/// Whether `text` holds `word` as a whole identifier.
pub fn mentions(text: &str, word: &str) -> bool {
    let is_whole = |(at, _): (usize, &str)| {
        !text[..at].ends_with(is_word) && !text[at + word.len()..].starts_with(is_word)
    };
    !word.is_empty() && text.match_indices(word).any(is_whole)
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}
