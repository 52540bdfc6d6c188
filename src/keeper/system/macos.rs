//! What macOS tells about processes, through `ps`. It has no subreaper and no pidfd, so this is best effort.

use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::process::Command;

use jiff::civil::DateTime;
use jiff::tz::Offset;
use rustix::process::{Pid, Signal};

use super::process::{Entry, Identity};

const COLUMNS: &str = "pid=,ppid=,pgid=,stat=,lstart=";

/// The program that this process runs.
pub fn own_program() -> PathBuf {
    std::env::current_exe().unwrap_or_else(|_| PathBuf::from("superloop"))
}

pub fn name_this_process(_name: &str) {}

/// Only a sandbox needs this, and macOS has no sandbox.
pub fn shield_this_process() -> rustix::io::Result<()> {
    Err(rustix::io::Errno::NOTSUP)
}

pub fn boot_id() -> String {
    ask("/usr/sbin/sysctl", &["-n", "kern.bootsessionuuid"])
}

pub fn adopt_orphans() -> bool {
    false
}

pub fn entry(pid: u32) -> Option<Entry> {
    parse(&ask("/bin/ps", &["-o", COLUMNS, "-p", &pid.to_string()]))
}

pub fn table() -> Vec<Entry> {
    ask("/bin/ps", &["-ax", "-o", COLUMNS]).lines().filter_map(parse).collect()
}

/// Whether the process was started with exactly this `NAME=value`.
pub fn has_variable(pid: u32, assignment: &str) -> bool {
    let show = |flags| ask("/bin/ps", &[flags, "-o", "command=", "-p", &pid.to_string()]);
    let holds = |words: String| words.split(' ').any(|word| word == assignment);
    // `-E` prints the environment after the arguments, so rule out a match in the arguments.
    holds(show("-Eww")) && !holds(show("-ww"))
}

pub fn open_pidfd(_pid: Pid) -> Option<OwnedFd> {
    None
}

pub fn signal_pidfd(_pidfd: BorrowedFd, _signal: Signal) -> rustix::io::Result<()> {
    Err(rustix::io::Errno::NOSYS)
}

fn parse(line: &str) -> Option<Entry> {
    let words: Vec<_> = line.split_whitespace().collect();
    let [pid, parent, group, state, start @ ..] = words.as_slice() else { return None };
    let start = DateTime::strptime("%a %b %d %H:%M:%S %Y", start.join(" ")).ok()?;
    let start_time = Offset::UTC.to_timestamp(start).ok()?.as_second().unsigned_abs();
    Some(Entry {
        identity: Identity { pid: pid.parse().ok()?, start_time },
        parent: parent.parse().ok()?,
        group: group.parse().ok()?,
        session: None,
        has_ended: state.starts_with('Z'),
    })
}

fn ask(program: &str, arguments: &[&str]) -> String {
    let output = Command::new(program).args(arguments).env("LC_ALL", "C").env("TZ", "UTC").output();
    output.map(|output| String::from_utf8_lossy(&output.stdout).trim().to_owned()).unwrap_or_default()
}
