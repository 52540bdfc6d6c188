//! `.superloop` folders below the top of the repository, which nothing reads.

use std::collections::BTreeSet;

use crate::format::problem::Problem;
use crate::git::Repository;
use crate::store::HOME;

pub fn homes(repository: &Repository) -> Vec<Problem> {
    let listed = repository
        .output(&["ls-files", "-z", "--cached", "--others", "--exclude-standard"])
        .unwrap_or_default();
    let inside = format!("/{HOME}/");
    let folders: BTreeSet<_> =
        listed.split('\0').filter_map(|path| Some(path.split_once(&inside)?.0)).collect();
    let warn = |folder: &str| {
        let hint = format!("move its specs to {HOME}/specs/ at the top, and give each `directory: {folder}`");
        Problem::warning(
            format!("{folder}/{HOME}"),
            1,
            "this folder is not read: only the one at the top of the repository is",
            hint,
        )
    };
    folders.into_iter().map(warn).collect()
}
