//! Path patterns as people write them in `.gitignore`.

use std::sync::{Arc, Mutex, PoisonError};

use globset::{GlobBuilder, GlobSet};

use super::memo::Memo;

#[derive(Debug, Clone)]
pub struct Globs(Arc<GlobSet>);

impl Globs {
    /// A pattern covers what is below it too, and one without a slash matches at any depth.
    /// Settings have been checked, so a pattern that does not parse is left out.
    pub fn new(patterns: &[String]) -> Self {
        // Compiling them costs more than a whole decision, and each turn asks for the same ones.
        static COMPILED: Mutex<Memo<Vec<String>, Globs, 16>> = Mutex::new(Memo::EMPTY);
        let mut compiled = COMPILED.lock().unwrap_or_else(PoisonError::into_inner);
        compiled.of(patterns.to_owned(), |patterns| Self::compile(patterns))
    }

    fn compile(patterns: &[String]) -> Self {
        let mut set = GlobSet::builder();
        for pattern in patterns {
            let pattern = pattern.trim().trim_end_matches('/');
            let anywhere = if pattern.contains('/') { "" } else { "**/" };
            let pattern = pattern.trim_start_matches("./").trim_start_matches('/');
            for below in ["", "/**"] {
                if let Ok(glob) =
                    GlobBuilder::new(&format!("{anywhere}{pattern}{below}")).literal_separator(true).build()
                {
                    set.add(glob);
                }
            }
        }
        Self(Arc::new(set.build().unwrap_or_default()))
    }

    pub fn matches(&self, path: &str) -> bool {
        self.0.is_match(path)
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
        ] {
            assert_eq!(Globs::new(&[pattern.into()]).matches(path), matches, "{pattern} on {path}");
        }
    }
}
