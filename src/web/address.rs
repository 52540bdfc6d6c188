//! The web page's address and token, kept in a file that only the user can read.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::format::VERSION;
use crate::format::digest::sha256;
use crate::store::to_json;

const FILE: &str = "web.json";
const TOKEN_DIGITS: usize = 32;

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Address {
    version: u32,
    /// The pid of the daemon that wrote the file. `listen` is the setting that it used.
    pub pid: u32,
    pub listen: SocketAddr,
    /// The address that the server listens on, or why it could not bind.
    pub bound: Result<SocketAddr, String>,
    pub token: String,
}

impl Address {
    pub fn new(
        listen: SocketAddr,
        bound: Result<SocketAddr, String>,
        earlier: Option<&Self>,
    ) -> Result<Self> {
        let token = earlier.map_or_else(new_token, |earlier| Ok(earlier.token.clone()))?;
        Ok(Self { version: VERSION, pid: std::process::id(), listen, bound, token })
    }

    /// None if the file is missing or damaged.
    pub fn read(private_dir: &Path) -> Option<Self> {
        let found: Self = serde_json::from_slice(&fs_err::read(private_dir.join(FILE)).ok()?).ok()?;
        let sound = found.token.len() == TOKEN_DIGITS && found.token.bytes().all(|it| it.is_ascii_hexdigit());
        sound.then_some(found)
    }

    pub fn save(&self, private_dir: &Path) -> Result<()> {
        write_private(private_dir, FILE, &to_json(self)?)
    }

    /// The page's URL with its token, or why there is no page.
    pub fn url(&self) -> Result<String, String> {
        let mut bound = self.bound.clone()?;
        if bound.ip().is_unspecified() {
            bound.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        Ok(format!("http://{bound}/?token={}", self.token))
    }
}

/// Writes a file that contains the token. It starts as a temporary file, which is created with mode 0600.
pub fn write_private(private_dir: &Path, name: &str, bytes: &[u8]) -> Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(private_dir)?;
    file.write_all(bytes)?;
    file.persist(private_dir.join(name))?;
    Ok(())
}

fn new_token() -> Result<String> {
    let mut noise = [0; 32];
    fs_err::File::open("/dev/urandom")?.read_exact(&mut noise)?;
    Ok(sha256(&noise).chars().take(TOKEN_DIGITS).collect())
}
