//! The daemon's own log, on standard error.

use std::fmt;

use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

use crate::format::text;

#[derive(Debug, Clone, Copy, Default, clap::ValueEnum)]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

/// Which lines are logged: a level such as `debug`, or levels by module, as in `info,superloop::git=debug`.
const FILTER_VARIABLE: &str = "SUPERLOOP_LOG";

/// `quiet` keeps progress out of a conversation.
pub fn start(format: LogFormat, quiet: bool) {
    let written = std::env::var(FILTER_VARIABLE).ok().filter(|text| !text.trim().is_empty());
    let parsed = written.map(|text| text.parse::<Targets>()).transpose();
    let (chosen, error) = parsed.map_or_else(|error| (None, Some(error)), |chosen| (chosen, None));
    let shows_spans = chosen.is_some();
    let filter =
        chosen.unwrap_or_else(|| Targets::new().with_default(if quiet { Level::WARN } else { Level::INFO }));
    // A closed standard error must not end the daemon.
    let layer = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).log_internal_errors(false);
    let log = tracing_subscriber::registry().with(filter);
    match format {
        LogFormat::Text if shows_spans => log.with(layer).init(),
        LogFormat::Text => log.with(layer.event_format(Plain)).init(),
        LogFormat::Json => {
            let json = layer.json().flatten_event(true).with_target(false);
            log.with(json.with_current_span(false).with_span_list(shows_spans)).init()
        }
    }
    if let Some(error) = error {
        tracing::warn!("{FILTER_VARIABLE} is ignored: {error}; try `debug`");
    }
}

/// `12:00:05 add-login: P1.2.3 unticked by hand`
struct Plain;

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static> FormatEvent<S, N>
    for Plain
{
    fn format_event(
        &self,
        _: &FmtContext<'_, S, N>,
        mut writer: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let mut line = Line::default();
        event.record(&mut line);
        let time = jiff::Timestamp::now().to_zoned_datetime(jiff::tz::TimeZone::system());
        let warns = *event.metadata().level() <= Level::WARN && !line.message.contains("warning: ");
        let words = format!("{}{}{}", line.subject, if warns { "warning: " } else { "" }, line.message);
        writeln!(writer, "{} {}", time.strftime("%H:%M:%S"), text::one_line(&words))
    }
}

#[derive(Default)]
struct Line {
    subject: String,
    message: String,
}

impl Visit for Line {
    fn record_str(&mut self, field: &Field, value: &str) {
        if field.name() == "loop_id" {
            self.subject = format!("{value}: ");
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        if field.name() == "message" {
            self.message = format!("{value:?}");
        }
    }
}
