//! Git for a plain folder, where only work that needs no code can run.

use std::path::Path;

use anyhow::Result;

use super::repository::problem;
use super::{DiffStyle, Git, Survey};
use crate::format::tree::{Change, Head, Oid, Workspace};

/// Holds nothing, and refuses to make anything.
#[derive(Debug, Clone, Copy)]
pub struct NoRepository;

pub(super) fn refuse<T>() -> Result<T> {
    Err(problem("this folder is not a git repository", "run `git init`, and commit your files"))
}

impl Git for NoRepository {
    fn check_ready(&self) -> Result<()> {
        refuse()
    }

    fn main_branch(&self) -> Result<String> {
        refuse()
    }

    fn resolve(&self, _: &str) -> Result<Option<Oid>> {
        Ok(None)
    }

    fn tree_of(&self, _: &Oid) -> Result<Oid> {
        refuse()
    }

    fn is_ancestor(&self, _: &Oid, _: &Oid) -> Result<bool> {
        refuse()
    }

    fn is_committed(&self, _: &Path) -> Result<bool> {
        Ok(false)
    }

    fn is_open(&self, workspace: &Workspace) -> bool {
        !workspace.is_own()
    }

    fn open(&self, _: &Workspace, _: &Oid, _: &[String]) -> Result<()> {
        refuse()
    }

    fn close(&self, _: &Workspace) -> Result<()> {
        refuse()
    }

    fn survey(&self, _: &Workspace) -> Result<Survey> {
        refuse()
    }

    fn changes(&self, _: &Oid, _: &Oid) -> Result<Vec<Change>> {
        refuse()
    }

    fn overlay(&self, _: &Oid, _: &Oid, _: &[String]) -> Result<Oid> {
        refuse()
    }

    fn restore(&self, _: &Workspace, _: &Oid) -> Result<()> {
        refuse()
    }

    fn reset_head(&self, _: &Workspace, _: &Head) -> Result<()> {
        refuse()
    }

    fn pin(&self, _: &[(String, Oid)]) -> Result<()> {
        refuse()
    }

    fn unpin(&self, _: &str) -> Result<()> {
        Ok(())
    }

    fn remove_branch(&self, _: &str) -> Result<()> {
        Ok(())
    }

    fn files(&self, _: &Oid) -> Result<Vec<String>> {
        refuse()
    }

    fn with_file(&self, _: &Oid, _: &str, _: &[u8]) -> Result<Oid> {
        refuse()
    }

    fn read(&self, _: &Oid, _: &str) -> Result<Option<Vec<u8>>> {
        refuse()
    }

    fn diff(&self, _: &Oid, _: &Oid, _: DiffStyle, _: usize) -> Result<String> {
        refuse()
    }
}
