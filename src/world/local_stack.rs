//! The address at which a loop's agents and gates run the project's own server.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::disk::Durability;
use crate::format::digest::Digest;
use crate::format::tree::Workspace;
use crate::world::World;

const PORT: &str = "SUPERLOOP_DEV_PORT";
const DEV_URL: &str = "SUPERLOOP_DEV_BASE_URL";
const VERIFY_URL: &str = "SUPERLOOP_VERIFY_BASE_URL";
/// Below the ports that systems hand to outgoing connections.
const PORTS: Range<u16> = 20_000..30_000;
const RECORD: &str = "ports.json";

#[derive(Default, Serialize, Deserialize)]
struct Ports {
    /// By loop.
    ports: BTreeMap<String, u16>,
}

pub fn variables(id: &str, workspace: &Workspace, world: &World) -> Result<Vec<(String, String)>> {
    let needs_port = workspace.is_own() && addresses(None, world).iter().all(|(name, _)| name != PORT);
    Ok(addresses(needs_port.then(|| port_of(id, workspace, world)).transpose()?, world))
}

/// The variables for a scratch worktree, whose port is not recorded.
pub fn for_a_trial(workspace: &Workspace, world: &World) -> Vec<(String, String)> {
    addresses(free_port(workspace, &world.store.record(RECORD).unwrap_or_default()).ok(), world)
}

/// Keeps the variables that the user has set, and derives the others from them, or else from the port `spare`.
fn addresses(spare: Option<u16>, world: &World) -> Vec<(String, String)> {
    let set = |name| world.host.variable(name).map(str::to_owned);
    let port = set(PORT).or_else(|| Some(set(DEV_URL).and_then(|url| port_in(&url)).or(spare)?.to_string()));
    let dev = set(DEV_URL).or_else(|| Some(format!("http://127.0.0.1:{}", port.as_ref()?)));
    let verify = set(VERIFY_URL).or_else(|| dev.clone());
    let all = [(PORT, port), (DEV_URL, dev), (VERIFY_URL, verify)];
    all.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
}

fn port_in(url: &str) -> Option<u16> {
    url.split('/').nth(2)?.rsplit_once(':')?.1.parse().ok()
}

fn port_of(id: &str, workspace: &Workspace, world: &World) -> Result<u16> {
    static CHOOSING: Mutex<()> = Mutex::new(());
    let _alone = CHOOSING.lock().unwrap_or_else(PoisonError::into_inner);
    let mut record: Ports = world.store.record(RECORD).unwrap_or_default();
    if let Some(port) = record.ports.get(id) {
        return Ok(*port);
    }
    record.ports.retain(|other, _| world.store.folder(other).exists());
    let port = free_port(workspace, &record)?;
    record.ports.insert(id.to_owned(), port);
    world.store.save_record(RECORD, &record, Durability::Derived)?;
    Ok(port)
}

/// The search starts at a hash of the worktree's path, so that it finds the same port if the record is lost.
fn free_port(workspace: &Workspace, Ports { ports }: &Ports) -> Result<u16> {
    let digest = Digest::of(workspace.path.as_os_str().as_encoded_bytes());
    let start = usize::from_str_radix(&digest.as_str()[..6], 16)? % PORTS.len();
    let is_free = |port: &u16| {
        !ports.values().any(|taken| taken == port) && TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok()
    };
    let mut candidates = PORTS.cycle().skip(start).take(PORTS.len());
    // If no port can be bound, use the first candidate.
    candidates.clone().find(is_free).or_else(|| candidates.next()).context("there is no port")
}
