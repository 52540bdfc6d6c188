//! What Linux tells about processes.

use std::fs;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::PathBuf;

use rustix::process::{self, Pid, PidfdFlags, Signal};

use super::process::{Entry, Identity};

/// The program that this process runs, even if its file has since been replaced or deleted.
/// Good only for starting a child of this process.
pub fn own_program() -> PathBuf {
    PathBuf::from("/proc/self/exe")
}

/// A process started through `own_program` would otherwise be listed as `exe`.
pub fn name_this_process(name: &str) {
    let _ = fs::write("/proc/self/comm", name);
}

/// Keeps the user's other processes from tracing this one and from opening its descriptors.
pub fn shield_this_process() -> rustix::io::Result<()> {
    process::set_dumpable_behavior(process::DumpableBehavior::NotDumpable)
}

pub fn boot_id() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().to_owned()
}

/// Makes this process the parent of every orphan below it, and says whether that worked.
pub fn adopt_orphans() -> bool {
    process::set_child_subreaper(Some(process::getpid())).is_ok()
}

pub fn entry(pid: u32) -> Option<Entry> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The fields follow the program's name, which can hold any byte.
    let fields = str::from_utf8(stat.rsplit(|byte| *byte == b')').next()?).ok()?;
    let field = |number: usize| fields.split_ascii_whitespace().nth(number - 3);
    Some(Entry {
        identity: Identity { pid, start_time: field(22)?.parse().ok()? },
        parent: field(4)?.parse().ok()?,
        group: field(5)?.parse().ok()?,
        session: field(6)?.parse().ok(),
        // A process whose first thread has ended shows as a zombie while the others run.
        has_ended: matches!(field(3)?, "Z" | "X") && matches!(field(20)?, "0" | "1"),
    })
}

pub fn table() -> Vec<Entry> {
    let names = fs::read_dir("/proc").into_iter().flatten().flatten();
    names.filter_map(|name| entry(name.file_name().to_str()?.parse().ok()?)).collect()
}

/// Whether the process was started with exactly this `NAME=value`.
pub fn has_variable(pid: u32, assignment: &str) -> bool {
    fs::read(format!("/proc/{pid}/environ"))
        .is_ok_and(|all| all.split(|byte| *byte == 0).any(|one| one == assignment.as_bytes()))
}

/// A descriptor that always refers to the same process, and becomes readable when that process ends.
pub fn open_pidfd(pid: Pid) -> Option<OwnedFd> {
    process::pidfd_open(pid, PidfdFlags::empty()).ok()
}

pub fn signal_pidfd(pidfd: BorrowedFd, signal: Signal) -> rustix::io::Result<()> {
    process::pidfd_send_signal(pidfd, signal)
}
