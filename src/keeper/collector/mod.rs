//! Gets per-test results from a test command, with no change to the command.

mod reports;

use std::collections::BTreeMap;
use std::ffi::CString;
use std::fs::{File, Permissions};
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use fs_err as fs;
use rustix::fs::{Mode, OFlags};
use tempfile::TempDir;

use self::reports::Stamp;
use crate::format::launch::{Collection, Launch};
use crate::format::results::Results;

/// How much of one command's output, or of one report, is read.
const MAX_BYTES: usize = 32 << 20;
const SHIMMED: [&str; 3] = ["cargo", "python", "python3"];
/// Where `hook.cjs` has reports written.
const REPORTS: &str = "reports";
/// A pipe and not a file, which a second pytest in one command would overwrite.
const PIPE: &str = "pytest.xml";

pub struct Collector {
    folder: TempDir,
    pipe: File,
    cwd: PathBuf,
    /// The folder in which the commands start.
    start: PathBuf,
    globs: Vec<String>,
    command: String,
    began: Stamp,
    output: Vec<u8>,
    piped: Vec<u8>,
}

impl Collector {
    pub fn new(launch: &Launch, collection: &Collection) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("superloop-").tempdir()?;
        fs::write(folder.path().join("hook.cjs"), include_str!("hook.cjs"))?;
        fs::create_dir(folder.path().join(REPORTS))?;
        fs::create_dir(folder.path().join("bin"))?;
        let path = inherited(launch, "PATH");
        for name in
            SHIMMED.iter().filter(|name| std::env::split_paths(&path).any(|dir| dir.join(name).is_file()))
        {
            let shim = folder.path().join("bin").join(name);
            fs::write(&shim, include_str!("shim.sh"))?;
            fs::set_permissions(&shim, Permissions::from_mode(0o755))?;
        }
        let fifo = folder.path().join(PIPE);
        let name = CString::new(fifo.as_os_str().as_bytes())?;
        // SAFETY: the name is a C string that outlives the call. rustix lacks this call on macOS.
        if unsafe { libc::mkfifo(name.as_ptr(), 0o600) } != 0 {
            return Err(io::Error::last_os_error());
        }
        // Open for writing too, or it would read as closed between two writers.
        let pipe =
            rustix::fs::open(&fifo, OFlags::RDWR | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?.into();
        let (cwd, globs) = (launch.cwd.clone(), collection.reports.clone());
        Ok(Self {
            folder,
            pipe,
            cwd,
            start: launch.start_folder(),
            globs,
            command: String::new(),
            began: Stamp::default(),
            output: Vec::new(),
            piped: Vec::new(),
        })
    }

    /// The variables that make test tools report each test. They keep what the user has set.
    pub fn environment(&self, launch: &Launch) -> BTreeMap<String, String> {
        let folder = self.folder.path().display();
        let pytest = format!(
            "'--junitxml={folder}/{PIPE}' -o junit_family=xunit1 --continue-on-collection-errors --maxfail=0"
        );
        let append =
            |name, flags: &str| (name, format!("{} {flags}", inherited(launch, name)).trim().to_owned());
        let variables = [
            append("PYTEST_ADDOPTS", &pytest),
            append("NODE_OPTIONS", &format!("--require \"{folder}/hook.cjs\"")),
            append("GOFLAGS", "-v"),
            ("PATH", format!("{folder}/bin:{}", inherited(launch, "PATH"))),
            ("CARGO_TERM_QUIET", "false".into()),
            ("NEXTEST_STATUS_LEVEL", "skip".into()),
        ];
        variables.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
    }

    /// To be called before each command starts.
    pub fn begin(&mut self, words: &[String]) -> io::Result<()> {
        // The file system's clock is coarser than the system's, so the time is taken from a file.
        let marker = self.folder.path().join("began");
        fs::write(&marker, "now")?;
        (self.command, self.began) = (words.join(" "), Stamp::of(&fs::metadata(marker)?));
        Ok(())
    }

    /// Takes the command's latest output, and whatever waits in the pipe.
    pub fn feed(&mut self, output: &[u8]) {
        let mut piped = Vec::new();
        let _ = (&self.pipe).take(MAX_BYTES as u64).read_to_end(&mut piped);
        for (kept, new) in [(&mut self.output, output), (&mut self.piped, &piped)] {
            if kept.len() <= MAX_BYTES {
                kept.extend(new);
            }
        }
    }

    /// The results of the command that has ended.
    pub fn finish(&mut self) -> Results {
        let mut results = Results::default();
        let (output, piped) = (std::mem::take(&mut self.output), std::mem::take(&mut self.piped));
        let is_cut = output.len().max(piped.len()) > MAX_BYTES;
        let (output, piped) = (String::from_utf8_lossy(&output), String::from_utf8_lossy(&piped));
        for document in reports::outermost(&piped) {
            results.add_report("pytest's report", document);
        }
        let ours = self.folder.path().join(REPORTS);
        let mut files = reports::matching(&ours, &["*".to_owned()]);
        files.extend(reports::matching(&self.cwd, &reports::globs(&[&self.cwd, &self.start], &self.globs)));
        files.extend(reports::named(&self.start, &[&self.command, &output]));
        for file in files {
            reports::read(&file, self.began, &mut results);
            if file.starts_with(&ours) {
                let _ = fs::remove_file(file);
            }
        }
        if !is_cut {
            results.add_output(&output);
        } else if results.tests.is_empty() {
            results.problem = Some(format!("the tests printed more than {} MB", MAX_BYTES >> 20));
        }
        results.finish(&fs::canonicalize(&self.cwd).unwrap_or_else(|_| self.cwd.clone()).to_string_lossy())
    }
}

impl AsFd for Collector {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.pipe.as_fd()
    }
}

/// The value that the command would have had.
fn inherited(launch: &Launch, name: &str) -> String {
    launch.env.get(name).cloned().or_else(|| std::env::var(name).ok()).unwrap_or_default()
}
