//! GitHub's REST API, through `gh api`. Reads are conditional, since GitHub does not count one that finds no change.

use std::collections::HashMap;
use std::fmt;

use jiff::{SignedDuration, Timestamp};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::api::{Address, Permission, User};
use crate::format::text;
use crate::git::{Ended, Lock, NoAnswer, Repository};

/// The repository that `gh` takes this checkout for.
pub const REPOSITORY: &str = "repos/{owner}/{repo}";
const PAGE_SIZE: usize = 100;
const MOST_PAGES: usize = 100;
const EXIT_NO_LOGIN: i32 = 4;

#[derive(Debug, Clone, PartialEq)]
pub enum Failure {
    /// `gh` is missing, or cannot tell which repository this is.
    Unusable(String),
    NoLogin,
    Unreachable(String),
    Limited {
        until: Timestamp,
    },
    /// A server's error, or a reply of the wrong shape.
    Broken(String),
    Refused {
        status: u16,
        what: String,
    },
}

impl Failure {
    /// Whether waiting is likely to be enough.
    pub fn may_pass(&self) -> bool {
        matches!(self, Self::Unreachable(_) | Self::Limited { .. } | Self::Broken(_))
    }

    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Refused { status: 404 | 410, .. })
    }

    /// Whether any other request would fail too.
    fn is_general(&self) -> bool {
        !matches!(self, Self::Broken(_) | Self::Refused { .. })
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unusable(why) => write!(f, "`gh` cannot be used: {why}"),
            Self::NoLogin => f.write_str("`gh` is not logged in; run `gh auth login`"),
            Self::Unreachable(why) => write!(f, "GitHub cannot be reached: {why}"),
            Self::Limited { until } => write!(f, "GitHub's rate limit holds until {until:.0}"),
            Self::Broken(what) => write!(f, "GitHub failed: {what}"),
            Self::Refused { what, .. } => write!(f, "GitHub refused {what}"),
        }
    }
}

impl std::error::Error for Failure {}

type Result<T> = std::result::Result<T, Failure>;

/// The latest reply for each path.
#[derive(Default)]
pub struct Cache(HashMap<String, Reply>);

#[derive(Clone)]
struct Reply {
    status: u16,
    headers: HashMap<String, String>,
    body: String,
}

pub struct Client<'a> {
    pub repository: &'a Repository,
    lock: Option<Lock>,
    earlier: Cache,
    /// What this client has read. Entries of `earlier` that it never asks for are dropped.
    cache: Cache,
    writers: HashMap<String, bool>,
    /// Once set, no further request is made.
    outage: Option<Failure>,
}

impl<'a> Client<'a> {
    pub fn new(repository: &'a Repository) -> Self {
        let (earlier, cache) = Default::default();
        Self { repository, lock: None, earlier, cache, writers: HashMap::new(), outage: None }
    }

    /// Each `gh` holds `lock` too, so a daemon that starts after a crash waits for the last one's request to end.
    pub fn holding(self, lock: Lock) -> Self {
        Self { lock: Some(lock), ..self }
    }

    pub fn remembering(self, earlier: Cache) -> Self {
        Self { earlier, ..self }
    }

    pub fn into_cache(mut self) -> Cache {
        if self.outage.is_some() {
            self.cache.0.extend(self.earlier.0);
        }
        self.cache
    }

    pub fn get<T: DeserializeOwned>(&mut self, path: &str) -> Result<T> {
        parse(path, &self.read(path)?.body)
    }

    /// Every page of a list. `field` names the list, if each page is an object.
    pub fn list<T: DeserializeOwned>(&mut self, path: &str, field: Option<&str>) -> Result<Vec<T>> {
        let (mut items, joiner) = (Vec::new(), if path.contains('?') { '&' } else { '?' });
        for page in 1..=MOST_PAGES {
            let reply = self.read(&format!("{path}{joiner}per_page={PAGE_SIZE}&page={page}"))?;
            let whole: Value = parse(path, &reply.body)?;
            let part = Vec::<T>::deserialize(field.map_or(&whole, |field| &whole[field]));
            let part = part.map_err(|error| misshapen(path, &error))?;
            // A full page that has not changed may have gained a next one, which its cached headers do not show.
            let has_next =
                part.len() == PAGE_SIZE || reply.header("link").is_some_and(|it| it.contains("rel=\"next\""));
            items.extend(part);
            if !has_next {
                break;
            }
        }
        Ok(items)
    }

    pub fn send<T: DeserializeOwned>(&mut self, method: &str, path: &str, body: &Value) -> Result<T> {
        parse(path, &self.request(method, path, &["--input=-"], body.to_string().as_bytes())?.body)
    }

    /// Plain text, which may have colour codes.
    pub fn log(&mut self, path: &str) -> Result<String> {
        // Newer releases of `gh` want this flag for such text, and older ones do not know it.
        let reply = match self.run("GET", path, &["--allow-escape-sequences"], b"") {
            Err(Failure::Unusable(_)) => self.request("GET", path, &[], b""),
            reply => reply,
        };
        Ok(reply?.body)
    }

    pub fn can_write(&mut self, at: &Address, user: Option<&User>) -> Result<bool> {
        let Some(user) = user else { return Ok(false) };
        let path = at.path(format_args!("collaborators/{}/permission", escape(&user.login)));
        if let Some(known) = self.writers.get(&path) {
            return Ok(*known);
        }
        let can_write = match self.get::<Permission>(&path) {
            Ok(Permission { permission }) => matches!(&*permission, "admin" | "maintain" | "write"),
            Err(failure) if failure.is_not_found() => false,
            Err(failure) => return Err(failure),
        };
        self.writers.insert(path, can_write);
        Ok(can_write)
    }

