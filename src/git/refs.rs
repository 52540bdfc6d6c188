//! Reading and moving refs. Refs that are plain files are read without a process: `status` reads two for each
//! complete loop, and the controller, which must never wait for git, watches the bases.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Result, ensure};

use super::call::Lock;
use super::repository::{Held, Repository, problem};
use super::{checkouts, disk, gc};
use crate::format::tree::{Head, Oid};

pub const BRANCHES: &str = "refs/heads/";
const PINS: &str = "refs/superloop/";

/// The lock on the refs that belong to no open workspace.
const LOCK: &str = "refs";

pub fn main_branch(repo: &Repository) -> Result<String> {
    let remote = repo.git(&["symbolic-ref", "--quiet", "refs/remotes/origin/HEAD"]).attempt()?.stdout;
    let remote = String::from_utf8_lossy(&remote);
    for name in remote.trim().strip_prefix("refs/remotes/origin/").into_iter().chain(["main", "master"]) {
        if branch(repo, name)?.is_some() {
            return Ok(name.to_owned());
        }
    }
    head(repo, &repo.git_dir)?.branch.ok_or_else(|| {
        problem(
            "there is no main or master branch, and none is checked out",
            "switch to a branch, or set `base`",
        )
    })
}

pub fn resolve(repo: &Repository, name: &str) -> Result<Option<Oid>> {
    // A branch goes before a tag of the same name, which git would prefer.
    if let Some(commit) = branch(repo, name)? {
        return Ok(Some(commit));
    }
    if name.starts_with(['-', '^']) || name.contains('\0') {
        return Ok(None);
    }
    ask_git(repo, &format!("{name}^{{commit}}"))
}

pub fn pin(repo: &Repository, pins: &[(String, Oid)]) -> Result<()> {
    let lock = repo.lock(LOCK)?;
    if is_first_pin(repo) {
        drop_broken_pins(repo, &lock)?;
    }
    let mut commands = String::new();
    // A name that is given twice keeps its last value.
    let pins: std::collections::BTreeMap<_, _> = pins.iter().map(|(name, oid)| (name, oid)).collect();
    for (name, oid) in pins {
        let name = format!("{PINS}{name}");
        ensure!(is_valid(&name), "`{name}` is not a name that git allows");
        ensure!(parse_oid(oid.0.as_bytes()).is_some(), "`{oid}` is not the id of a tree or a commit");
        if !are_files(repo) || read(repo, &name)?.as_ref() != Some(oid) {
            clear_stale_lock(repo, &name)?;
            commands += &format!("update {name} {oid}\n");
        }
    }
    transact(repo, &lock, &commands).or_else(|error| {
        drop_broken_pins(repo, &lock)?;
        Err(error)
    })
}

/// Pins an object under the worktree's refs of this `kind`, and returns the ref.
pub fn save(held: &Held<'_>, kind: &str, object: &Oid) -> Result<String> {
    let name = saved_name(held, kind, object);
    pin(held.repo, &[(name.clone(), object.clone())])?;
    Ok(format!("{PINS}{name}"))
}

pub fn is_saved(held: &Held<'_>, kind: &str, object: &Oid) -> Result<bool> {
    Ok(read(held.repo, &format!("{PINS}{}", saved_name(held, kind, object)))?.is_some())
}

fn saved_name(held: &Held<'_>, kind: &str, object: &Oid) -> String {
    format!("{}/{kind}/{}", held.workspace.path.file_name().unwrap_or_default().display(), object.short())
}

/// Whether this process is pinning in this repository for the first time.
fn is_first_pin(repo: &Repository) -> bool {
    static SEEN: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    let mut seen = SEEN.lock().unwrap_or_else(PoisonError::into_inner);
    let is_first = !seen.contains(&repo.common_dir);
    if is_first {
        seen.push(repo.common_dir.clone());
    }
    is_first
}

/// A ref whose objects are gone makes the person's own `git gc`, `fsck` and `fetch` fail.
fn drop_broken_pins(repo: &Repository, lock: &Lock) -> Result<()> {
    let list = repo.git(&["for-each-ref", "--format=%(objectname) %(refname)", PINS]);
    let listed = list.env("GIT_REF_PARANOIA", "1").line()?;
    let pins = listed.lines().filter_map(|line| line.split_once(' '));
    let (objects, names): (Vec<_>, Vec<_>) = pins.map(|(oid, name)| (Oid(oid.to_owned()), name)).unzip();
    let mut commands = String::new();
    // In batches, since one process for each of many thousand would take minutes.
    for (objects, names) in objects.chunks(100).zip(names.chunks(100)) {
        if gc::check_new_parts(repo, objects).is_ok() {
            continue;
        }
        for (object, name) in objects.iter().zip(names) {
            if !gc::is_whole(repo, object)? {
                tracing::warn!("{name} is deleted, since git no longer has all of {object}");
                clear_stale_lock(repo, name)?;
                commands += &format!("delete {name}\n");
            }
        }
    }
    transact(repo, lock, &commands)
}

pub fn unpin(repo: &Repository, prefix: &str) -> Result<()> {
    let folder = format!("{PINS}{}", prefix.trim_end_matches('/'));
    ensure!(is_valid(&folder), "`{folder}` is not a name that git allows");
    let lock = repo.lock(LOCK)?;
    let mut commands = String::new();
    for name in repo.git(&["for-each-ref", "--format=%(refname)", &format!("{folder}/")]).line()?.lines() {
        clear_stale_lock(repo, name)?;
        commands += &format!("delete {name}\n");
    }
    transact(repo, &lock, &commands)
}

