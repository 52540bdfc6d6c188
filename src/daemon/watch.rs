//! Works out from file events what has to be read again.
//!
//! Only the folders that people write in are watched, one by one, so turns cost no watches.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use crate::store::Store;
use crate::store::layout::{self, PathKind};

/// What a change calls for.
#[derive(Debug, PartialEq, Eq)]
pub enum Recheck {
    Everywhere,
    /// Recheck the list of specs, and this spec.
    Spec(PathBuf),
    Loops(Vec<String>),
}

#[derive(Default)]
pub struct Watch {
    /// None if the system cannot watch files. Then only the rescan finds changes.
    watcher: Option<RecommendedWatcher>,
    root: PathBuf,
    config: PathBuf,
    /// Each folder that is watched, with the loops that it matters to.
    places: BTreeMap<PathBuf, Vec<String>>,
    /// Each loop, with the folders that are watched for it.
    covered: BTreeMap<String, Arc<[PathBuf]>>,
    pub exhausted: bool,
}

impl Watch {
    /// `on_change` gets the path that changed, or none if events were lost.
    pub fn new(store: &Store, on_change: impl Fn(Option<PathBuf>) + Send + 'static) -> Self {
        let handler = move |event: notify::Result<notify::Event>| match event {
            Ok(event) if !event.need_rescan() => {
                event.paths.into_iter().for_each(|path| on_change(Some(path)))
            }
            _ => on_change(None),
        };
        // By default notify reports opening a file, so each of our reads would trigger another.
        let watcher =
            RecommendedWatcher::new(handler, Config::default().with_event_kinds(EventKindMask::CORE));
        let watcher = watcher
            .inspect_err(|error| tracing::warn!("cannot watch files ({error}); looking every second instead"))
            .ok();
        let (root, config) = (store.root.clone(), store.root.join(&store.config_path));
        Self { exhausted: watcher.is_none(), watcher, root, config, ..Self::default() }
    }

    pub fn cover_common(&mut self) {
        self.common().iter().for_each(|folder| self.add(folder));
    }

    fn common(&self) -> Vec<PathBuf> {
        let folders = layout::shared_folders(&self.root);
        folders.into_iter().chain(self.config.parent().map(Path::to_owned)).collect()
    }

    /// Sets the folders watched for a loop. True if one is new, since a change in it may have been missed.
    pub fn cover(&mut self, id: &str, folders: Arc<[PathBuf]>) -> bool {
        let before = self.covered.remove(id).unwrap_or_default();
        for folder in before.iter().filter(|folder| !folders.contains(folder)) {
            let Some(ids) = self.places.get_mut(folder) else { continue };
            ids.retain(|other| other != id);
            if ids.is_empty() && !self.common().contains(folder) {
                self.remove(folder);
            }
        }
        let mut new = false;
        for folder in folders.iter() {
            self.add(folder);
            if let Some(ids) = self.places.get_mut(folder).filter(|ids| ids.iter().all(|other| other != id)) {
                ids.reserve_exact(1);
                ids.push(id.to_owned());
                new = true;
            }
        }
        self.covered.extend((!folders.is_empty()).then(|| (id.to_owned(), folders)));
        new
    }

    fn remove(&mut self, folder: &Path) {
        self.places.remove(folder);
        // Unwatching fails harmlessly if the folder is gone.
        let _ = self.watcher.as_mut().map(|watcher| watcher.unwatch(folder));
    }

    fn add(&mut self, folder: &Path) {
        let Some(watcher) = self.watcher.as_mut().filter(|_| !self.places.contains_key(folder)) else {
            return;
        };
        match watcher.watch(folder, RecursiveMode::NonRecursive) {
            Ok(()) => drop(self.places.insert(folder.to_owned(), Vec::new())),
            Err(error) if matches!(error.kind, notify::ErrorKind::MaxFilesWatch) && !self.exhausted => {
                self.exhausted = true;
                tracing::warn!(
                    "out of file watches; looking every second instead. Raise fs.inotify.max_user_watches with sysctl"
                );
            }
            // A folder that is not there yet is added when its parent says that it has come.
            Err(_) => {}
        }
    }

    pub fn interpret(&mut self, path: &Path) -> Option<Recheck> {
        let recheck = match layout::classify(&self.root, path) {
            _ if path == self.config => Recheck::Everywhere,
            PathKind::Shared => Recheck::Everywhere,
            PathKind::Spec(spec) => Recheck::Spec(spec),
            PathKind::LoopFolder(id) => Recheck::Loops(vec![id]),
            PathKind::Output => return None,
            PathKind::Other => Recheck::Loops(self.places.get(path.parent()?).cloned().unwrap_or_default()),
        };
        // An event about a watched folder itself means that it was replaced or removed, which ended its watch.
        let onwards = self.places.range(path.to_owned()..).map(|(place, _)| place);
        let stale: Vec<_> = onwards.take_while(|place| place.starts_with(path)).cloned().collect();
        stale.iter().for_each(|place| self.remove(place));
        Some(recheck)
    }
}
