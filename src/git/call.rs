//! One run of git, with everything turned off that could prompt, linger or run someone else's command.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::{File, TryLockError};
use std::io::{self, Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{ChildStdout, Command, Stdio};
use std::sync::OnceLock;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

use super::deadline::{Deadline, NoAnswer};
use super::disk;
use crate::format::text;
use crate::format::tree::Oid;

const SETTINGS: &[&str] = &[
    "core.hooksPath=/dev/null",
    // From git 2.54, the config can name hooks too. These are the events that the daemon's commands raise.
    "hook.reference-transaction.enabled=false",
    "hook.post-index-change.enabled=false",
    "hook.post-checkout.enabled=false",
    "hook.post-merge.enabled=false",
    "hook.pre-push.enabled=false",
    "hook.pre-auto-gc.enabled=false",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "core.safecrlf=false",
    "core.fsync=loose-object,reference",
    "core.fsyncMethod=batch",
    "color.ui=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "push.gpgSign=false",
    "log.showSignature=false",
    "submodule.recurse=false",
    "i18n.commitEncoding=UTF-8",
];

const VARIABLES: &[(&str, &str)] = &[
    ("LC_ALL", "C"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_LITERAL_PATHSPECS", "1"),
    ("GIT_NO_REPLACE_OBJECTS", "1"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_ASKPASS", ""),
    ("GIT_EDITOR", ":"),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("GCM_INTERACTIVE", "never"),
    ("GH_PROMPT_DISABLED", "1"),
];

/// Variables that would point git at another repository. A daemon started from a hook or an alias inherits them.
pub const REDIRECTING: &[&str] = &[
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_QUARANTINE_PATH",
    "GIT_NAMESPACE",
    "GIT_PREFIX",
    "GIT_GRAFT_FILE",
    "GIT_SHALLOW_FILE",
];

/// Variables that would change git's output.
const DISTORTING: &[&str] = &[
    "GIT_CONFIG",
    "GIT_CONFIG_PARAMETERS",
    "GIT_ATTR_SOURCE",
    "GIT_EXTERNAL_DIFF",
    "GIT_DIFF_OPTS",
    "GIT_GLOB_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
];

/// Variables that a repository's calls get on top of the process's own.
pub type Environment = Vec<(OsString, OsString)>;

/// An exclusive lock that stays held after the daemon dies, for as long as the daemon's child runs.
///
/// The locked file is the child's standard input. So exactly that child inherits the lock, and it reads its
/// whole input even if the daemon dies meanwhile.
pub struct Lock(File);

impl Lock {
    pub fn wait_for(path: &Path) -> Result<Self> {
        disk::make_parent(path)?;
        let file = fs_err::File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        let mut deadline = Deadline::begin(format!("the process that holds {}", path.display()), None)?;
        loop {
            match file.file().try_lock() {
                Ok(()) => return Ok(Self(file.into_parts().0)),
                Err(TryLockError::WouldBlock) => deadline.check()?,
                Err(TryLockError::Error(error)) => {
                    return Err(error).with_context(|| format!("cannot lock {}", path.display()));
                }
            }
            thread::sleep(Duration::from_millis(5));
        }
    }
}

pub struct Call<'a> {
    command: Command,
    name: String,
    lock: Option<&'a Lock>,
    input: &'a [u8],
    source: Option<&'a File>,
    max_output: u64,
    timeout: Option<Duration>,
    work_tree: Option<&'a Path>,
}

/// How a call ended.
pub struct Ended {
    name: String,
    /// None after a signal.
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl<'a> Call<'a> {
    pub fn program(program: &str, folder: &Path, environment: &Environment) -> Self {
        let mut command = Command::new(program);
        command.current_dir(folder).process_group(0).envs(environment.iter().cloned());
        command.envs(VARIABLES.iter().copied());
        for name in REDIRECTING.iter().chain(DISTORTING) {
            command.env_remove(name);
        }
        // A relative folder on PATH would find an agent's programs in its worktree.
        let own = environment.iter().rfind(|(name, _)| name == "PATH").map(|(_, path)| path.clone());
        let path = own.or_else(|| env::var_os("PATH")).unwrap_or_default();
        let (absolute, relative): (Vec<_>, Vec<_>) =
            env::split_paths(&path).partition(|path| path.is_absolute());
        if let (false, false, Ok(path)) =
            (absolute.is_empty(), relative.is_empty(), env::join_paths(&absolute))
        {
            command.env("PATH", path);
        }
        let name = program.to_owned();
        Self {
            command,
            name,
            lock: None,
            input: &[],
            source: None,
            max_output: u64::MAX,
            timeout: None,
            work_tree: None,
        }
    }

    pub fn git(folder: &Path, environment: &Environment) -> Self {
        Self::program("git", folder, environment).arg("--no-pager").settings(SETTINGS)
    }

    /// Adds `-c` settings. Call this before `subcommand`.
    pub fn settings(self, settings: &[&str]) -> Self {
        settings.iter().fold(self, |call, setting| call.arg("-c").arg(setting))
    }

    /// The subcommand and its first arguments.
    pub fn subcommand(mut self, words: &[&str]) -> Self {
        self.name = format!("{} {}", self.name, words.first().unwrap_or(&""));
        self.args(words)
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn holding(self, lock: &'a Lock) -> Self {
        Self { lock: Some(lock), ..self }
    }

    pub fn input(self, input: &'a [u8]) -> Self {
        Self { input, ..self }
    }

    /// Reads input from a file, for input too large to hold in memory. The call cannot also inherit a `Lock`.
    pub fn reading(self, source: &'a File) -> Self {
        Self { source: Some(source), ..self }
    }

    /// Stops reading, and so stops the program, after this many bytes.
    pub fn max_output(self, max_output: u64) -> Self {
        Self { max_output, ..self }
    }

    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Unblocks git if it hangs on a FIFO named `.gitignore` or the like in `work_tree`.
    pub fn minding_fifos(self, work_tree: &'a Path) -> Self {
        Self { work_tree: Some(work_tree), ..self }
    }

    /// Fails only if the program could not run to its end.
    pub fn attempt(self) -> Result<Ended> {
        let mut stdout = Vec::new();
        self.attempt_into(&mut stdout).map(|ended| Ended { stdout, ..ended })
    }

    /// Like `attempt`, but streams the output to `output`.
    pub fn attempt_into(mut self, output: &mut impl Write) -> Result<Ended> {
        tracing::debug!("running `{}`", self.name);
        let deadline = Deadline::begin(format!("`{}`", self.name), self.timeout)?;
        let mut errors = scratch_file()?;
        let stdin = self.stdin()?;
        let spawned = self.command.stdin(stdin).stdout(Stdio::piped()).stderr(errors.try_clone()?).spawn();
        let mut child = spawned.map_err(|error| self.explain(error))?;
        let (pid, pipe) = (Pid::from_child(&child), child.stdout.take().context("no pipe to read")?);
        let (work_tree, late) = (self.work_tree, &OnceLock::new());
        let read = thread::scope(|scope| {
            let (running, ended) = mpsc::channel::<()>();
            scope.spawn(move || watch(pid, deadline, work_tree, &ended, late));
            let read = io::copy(&mut Output { pipe, late }.take(self.max_output), output);
            // Do not reap the child while the watcher runs, so that no other process can reuse its pid.
            let exited = || waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT);
            let _ = rustix::io::retry_on_intr(exited);
            drop(running);
            read
        });
        let code = child.wait()?.code();
        if let Some(no_answer) = late.get() {
            return Err(no_answer.clone().into());
        }
        read?;
        let mut stderr = Vec::new();
        errors.rewind()?;
        errors.read_to_end(&mut stderr)?;
        let stderr = text::printable(text::tail(&String::from_utf8_lossy(&stderr), 2000)).trim().to_owned();
        Ok(Ended { name: self.name, code, stdout: Vec::new(), stderr })
    }

    pub fn run(self) -> Result<Vec<u8>> {
        self.attempt()?.success()
    }

    pub fn line(self) -> Result<String> {
        self.run().map(|stdout| line(&stdout))
    }

    pub fn oid(self) -> Result<Oid> {
        self.line().map(Oid)
    }

    /// For the commands that say "no" by exiting with 1.
    pub fn answer(self) -> Result<Option<String>> {
        let ended = self.attempt()?;
        if ended.code == Some(1) { Ok(None) } else { Ok(Some(line(&ended.success()?))) }
    }

    fn stdin(&self) -> io::Result<Stdio> {
        if let Some(mut source) = self.source {
            source.rewind()?;
            return Ok(source.try_clone()?.into());
        }
        let mut file = match self.lock {
            Some(Lock(file)) => file.try_clone()?,
            None if self.input.is_empty() => return Ok(Stdio::null()),
            None => scratch_file()?,
        };
        disk::overwrite(&file, self.input)?;
        file.rewind()?;
        Ok(file.into())
    }

    fn explain(&self, error: io::Error) -> anyhow::Error {
        let program = self.command.get_program().display();
        match self.command.get_current_dir() {
            Some(folder) if !folder.is_dir() => anyhow!("there is no folder {}", folder.display()),
            _ if error.kind() == io::ErrorKind::NotFound => {
                anyhow!("{program} is not on PATH: install it, or add its folder to PATH")
            }
            _ => anyhow!("cannot run {program}: {error}"),
        }
    }
}

impl Ended {
    pub fn succeeded(&self) -> bool {
        self.code == Some(0)
    }

    pub fn failure(&self) -> anyhow::Error {
        anyhow!(
            "`{}` failed: {}",
            self.name,
            if self.stderr.is_empty() { "no reason given" } else { &self.stderr }
        )
    }

    pub fn success(self) -> Result<Vec<u8>> {
        if self.succeeded() { Ok(self.stdout) } else { Err(self.failure()) }
    }
}

fn line(stdout: &[u8]) -> String {
    String::from_utf8_lossy(stdout).trim().to_owned()
}

/// A call's output. Reading stops at the deadline, even if a process that left the group keeps the pipe open.
struct Output<'a> {
    pipe: ChildStdout,
    late: &'a OnceLock<NoAnswer>,
}

impl Read for Output<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let pause = Timespec { tv_sec: 1, tv_nsec: 0 };
        while self.late.get().is_none() {
            if poll(&mut [PollFd::new(&self.pipe, PollFlags::IN)], Some(&pause))? > 0 {
                return self.pipe.read(buffer);
            }
        }
        Ok(0)
    }
}

