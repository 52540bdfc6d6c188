//! Classifies files by name and size: those that hardly ever belong in a repository, and test baselines, which do.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const LARGE_BYTES: u64 = 10 << 20;
const MANY_FILES: usize = 1000;
const MOST_SUSPECTS: usize = 50;

const SECRET_NAMES: [&str; 9] = [
    ".env",
    ".netrc",
    ".pypirc",
    ".git-credentials",
    "credentials.json",
    "id_rsa",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
];
const SECRET_ENDINGS: [&str; 6] = [".env", ".pem", ".key", ".p12", ".pfx", ".tfstate"];
const SAMPLE_WORDS: [&str; 5] = ["example", "sample", "template", "dist", "defaults"];
const INSTALLED: [&str; 8] = [
    "node_modules",
    "bower_components",
    ".venv",
    "venv",
    "site-packages",
    "__pycache__",
    ".tox",
    ".terraform",
];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Suspect {
    /// A file, or a folder with a slash at its end.
    pub path: String,
    pub kind: SuspectKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SuspectKind {
    Secret,
    Installed,
    Large,
    Many,
}

/// A file that the loop has added, or has changed and so grown by `bytes`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Growth {
    pub path: String,
    pub is_new: bool,
    pub bytes: u64,
}

pub fn find(files: &[Growth]) -> Vec<Suspect> {
    let (mut suspects, mut by_top_folder) = (Vec::new(), BTreeMap::<_, usize>::new());
    for Growth { path, is_new, bytes } in files {
        let mut suspect = |path: &str, kind| suspects.push(Suspect { path: path.to_owned(), kind });
        if *is_new && let Some(folder) = installed_folder(path) {
            suspect(folder, SuspectKind::Installed);
        } else if *is_new && is_secret(path) {
            suspect(path, SuspectKind::Secret);
        } else if *bytes >= LARGE_BYTES {
            suspect(path, SuspectKind::Large);
        } else if *is_new && let Some(slash) = path.find('/') {
            *by_top_folder.entry(&path[..=slash]).or_default() += 1;
        }
    }
    let crowded = by_top_folder.into_iter().filter(|(_, files)| *files >= MANY_FILES);
    suspects.extend(crowded.map(|(folder, _)| Suspect { path: folder.to_owned(), kind: SuspectKind::Many }));
    suspects.sort_by(|one, other| (one.kind, &one.path).cmp(&(other.kind, &other.path)));
    suspects.dedup();
    suspects.truncate(MOST_SUSPECTS);
    suspects
}

/// The outermost folder of `path` that a package manager or an interpreter fills.
fn installed_folder(path: &str) -> Option<&str> {
    let mut folders = path.match_indices('/').map(|(slash, _)| &path[..=slash]);
    folders.find(|folder| folder.rsplit('/').nth(1).is_some_and(|name| INSTALLED.contains(&name)))
}

fn is_secret(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).to_ascii_lowercase();
    let is_named_so = SECRET_NAMES.contains(&name.as_str())
        || name.starts_with(".env.")
        || SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending));
    is_named_so && !name.split(['.', '-', '_']).any(|word| SAMPLE_WORDS.contains(&word))
}

/// Whether tests compare their output with such a file, and so prove nothing in the run that writes it.
pub fn is_baseline(path: &str) -> bool {
    const FOLDERS: [&str; 10] = [
        "snapshots",
        "baseline",
        "baselines",
        "golden",
        "testdata",
        "fixtures",
        "cassettes",
        "test",
        "tests",
        "spec",
    ];
    const WORDS: [&str; 7] = ["snap", "snapshot", "ambr", "golden", "approved", "baseline", "expected"];
    const OUTPUT: [&str; 14] = [
        "target", "build", "dist", "coverage", "htmlcov", "log", "logs", "cache", "tmp", "out", "output",
        "results", "reports", "bin",
    ];
    let words = |name: &str| name.split(['.', '-', '_']).map(str::to_owned).collect::<Vec<_>>();
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
    let (folders, name): (Vec<_>, _) = (folders.split('/').flat_map(words).collect(), words(name));
    let has = |found: &[String], wanted: &[&str]| found.iter().any(|word| wanted.contains(&word.as_str()));
    let is_output = installed_folder(path).is_some()
        || has(&folders, &OUTPUT)
        || [".log", ".pyc", ".o", ".class"].iter().any(|ending| path.ends_with(ending));
    !is_output && (has(&folders, &FOLDERS) || has(&name, &WORDS))
}

impl fmt::Display for Suspect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` ", self.path)?;
        match self.kind {
            SuspectKind::Secret => write!(f, "(may hold secrets)"),
            SuspectKind::Installed => write!(f, "(installed or generated files)"),
            SuspectKind::Large => write!(f, "({} MB or more)", LARGE_BYTES >> 20),
            SuspectKind::Many => write!(f, "({MANY_FILES} new files or more)"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(files: impl IntoIterator<Item = (String, bool, u64)>) -> Vec<String> {
        let files: Vec<_> =
            files.into_iter().map(|(path, is_new, bytes)| Growth { path, is_new, bytes }).collect();
        find(&files).into_iter().map(|suspect| suspect.path).collect()
    }

    #[test]
    fn a_file_is_suspect_by_its_name_if_it_is_new_and_always_by_its_growth() {
        for (path, is_new, bytes, suspect) in [
            ("api/.env", true, 1, Some("api/.env")),
            (".ENV.production", true, 1, Some(".ENV.production")),
            ("deploy/server.key", true, 1, Some("deploy/server.key")),
            (".ssh/id_rsa", true, 1, Some(".ssh/id_rsa")),
            ("web/node_modules/a/node_modules/.env", true, 1, Some("web/node_modules/")),
            ("data.csv", false, LARGE_BYTES, Some("data.csv")),
            ("data.csv", true, LARGE_BYTES - 1, None),
            (".env", false, 1, None),
            ("node_modules/patched.js", false, 1, None),
            (".env.example", true, 1, None),
            ("src/env.rs", true, 1, None),
            ("docs/node_modules", true, 1, None),
        ] {
            assert_eq!(named([(path.to_owned(), is_new, bytes)]), Vec::from_iter(suspect), "{path}");
        }
    }

    #[test]
    fn baselines_are_told_from_what_else_tests_write() {
        for path in [
            "src/__snapshots__/a.js.snap",
            "testdata/out.txt",
            "tests/ui/a.stderr",
            "baseline.json",
            "e2e/a.ts-snapshots/a.png",
        ] {
            assert!(is_baseline(path), "{path}");
        }
        for path in [
            "junit.xml",
            "test-results/a.xml",
            "tests/a.pyc",
            "__pycache__/test_snapshot.pyc",
            "coverage/snapshot.js.html",
            "baseline.log",
        ] {
            assert!(!is_baseline(path), "{path}");
        }
    }

    #[test]
    fn a_folder_is_suspect_by_the_number_of_its_new_files() {
        let files =
            |count, is_new| (0..count).map(move |number| (format!("target/debug/{number}"), is_new, 1));
        assert_eq!(named(files(MANY_FILES, true)), ["target/"]);
        assert!(named(files(MANY_FILES - 1, true)).is_empty() && named(files(MANY_FILES, false)).is_empty());
    }
}
