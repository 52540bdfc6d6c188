//! Cuts a keeper loose from whatever started it.

use std::ffi::c_int;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use signal_hook::consts::{SIGPIPE, SIGXFSZ};

const SIG_DFL: usize = 0;
const SIG_SETMASK: c_int = if cfg!(target_os = "linux") { 2 } else { 3 };
const LAST_SIGNAL: c_int = 64;

/// At least as large as any system's `sigset_t`.
type SignalSet = [u64; 16];

unsafe extern "C" {
    fn close(descriptor: c_int) -> c_int;
    fn dup2(from: c_int, to: c_int) -> c_int;
    fn signal(signal: c_int, action: usize) -> usize;
    fn sigprocmask(how: c_int, set: *const SignalSet, old: *mut SignalSet) -> c_int;
}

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
            close(descriptor);
        }
        // The standard library ignores SIGPIPE here, and restores it in children.
        for number in (1..=LAST_SIGNAL).filter(|number| *number != SIGPIPE) {
            signal(number, SIG_DFL);
        }
        sigprocmask(SIG_SETMASK, &SignalSet::default(), std::ptr::null_mut());
    }
    // A limit on file size is then an error like a full disk. Children inherit no handler.
    signal_hook::flag::register(SIGXFSZ, Arc::new(AtomicBool::new(false)))?;
    Ok(())
}

/// Lets go of the standard streams, which tells the parent that it need wait no longer.
pub fn from_standard_streams() -> io::Result<()> {
    let null = File::options().read(true).write(true).open("/dev/null")?;
    for stream in 0..=2 {
        // SAFETY: both descriptors are open, and stay so.
        if unsafe { dup2(null.as_raw_fd(), stream) } < 0 {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(())
}
