//! Tells that a loop's files are as they were, without reading them.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;

use super::folder::{Folder, INBOX, TURNS};
use crate::disk::{Disk, RACY};
use crate::engine::snapshot::Snapshot;
use crate::format::judging;
use crate::format::plan::TASKS;

/// A hash of the stats of the files that a snapshot was read from, except those that all loops share.
pub struct Stamp {
    paths: Box<[Box<Path>]>,
    stats: u64,
}

impl Stamp {
    pub fn holds(&self, disk: &dyn Disk) -> bool {
        stats_of(&self.paths, disk, Timestamp::MAX) == Some(self.stats)
    }
}

impl Folder<'_> {
    /// None if anything may have changed since `snapshot` was read, which began at `read_at`.
    pub fn stamp(&self, snapshot: &Snapshot, read_at: Timestamp) -> Option<Stamp> {
        let root = &self.store.root;
        let markers =
            self.markers_among(&self.store.disk.list(&self.path).ok()?).into_iter().map(|(_, path)| path);
        let notes = snapshot.inbox.iter().map(|note| self.path.join(INBOX).join(&note.name));
        let mapping = snapshot.settings.validation.automated_checklist.mapping_file.iter();
        let worktree =
            snapshot.git_state.iter().map(|git_state| &git_state.workspace).filter(|it| it.is_own());
        let paths = ["", TASKS, INBOX, TURNS, judging::FILE]
            .map(|name| self.path.join(name))
            .into_iter()
            .chain(self.documents(snapshot))
            .chain(markers)
            .chain(notes)
            .chain(mapping.map(|path| root.join(path)))
            .chain(worktree.map(|workspace| workspace.path.clone()));
        let paths: Box<[_]> = paths.map(PathBuf::into_boxed_path).collect();
        let stats = stats_of(&paths, &*self.store.disk, read_at.checked_sub(RACY).ok()?)?;
        Some(Stamp { paths, stats })
    }

    /// The folders in which a change can matter to this loop, beyond the folder of specs.
    pub fn places(&self, snapshot: &Snapshot) -> Arc<[PathBuf]> {
        let (disk, specs) = (&self.store.disk, self.store.root.join(super::SPECS));
        let files = self.documents(snapshot).flat_map(|path| [disk.follow(&path), Some(path)]).flatten();
        let parents = files.filter_map(|path| path.parent().map(Path::to_owned));
        let mut places: Vec<_> = self.edited_folders().into_iter().chain(parents).collect();
        places.sort();
        places.dedup();
        places.retain(|place| *place != specs && disk.stat(place).is_ok_and(|stat| stat.is_some()));
        places.into()
    }

    /// The files that a person may keep elsewhere, or behind a link.
    fn documents(&self, snapshot: &Snapshot) -> impl Iterator<Item = PathBuf> {
        let watched = snapshot.flow().watched();
        let own = snapshot.plan.files.keys().cloned().chain(watched).map(|name| self.path.join(name));
        let terms = self.store.lone.iter().map(|lone| lone.terms.clone());
        own.chain(terms).chain([self.store.root.join(&snapshot.spec.path)])
    }
}

/// A hash of the paths' stats. None unless every path last changed before `settled`.
fn stats_of(paths: &[Box<Path>], disk: &dyn Disk, settled: Timestamp) -> Option<u64> {
    let mut hasher = DefaultHasher::new();
    for path in paths {
        let stat = disk.stat(path).ok()?;
        if stat.is_some_and(|stat| stat.changed_at >= settled) {
            return None;
        }
        stat.hash(&mut hasher);
    }
    Some(hasher.finish())
}
