//! Path patterns as people write them in `.gitignore`.

use ignore::gitignore::{Gitignore, GitignoreBuilder};

/// The last pattern that covers a path decides. Unlike in git, `!` also works below a folder that is covered.
#[derive(Debug)]
pub struct Globs(Vec<Pattern>);

#[derive(Debug)]
struct Pattern {
    is_exception: bool,
    /// The pattern without the `!`, and with a leading `/` if it is anchored at the top.
    line: String,
    matcher: Gitignore,
}

impl Globs {
    /// A pattern covers what is below it too, and one without a slash matches at any depth.
    /// Settings have been checked, so a pattern that does not parse is left out.
    pub fn new(patterns: &[String]) -> Self {
        Self(patterns.iter().filter_map(|pattern| Pattern::parse(pattern)).collect())
    }

    pub fn matches(&self, path: &str) -> bool {
        self.deciding(path).is_some_and(|pattern| !pattern.is_exception)
    }

    /// Whether the last pattern that covers the path is a `!` pattern.
    pub fn excepts(&self, path: &str) -> bool {
        self.deciding(path).is_some_and(|pattern| pattern.is_exception)
    }

    /// Whether a pattern names something below the path, as one for the files of a submodule does.
    pub fn names_below(&self, path: &str) -> bool {
        let folder = format!("/{path}/");
        self.0.iter().any(|pattern| !pattern.is_exception && pattern.line.starts_with(&folder))
    }

    fn deciding(&self, path: &str) -> Option<&Pattern> {
        self.0.iter().rfind(|pattern| pattern.covers(path))
    }
}

impl Pattern {
    fn parse(text: &str) -> Option<Self> {
        let text = text.trim().trim_end_matches('/');
        let (is_exception, text) = text.strip_prefix('!').map_or((false, text), |rest| (true, rest));
        // After either prefix, a `#` starts no comment and a second `!` is a plain character.
        let start = if text.contains('/') { "/" } else { "**/" };
        let text = text.trim_start_matches("./").trim_start_matches('/');
        if text.is_empty() {
            return None;
        }
        let line = format!("{start}{text}");
        let matcher = GitignoreBuilder::new(".").add_line(None, &line).ok()?.build().ok()?;
        Some(Self { is_exception, line, matcher })
    }

    fn covers(&self, path: &str) -> bool {
        let folders = path.match_indices('/').map(|(end, _)| &path[..end]);
        folders.chain([path]).any(|path| self.matcher.matched(path, false).is_ignore())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_read_as_in_gitignore() {
        for (pattern, path, matches) in [
            ("tests", "tests/a/b.rs", true),
            ("tests/", "crates/x/tests/b.rs", true),
            ("./tests/**", "tests/b.rs", true),
            ("/check.sh", "sub/check.sh", false),
            ("*.lock", "sub/Cargo.lock", true),
            ("src/*.rs", "src/deep/a.rs", false),
            ("tests", "tests.rs", false),
            ("**/*.{js,ts}", "a.ts", true),
            ("**", ".a/b", true),
            ("#a", "b/#a", true),
            ("\\!a", "!a", true),
        ] {
            assert_eq!(Globs::new(&[pattern.into()]).matches(path), matches, "{pattern} on {path}");
        }
    }

    #[test]
    fn the_last_pattern_that_covers_a_path_decides() {
        for (patterns, path, matches) in [
            (".env* !.env.production", ".env.production", false),
            (".env* !.env.production", ".env.local", true),
            ("tests/ !./tests/new/", "tests/new/a.rs", false),
            ("!*.md tests", "tests/a.md", true),
            ("tests !*.md tests/a.md", "tests/a.md", true),
            ("!a", "b", false),
            ("a !", "a", true),
        ] {
            let globs = Globs::new(&patterns.split(' ').map(String::from).collect::<Vec<_>>());
            assert_eq!(globs.matches(path), matches, "{patterns} on {path}");
        }
    }
}
