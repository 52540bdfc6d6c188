//! `superloop digest`

use std::process::ExitCode;

use anyhow::{Context as _, Result};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};

use super::context::Context;
use super::output;
use crate::query::inspect::Query;
use crate::render::terminal::digest;

/// Say in ten lines what happened while you were away
#[derive(clap::Args)]
pub struct Args {
    /// How far back, such as 12h or 3d, or a date or time, such as 2030-01-04 or "2030-01-04 18:00"
    #[arg(long, default_value = "24h", value_name = "WHEN")]
    since: String,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let world = context.world()?;
        let since = moment(&self.since, world.now(), &world.host.zone).with_context(|| {
            format!("--since `{}` is no time; give one such as 12h, 3d or 2030-01-04", self.since)
        })?;
        output::done(digest::since(since, &Query::new(&world))?.join("\n"))
    }
}

fn moment(words: &str, now: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
    let ago = || now.to_zoned_datetime(zone.clone()).checked_sub(words.parse::<Span>().ok()?.abs()).ok();
    let local = || zone.to_timestamp(words.parse().ok()?).ok();
    words.parse().ok().or_else(|| Some(ago()?.timestamp())).or_else(local)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn since_takes_a_span_a_date_or_a_time() {
        let now = "2030-01-04T12:00:00Z".parse().unwrap();
        for words in ["36h", "1d 12h", "2030-01-03", "2030-01-03 00:00", "2030-01-03T01:00:00+01:00"] {
            assert_eq!(moment(words, now, &TimeZone::UTC), "2030-01-03T00:00:00Z".parse().ok(), "{words}");
        }
        assert_eq!(moment("lately", now, &TimeZone::UTC), None);
    }
}
