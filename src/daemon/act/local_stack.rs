//! The address at which a loop's agents and gates run the project's own server.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::format::digest::Digest;
use crate::format::tree::Workspace;
use crate::store::disk::Care;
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

/// What the user has set stands, and the rest follows from it. With nothing set, only a worktree has an address.
pub fn variables(id: &str, workspace: &Workspace, world: &World) -> Result<Vec<(String, String)>> {
    let set = |name: &str| {
        world
            .host
            .environment
            .get(name)
            .and_then(|value| value.to_str())
            .filter(|value| !value.is_empty())
            .map(str::to_owned)
    };
    let port = match set(PORT).or_else(|| Some(port_in(&set(DEV_URL)?)?.to_string())) {
        None if workspace.is_own() => Some(port_of(id, workspace, world)?.to_string()),
        port => port,
    };
    let dev = set(DEV_URL).or_else(|| Some(format!("http://127.0.0.1:{}", port.as_ref()?)));
    let verify = set(VERIFY_URL).or_else(|| dev.clone());
    let all = [(PORT, port), (DEV_URL, dev), (VERIFY_URL, verify)];
    Ok(all.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect())
}

fn port_in(url: &str) -> Option<u16> {
    url.split('/').nth(2)?.rsplit_once(':')?.1.parse().ok()
}

/// The search starts from the worktree's path, so that it finds the same port if the record is lost.
fn port_of(id: &str, workspace: &Workspace, world: &World) -> Result<u16> {
    static CHOOSING: Mutex<()> = Mutex::new(());
    let _alone = CHOOSING.lock().unwrap_or_else(PoisonError::into_inner);
    let Ports { mut ports } = world.store.record(RECORD).unwrap_or_default();
    if let Some(port) = ports.get(id) {
        return Ok(*port);
    }
    ports.retain(|other, _| world.store.folder(other).exists());
    let digest = Digest::of(workspace.path.as_os_str().as_encoded_bytes());
    let start = usize::from_str_radix(&digest.as_str()[..6], 16)? % PORTS.len();
    let is_free = |port: &u16| {
        !ports.values().any(|taken| taken == port) && TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok()
    };
    let mut candidates = PORTS.cycle().skip(start).take(PORTS.len());
    // Where nothing may listen, no port is better than another.
    let port = candidates.clone().find(is_free).or_else(|| candidates.next()).context("there is no port")?;
    ports.insert(id.to_owned(), port);
    world.store.save_record(RECORD, &Ports { ports }, Care::Derived)?;
    Ok(port)
}
