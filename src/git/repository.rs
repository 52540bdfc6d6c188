//! Finding a repository, and the places that the daemon keeps in and beside it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::call::{Call, Ended, Environment, Lock};
use super::deadline::NoAnswer;
use super::{checkouts, disk, ownership};
use crate::format::digest::Digest;
use crate::format::problem::Problem;
use crate::format::tree::Workspace;

/// After this long, discovery looks for `.git` itself, so that `cancel` and `stop` work while git hangs.
const DISCOVERY_TIMEOUT: Duration = Duration::from_secs(5);

/// The prefix of the daemon's entries in git's list of worktrees.
pub(super) const ENTRY_PREFIX: &str = "superloop-";

/// A person's checkout, worked on through the git command.
#[derive(Debug, Clone)]
pub struct Repository {
    root: PathBuf,
    pub(super) git_dir: PathBuf,
    /// The git directory that all worktrees share. It differs from `git_dir` in a linked worktree.
    pub(super) common_dir: PathBuf,
    pub(super) environment: Environment,
    pub(super) ready: OnceLock<()>,
}

impl Repository {
    /// The checkout that holds `from`, or that owns the loop worktree that holds it.
    pub fn discover(from: &Path) -> Result<Self> {
        Self::discover_with(from, Environment::new())
    }

    pub(super) fn discover_with(from: &Path, environment: Environment) -> Result<Self> {
        let from =
            from.canonicalize().with_context(|| format!("cannot open the folder {}", from.display()))?;
        let root = top_of(&ownership::checkout_of(&from).unwrap_or(from), &environment)?;
        let dot_git = root.join(".git");
        let git_dir = fs_err::canonicalize(disk::read_pointer(&dot_git, "gitdir: ").unwrap_or(dot_git))?;
        let common_dir = disk::read_pointer(&git_dir.join("commondir"), "");
        let common_dir = fs_err::canonicalize(common_dir.as_ref().unwrap_or(&git_dir))?;
        Ok(Self { root, git_dir, common_dir, environment, ready: OnceLock::new() })
    }

    /// The checkout's ignored files. `arguments` are those of `git ls-files`.
    pub fn ignored(&self, arguments: &[&str]) -> Result<Vec<String>> {
        let listed = self.output(
            &[&["ls-files", "-z", "--others", "--ignored", "--exclude-standard"], arguments].concat(),
        )?;
        Ok(listed.split_terminator('\0').map(str::to_owned).collect())
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The folder for locks and kept indexes, where `git clean` cannot delete them. It may not exist yet.
    pub fn private_dir(&self) -> PathBuf {
        self.git_dir.join("superloop")
    }

    /// The folder, outside the checkout, that holds each loop's worktree under the loop's id.
    pub fn worktrees_dir(&self) -> PathBuf {
        state_dir(&self.root, |name| self.variable(name))
    }

    /// The workspace's current path. A turn may have recorded it before the checkout was renamed or copied.
    pub fn locate(&self, workspace: &Workspace) -> PathBuf {
        if !workspace.is_own() {
            return self.root.clone();
        }
        if self.may_use(workspace) && workspace.path.parent().is_some_and(Path::is_dir) {
            return workspace.path.clone();
        }
        self.worktrees_dir().join(workspace.path.file_name().unwrap_or_default())
    }

    fn may_use(&self, workspace: &Workspace) -> bool {
        if !workspace.is_own() {
            return workspace.path == self.root;
        }
        workspace.path.parent().is_some_and(|folder| ownership::may_use(&self.root, folder))
    }

    /// Runs a read-only git command in the checkout, and returns its output.
    pub fn output(&self, args: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.git(args).run()?).into_owned())
    }

    pub(super) fn variable(&self, name: &str) -> Option<OsString> {
        let own = self.environment.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.clone());
        own.or_else(|| std::env::var_os(name))
    }

    pub(super) fn git<'a>(&self, words: &[&str]) -> Call<'a> {
        self.git_in(&self.git_dir, &self.root).subcommand(words)
    }

    /// A call with an explicit git directory and work tree, so that git never searches for a `.git`.
    pub(super) fn git_in<'a>(&self, git_dir: &Path, work_tree: &Path) -> Call<'a> {
        Call::git(work_tree, &self.environment)
            .arg("--git-dir")
            .arg(git_dir)
            .arg("--work-tree")
            .arg(work_tree)
    }

    pub fn lock(&self, name: &str) -> Result<Lock> {
        // Taking a lock creates its parent folders, which would recreate a repository that is gone.
        ensure!(self.git_dir.is_dir(), "the repository {} was moved or removed", self.root.display());
        Lock::wait_for(&self.private_dir().join("locks").join(name))
    }

    /// Records which checkout owns a worktree, so that [`Self::discover`] can find the checkout from it.
    pub(super) fn claim(&self, worktree: &Path) -> Result<()> {
        Ok(worktree.parent().map_or(Ok(()), |folder| ownership::claim(&self.root, folder))?)
    }

    /// The folder of the daemon's own files about a workspace.
    pub(super) fn records(&self, workspace: &Workspace) -> PathBuf {
        self.private_dir().join("workspaces").join(label(&workspace.path))
    }

    /// Where git keeps the workspace's HEAD and index. An agent can write to a worktree's entry, so no call
    /// that reads files uses that entry as its git directory.
    pub(super) fn entry(&self, workspace: &Workspace) -> PathBuf {
        if !workspace.is_own() {
            return self.git_dir.clone();
        }
        self.common_dir.join("worktrees").join(format!("{ENTRY_PREFIX}{}", label(&workspace.path)))
    }

    /// Locks the workspace, waiting until no git process of this or an earlier daemon is working in it.
    pub(super) fn hold<'a>(&'a self, workspace: &'a Workspace) -> Result<Held<'a>> {
        let lock = self.lock(&label(&workspace.path))?;
        if !self.may_use(workspace) {
            checkouts::forget_if_copied(self, &self.entry(workspace))?;
            bail!("{} belongs to another checkout", workspace.path.display());
        }
        if workspace.is_own() {
            self.claim(&workspace.path)?;
        }
        let filters = if workspace.is_own() { super::filters::anchored(self)? } else { Environment::new() };
        let held = Held { repo: self, workspace, records: self.records(workspace), lock, filters };
        fs_err::create_dir_all(&held.records)?;
        disk::remove(&held.index().with_added_extension("lock"))?;
        super::sparse::relink(&held)?;
        Ok(held)
    }
}

