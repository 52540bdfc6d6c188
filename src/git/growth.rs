//! How much each file has grown between two trees.

use anyhow::Result;

use super::names;
use super::repository::Repository;
use crate::format::suspect::Growth;
use crate::format::tree::Oid;

pub fn growth(repo: &Repository, from: &Oid, to: &Oid) -> Result<Vec<Growth>> {
    let options = ["diff-tree", "-r", "-z", "--raw", "--no-abbrev", "--no-renames", "--diff-filter=d"];
    let output = repo.git(&options).args([&from.0, &to.0, "--"]).run()?;
    let (mut fields, mut files, mut blobs) = (names::fields(&output), Vec::new(), String::new());
    while let (Some(header), Some(path)) = (fields.next(), fields.next()) {
        if let [_, _, before, after, status] =
            String::from_utf8_lossy(header).split(' ').collect::<Vec<_>>()[..]
        {
            blobs += &format!("{before}\n{after}\n");
            files.push(Growth { path: names::to_text(path), is_new: status == "A", bytes: 0 });
        }
    }
    if files.is_empty() {
        return Ok(files);
    }
    // A file that was not there, or a submodule's commit, has no size.
    let sizes = repo.git(&["cat-file", "--batch-check=%(objectsize)"]).env("GIT_NO_LAZY_FETCH", "1");
    let sizes = sizes.input(blobs.as_bytes()).line()?;
    let sizes: Vec<u64> = sizes.lines().map(|size| size.parse().unwrap_or(0)).collect();
    for (file, [before, after]) in files.iter_mut().zip(sizes.as_chunks().0) {
        file.bytes = after.saturating_sub(*before);
    }
    Ok(files)
}
