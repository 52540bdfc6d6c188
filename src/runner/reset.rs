//! When a usage limit ends, from the ways in which the CLIs say it.

use std::sync::LazyLock;

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use regex::{Captures, Regex};

use super::failure::any_case;

/// The CLIs round to the minute and clocks differ, so a time that has only just passed is not tomorrow's.
const JUST_PASSED: SignedDuration = SignedDuration::from_mins(10);
const SHORTLY: SignedDuration = SignedDuration::from_secs(20);
/// No window is this long; a date beyond it was misread.
const MAX_DAYS: usize = 180;

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];

/// The reset time that a notice states. The result is always in the future.
pub fn stated(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    ahead(epoch(text).or_else(|| after(text, now)).or_else(|| on_the_clock(text, now))?, now)
}

/// A reset as a time to wait for: shortly if it has just passed, and none if it is not credible.
pub fn ahead(reset: Timestamp, now: &ZonedDateTime) -> Option<Timestamp> {
    let wait = reset.duration_since(now.timestamp());
    if wait < -JUST_PASSED || wait.as_hours() > 24 * MAX_DAYS as i64 {
        None
    } else if wait.is_positive() {
        Some(reset)
    } else {
        now.timestamp().checked_add(SHORTLY).ok()
    }
}

/// `limit reached|1762952400`
fn epoch(text: &str) -> Option<Timestamp> {
    static EPOCH: LazyLock<Regex> = LazyLock::new(|| any_case(r"reached\|([0-9]{10})"));
    Timestamp::from_second(EPOCH.captures(text)?.get(1)?.as_str().parse().ok()?).ok()
}

/// `try again in 5 days 22 hours`, `reset after 1h2m3s`
fn after(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    const AMOUNT: &str = r"([0-9]+(?:\.[0-9]+)?) ?(ms|milli|d|h|m|s)[a-z]*";
    static PART: LazyLock<Regex> = LazyLock::new(|| any_case(AMOUNT));
    static WAIT: LazyLock<Regex> = LazyLock::new(|| {
        any_case(&format!("(?:try again|resets?|retry) (?:in|after) (?:{AMOUNT},? ?(?:and )?)+"))
    });
    let mut seconds = 0.0;
    for part in PART.captures_iter(WAIT.find(text)?.as_str()) {
        let (_, [amount, unit]) = part.extract();
        let unit = match unit.to_ascii_lowercase().as_str() {
            "d" => 86_400.0,
            "h" => 3600.0,
            "m" => 60.0,
            "s" => 1.0,
            _ => 0.001,
        };
        seconds += amount.parse::<f64>().ok()? * unit;
    }
    now.timestamp().checked_add(SignedDuration::try_from_secs_f64(seconds.ceil()).ok()?).ok()
}

/// `resets 2am`, `resets Sep 15 at 7pm (Europe/Paris)`, `try again at Dec 28th, 2026 9:49 AM`
fn on_the_clock(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    static CLOCK: LazyLock<Regex> = LazyLock::new(|| {
        any_case(&format!(
            r"(?x) (?:resets?|try\ again) \s+ (?:(?:at|on)\s+)?
            (?: (?<weekday>{weekdays}) [a-z]* ,? \s+ )?
            (?: (?<month>{months}) [a-z]* \s+ (?<day>[0-9]{{1,2}}) [a-z]* ,? \s+ (?: (?<year>[0-9]{{4}}) ,? \s+ )? )?
            (?:at\s+)? (?<hour>[0-9]{{1,2}}) (?: :(?<minute>[0-9]{{2}}) )? \s? (?<half>[ap]m)? \b
            (?: \s* \( (?<zone>[\w/+-]+) \) )?",
            weekdays = WEEKDAYS.join("|"),
            months = MONTHS.join("|"),
        ))
    });
    let said = CLOCK.captures(text)?;
    let time = time(&said)?;
    let zone = match said.name("zone") {
        Some(name) => TimeZone::get(name.as_str()).ok()?,
        None => now.time_zone().clone(),
    };
    let yesterday = zone.to_datetime(now.timestamp()).date().yesterday().ok();
    std::iter::successors(yesterday, |date| date.tomorrow().ok())
        .take(MAX_DAYS)
        .filter(|date| is_that_day(&said, *date))
        .flat_map(|date| {
            // When the clocks go back, a time comes twice.
            let moment = || zone.to_ambiguous_timestamp(date.to_datetime(time));
            [moment().compatible(), moment().later()]
        })
        .flatten()
        .find(|moment| moment.duration_since(now.timestamp()) >= -JUST_PASSED)
}

fn number(said: &Captures<'_>, name: &str) -> Option<i16> {
    said.name(name)?.as_str().parse().ok()
}

fn time(said: &Captures<'_>) -> Option<Time> {
    let (hour, minute) = (number(said, "hour")?, number(said, "minute"));
    let hour = match said.name("half").map(|half| half.as_str().eq_ignore_ascii_case("pm")) {
        Some(afternoon) if hour <= 12 => hour % 12 + 12 * i16::from(afternoon),
        None if minute.is_some() => hour,
        _ => return None,
    };
    Time::new(hour.try_into().ok()?, minute.unwrap_or(0).try_into().ok()?, 0, 0).ok()
}

fn is_that_day(said: &Captures<'_>, date: Date) -> bool {
    let ordinal = |name: &str, names: &[&str]| {
        let word = said.name(name)?.as_str();
        names.iter().zip(1..).find(|(name, _)| name.eq_ignore_ascii_case(word)).map(|(_, ordinal)| ordinal)
    };
    [
        (number(said, "year"), date.year()),
        (ordinal("month", &MONTHS), date.month().into()),
        (number(said, "day"), date.day().into()),
        (ordinal("weekday", &WEEKDAYS), date.weekday().to_monday_one_offset().into()),
    ]
    .into_iter()
    .all(|(stated, actual)| stated.is_none_or(|stated| stated == actual))
}