/// A workspace whose lock is held.
pub(super) struct Held<'a> {
    pub repo: &'a Repository,
    pub workspace: &'a Workspace,
    pub records: PathBuf,
    pub lock: Lock,
    filters: Environment,
}

impl Held<'_> {
    /// The index that the daemon keeps for the workspace.
    pub fn index(&self) -> PathBuf {
        self.records.join("index")
    }

    /// A call on the workspace's files and the kept index.
    pub fn git(&self, words: &[&str]) -> Call<'_> {
        // Only git reads the kept index, so skip the checksum that other tools require.
        self.exact().settings(&["index.skipHash=true"]).subcommand(words)
    }

    /// Git on the workspace's files and the kept index, with no shortcut that could miss an edit.
    pub fn exact(&self) -> Call<'_> {
        const EXACT: &[&str] = &[
            "core.ignoreStat=false",
            "core.trustctime=true",
            "core.checkStat=default",
            "core.untrackedCache=false",
            "core.splitIndex=false",
            "core.sparseCheckout=false",
            "index.sparse=false",
        ];
        let work_tree = &self.workspace.path;
        let call = match super::sparse::git_dir(self) {
            Some(git_dir) => {
                self.repo.git_in(&git_dir, work_tree).settings(EXACT).settings(super::sparse::SETTINGS)
            }
            None => self.repo.git_in(&self.repo.git_dir, work_tree).settings(EXACT),
        };
        let call = self.filters.iter().fold(call, |call, (name, value)| call.env(name, value));
        call.env("GIT_INDEX_FILE", self.index()).holding(&self.lock).minding_fifos(work_tree)
    }
}

/// An error that only a person can mend.
pub(super) fn problem(message: impl Into<String>, hint: impl Into<String>) -> anyhow::Error {
    Problem::error(".git", 1, message, hint).into()
}

/// A name for `path` that is readable, unique, and fit for a file or a ref.
pub fn label(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let name: String =
        name.chars().take(60).map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
    let whole: PathBuf = path.components().collect();
    format!("{name}-{:.12}", Digest::of(disk::bytes_of(&whole)).as_str())
}

/// The folder in the user's state directory that goes with `root`.
pub fn state_dir(root: &Path, variable: impl Fn(&str) -> Option<OsString>) -> PathBuf {
    let folder = |name| variable(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let home = || folder("HOME").or_else(std::env::home_dir).unwrap_or_else(std::env::temp_dir);
    let state = folder("XDG_STATE_HOME").unwrap_or_else(|| home().join(".local/state"));
    state.join("superloop").join(label(root))
}

/// The top of the checkout that holds `from`.
fn top_of(from: &Path, environment: &Environment) -> Result<PathBuf> {
    let call = Call::git(from, environment).subcommand(&["rev-parse", "--show-toplevel"]);
    let ended = match call.timeout(DISCOVERY_TIMEOUT).attempt() {
        Err(error) if error.is::<NoAnswer>() => {
            let top = from.ancestors().find(|folder| disk::exists(&folder.join(".git")));
            return top.map(Path::to_owned).ok_or(error);
        }
        ended => ended?,
    };
    match ended.stdout.strip_suffix(b"\n") {
        Some(top) if ended.succeeded() => Ok(disk::path_of(top).to_owned()),
        _ => Err(not_a_checkout(from, &ended)),
    }
}

fn not_a_checkout(folder: &Path, ended: &Ended) -> anyhow::Error {
    let folder = folder.display();
    if ended.stderr.contains("dubious ownership") || ended.stderr.contains("unsafe repository") {
        let cure = ended.stderr.lines().last().unwrap_or_default().trim();
        anyhow!(
            "the repository at {folder} belongs to another user: run as that user, or trust it with `{cure}`"
        )
    } else if ended.stderr.contains("not a git repository") {
        anyhow!("{folder} is not in a git repository: run `git init` there, or name one with --repo")
    } else if ended.stderr.contains("work tree") || ended.stderr.contains("bare repository") {
        anyhow!("{folder} is a bare repository or a git directory, with no files to work on: use a checkout")
    } else {
        ended.failure()
    }
}
