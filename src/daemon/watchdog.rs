//! Readiness and watchdog notifications for systemd. They do nothing without systemd.

use std::time::Duration;

use sd_notify::NotifyState;
use tokio::time::Instant;

pub struct Watchdog {
    /// Half of the watchdog's timeout.
    pub interval: Option<Duration>,
    fed_at: Option<Instant>,
}

impl Watchdog {
    pub fn new() -> Self {
        Self { interval: sd_notify::watchdog_enabled().map(|patience| patience / 2), fed_at: None }
    }

    /// Called from the event loop, so that systemd restarts the daemon if that hangs.
    pub fn feed(&mut self) {
        let news = match (self.fed_at, self.interval) {
            (None, _) => NotifyState::Ready,
            (Some(fed_at), Some(interval)) if fed_at.elapsed() >= interval / 2 => NotifyState::Watchdog,
            _ => return,
        };
        self.fed_at = Some(Instant::now());
        let _ = sd_notify::notify(&[news]);
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = sd_notify::notify(&[NotifyState::Stopping]);
    }
}
