//! A loop's events, on their way to `events.jsonl` and the daemon's own log.

use jiff::Timestamp;

use crate::format::event::{Event, LoggedEvent};
use crate::format::{VERSION, text};
use crate::store::Folder;

#[derive(Default)]
pub struct Log {
    pending: Vec<(u32, Event)>,
}

impl Log {
    pub fn add(&mut self, iteration: u32, events: impl IntoIterator<Item = Event>) {
        self.pending.extend(events.into_iter().map(|event| (iteration, event)));
    }

    pub fn is_flushed(&self) -> bool {
        self.pending.is_empty()
    }

    /// Events that cannot be written, as on a full disk, wait for the next time.
    pub fn flush(&mut self, folder: &Folder<'_>, began_at: Option<Timestamp>, now: Timestamp) {
        const MOST_PENDING: usize = 1000;
        if self.pending.is_empty() {
            return;
        }
        let timestamp = to_the_second(now);
        let run_id = to_the_second(began_at.unwrap_or(now)).to_string();
        let line = |(iteration, event): &(u32, Event)| LoggedEvent {
            version: VERSION,
            timestamp,
            loop_id: folder.id.to_owned(),
            run_id: run_id.clone(),
            iteration: *iteration,
            event: event.clone(),
        };
        if let Err(error) = folder.log(&self.pending.iter().map(line).collect::<Vec<_>>()) {
            tracing::warn!(loop_id = folder.id, "{error:#}");
            self.pending.truncate(MOST_PENDING);
            return;
        }
        for (_, event) in std::mem::take(&mut self.pending) {
            if let Some(message) = &event.message {
                tracing::info!(loop_id = folder.id, event = event.event, "{}", text::one_line(message));
            }
        }
    }
}

fn to_the_second(at: Timestamp) -> Timestamp {
    Timestamp::from_second(at.as_second()).unwrap_or(at)
}
