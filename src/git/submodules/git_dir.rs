//! A submodule's own repository, in the checkout or in a worktree.
//!
//! An agent can write this repository's config in a worktree, so git reads only refs and commits there, never files.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use crate::format::tree::Oid;
use crate::git::call::Call;
use crate::git::repository::Repository;
use crate::git::{disk, refs};

/// Keeps git from fetching a missing object, and so from starting a transport that the config names.
pub const NO_TRANSPORT: (&str, &str) = ("GIT_ALLOW_PROTOCOL", "none");

pub struct GitDir<'a> {
    repo: &'a Repository,
    pub path: PathBuf,
}

impl<'a> GitDir<'a> {
    /// The git directory that `folder/.git` is, or points to.
    pub fn of(repo: &'a Repository, folder: &Path) -> Option<Self> {
        let dot_git = folder.join(".git");
        let path = disk::read_pointer(&dot_git, "gitdir: ").unwrap_or(dot_git).canonicalize().ok()?;
        disk::exists(&path.join("HEAD")).then_some(Self { repo, path })
    }

    /// Makes or repairs a repository at `path` that shares this one's objects, tags, remote branches and origin.
    pub fn share(&self, path: PathBuf, head: &Oid) -> Result<Self> {
        let format = if head.0.len() == 64 { "1\n[extensions]\n\tobjectFormat = sha256" } else { "0" };
        let config = path.join("config");
        disk::ensure(&config, format!("[core]\n\trepositoryFormatVersion = {format}\n").as_bytes())?;
        if let Some(url) = self.git(&["config", "--get", "remote.origin.url"]).answer()? {
            for setting in
                [["remote.origin.url", &url], ["remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*"]]
            {
                self.git(&["config", "--file"]).arg(&config).args(setting).run()?;
            }
        }
        let refs =
            self.git(&["for-each-ref", "--format=%(objectname) %(refname)", "refs/remotes", "refs/tags"]);
        disk::ensure(&path.join("packed-refs"), &refs.run()?)?;
        disk::write_pointer(&path.join("objects/info/alternates"), "", &self.objects())?;
        if let Some(shallow) = disk::read(&self.common().join("shallow")) {
            disk::ensure(&path.join("shallow"), &shallow)?;
        }
        fs_err::create_dir_all(path.join("refs"))?;
        let shared = Self { repo: self.repo, path };
        shared.detach_at(head)?;
        Ok(shared)
    }

    pub fn objects(&self) -> PathBuf {
        self.common().join("objects")
    }

    pub fn head(&self) -> Option<Oid> {
        self.commit("HEAD")
    }

    pub fn has(&self, commit: &Oid) -> bool {
        self.commit(&commit.0).is_some()
    }

    /// Whether a remote branch holds the commit.
    pub fn is_published(&self, commit: &Oid) -> bool {
        self.git(&["rev-list", "-1", &commit.0, "--not", "--remotes"])
            .run()
            .is_ok_and(|found| found.is_empty())
    }

    /// HEAD, the branches and the stash.
    pub fn tips(&self) -> Vec<Oid> {
        let listed = self.git(&["for-each-ref", "--format=%(objectname)", "refs/heads", "refs/stash"]).line();
        let listed = listed.unwrap_or_default();
        listed.lines().filter_map(|line| refs::parse_oid(line.as_bytes())).chain(self.head()).collect()
    }

    pub fn detach_at(&self, commit: &Oid) -> Result<()> {
        // Git would write through any link that a sandboxed turn left, so use git only where a turn cannot write.
        if self.path.starts_with(&self.repo.common_dir) && disk::is_folder(&self.path.join("reftable")) {
            return self.git(&["update-ref", "--no-deref", "HEAD", &commit.0]).run().map(drop);
        }
        Ok(disk::ensure(&self.path.join("HEAD"), format!("{commit}\n").as_bytes())?)
    }

    fn commit(&self, name: &str) -> Option<Oid> {
        self.git(&["rev-parse", "--quiet", "--verify", &format!("{name}^{{commit}}")]).oid().ok()
    }

    fn common(&self) -> PathBuf {
        disk::read_pointer(&self.path.join("commondir"), "").unwrap_or_else(|| self.path.clone())
    }

    fn git(&self, words: &[&str]) -> Call<'_> {
        let call = self.repo.git_in(&self.path, &self.path).subcommand(words);
        call.env(NO_TRANSPORT.0, NO_TRANSPORT.1).timeout(Duration::from_secs(30))
    }
}
