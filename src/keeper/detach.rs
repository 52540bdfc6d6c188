//! Detaches a keeper from the process that started it.

use std::ffi::c_int;
use std::fs::{self, File};
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout};
use signal_hook::consts::{SIGPIPE, SIGXFSZ};

const LAST_SIGNAL: c_int = 64;

/// Leaves the parent's session, and drops the descriptors and signal settings that came from it.
///
/// # Safety
/// The process must have one thread, and must not yet have opened a descriptor or set a signal handler.
pub unsafe fn from_parent() -> io::Result<()> {
    // Fails only for the leader of a process group, which a spawned keeper is not.
    let _ = rustix::process::setsid();

    let names = fs::read_dir("/dev/fd").or_else(|_| fs::read_dir("/proc/self/fd"))?.flatten();
    let open: Vec<c_int> = names.filter_map(|name| name.file_name().to_str()?.parse().ok()).collect();
    // SAFETY: by this function's terms, nothing in the process owns these descriptors or has a handler to lose.
    unsafe {
        for descriptor in open.into_iter().filter(|descriptor| *descriptor > 2) {
            libc::close(descriptor);
        }
        // The standard library ignores SIGPIPE here, and restores it in children.
        for number in (1..=LAST_SIGNAL).filter(|number| *number != SIGPIPE) {
            libc::signal(number, libc::SIG_DFL);
        }
        let mut none = std::mem::MaybeUninit::uninit();
        libc::sigemptyset(none.as_mut_ptr());
        libc::sigprocmask(libc::SIG_SETMASK, none.as_ptr(), std::ptr::null_mut());
    }
    // With a handler, exceeding the file size limit is an error, not a fatal signal. Children inherit no handler.
    signal_hook::flag::register(SIGXFSZ, Arc::new(AtomicBool::new(false)))?;
    Ok(())
}

/// Redirects the standard streams to `/dev/null`, which tells the parent that it can stop waiting.
pub fn from_standard_streams() -> io::Result<()> {
    let null = File::options().read(true).write(true).open("/dev/null")?;
    Ok([dup2_stdin, dup2_stdout, dup2_stderr].into_iter().try_for_each(|redirect| redirect(&null))?)
}
