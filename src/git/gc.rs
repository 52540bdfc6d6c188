//! Guards against a concurrent `git gc --prune=now`, which deletes every object that had no ref when it started.

use std::fmt;
use std::path::PathBuf;

use anyhow::Result;

use super::call::Call;
use super::repository::Repository;
use super::{disk, refs};
use crate::format::tree::Oid;

/// How many times work is tried, with no pause, when a gc deletes its objects.
pub const TRIES: usize = 30;

/// Writes a pack of the revisions in its input.
pub const PACK: &[&str] = &["pack-objects", "--revs", "--stdout", "--quiet", "--missing=allow-promisor"];

/// An object, or a part of one, is not in the repository.
#[derive(Debug)]
pub struct Missing(String);

impl fmt::Display for Missing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "git lacks an object, which `git gc --prune=now` may have taken: {}", self.0)
    }
}

impl std::error::Error for Missing {}

/// A pack that no gc removes while this lives. It is how `git fetch` keeps objects until their ref is written.
pub struct KeptPack(PathBuf);

impl KeptPack {
    /// `pack` runs [`PACK`].
    pub fn of(repo: &Repository, pack: Call<'_>) -> Result<Self> {
        fs_err::create_dir_all(repo.private_dir())?;
        let mut file = tempfile::tempfile_in(repo.private_dir())?;
        pack.attempt_into(&mut file)?.success()?;
        let answer = repo.git(&["index-pack", "--stdin", "--keep=superloop"]).reading(&file).line()?;
        let name = answer.split_whitespace().nth(1).unwrap_or_default();
        Ok(Self(repo.common_dir.join(format!("objects/pack/pack-{name}.keep"))))
    }
}

impl Drop for KeptPack {
    fn drop(&mut self) {
        // Ignore a failure: a leftover `.keep` file only keeps a small pack from being merged with others.
        if disk::read(&self.0).is_some_and(|reason| reason.trim_ascii() == b"superloop") {
            let _ = disk::remove(&self.0);
        }
    }
}

pub fn is_running(repo: &Repository) -> bool {
    disk::exists(&repo.common_dir.join("gc.pid"))
}

/// Whether `error` may have come from a gc, so that another try can succeed.
pub fn may_explain(repo: &Repository, error: &anyhow::Error) -> bool {
    let message = format!("{error:#}");
    // "unable to read" can have other causes, so it justifies a retry but never proves that an object is lost.
    error.is::<Missing>() || is_running(repo) || tells_of_loss(&message) || message.contains("unable to read")
}

/// Runs `write`, which points refs at the objects, only if they are complete. Fails unless they still are afterwards.
pub fn guard(repo: &Repository, objects: &[Oid], write: impl FnOnce() -> Result<()>) -> Result<()> {
    if objects.is_empty() {
        return write();
    }
    // A running gc may have read the refs already, but it deletes nothing from a new pack.
    let secure = || {
        if !is_running(repo) {
            return check_new_parts(repo, objects).map(|()| None);
        }
        let revisions = new_parts(repo, objects)? + &present(&unique_blob(repo)?);
        KeptPack::of(repo, repo.git(PACK).input(revisions.as_bytes())).map(Some)
    };
    let pack = secure()?;
    write()?;
    if pack.is_none() {
        secure()?;
    }
    Ok(())
}

/// Gives a pack a new name. If a running gc had listed a pack of the same name, it would skip its objects for the
/// `.keep` file, and then delete it.
fn unique_blob(repo: &Repository) -> Result<Oid> {
    repo.git(&["hash-object", "-w", "--stdin"]).input(&fastrand::u128(..).to_be_bytes()).oid()
}

/// Fails with [`Missing`] unless the repository has all that the objects need beyond the checkout's HEAD.
pub fn check_new_parts(repo: &Repository, objects: &[Oid]) -> Result<()> {
    walk(repo, &new_parts(repo, objects)?)
}

/// False only if git says that something is missing.
pub fn is_whole(repo: &Repository, object: &Oid) -> Result<bool> {
    if refs::parse_oid(object.0.as_bytes()).is_none() {
        return Ok(false);
    }
    // The second walk does without HEAD, which could be what is broken.
    match check_new_parts(repo, std::slice::from_ref(object)).or_else(|_| walk(repo, &present(object))) {
        Ok(()) => Ok(true),
        Err(error) if error.is::<Missing>() => Ok(false),
        Err(error) => Err(error),
    }
}

fn new_parts(repo: &Repository, objects: &[Oid]) -> Result<String> {
    let mut revisions: String = objects.iter().map(present).collect();
    let head = refs::head(repo, &repo.git_dir)?.commit;
    if head != Oid::default() {
        revisions += &format!("^{head}\n^{head}^{{tree}}\n");
    }
    Ok(revisions)
}

/// The revision that fails if the object is missing. With `--missing`, git would skip a bare id.
fn present(object: &Oid) -> String {
    format!("{object}^{{object}}\n")
}

fn walk(repo: &Repository, revisions: &str) -> Result<()> {
    let list = repo.git(&["rev-list", "--objects", "--quiet", "--missing=allow-promisor", "--stdin"]);
    let ended = list.input(revisions.as_bytes()).attempt()?;
    if !ended.succeeded() && tells_of_loss(&ended.stderr) {
        return Err(Missing(ended.stderr).into());
    }
    ended.success().map(drop)
}

fn tells_of_loss(message: &str) -> bool {
    const WORDS: [&str; 10] = [
        "bad revision",
        "bad object",
        "bad tree object",
        "missing blob",
        "missing tree",
        "unexpected missing",
        "invalid object",
        "not a valid object",
        "nonexistent object",
        "failed to unpack tree",
    ];
    let message = message.to_lowercase();
    WORDS.iter().any(|words| message.contains(words))
}
