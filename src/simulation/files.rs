//! A file system in memory.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::disk::Stat;

#[derive(Clone, Default)]
pub struct Files {
    root: Node,
    inodes: u64,
}

#[derive(Clone, Default)]
pub struct Node {
    inode: u64,
    modified_at: Timestamp,
    changed_at: Timestamp,
    /// None for a folder.
    pub bytes: Option<Vec<u8>>,
    pub entries: BTreeMap<String, Node>,
    unsynced: bool,
}

impl Node {
    pub fn stat(&self) -> Stat {
        Stat {
            inode: self.inode,
            size: self.bytes.as_ref().map_or(self.entries.len(), Vec::len) as u64,
            links: 1,
            executable: self.bytes.as_ref().is_some_and(|bytes| bytes.starts_with(b"#!")),
            modified_at: self.modified_at,
            changed_at: self.changed_at,
        }
    }

    fn lose_unsynced(&mut self, since: Timestamp) {
        if std::mem::take(&mut self.unsynced) && self.changed_at >= since {
            self.bytes = Some(Vec::new());
        }
        self.entries.values_mut().for_each(|entry| entry.lose_unsynced(since));
    }

    fn collect(&self, prefix: &str, texts: &mut BTreeMap<String, String>) {
        for (name, entry) in self.entries.iter().filter(|(name, _)| !name.contains("superloop")) {
            match &entry.bytes {
                Some(bytes) => {
                    drop(texts.insert(format!("{prefix}{name}"), String::from_utf8_lossy(bytes).into()))
                }
                None => entry.collect(&format!("{prefix}{name}/"), texts),
            }
        }
    }
}

impl Files {
    pub fn get(&self, path: &str) -> Option<&Node> {
        names(path).try_fold(&self.root, |folder, name| folder.entries.get(name))
    }

    pub fn text(&self, path: &str) -> Option<&str> {
        str::from_utf8(self.get(path)?.bytes.as_ref()?).ok()
    }

    pub fn list(&self, folder: &str) -> Vec<String> {
        self.get(folder).map(|folder| folder.entries.keys().cloned().collect()).unwrap_or_default()
    }

    /// The files below a workspace, without Superloop's own.
    pub fn code(&self, workspace: &str) -> BTreeMap<String, String> {
        let mut texts = BTreeMap::new();
        self.get(workspace).inspect(|folder| folder.collect("", &mut texts));
        texts
    }

    pub fn make_folder(&mut self, path: &str, now: Timestamp) -> &mut Node {
        let mut folder = &mut self.root;
        for name in names(path) {
            if !folder.entries.contains_key(name) {
                (self.inodes, folder.changed_at) = (self.inodes + 1, now);
                folder
                    .entries
                    .insert(name.into(), Node { inode: self.inodes, changed_at: now, ..Node::default() });
            }
            folder = folder.entries.get_mut(name).unwrap();
        }
        folder
    }

    pub fn write(&mut self, path: &str, bytes: &[u8], synced: bool, now: Timestamp) {
        self.inodes += 1;
        let file =
            Node { inode: self.inodes, bytes: Some(bytes.into()), unsynced: !synced, ..Node::default() };
        self.put(path, Node { modified_at: now, ..file }, now);
    }

    /// As most editors save: if the file is there, its folder shows no change.
    pub fn write_in_place(&mut self, path: &str, text: &str, now: Timestamp) {
        match names(path).try_fold(&mut self.root, |folder, name| folder.entries.get_mut(name)) {
            Some(file) => (file.bytes, file.modified_at, file.changed_at) = (Some(text.into()), now, now),
            None => self.write(path, text.as_bytes(), true, now),
        }
    }

    pub fn put(&mut self, path: &str, node: Node, now: Timestamp) {
        let (folder, name) = path.rsplit_once('/').unwrap();
        let folder = self.make_folder(folder, now);
        folder.changed_at = now;
        folder.entries.insert(name.into(), Node { changed_at: now, ..node });
    }

    pub fn take(&mut self, path: &str, now: Timestamp) -> Option<Node> {
        let (folder, name) = path.rsplit_once('/')?;
        let folder = names(folder).try_fold(&mut self.root, |folder, name| folder.entries.get_mut(name))?;
        folder.entries.remove(name).inspect(|_| folder.changed_at = now)
    }

    /// As on a journalling file system, the names survive and the data does not.
    pub fn lose_unsynced(&mut self, since: Timestamp) {
        self.root.lose_unsynced(since);
    }
}

fn names(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|name| !name.is_empty())
}
