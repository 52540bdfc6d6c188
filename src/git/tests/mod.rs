//! Real git, in temporary repositories that see nothing of the user's settings.

mod handover;
mod repository;
mod snapshot;
mod worktree;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::call::Environment;
use super::{Commits, Draft, Git, Repository, disk};
use crate::format::problem::Problem;
use crate::format::tree::{Oid, Workspace, WorkspaceKind};

struct Fixture {
    _folder: tempfile::TempDir,
    top: PathBuf,
    root: PathBuf,
    repo: Repository,
}

impl Fixture {
    /// A checkout with one commit, which holds a file that is tracked although it is ignored.
    fn new() -> Self {
        let fixture = Self::empty(&[]);
        fixture.first_commit();
        fixture
    }

    /// With the worktree of a loop `a`.
    fn opened() -> (Self, Workspace) {
        let fixture = Self::new();
        let workspace = fixture.open("a");
        (fixture, workspace)
    }

    fn empty(init_options: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        let root = top.join("my project");
        write(&top, "gitconfig", "[user]\nname = Test\nemail = test@example.com\n");
        fs::create_dir(&root).unwrap();
        shell(&top, &root, &format!("git init -q -b main {}", init_options.join(" ")));
        let repo = Repository::discover_with(&root, environment(&top)).unwrap();
        Self { _folder: folder, top, root, repo }
    }

    fn first_commit(&self) {
        self.sh("echo one > a.txt; mkdir src; echo two > src/b.txt; echo kept > kept.log
                 printf '*.log\\n.env\\n' > .gitignore; git add -f .; git commit -qm Start");
    }

    fn sh(&self, script: &str) -> String {
        shell(&self.top, &self.root, script)
    }

    fn sh_in(&self, workspace: &Workspace, script: &str) -> String {
        shell(&self.top, &workspace.path, script)
    }

    fn discover(&self, from: &Path) -> anyhow::Result<Repository> {
        Repository::discover_with(from, environment(&self.top))
    }

    fn tip(&self, name: &str) -> Oid {
        self.repo.resolve(name).unwrap().unwrap()
    }

    fn workspace(&self, id: &str) -> Workspace {
        let kind = WorkspaceKind::Worktree { branch: format!("superloop/{id}") };
        Workspace { path: self.repo.worktrees_dir().join(id), kind }
    }

    fn open(&self, id: &str) -> Workspace {
        let workspace = self.workspace(id);
        self.repo.open(&workspace, &self.tip("main"), &[]).unwrap();
        workspace
    }

    fn in_place(&self) -> Workspace {
        Workspace { path: self.root.clone(), kind: WorkspaceKind::InPlace }
    }

    fn tree(&self, workspace: &Workspace) -> Oid {
        self.repo.survey(workspace).unwrap().tree
    }

    fn files(&self, workspace: &Workspace) -> String {
        self.repo.files(&self.tree(workspace)).unwrap().join(" ")
    }

    fn text(&self, workspace: &Workspace, path: &str) -> String {
        String::from_utf8(self.repo.read(&self.tree(workspace), path).unwrap().unwrap()).unwrap()
    }

    /// Runs `script` as an agent would, and commits its work as the engine does.
    fn iterate(&self, workspace: &Workspace, script: &str) -> Oid {
        self.sh_in(workspace, script);
        let survey = self.repo.survey(workspace).unwrap();
        let parents = [survey.head.commit];
        let draft = Draft::undated(&survey.tree, &parents, "Work");
        let commit = self.repo.commit(&draft).unwrap();
        assert_eq!(self.repo.commit(&draft).unwrap(), commit);
        for _ in 0..2 {
            self.repo.advance(workspace, &parents[0], &commit).unwrap();
        }
        commit
    }

    /// Puts a script on the PATH of every call.
    fn program(&self, name: &str, script: &str) -> PathBuf {
        let path = self.top.join("bin").join(name);
        write(&self.top, "bin/draft", &format!("#!/bin/sh\n{script}\n"));
        // Copied by another process: a file that this one has had open for writing may be too busy to run.
        self.sh(&format!("cp ../bin/draft ../bin/{name}"));
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    /// The subcommands of the git processes that `work` runs.
    fn processes(&self, work: impl FnOnce(&Repository)) -> Vec<String> {
        let trace = self.top.join("trace");
        fs::write(&trace, "").unwrap();
        let mut repo = self.repo.clone();
        repo.environment.push(("GIT_TRACE".into(), trace.clone().into()));
        work(&repo);
        let trace = fs::read_to_string(trace).unwrap();
        let subcommand =
            |line: &str| Some(line.split_once("built-in: git ")?.1.split(' ').next()?.to_owned());
        trace.lines().filter_map(subcommand).collect()
    }
}

fn environment(top: &Path) -> Environment {
    let path = format!("{}:{}", top.join("bin").display(), std::env::var("PATH").unwrap());
    vec![
        ("HOME".into(), top.into()),
        ("XDG_CONFIG_HOME".into(), top.into()),
        ("XDG_STATE_HOME".into(), top.join("state").into()),
        ("GIT_CONFIG_GLOBAL".into(), top.join("gitconfig").into()),
        ("GIT_CONFIG_NOSYSTEM".into(), "1".into()),
        ("GIT_CONFIG_COUNT".into(), "0".into()),
        ("GIT_CEILING_DIRECTORIES".into(), top.into()),
        ("PATH".into(), path.into()),
    ]
}

fn shell(top: &Path, folder: &Path, script: &str) -> String {
    let mut command = std::process::Command::new("sh");
    let output = command
        .args(["-ec", script])
        .current_dir(folder)
        .env_clear()
        .envs(environment(top))
        .output()
        .unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
}

fn write(folder: &Path, name: &str, content: &str) {
    disk::make_parent(&folder.join(name)).unwrap();
    fs::write(folder.join(name), content).unwrap();
}

fn problem<T: std::fmt::Debug>(result: anyhow::Result<T>) -> String {
    result.unwrap_err().downcast::<Problem>().unwrap().to_string()
}