/// Watches a call until it has `ended`. If the deadline comes first, sets `late` and kills the process group.
fn watch(
    group: Pid,
    mut deadline: Deadline,
    work_tree: Option<&Path>,
    ended: &Receiver<()>,
    late: &OnceLock<NoAnswer>,
) {
    const SUSPICIOUSLY_SLOW: Duration = Duration::from_secs(2);
    let (started, mut fifos) = (Instant::now(), None);
    while ended.recv_timeout(Duration::from_millis(50)) == Err(RecvTimeoutError::Timeout) {
        if let Err(no_answer) = deadline.check() {
            let _ = late.set(no_answer);
            // On SIGTERM git removes its lock files.
            let _ = kill_process_group(group, Signal::TERM);
            let _ = ended.recv_timeout(Duration::from_secs(1));
            let _ = kill_process_group(group, Signal::KILL);
            return;
        }
        if let Some(folder) = work_tree
            && started.elapsed() >= SUSPICIOUSLY_SLOW
        {
            let still_running = || ended.try_recv() == Err(mpsc::TryRecvError::Empty);
            for fifo in fifos.get_or_insert_with(|| disk::fifos_git_reads(folder, still_running)) {
                disk::release_readers(fifo);
            }
        }
    }
}

/// An anonymous file. Unlike a pipe it needs no reader, so neither a dead daemon nor a lingering
/// grandchild can break or block the call.
fn scratch_file() -> io::Result<File> {
    #[cfg(target_os = "linux")]
    if let Ok(file) = rustix::fs::memfd_create("git", rustix::fs::MemfdFlags::CLOEXEC) {
        return Ok(file.into());
    }
    tempfile::tempfile()
}
