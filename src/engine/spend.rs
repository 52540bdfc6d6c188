//! What turns cost, and what runners have left.

use std::collections::BTreeMap;
use std::fmt;

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::login::Logins;
use super::loop_state::LoopState;
use super::seen::after_seconds;
use crate::format::job::Work;
use crate::format::launch::{FailureKind, Usage, Utilisation};
use crate::format::settings::Budget;
use crate::format::turn::{Ending, Product, Turn};

/// How long a usage limit is taken to last when the runner does not say.
pub const UNSTATED_LIMIT_SECONDS: f64 = 300.0;
const SHORTEST_LIMIT_SECONDS: f64 = 2.0;
/// Past days are kept in case the clock goes back to one of them.
const PAST_DAYS_KEPT: usize = 2;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Spend {
    /// Of the turns that reported one. None if none did.
    pub cost_usd: Option<f64>,
    pub input_tokens: Option<u64>,
    /// Those of the input tokens that providers read from their caches.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cached_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    /// Agent turns.
    pub turns: u32,
    /// Agent turns whose cost is unknown.
    pub unpriced_turns: u32,
    /// Gates and set-up included.
    pub awake_ms: u64,
}

impl Spend {
    pub fn of(turn: &Turn) -> Self {
        let awake_ms = turn.outcome.awake_ms;
        turn.delivery().map_or(Self { awake_ms, ..Self::default() }, |it| Self::of_call(it.usage, awake_ms))
    }

    pub fn of_call(usage: Usage, awake_ms: u64) -> Self {
        Self {
            cost_usd: usage.cost_usd,
            input_tokens: usage.input_tokens,
            cached_tokens: usage.cached_tokens,
            output_tokens: usage.output_tokens,
            turns: 1,
            unpriced_turns: usage.cost_usd.is_none().into(),
            awake_ms,
        }
    }

    pub fn plus(self, other: Self) -> Self {
        fn known<T>(one: Option<T>, other: Option<T>, add: fn(T, T) -> T) -> Option<T> {
            one.into_iter().chain(other).reduce(add)
        }
        Self {
            // Rounded, so that ten dimes reach a budget of one dollar.
            cost_usd: known(self.cost_usd, other.cost_usd, |a, b| ((a + b) * 1e9).round() / 1e9),
            input_tokens: known(self.input_tokens, other.input_tokens, u64::saturating_add),
            cached_tokens: known(self.cached_tokens, other.cached_tokens, u64::saturating_add),
            output_tokens: known(self.output_tokens, other.output_tokens, u64::saturating_add),
            turns: self.turns + other.turns,
            unpriced_turns: self.unpriced_turns + other.unpriced_turns,
            awake_ms: self.awake_ms.saturating_add(other.awake_ms),
        }
    }

    pub fn time(&self) -> SignedDuration {
        SignedDuration::from_millis(self.awake_ms.try_into().unwrap_or(i64::MAX))
    }

    pub fn tokens(&self) -> Option<u64> {
        self.input_tokens.into_iter().chain(self.output_tokens).reduce(u64::saturating_add)
    }

    /// The key of `budget` that this spend has used up, and a text such as "$1.20 of $1.00".
    pub fn exhausts(&self, budget: &Budget) -> Option<(&'static str, String)> {
        let (usd, tokens, minutes) =
            (self.cost_usd.unwrap_or(0.0), self.tokens().unwrap_or(0), self.awake_ms as f64 / 60_000.0);
        match (budget.usd, budget.tokens, budget.minutes) {
            (Some(cap), ..) if usd >= cap => Some(("usd", format!("${usd:.2} of ${cap:.2}"))),
            (_, Some(cap), _) if tokens >= cap => Some(("tokens", format!("{tokens} of {cap} tokens"))),
            (.., Some(cap)) if minutes >= cap => Some(("minutes", format!("{minutes:.1} of {cap} minutes"))),
            _ => None,
        }
    }
}

impl std::iter::Sum for Spend {
    fn sum<I: Iterator<Item = Self>>(spends: I) -> Self {
        spends.fold(Self::default(), Self::plus)
    }
}

/// The cost, with a plus if more was spent than is known.
impl fmt::Display for Spend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.cost_usd {
            Some(usd) => write!(f, "${usd:.2}{}", if self.unpriced_turns > 0 { "+" } else { "" }),
            None => f.write_str("unknown"),
        }
    }
}

/// The latest word from a runner about its subscription.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Allowance {
    #[schemars(with = "String")]
    pub at: Timestamp,
    #[schemars(with = "Option<String>")]
    pub limited_until: Option<Timestamp>,
    pub utilisation: Option<Utilisation>,
}

impl Allowance {
    /// The later report wins, but never shortens a limit: its call may have begun before the limit was hit.
    pub fn merge_into(&self, allowances: &mut BTreeMap<String, Self>, runner: &str) {
        let known = allowances.entry(runner.to_owned()).or_insert_with(|| self.clone());
        let limited_until = known.limited_until.max(self.limited_until);
        let latest = if self.at >= known.at { self } else { &*known };
        *known = Self { limited_until, ..latest.clone() };
    }
}

