//! Reading, comparing and combining trees. Nothing here touches a work tree or a ref.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};

use super::repository::Repository;
use super::{DiffStyle, disk, names, refs};
use crate::format::tree::{ChangeKind, Oid};

/// One path that differs between two trees, as the second has it.
pub struct Difference {
    pub path: Vec<u8>,
    pub kind: ChangeKind,
    /// `<mode> <id>`, in zeros where the path is gone.
    object: String,
}

impl Difference {
    pub fn is_submodule(&self) -> bool {
        self.object.as_bytes().starts_with(GITLINK)
    }

    pub fn oid(&self) -> Oid {
        Oid(self.object.split(' ').nth(1).unwrap_or_default().to_owned())
    }
}

/// The mode of an entry that names a submodule's commit.
pub const GITLINK: &[u8] = b"160000";

/// The mode, id and path in a record of `ls-files --stage`.
pub fn index_entry(record: &[u8]) -> Option<(&[u8], Oid, &[u8])> {
    let mut halves = record.splitn(2, |byte| *byte == b'\t');
    let mut words = halves.next()?.split(|byte| *byte == b' ');
    Some((words.next()?, refs::parse_oid(words.next()?)?, halves.next()?))
}

pub fn differences(repo: &Repository, from: &Oid, to: &Oid) -> Result<Vec<Difference>> {
    if from == to {
        return Ok(Vec::new());
    }
    let output = diff_tree(repo, &["-z", "--raw", "--no-abbrev", "--no-renames"], from, to, usize::MAX)?;
    let mut fields = names::fields(&output);
    let mut differences = Vec::new();
    while let (Some(header), Some(path)) = (fields.next(), fields.next()) {
        let header = String::from_utf8_lossy(header);
        let [_, mode, _, oid, status] = *header
            .split(' ')
            .collect::<Vec<_>>()
            .first_chunk()
            .context("cannot read git's list of changes")?;
        let kind = match status {
            "A" => ChangeKind::Added,
            "D" => ChangeKind::Deleted,
            _ => ChangeKind::Modified,
        };
        differences.push(Difference { path: path.to_owned(), kind, object: format!("{mode} {oid}") });
    }
    Ok(differences)
}

/// The arguments that take [`index_info`] as input.
pub const SET_ENTRIES: &[&str] = &["update-index", "-z", "--index-info"];

/// The `--index-info` input that applies these differences to an index.
pub fn index_info(differences: &[Difference]) -> Vec<u8> {
    differences
        .iter()
        .flat_map(|entry| [entry.object.as_bytes(), b"\t", &entry.path, b"\0"].concat())
        .collect()
}

pub fn overlay(repo: &Repository, onto: &Oid, source: &Oid, paths: &[String]) -> Result<Oid> {
    if paths.is_empty() {
        return Ok(onto.clone());
    }
    let paths: HashSet<&String> = paths.iter().collect();
    let mut wanted = differences(repo, onto, source)?;
    wanted.retain(|difference| paths.contains(&names::to_text(&difference.path)));
    with_entries(repo, onto, &index_info(&wanted))
}

/// The tree `onto` with these entries set, which are in the form that `SET_ENTRIES` reads.
pub fn with_entries(repo: &Repository, onto: &Oid, entries: &[u8]) -> Result<Oid> {
    let lock = repo.lock("overlay")?;
    let index = repo.private_dir().join("overlay");
    disk::remove(&index.with_added_extension("lock"))?;
    disk::remove(&index)?;
    let git = |words: &[&str]| {
        let call = repo.git_in(&repo.git_dir, repo.root());
        let call = call.settings(&["core.splitIndex=false", "core.sparseCheckout=false"]);
        call.subcommand(words).env("GIT_INDEX_FILE", &index).holding(&lock)
    };
    git(&["read-tree", &onto.0]).run()?;
    git(SET_ENTRIES).input(entries).run()?;
    git(super::sparse::write_tree(repo)).oid()
}

pub fn read(repo: &Repository, tree: &Oid, path: &str) -> Result<Option<Vec<u8>>> {
    let entry = look_up(repo, tree, disk::path_of(&names::to_bytes(path)))?.unwrap_or_default();
    match entry.split_once(" blob ") {
        Some((mode, oid)) if mode.starts_with("100") => repo.git(&["cat-file", "blob", oid]).run().map(Some),
        _ => Ok(None),
    }
}

pub fn with_file(repo: &Repository, tree: &Oid, path: &str, content: &[u8]) -> Result<Oid> {
    let name = names::to_bytes(path);
    let entry = look_up(repo, tree, disk::path_of(&name))?.unwrap_or_default();
    let mode = entry.split(' ').next().unwrap_or_default();
    let blob = repo.git(&["hash-object", "-w", "--no-filters", "--stdin"]).input(content).oid()?;
    with_entries(repo, tree, &[format!("{mode} {}\t", blob.0).as_bytes(), &name, b"\0"].concat())
}

/// Where `path` leads, if it is a symbolic link in `tree`.
pub fn link_target(repo: &Repository, tree: &Oid, path: &Path) -> Result<Option<Vec<u8>>> {
    let entry = look_up(repo, tree, path)?.unwrap_or_default();
    entry.strip_prefix("120000 blob ").map(|oid| repo.git(&["cat-file", "blob", oid]).run()).transpose()
}

pub fn diff(repo: &Repository, from: &Oid, to: &Oid, style: DiffStyle, max_bytes: usize) -> Result<String> {
    let form: &[&str] = match style {
        DiffStyle::Stat => &["--stat=120"],
        DiffStyle::Patch => &["--patch"],
        DiffStyle::Tallies => &["--numstat", "-z"],
    };
    // Read a few extra bytes, so that the byte limit cannot split a character within `max_bytes`.
    let output =
        diff_tree(repo, &[form, &["--find-renames"]].concat(), from, to, max_bytes.saturating_add(4))?;
    let mut text = String::from_utf8_lossy(&output).into_owned();
    text.truncate(text.floor_char_boundary(max_bytes));
    Ok(text)
}

fn diff_tree(repo: &Repository, options: &[&str], from: &Oid, to: &Oid, limit: usize) -> Result<Vec<u8>> {
    let call = repo.git(&["diff-tree", "-r", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none"]);
    let ended = call.args(options).args([&from.0, &to.0, "--"]).max_output(limit as u64).attempt()?;
    if ended.stdout.len() == limit { Ok(ended.stdout) } else { ended.success() }
}

/// `<mode> <type> <id>` of what `tree` has at `path`.
pub fn look_up(repo: &Repository, tree: &Oid, path: &Path) -> Result<Option<String>> {
    let path: PathBuf = path.components().filter(|part| *part != Component::CurDir).collect();
    let is_inside = path.components().all(|part| matches!(part, Component::Normal(_)));
    if !is_inside || path.as_os_str().is_empty() || disk::bytes_of(&path).contains(&0) {
        return Ok(None);
    }
    let line = repo.git(&["ls-tree", "-z", &tree.0, "--"]).arg(path).line()?;
    Ok(line.split_once('\t').map(|(entry, _)| entry.to_owned()))
}
