//! What turns cost, and what runners have left.

use std::collections::BTreeMap;
use std::fmt;

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::memory::Memory;
use super::seen::after_seconds;
use crate::format::job::Work;
use crate::format::launch::{FailureKind, Usage, Utilisation};
use crate::format::settings::Budget;
use crate::format::turn::{Ending, Product, Turn};

/// How long a usage limit is taken to last when the runner does not say.
pub const UNSTATED_LIMIT_SECONDS: f64 = 300.0;
const SHORTEST_LIMIT_SECONDS: f64 = 2.0;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Spend {
    /// Of the turns that reported one. None if none did.
    pub cost_usd: Option<f64>,
    pub input_tokens: Option<u64>,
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

    /// The key of `budget` that this has used up, and by how much.
    pub fn exhausts(&self, budget: &Budget) -> Option<(&'static str, String)> {
        let (usd, tokens, minutes) =
            (self.cost_usd.unwrap_or(0.0), self.tokens().unwrap_or(0), self.awake_ms as f64 / 60_000.0);
        let by_usd =
            budget.usd.filter(|cap| usd >= *cap).map(|cap| ("usd", format!("${usd:.2} of ${cap:.2}")));
        let by_tokens = budget
            .tokens
            .filter(|cap| tokens >= *cap)
            .map(|cap| ("tokens", format!("{tokens} of {cap} tokens")));
        let by_time = budget
            .minutes
            .filter(|cap| minutes >= *cap)
            .map(|cap| ("minutes", format!("{minutes:.1} of {cap} minutes")));
        by_usd.or(by_tokens).or(by_time)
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
    /// The later word wins, except that a call which was already under way lifts no limit.
    pub fn merge_into(&self, allowances: &mut BTreeMap<String, Self>, runner: &str) {
        let known = allowances.entry(runner.to_owned()).or_insert_with(|| self.clone());
        let limited_until = known.limited_until.max(self.limited_until);
        let latest = if self.at >= known.at { self } else { &*known };
        *known = Self { limited_until, ..latest.clone() };
    }
}

impl Memory {
    /// Adds up what a turn cost, and notes what it said about its runner.
    pub(super) fn count_spend(&mut self, turn: &Turn) {
        let Turn { request, outcome } = turn;
        if outcome.day != self.day {
            (self.day, self.spent_that_day) = (outcome.day.clone(), Spend::default());
        }
        self.spend = self.spend.plus(Spend::of(turn));
        self.spent_that_day = self.spent_that_day.plus(Spend::of(turn));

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
}

impl Limits {
    /// Whether [`gather`](Self::gather) would change nothing.
    pub fn hold(&self, memory: &Memory) -> bool {
        let spent = self.spent.get_key_value(&memory.first_turn).map(|(id, spend)| (id.clone(), *spend));
        let part =
            Self { runners: self.runners.clone(), day: self.day.clone(), spent: spent.into_iter().collect() };
        let mut after = part.clone();
        after.gather(memory);
        after == part
    }

    pub fn gather(&mut self, memory: &Memory) {
        for (runner, allowance) in &memory.allowances {
            allowance.merge_into(&mut self.runners, runner);
        }
        if memory.day > self.day {
            self.day.clone_from(&memory.day);
            self.spent.clear();
        }
        if memory.day == self.day && memory.taken > 0 {
            self.spent.insert(memory.first_turn.clone(), memory.spent_that_day);
        }
    }

    pub fn spent_on(&self, day: &str) -> Spend {
        self.spent.values().filter(|_| self.day == day).copied().sum::<Spend>()
    }
}