pub fn remove_branch(repo: &Repository, name: &str) -> Result<()> {
    let lock = repo.lock(LOCK)?;
    let Some(commit) = branch(repo, name)? else { return Ok(()) };
    checkouts::ensure_free(repo, name, None)?;
    let name = format!("{BRANCHES}{name}");
    if name.starts_with("refs/heads/superloop/") {
        clear_stale_lock(repo, &name)?;
    }
    transact(repo, &lock, &format!("delete {name} {commit}\n"))
}

/// Runs `update-ref` commands, all or none. A symbolic ref is replaced, never followed to another branch.
/// No ref is pointed at an object that is not whole.
pub fn transact(repo: &Repository, lock: &Lock, commands: &str) -> Result<()> {
    if commands.is_empty() {
        return Ok(());
    }
    let target = |command: &str| parse_oid(command.strip_prefix("update ")?.split(' ').nth(1)?.as_bytes());
    gc::guard(repo, &commands.lines().filter_map(target).collect::<Vec<_>>(), || {
        let call = repo.git(&["update-ref", "-m", "superloop", "--no-deref", "--stdin"]);
        call.holding(lock).input(commands.as_bytes()).run().map(drop)
    })
}

/// Deletes a ref's leftover `.lock` file. Only for a ref of the daemon's, while the lock that guards it is held.
pub fn clear_stale_lock(repo: &Repository, name: &str) -> Result<()> {
    Ok(disk::remove(&repo.common_dir.join(format!("{name}.lock")))?)
}

pub fn branch(repo: &Repository, name: &str) -> Result<Option<Oid>> {
    read(repo, &format!("{BRANCHES}{name}"))
}

/// The HEAD of the worktree whose git directory is `entry`.
pub fn head(repo: &Repository, entry: &Path) -> Result<Head> {
    let target = if are_files(repo) && !entry.join("HEAD").is_symlink() {
        let content = disk::read(&entry.join("HEAD")).unwrap_or_default();
        match content.strip_prefix(b"ref:") {
            Some(target) => String::from_utf8_lossy(target).trim().to_owned(),
            None => return Ok(Head { commit: parse_oid(&content).unwrap_or_default(), branch: None }),
        }
    } else {
        let name = head_name(repo, entry);
        let ended = repo.git(&["symbolic-ref", "--quiet", &name]).attempt()?;
        if !ended.succeeded() {
            return Ok(Head { commit: ask_git(repo, &name)?.unwrap_or_default(), branch: None });
        }
        String::from_utf8_lossy(&ended.stdout).trim().to_owned()
    };
    let commit = read(repo, &target)?.unwrap_or_default();
    Ok(Head { commit, branch: target.strip_prefix(BRANCHES).map(str::to_owned) })
}

/// The name by which any worktree can refer to the HEAD in `entry`.
fn head_name(repo: &Repository, entry: &Path) -> String {
    if entry == repo.common_dir {
        return "main-worktree/HEAD".to_owned();
    }
    format!("worktrees/{}/HEAD", entry.file_name().unwrap_or_default().display())
}

/// False where the repository keeps its refs in a reftable.
pub fn are_files(repo: &Repository) -> bool {
    !repo.common_dir.join("reftable").is_dir()
}

/// The rules of `git check-ref-format`. They also keep a name inside the git directory.
pub fn is_valid(name: &str) -> bool {
    let is_part = |part: &str| !(part.is_empty() || part.starts_with('.') || part.ends_with(".lock"));
    name.split('/').all(is_part)
        && !name.contains(|c: char| c.is_ascii_control() || " ~^:?*[\\".contains(c))
        && !(name.contains("..") || name.contains("@{") || name.ends_with('.'))
}

fn read(repo: &Repository, name: &str) -> Result<Option<Oid>> {
    if !is_valid(name) || !name.starts_with("refs/") {
        return Ok(None);
    }
    let loose = repo.common_dir.join(name);
    if are_files(repo) {
        if let Some(oid) = disk::read(&loose).and_then(|content| parse_oid(&content)) {
            return Ok(Some(oid));
        }
        // Check the loose ref first, because git packs a ref before it removes the loose one.
        if !disk::exists(&loose) || loose.is_dir() {
            return read_packed(repo, name);
        }
    }
    ask_git(repo, name)
}

fn read_packed(repo: &Repository, name: &str) -> Result<Option<Oid>> {
    let packed = match fs_err::read(repo.common_dir.join("packed-refs")) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
        packed => packed?,
    };
    let packed = String::from_utf8_lossy(&packed);
    let before = packed.split_once(&format!(" {name}\n")).map(|(before, _)| before);
    Ok(before.and_then(|before| parse_oid(before.rsplit('\n').next()?.as_bytes())))
}

fn ask_git(repo: &Repository, revision: &str) -> Result<Option<Oid>> {
    Ok(repo.git(&["rev-parse", "--quiet", "--verify", revision]).answer()?.map(Oid))
}

pub fn parse_oid(content: &[u8]) -> Option<Oid> {
    let hex = content.trim_ascii();
    let is_oid = matches!(hex.len(), 40 | 64) && hex.iter().all(u8::is_ascii_hexdigit);
    is_oid.then(|| Oid(String::from_utf8_lossy(hex).to_ascii_lowercase()))
}