impl LoopState {
    /// Adds up what a turn cost, and notes what it said about its runner.
    pub(super) fn count_spend(&mut self, turn: &Turn) {
        let Turn { request, outcome } = turn;
        self.spend = self.spend.plus(Spend::of(turn));
        let that_day = self.spent_by_day.entry(outcome.day.clone()).or_default();
        *that_day = that_day.plus(Spend::of(turn));
        forget_old_days(&mut self.spent_by_day, &outcome.day);
        self.note_login(turn);

        let (runner, utilisation) = match (&request.job.work, &outcome.product) {
            (Work::Agent(assignment), Product::Agent(delivery)) => {
                self.usage_checked.remove(&assignment.cast.runner);
                (&assignment.cast.runner, delivery.utilisation)
            }
            (Work::UsageCheck { runner, .. }, product) => {
                self.usage_checked.insert(runner.clone(), outcome.at);
                (runner, if let Product::Utilisation(used) = product { Some(*used) } else { None })
            }
            _ => return,
        };
        let limited_until = match &outcome.ending {
            Ending::Failed(failure) if failure.kind == FailureKind::UsageLimit => {
                Some(match failure.resets_at {
                    Some(reset) if reset > request.at => {
                        reset.max(after_seconds(outcome.at, SHORTEST_LIMIT_SECONDS))
                    }
                    // A reset that had passed before the call says nothing about the next one.
                    _ => after_seconds(outcome.at, UNSTATED_LIMIT_SECONDS),
                })
            }
            _ => None,
        };
        if limited_until.is_some() || utilisation.is_some() {
            Allowance { at: outcome.at, limited_until, utilisation }.merge_into(&mut self.allowances, runner);
        }
    }
}

/// `daemon/limits.json`: what all loops share. It is gathered from their turns, and outlives a deleted loop.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Limits {
    pub runners: BTreeMap<String, Allowance>,
    pub day: String,
    /// On that day, by the id of each loop's first turn.
    pub spent: BTreeMap<String, Spend>,
    /// The same for the last few days, and for later ones if the date has gone back.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    other_days: BTreeMap<String, OtherDay>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub logins: Option<Logins>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
struct OtherDay {
    spent: BTreeMap<String, Spend>,
    /// For a day ahead: the date that the clock went back to. Its spending counts up to then, and not on every
    /// day until it comes, which after a wrong clock could be years.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    counts_until: Option<String>,
}

impl Limits {
    /// Whether [`gather`](Self::gather) would change nothing.
    pub fn hold(&self, loop_state: &LoopState, today: &str) -> bool {
        let mut after = self.clone();
        after.gather(loop_state, today);
        after == *self
    }

    pub fn gather(&mut self, loop_state: &LoopState, today: &str) {
        for (runner, allowance) in &loop_state.allowances {
            allowance.merge_into(&mut self.runners, runner);
        }
        if let Some(logins) = &mut self.logins {
            logins.gather(&loop_state.logins);
        }
        self.turn_to(today);
        for (day, spend) in loop_state.spent_by_day.range(today.to_owned()..) {
            let spent = if day == today {
                &mut self.spent
            } else {
                &mut self.other_days.entry(day.clone()).or_default().spent
            };
            spent.insert(loop_state.first_turn.clone(), *spend);
        }
        for (_, ahead) in self.other_days.range_mut(today.to_owned()..) {
            ahead.counts_until.get_or_insert_with(|| today.to_owned());
        }
    }

    fn turn_to(&mut self, today: &str) {
        if self.day == today {
            return;
        }
        let spent = self.other_days.remove(today).unwrap_or_default().spent;
        let left = OtherDay { spent: std::mem::replace(&mut self.spent, spent), counts_until: None };
        let day = std::mem::replace(&mut self.day, today.to_owned());
        if !left.spent.is_empty() {
            self.other_days.insert(day, left);
        }
        forget_old_days(&mut self.other_days, today);
    }

    /// The spend that counts against the budget of the day last gathered. Setting the clock back does not reduce it.
    pub fn spent_today(&self) -> Spend {
        let ahead = self.other_days.range(self.day.clone()..).map(|(_, it)| it);
        let counted = ahead.filter(|it| it.counts_until.as_ref().is_some_and(|last| *last >= self.day));
        counted.flat_map(|it| it.spent.values()).chain(self.spent.values()).copied().sum()
    }
}

fn forget_old_days<T>(days: &mut BTreeMap<String, T>, today: &str) {
    while days.range(..today.to_owned()).count() > PAST_DAYS_KEPT {
        days.pop_first();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spent(day: &str, usd: f64) -> LoopState {
        let spend = Spend { cost_usd: Some(usd), ..Spend::default() };
        LoopState {
            first_turn: day.into(),
            spent_by_day: [(day.to_owned(), spend)].into(),
            ..LoopState::default()
        }
    }

    #[test]
    fn a_date_that_goes_back_frees_nothing_and_blocks_for_one_day_only() {
        let mut limits = Limits::default();
        for (today, usd, counted) in [
            ("2026-03-01", 1.0, 1.0),
            ("2030-01-01", 2.0, 2.0),
            ("2026-03-01", 1.5, 3.5),
            ("2026-03-02", 0.25, 0.25),
        ] {
            limits.gather(&spent(today, usd), today);
            assert_eq!(limits.spent_today().cost_usd, Some(counted), "{today}");
            assert!(limits.hold(&spent(today, usd), today));
        }
    }
}