    /// Whose `gh` it is. None for an app's token, which may not ask.
    pub fn login(&mut self) -> Result<Option<String>> {
        match self.get::<User>("user") {
            Err(Failure::Refused { .. }) => Ok(None),
            user => Ok(Some(user?.login)),
        }
    }

    fn read(&mut self, path: &str) -> Result<Reply> {
        if let Some(known) = self.earlier.0.remove(path) {
            self.cache.0.insert(path.to_owned(), known);
        }
        let known = self.cache.0.get(path).cloned();
        let condition = known
            .as_ref()
            .and_then(|it| it.header("etag"))
            .map(|tag| format!("--header=If-None-Match: {tag}"));
        let reply = self.request("GET", path, &Vec::from_iter(condition.as_deref()), b"")?;
        if let (304, Some(known)) = (reply.status, known) {
            return Ok(known);
        }
        self.cache.0.insert(path.to_owned(), reply.clone());
        Ok(reply)
    }

    fn request(&mut self, method: &str, path: &str, options: &[&str], input: &[u8]) -> Result<Reply> {
        let reply = self.run(method, path, options, input);
        self.outage = reply.as_ref().err().filter(|failure| failure.is_general()).cloned();
        reply
    }

    fn run(&self, method: &str, path: &str, options: &[&str], input: &[u8]) -> Result<Reply> {
        self.outage.clone().map_or(Ok(()), Err)?;
        let mut call = self.repository.gh(&["api"]).args(["--include", "--method", method]).args(options);
        if let Some(lock) = &self.lock {
            call = call.holding(lock);
        }
        let ended =
            call.arg(path).input(input).attempt().map_err(|error| match error.downcast::<NoAnswer>() {
                Ok(no_answer) => Failure::Unreachable(no_answer.to_string()),
                Err(error) => Failure::Unusable(crate::format::problem::Problem::explain(&error)),
            })?;
        Reply::of(&ended)?.checked(&format!("{method} {}", shown(path)))
    }
}

impl Reply {
    fn of(ended: &Ended) -> Result<Self> {
        let output = String::from_utf8_lossy(&ended.stdout);
        let (head, body) = output.split_once("\r\n\r\n").unwrap_or((&output, ""));
        let status = head.strip_prefix("HTTP/").and_then(|rest| rest.split_whitespace().nth(1)?.parse().ok());
        let said = text::brief(&ended.stderr, 200);
        let is_network = ["connect", "dial ", "EOF", "timeout", "TLS", "Get \"", "Post \"", "Patch \""];
        let Some(status) = status else {
            return Err(match ended.code {
                Some(EXIT_NO_LOGIN) => Failure::NoLogin,
                Some(0) => Failure::Broken("`gh api` printed no reply".into()),
                Some(_) if !is_network.iter().any(|words| said.contains(words)) => Failure::Unusable(said),
                _ => Failure::Unreachable(said),
            });
        };
        let headers = head.lines().filter_map(|line| line.split_once(':'));
        let headers = headers.map(|(name, value)| (name.to_lowercase(), value.trim().to_owned())).collect();
        Ok(Self { status, headers, body: body.to_owned() })
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    fn checked(self, request: &str) -> Result<Self> {
        let status = self.status;
        if status < 400 {
            return Ok(self);
        }
        let body: Value = serde_json::from_str(&self.body).unwrap_or_default();
        let reasons = [&body["message"], &body["errors"][0]["message"]].into_iter().filter_map(Value::as_str);
        let message = text::brief(&reasons.collect::<Vec<_>>().join(": "), 200);
        let what = format!("{request} with {status} {message}").trim_end().to_owned();
        Err(match (status, self.limit(&message)) {
            (401, _) => Failure::NoLogin,
            (403 | 429, Some(until)) => Failure::Limited { until },
            (500.., _) => Failure::Broken(what),
            _ => Failure::Refused { status, what },
        })
    }

    /// When requests may be made again, if this reply is about a rate limit.
    fn limit(&self, message: &str) -> Option<Timestamp> {
        let number = |name| self.header(name)?.parse::<i64>().ok();
        let now = Timestamp::now();
        let reset = number("x-ratelimit-reset").filter(|_| number("x-ratelimit-remaining") == Some(0));
        let is_limit = self.status == 429 || message.to_lowercase().contains("rate limit");
        let seconds = number("retry-after")
            .or(reset.map(|at| at.saturating_sub(now.as_second())))
            .or(is_limit.then_some(60))?;
        Some(now + SignedDuration::from_secs(seconds.clamp(1, 3600)))
    }
}

fn parse<T: DeserializeOwned>(path: &str, body: &str) -> Result<T> {
    serde_json::from_str(body).map_err(|error| misshapen(path, &error))
}

fn misshapen(path: &str, error: &serde_json::Error) -> Failure {
    let cause = text::brief(&error.to_string(), 120);
    Failure::Broken(format!("its reply to {} has the wrong shape: {cause}", shown(path)))
}

/// Without the query, and without the placeholders that only `gh` fills in.
fn shown(path: &str) -> String {
    let path = path.split('?').next().unwrap_or(path);
    match path.strip_prefix(REPOSITORY).map(|rest| rest.trim_start_matches('/')) {
        Some("") => "this repository".into(),
        Some(rest) => format!("{rest} of this repository"),
        None => path.into(),
    }
}

/// For a part of a path, or a value of a query.
pub fn escape(part: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    utf8_percent_encode(part, RESERVED).to_string()
}
