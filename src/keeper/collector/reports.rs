//! Finds and reads the reports that a test command wrote.

use std::collections::BTreeSet;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use globset::{Glob, GlobSetBuilder};
use regex::Regex;

use super::MAX_BYTES;
use crate::format::results::Results;
use crate::format::text;

/// A build tool's file, and where the tool leaves its reports.
const KNOWN: [(&str, &str); 2] = [
    ("pom.xml", "**/target/{surefire,failsafe}-reports/TEST-*.xml"),
    (
        "gradlew build.gradle build.gradle.kts settings.gradle settings.gradle.kts",
        "**/build/test-results/**/*.xml",
    ),
];

/// When a file last changed. Unlike its modification time, no program can set it.
#[derive(Debug, Clone, Copy, Default, PartialEq, PartialOrd)]
pub struct Stamp(i64, i64);

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        Self(metadata.ctime(), metadata.ctime_nsec())
    }
}

/// `configured`, and the globs of the project's build tool.
pub fn globs(folders: &[&Path], configured: &[String]) -> Vec<String> {
    let known = KNOWN.iter().filter(|(files, _)| {
        files.split(' ').any(|file| folders.iter().any(|folder| folder.join(file).exists()))
    });
    configured.iter().cloned().chain(known.map(|(_, glob)| (*glob).to_owned())).collect()
}

pub fn matching(root: &Path, globs: &[String]) -> BTreeSet<PathBuf> {
    let mut set = GlobSetBuilder::new();
    for glob in globs.iter().filter_map(|glob| Glob::new(glob.trim_start_matches("./")).ok()) {
        set.add(glob);
    }
    let Some(set) = set.build().ok().filter(|set| !set.is_empty()) else { return BTreeSet::new() };
    let mut walk = ignore::WalkBuilder::new(root);
    walk.standard_filters(false);
    walk.filter_entry(|entry| {
        ![".git", ".superloop", "node_modules"].iter().any(|name| entry.file_name() == *name)
    });
    let paths = walk.build().flatten().map(ignore::DirEntry::into_path);
    let absolute = globs.iter().map(PathBuf::from).filter(|path| path.is_absolute());
    paths
        .filter(|path| path.strip_prefix(root).is_ok_and(|path| set.is_match(path)))
        .chain(absolute)
        .collect()
}

/// The reports that a command asks for itself, in place of ours. A script's flags show in its output.
pub fn named(root: &Path, texts: &[&str]) -> BTreeSet<PathBuf> {
    static FLAG: LazyLock<Regex> = LazyLock::new(|| {
        text::pattern(
            r#"(?:--junit-?xml[= ]|--outputFile(?:\.\w+)?[= ]|generated xml file: |(?:results|report) written to:? )["']?([^\s"';]+\.(?:xml|json))"#,
        )
    });
    let found = texts.iter().flat_map(|text| FLAG.captures_iter(text));
    found.map(|found| root.join(&found[1])).collect()
}

/// Adds the file's results, unless an earlier run left it.
pub fn read(file: &Path, began: Stamp, results: &mut Results) {
    let Some(metadata) = file.metadata().ok().filter(|it| it.is_file() && Stamp::of(it) >= began) else {
        return;
    };
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    if metadata.len() > MAX_BYTES as u64 {
        results.problem = Some(format!("{name} is larger than {} MB", MAX_BYTES >> 20));
        return;
    }
    match std::fs::read(file) {
        Ok(bytes) => results.add_report(&name, &String::from_utf8_lossy(&bytes)),
        Err(error) => results.problem = Some(format!("{name} cannot be read: {error}")),
    }
}

/// The XML documents that came through the pipe, without those of a pytest that a test started.
/// Such a run ends before one that began earlier.
pub fn outermost(piped: &str) -> Vec<&str> {
    let documents: Vec<_> =
        piped.split_inclusive("</testsuites>").filter(|it| !it.trim().is_empty()).collect();
    let began = |document: &str| Some(document.split_once(" timestamp=\"")?.1.split_once('"')?.0.to_owned());
    let is_nested = |at: usize| documents[at + 1..].iter().any(|later| began(later) < began(documents[at]));
    (0..documents.len()).filter(|at| !is_nested(*at)).map(|at| documents[at]).collect()
}
