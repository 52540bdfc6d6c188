//! From an agent's output to its outcome.

use jiff::ZonedDateTime;

use super::clip::Clip;
use super::event::{self, Event, total};
use super::failure::CliError;
use super::{Cli, plain, reset};
use crate::format::launch::{Dialect, Failure, FailureKind, Launch, Notices, Reading, Usage, Utilisation};
use crate::format::text::trim;

const MAX_MESSAGE: usize = 256 << 10;
const MAX_RECORD: usize = 2 * MAX_MESSAGE;
const MAX_ERRORS: usize = 32 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Out,
    Err,
}

/// How the process ended.
#[derive(Clone, Copy)]
pub struct Ending<'a> {
    /// `None` if the keeper ended the process.
    pub code: Option<i32>,
    /// The time in the zone of the machine that ran the CLI, which is the zone that CLIs mean when they name none.
    /// A function, since finding the zone takes milliseconds and only a failure needs it.
    pub now: &'a dyn Fn() -> ZonedDateTime,
    /// The text of `{last_message_file}`, if there is one.
    pub last_message: Option<&'a str>,
    pub prompt: &'a str,
}

enum Progress {
    /// No event so far, as with a plain command.
    Unheard,
    Working,
    Retrying(CliError),
    Done,
    Failed(CliError),
}

/// Reads output as it comes, in bounded memory.
pub struct Reader {
    cli: Option<&'static Cli>,
    record: Clip,
    out: Clip,
    err: Clip,
    message: Clip,
    /// Whether a fragment continues `message` rather than starts the next.
    mid_message: bool,
    progress: Progress,
    usage: Usage,
    is_busy: bool,
    notices: Notices,
    utilisation: Option<Utilisation>,
}

impl Reader {
    pub fn new(dialect: Dialect) -> Self {
        Self {
            cli: super::cli(dialect),
            record: Clip::new(MAX_RECORD),
            out: Clip::new(MAX_MESSAGE),
            err: Clip::new(MAX_ERRORS),
            message: Clip::new(MAX_MESSAGE),
            mid_message: false,
            progress: Progress::Unheard,
            usage: Usage::default(),
            is_busy: false,
            notices: Notices::default(),
            utilisation: None,
        }
    }

    /// None for a command that is no agent.
    pub fn of(launch: &Launch) -> Option<Self> {
        Some(Self { notices: launch.notices.clone(), ..Self::new(launch.dialect?) })
    }

