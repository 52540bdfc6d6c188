//! Symbolic links that lead out of a worktree. On a branch they would lead nowhere, or to someone else's files.

use std::path::{Component, Path};

use super::repository::Held;
use super::{disk, ignored, objects, refs};

/// Whether `path` is such a link, and no such link stood there in the checkout's HEAD or when the loop began.
pub fn is_left_off(held: &Held<'_>, path: &[u8]) -> bool {
    let (repo, top, path) = (held.repo, &held.workspace.path, disk::path_of(path));
    let link = top.join(path);
    let (true, Ok(target)) = (held.workspace.is_own(), link.read_link()) else { return false };
    // A link can also lead outside through another link.
    let ends_outside =
        || link.canonicalize().is_ok_and(|end| top.canonicalize().is_ok_and(|top| !end.starts_with(top)));
    let stood_there = || {
        let head = refs::head(repo, &repo.git_dir).ok().map(|head| head.commit);
        let targets = head.into_iter().chain(ignored::origin(held));
        let mut targets = targets.filter_map(|tree| objects::link_target(repo, &tree, path).ok().flatten());
        targets.any(|old| disk::path_of(&old) == target || leads_out(path, disk::path_of(&old)))
    };
    (leads_out(path, &target) || ends_outside()) && !stood_there()
}

/// Whether `target` leaves the worktree. An absolute one always counts, since it is useless in another checkout.
fn leads_out(link: &Path, target: &Path) -> bool {
    let follow = |depth: usize, part| match part {
        Component::Normal(_) => Some(depth + 1),
        Component::CurDir => Some(depth),
        Component::ParentDir => depth.checked_sub(1),
        Component::RootDir | Component::Prefix(_) => None,
    };
    target.components().try_fold(link.components().count().saturating_sub(1), follow).is_none()
}
