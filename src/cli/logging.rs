//! The daemon's own log, on standard error.

use std::fmt;

use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;

use crate::format::text;

#[derive(Debug, Clone, Copy, Default, clap::ValueEnum)]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

/// `quiet` keeps progress out of a conversation.
pub fn start(format: LogFormat, quiet: bool) {
    // A closed standard error must not end the daemon.
    let log = tracing_subscriber::fmt().with_writer(std::io::stderr).log_internal_errors(false);
    let log = log.with_max_level(if quiet { Level::WARN } else { Level::INFO });
    match format {
        LogFormat::Text => log.event_format(Plain).init(),
        LogFormat::Json => log.json().flatten_event(true).with_target(false).init(),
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
