//! What a daemon needs of this machine: git, file watches and room on disk.

use std::path::Path;
use std::process::Command;

use notify::{RecursiveMode, Watcher};

use super::Report;
use crate::keeper;

/// For `merge-tree --write-tree`.
const OLDEST_GIT: (u32, u32) = (2, 38);
const LEAST_MEGABYTES: u64 = 100;
const AMPLE_MEGABYTES: u64 = 2000;

pub fn git() -> Report {
    let cure = format!("install git {}.{} or later", OLDEST_GIT.0, OLDEST_GIT.1);
    let output = match Command::new("git").arg("--version").output() {
        Ok(output) => String::from_utf8_lossy(&output.stdout).trim().to_owned(),
        Err(error) => return Report::failure("git", format!("cannot be run: {error}"), cure),
    };
    let version = output.trim_start_matches("git ");
    let mut numbers = version.split([' ', '.']).filter_map(|number| number.parse().ok());
    match numbers.next().zip(numbers.next()) {
        Some(found) if found >= OLDEST_GIT => Report::ok("git", version),
        Some(_) => Report::failure("git", format!("{version} is too old"), cure),
        None => Report::failure("git", "it states no version", cure),
    }
}

/// Without watches the daemon polls, so this is never a failure.
pub fn watches(root: &Path, loops: usize) -> Report {
    const TOPIC: &str = "file watches";
    let cure = "raise fs.inotify.max_user_watches and fs.inotify.max_user_instances with sysctl";
    let watched =
        notify::recommended_watcher(|_| {}).and_then(|mut it| it.watch(root, RecursiveMode::NonRecursive));
    let limit = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").ok();
    // Three per loop (its folder, tasks and inbox), plus a few shared folders.
    let needed = 3 * loops + 5;
    match (watched, limit.and_then(|limit| limit.trim().parse::<usize>().ok())) {
        (Err(error), _) => {
            Report::warning(TOPIC, format!("none is to be had ({error}), so the daemon will poll"), cure)
        }
        (_, Some(limit)) if limit < needed => {
            Report::warning(TOPIC, format!("about {needed} are needed, and the limit is {limit}"), cure)
        }
        (_, Some(limit)) => Report::ok(TOPIC, format!("about {needed} needed, of {limit}")),
        (_, None) => Report::ok(TOPIC, "available"),
    }
}

pub fn sandbox() -> Report {
    match keeper::sandbox_check() {
        Ok(()) => Report::ok("sandbox", "can be made here; the checks below run in it"),
        Err(error) => {
            Report::of_error("sandbox", error, "do that, or set `enabled` under [sandbox] to false")
        }
    }
}

/// `place` need not exist yet.
pub fn disk(purpose: &str, place: &Path) -> Report {
    const TOPIC: &str = "disk space";
    let Some(system) = place.ancestors().find_map(|folder| rustix::fs::statvfs(folder).ok()) else {
        return Report::warning(
            TOPIC,
            format!("unknown for {purpose}"),
            format!("check {}", place.display()),
        );
    };
    let megabytes = system.f_bavail.saturating_mul(system.f_frsize) / 1_000_000;
    let finding = format!("{:.1} GB free for {purpose}", megabytes as f64 / 1000.0);
    let cure = format!("make room on the disk of {}; `superloop clean` removes old loops", place.display());
    match megabytes {
        ..LEAST_MEGABYTES => Report::failure(TOPIC, finding, cure),
        LEAST_MEGABYTES..AMPLE_MEGABYTES => Report::warning(TOPIC, finding, cure),
        _ => Report::ok(TOPIC, finding),
    }
}
