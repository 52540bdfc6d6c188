//! The web page. The daemon serves it, but it reads all state from the files.

pub mod address;
mod controls;
mod guard;
mod new_spec;
mod order;
mod routes;
mod screen;

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::sync::oneshot;

use self::address::Address;
use self::guard::Guard;
use crate::world::World;

#[derive(Default)]
pub struct Server {
    listen: Option<SocketAddr>,
    /// Dropping this sender stops the server.
    serving: Option<oneshot::Sender<()>>,
    warned: bool,
}

impl Server {
    /// Starts, moves or stops the server to match `[web] listen`. A failed start is retried at the next call.
    pub fn follow(&mut self, listen: Option<SocketAddr>, world: &Arc<World>) {
        if listen != self.listen {
            *self = Self { listen, ..Self::default() };
        }
        if self.serving.is_some() {
            return;
        }
        let Some(listen) = listen else { return };
        match serve(listen, world) {
            Ok(serving) => self.serving = Some(serving),
            Err(error) if !self.warned => {
                self.warned = true;
                tracing::warn!("{error:#}; the loops go on without the page");
            }
            Err(_) => {}
        }
    }
}

fn serve(listen: SocketAddr, world: &Arc<World>) -> Result<oneshot::Sender<()>> {
    let private_dir = &world.host.private_dir;
    let earlier = Address::read(private_dir);
    // Reuse the previous port and token, so that an open browser tab keeps working.
    let last_port = earlier.as_ref().and_then(|it| it.bound.as_ref().ok()).map(SocketAddr::port);
    let again =
        if listen.port() == 0 { last_port.map(|port| SocketAddr::new(listen.ip(), port)) } else { None };
    let choices: Vec<_> = again.into_iter().chain([listen]).collect();
    let listener = TcpListener::bind(choices.as_slice());
    let bound = match &listener {
        Ok(listener) => Ok(listener.local_addr()?),
        Err(error) => Err(error.to_string()),
    };
    let address = Address::new(listen, bound, earlier.as_ref())?;
    if earlier.as_ref() != Some(&address) {
        address.save(private_dir)?;
    }

    let listener = listener.with_context(|| format!("cannot listen on {listen}"))?;
    listener.set_nonblocking(true)?;
    tracing::info!("the page is on {}; `superloop open` opens it", listener.local_addr()?);
    let guard = Guard { token: address.token, local_only: listen.ip().is_loopback() };
    if !guard.local_only {
        tracing::warn!("other machines can reach the page, and nothing encrypts it; an SSH tunnel is safer");
    }
    let (serving, stopped) = oneshot::channel();
    let server =
        axum::serve(tokio::net::TcpListener::from_std(listener)?, routes::all(Arc::clone(world), guard));
    tokio::spawn(server.with_graceful_shutdown(async { stopped.await.unwrap_or_default() }).into_future());
    Ok(serving)
}
