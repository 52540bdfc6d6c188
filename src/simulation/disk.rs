//! The store's interface, over the files in memory.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::files::Node;
use super::reality::{Bug, Seams, name};
use crate::disk::{Disk, Durability, Listed, Saved, Stat, Trust};

impl Disk for Seams {
    fn stat(&self, path: &Path) -> io::Result<Option<Stat>> {
        let mut reality = self.reality();
        reality.visited = reality.loop_of(name(path)).unwrap_or(reality.visited);
        Ok(reality.files.get(name(path)).map(Node::stat))
    }

    fn read(&self, path: &Path, trust: Trust) -> io::Result<Option<Saved>> {
        let mut reality = self.reality();
        // A snapshot is not read at one instant either.
        if trust == Trust::Person && self.is_daemon && reality.daemon_is_alive {
            let zeal = if reality.delicate > 0 { 8.0 } else { 0.1 };
            reality.meanwhile(zeal);
        }
        let Some(node) = reality.files.get(name(path)) else { return Ok(None) };
        Ok(Some(Saved { bytes: node.bytes.clone().ok_or(ErrorKind::InvalidInput)?, stat: node.stat() }))
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<Listed>> {
        let reality = self.reality();
        let entries = reality.files.get(name(folder)).into_iter().flat_map(|folder| &folder.entries);
        Ok(entries
            .map(|(name, node)| Listed { name: name.clone(), is_folder: node.bytes.is_none() })
            .collect())
    }

    fn follow(&self, _: &Path) -> Option<PathBuf> {
        None
    }

    fn write(&self, path: &Path, bytes: &[u8], durability: Durability) -> io::Result<()> {
        let path = name(path);
        let reality = &mut *self.effect(true, format_args!("write {path}"))?;
        let synced = matches!(durability, Durability::Staged | Durability::Durable)
            && reality.bug != Some(Bug::NothingIsSynced);
        reality.files.write(path, bytes, synced, reality.now);
        reality.witness(path);
        Ok(())
    }

    fn take_over(&self, from: &Path, to: &Path) -> io::Result<bool> {
        // Every other turn's desk is as if on another disk.
        let is_near = name(to).bytes().map(u32::from).sum::<u32>() % 2 == 0;
        if is_near { self.rename(from, to).map(|()| true) } else { Ok(false) }
    }

    fn append_lines(&self, path: &Path, lines: &[u8]) -> io::Result<()> {
        let path = name(path);
        let reality =
            &mut *self.effect(true, format_args!("log {}", String::from_utf8_lossy(lines).trim_end()))?;
        let log = [reality.files.text(path).unwrap_or_default().as_bytes(), lines].concat();
        reality.files.write(path, &log, false, reality.now);
        Ok(())
    }

    fn make_folder(&self, path: &Path) -> io::Result<()> {
        let path = name(path);
        if self.reality().files.get(path).is_none() {
            let reality = &mut *self.effect(true, format_args!("make {path}"))?;
            reality.files.make_folder(path, reality.now);
        }
        Ok(())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let (from, to) = (name(from), name(to));
        let reality = &mut *self.effect(false, format_args!("rename {from} to {to}"))?;
        if reality.files.get(to).is_some() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        let node = reality.files.take(from, reality.now).ok_or(ErrorKind::NotFound)?;
        reality.files.put(to, node, reality.now);
        reality.witness(to);
        Ok(())
    }

    fn swap(&self, ours: &Path, theirs: &Path) -> io::Result<()> {
        let (ours, theirs) = (name(ours), name(theirs));
        let compared = self.reality().files.text(theirs).map(str::to_owned);
        self.reality().delicate = 3;
        let reality = &mut *self.effect(false, format_args!("swap {ours} and {theirs}"))?;
        let now = reality.now;
        if reality.bug == Some(Bug::SwapIsNotAtomic)
            && let Some(text) = compared
        {
            reality.save(theirs, &text);
        }
        reality.ledgers.iter_mut().for_each(|ledger| ledger.toggled_in_exchange.clear());
        let nodes = [(theirs, reality.files.take(ours, now)), (ours, reality.files.take(theirs, now))];
        for (path, node) in nodes {
            node.into_iter().for_each(|node| reality.files.put(path, node, now));
        }
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let path = name(path);
        if self.reality().files.get(path).is_some() {
            self.effect(false, format_args!("remove {path}"))?.delete(path);
        }
        Ok(())
    }

    fn is_being_written(&self, _: &Path) -> bool {
        false
    }
}