    pub fn feed(&mut self, stream: Stream, bytes: &[u8]) {
        if stream == Stream::Err {
            return self.err.push(bytes);
        }
        self.out.push(bytes);
        if self.cli.is_some() {
            for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
                self.record.push(piece);
                if piece.ends_with(b"\n") {
                    self.end_record();
                }
            }
        }
    }

    /// Whether the CLI has given its final result. False again if the CLI goes on working.
    pub fn has_result(&self) -> bool {
        matches!(self.progress, Progress::Done | Progress::Failed(_))
    }

    /// Whether more may follow a result.
    pub fn is_busy(&self) -> bool {
        self.is_busy
    }

    pub fn finish(mut self, ending: &Ending<'_>) -> Reading {
        self.end_record();
        let out = match self.progress {
            Progress::Unheard => plain::without_echo(self.out.text(), ending.prompt),
            _ => String::new(),
        };
        let said = self.message.text();
        let sources = [said.as_str(), ending.last_message.unwrap_or_default(), &out];
        let message = sources.into_iter().map(trim).find(|text| !text.is_empty()).unwrap_or_default();
        let known = self.cli_error(&out, message, ending);
        let failure = self
            .in_users_words(known.as_ref(), &out, ending)
            .or(known)
            .map(|cli_error| self.failure(&cli_error, &(ending.now)()));

        let mut clipped = Clip::new(MAX_MESSAGE);
        clipped.push(message.as_bytes());
        // Tokens at no cost mean that the CLI does not know the model's price.
        let used_tokens = total([self.usage.input_tokens, self.usage.output_tokens]) > Some(0);
        self.usage.cost_usd =
            self.usage.cost_usd.filter(|cost| *cost > 0.0 || (*cost == 0.0 && !used_tokens));
        Reading { message: clipped.text(), failure, usage: self.usage, utilisation: self.utilisation }
    }

    fn end_record(&mut self) {
        let events = self.cli.and_then(|cli| event::parse(cli, trim(&self.record.text())));
        self.record = Clip::new(MAX_RECORD);
        if events.is_some() && matches!(self.progress, Progress::Unheard) {
            self.progress = Progress::Working;
        }
        events.into_iter().flatten().for_each(|event| self.apply(event));
    }

    fn apply(&mut self, event: Event) {
        match event {
            Event::Working => (self.progress, self.mid_message) = (Progress::Working, false),
            Event::Said(text) => self.say(&text, false),
            Event::Saying(text) => self.say(&text, true),
            Event::Retrying(cli_error) if !self.has_result() => self.progress = Progress::Retrying(cli_error),
            Event::Used(usage) => self.usage = usage,
            Event::UsedMore(more) => {
                self.usage = Usage {
                    cost_usd: [self.usage.cost_usd, more.cost_usd].into_iter().flatten().reduce(|a, b| a + b),
                    input_tokens: total([self.usage.input_tokens, more.input_tokens]),
                    cached_tokens: total([self.usage.cached_tokens, more.cached_tokens]),
                    output_tokens: total([self.usage.output_tokens, more.output_tokens]),
                };
            }
            Event::Window(utilisation) => self.utilisation = Some(utilisation),
            Event::Busy(is_busy) => self.is_busy = is_busy,
            Event::Done(_) if matches!(self.progress, Progress::Failed(_)) => {}
            Event::Done(answer) => {
                answer.iter().for_each(|answer| self.say(answer, false));
                self.progress = Progress::Done;
            }
            // If the failure gives no reason, use the last retried error.
            Event::Failed(cli_error) => {
                self.progress = Progress::Failed(match &self.progress {
                    Progress::Retrying(last) if cli_error.text.is_empty() => last.clone(),
                    _ => cli_error,
                });
            }
            Event::Retrying(_) | Event::Tool { .. } | Event::Output { .. } | Event::Notice(_) => {}
        }
    }

    fn say(&mut self, text: &str, fragment: bool) {
        if !(fragment && self.mid_message) {
            self.message = Clip::new(MAX_MESSAGE);
        }
        self.message.push(text.as_bytes());
        (self.progress, self.mid_message) = (Progress::Working, fragment);
    }

    fn cli_error(&self, out: &str, message: &str, ending: &Ending<'_>) -> Option<CliError> {
        let in_words = || plain::cli_error(out, &self.err.text(), ending);
        let unfinished = || CliError::new("the agent exited without giving a result");
        match (&self.progress, ending.code) {
            (Progress::Done, _) | (Progress::Unheard | Progress::Working, None) => None,
            (Progress::Failed(cli_error) | Progress::Retrying(cli_error), _) => Some(cli_error.clone()),
            (Progress::Working, Some(_)) => in_words().or_else(|| Some(unfinished())),
            (Progress::Unheard, Some(_)) => {
                in_words().or_else(|| (self.cli.is_some() && message.is_empty()).then(unfinished))
            }
        }
        // If the keeper ended the process, prefer the keeper's reason to an error of no known kind.
        .filter(|cli_error| {
            ending.code.is_some()
                || self.has_result()
                || cli_error.failure(&(ending.now)()).kind != FailureKind::Unknown
        })
    }

    /// A notice that the runner's entry names: in the CLI's error, or else where a plain command's would be.
    fn in_users_words(&self, known: Option<&CliError>, out: &str, ending: &Ending<'_>) -> Option<CliError> {
        let (errors, has_failed) = (self.err.text(), ending.code.is_some_and(|code| code != 0));
        let is_short = out.lines().chain(errors.lines()).filter(|line| !line.trim().is_empty()).count()
            <= plain::LAST_LINES;
        let is_read =
            !self.has_result() && (has_failed || is_short && matches!(self.progress, Progress::Unheard));
        let last = [out, &errors]
            .into_iter()
            .filter(|_| is_read)
            .flat_map(|text| text.trim_end().lines().rev().take(plain::LAST_LINES));
        known.map(|it| it.text.as_str()).into_iter().chain(last).find_map(|text| {
            Some(CliError { kind: Some(self.notices.kind_of(text)?), ..CliError::new(text) })
        })
    }

    /// Prefers the reset time of a used-up window, which is exact, to the time in the CLI's message.
    fn failure(&self, cli_error: &CliError, now: &ZonedDateTime) -> Failure {
        let mut failure = cli_error.failure(now);
        if failure.kind == FailureKind::UsageLimit {
            let spent = self.utilisation.filter(|window| window.percent >= 100.0);
            failure.resets_at =
                spent.and_then(|window| reset::ahead(window.resets_at?, now)).or(failure.resets_at);
        }
        failure
    }
}
