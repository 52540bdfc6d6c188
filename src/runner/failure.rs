//! Telling failures apart by the CLIs' own words.

use std::sync::LazyLock;

use jiff::ZonedDateTime;
use regex::Regex;

use super::reset;
use crate::format::launch::{Failure, FailureKind};
use crate::format::text::{brief, pattern, trim};

const MAX_MESSAGE_CHARS: usize = 400;

struct Wording {
    kind: FailureKind,
    /// What the CLIs print. These are trusted in a plain command's output too.
    notices: &'static [&'static str],
    /// Looser signs, trusted only in text that is known to be an error.
    signs: &'static str,
}

/// The first wording that matches decides.
const WORDINGS: [Wording; 5] = [
    Wording {
        kind: FailureKind::UsageLimit,
        notices: &[
            r"you(['’]ve| have) (hit|reached) your ([\w-]+ ){0,3}limit",
            r"you['’]re out of (extra )?usage",
            r"this request would exceed your account['’]s rate limit",
            r"(claude (ai )?)?(usage|\d+-hour|session|daily|(opus |sonnet )?weekly) limit reached",
            r"you have exhausted your (daily quota|capacity)( on this model)?",
            r"your quota will reset after [\d.hms]+",
            r"try again in \d+ (days?|hours?)( \d+ [a-z]+)*",
        ],
        signs: "usage.limit",
    },
    Wording {
        kind: FailureKind::Credit,
        notices: &[
            "(your )?credit balance is too low( to access the [a-z ]+)?",
            "quota exceeded",
            "you exceeded your current quota",
            "you hit your spend cap( set [a-z ]+)?",
        ],
        signs: "billing|insufficient.(quota|credit|balance|funds)|out of credits|payment required",
    },
    Wording {
        kind: FailureKind::Login,
        notices: &[
            "invalid api key",
            "not logged in",
            "unexpected status 401( unauthorized)?",
            "request had invalid authentication credentials",
            "please set an auth method in your .*",
            "manual authorization is required( but [a-z -]+)?",
            r"when using gemini api, you must specify the \w+ environment variable",
        ],
        signs: "unauthori[sz]ed|unauthenticated|authenticat(e|ion)|api.key|(log|sign) ?in again|/login|token (has )?(expired|revoked)",
    },
    Wording {
        kind: FailureKind::Overloaded,
        notices: &[
            r"request rejected \(429\)",
            "exceeded retry limit, last status: (429|5..)[a-z ]*",
            "repeated 529 overloaded errors",
            "selected model is at capacity",
            r"suggested retry after [\d.hms]+",
        ],
        signs: "overloaded|at capacity|high demand|rate.limit|too many requests|resource.{1,10}exhausted",
    },
    Wording {
        kind: FailureKind::Network,
        notices: &[r"(reconnecting\.\.\. )?waiting for network"],
        signs: "connection (failed|refused|reset|error|closed)|(unable to|cannot) connect|error sending request|fetch failed\
                |stream disconnected|timed out|\\be(connrefused|connreset|notfound|timedout|ai_again)\\b",
    },
];

/// An error in a CLI's own words, never the agent's.
#[derive(Debug, Clone)]
pub struct CliError {
    pub text: String,
    /// The HTTP status behind the error.
    pub status: Option<u64>,
    /// The error's kind, where that is known without reading the text.
    pub kind: Option<FailureKind>,
}

impl CliError {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), status: None, kind: None }
    }

    fn status(&self) -> Option<u64> {
        static STATUS: LazyLock<Regex> =
            LazyLock::new(|| any_case(r#"(?:status|api error|http|"code")\W{1,3}([45]\d\d)\b"#));
        self.status.or_else(|| STATUS.captures(&self.text)?.get(1)?.as_str().parse().ok())
    }

    pub fn kind(&self) -> FailureKind {
        static NOTICES: LazyLock<[Regex; 5]> =
            LazyLock::new(|| WORDINGS.map(|wording| any_case(&wording.notices.join("|"))));
        static SIGNS: LazyLock<[Regex; 5]> =
            LazyLock::new(|| WORDINGS.map(|wording| any_case(wording.signs)));
        let fits = |patterns: &[Regex]| {
            patterns.iter().position(|pattern| pattern.is_match(&self.text)).map(|at| WORDINGS[at].kind)
        };
        let by_status = match self.status() {
            Some(401) => Some(FailureKind::Login),
            Some(402) => Some(FailureKind::Credit),
            Some(429 | 500..=599) => Some(FailureKind::Overloaded),
            _ => None,
        };
        let kind = self.kind.or_else(|| fits(&*NOTICES)).or(by_status).or_else(|| fits(&*SIGNS));
        kind.unwrap_or(FailureKind::Unknown)
    }

    pub fn failure(&self, now: &ZonedDateTime) -> Failure {
        let (kind, status) = (self.kind(), self.status());

        // A quota or a rate limit that states its end is a usage limit, whatever it is called.
        let may_end = matches!(kind, FailureKind::UsageLimit | FailureKind::Credit | FailureKind::Overloaded);
        let is_outage = status >= Some(500);
        let resets_at = if may_end && !is_outage { reset::stated(&self.text, now) } else { None };
        let words = Some(trim(&self.text)).filter(|words| !words.is_empty()).unwrap_or("it gave no reason");
        Failure {
            kind: if resets_at.is_some() { FailureKind::UsageLimit } else { kind },
            message: brief(words, MAX_MESSAGE_CHARS),
            resets_at,
        }
    }
}

/// Whether a line is a CLI's notice, rather than a sentence that mentions one.
/// After a failure, a notice may follow a log's labels, such as `[12:00] agent.sh:`.
pub fn is_notice(line: &str, failed: bool) -> bool {
    static NOTICE: LazyLock<Regex> = LazyLock::new(|| {
        let notices = WORDINGS.map(|wording| wording.notices.join("|")).join("|");
        any_case(&format!(r"^(error: )?(\[?api error(: | \()|({notices})\s*($|[.,:!|·∙•—(\]]|- ))"))
    });
    static LABEL: LazyLock<Regex> = LazyLock::new(|| any_case(r"^(\[[^\]]*\]:?|\S+:|\d\S+|error|[■⚠✖✗])\s+"));
    // A cheap filter, so that a healthy turn never compiles these patterns. Every notice has one of the words.
    const WORDS: &str =
        "limit usage quota spend again credit api log status auth 429 overloaded capacity retry network";
    let lowered = line.to_lowercase();
    if !WORDS.split(' ').any(|word| lowered.contains(word)) {
        return false;
    }
    let unlabelled = std::iter::successors(Some(line), |rest| rest.get(LABEL.find(rest)?.end()..));
    unlabelled.take(if failed { 5 } else { 1 }).any(|rest| NOTICE.is_match(rest))
}

/// Compiles a fixed pattern that ignores letter case.
pub fn any_case(source: &str) -> Regex {
    pattern(&format!("(?i){source}"))
}
