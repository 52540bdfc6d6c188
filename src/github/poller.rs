//! The daemon's thread that polls GitHub. Whatever fails here, the loops go on.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::Duration;

use anyhow::{Result, anyhow};
use jiff::{SignedDuration, Timestamp};

use super::client::Cache;
use super::watch::{Gathering, Watch};
use super::{Client, Failure, intake};
use crate::disk::Durability;
use crate::engine::loop_state::LoopState;
use crate::format::github::{self, Ledger};
use crate::format::machine::Github;
use crate::format::problem::Problem;
use crate::git::Repository;
use crate::query::inspect::Query;
use crate::world::World;

const LONGEST_BACKOFF: SignedDuration = SignedDuration::from_mins(15);
/// How soon a change of `[github]` is noticed.
const LONGEST_NAP: Duration = Duration::from_secs(2);
const PROBLEMS_KEPT: usize = 5;

/// The thread ends when this is dropped.
pub struct Poller {
    world: Arc<World>,
    changed: Sender<String>,
}

impl Poller {
    pub fn start(world: Arc<World>) -> Self {
        let (changed, inbox) = channel();
        let ledger = world.store.record(github::FILE).unwrap_or_default();
        let polls = Polls {
            world: Arc::clone(&world),
            ledger,
            watched: BTreeMap::new(),
            cache: Cache::default(),
            failures: 0,
        };
        std::thread::spawn(move || polls.run(&inbox));
        Self { world, changed }
    }

    /// Called after each pass over a loop.
    pub fn hear(&self, id: &str, loop_state: &LoopState) {
        if loop_state.proposal.pushed.is_some() || self.world.store.folder(id).holds(github::FILE) {
            let _ = self.changed.send(id.to_owned());
        }
    }
}

struct Polls {
    world: Arc<World>,
    ledger: Ledger,
    watched: BTreeMap<String, Gathering>,
    cache: Cache,
    /// Polls in a row that failed.
    failures: u32,
}

impl Polls {
    fn run(mut self, inbox: &Receiver<String>) {
        let (mut polled, mut nap) = (None, Duration::ZERO);
        loop {
            match inbox.recv_timeout(nap) {
                Err(RecvTimeoutError::Disconnected) => return,
                first => {
                    for id in first.into_iter().chain(inbox.try_iter()) {
                        self.watched.entry(id).or_default();
                    }
                }
            }
            let now = self.world.now();
            let settings = self.world.store.machine(now).value.github.clone().unwrap_or_default();
            let due = polled.map_or(now, |polled| polled + self.interval(&settings));
            let due = due.max(self.ledger.limited_until.unwrap_or(due));
            let has_work =
                settings.label.is_some() || !self.watched.is_empty() || !self.ledger.problems.is_empty();
            nap = LONGEST_NAP;
            if due > now {
                nap = nap.min(due.duration_since(now).unsigned_abs());
            } else if has_work {
                self.poll(&settings);
                (polled, nap) = (Some(self.world.now()), Duration::ZERO);
            }
        }
    }

    fn interval(&self, settings: &Github) -> SignedDuration {
        let usual = SignedDuration::from_secs(settings.poll_seconds.clamp(1, 86_400).cast_signed());
        (usual * (1 << self.failures.min(10))).min(LONGEST_BACKOFF.max(usual))
    }

    fn poll(&mut self, settings: &Github) {
        let before = self.ledger.clone();
        let errors =
            catch_unwind(AssertUnwindSafe(|| self.look(settings).unwrap_or_else(|error| vec![error])))
                .unwrap_or_else(|_| vec![anyhow!("polling met a fault in Superloop; please report it")]);
        let failures: Vec<&Failure> = errors.iter().filter_map(anyhow::Error::downcast_ref).collect();
        // A refusal concerns one issue or pull request, and is no reason to keep the others waiting.
        let is_failing = failures.iter().any(|failure| !matches!(failure, Failure::Refused { .. }));
        self.failures = if is_failing { self.failures.saturating_add(1) } else { 0 };
        let limit = |failure: &&Failure| -> Option<Timestamp> {
            if let Failure::Limited { until } = failure { Some(*until) } else { None }
        };
        self.ledger.limited_until = failures.iter().find_map(limit);
        let problems: BTreeSet<_> = errors.iter().map(Problem::explain).collect();
        self.ledger.problems = problems.into_iter().take(PROBLEMS_KEPT).collect();
        for problem in self.ledger.problems.iter().filter(|problem| !before.problems.contains(problem)) {
            tracing::warn!("{problem}");
        }
        if self.ledger != before
            && let Err(error) = self.save()
        {
            tracing::warn!("{error:#}");
        }
    }

    /// Returns what went wrong.
    fn look(&mut self, settings: &Github) -> Result<Vec<anyhow::Error>> {
        let world = Arc::clone(&self.world);
        let repository = Repository::discover(&world.store.root)?;
        let lock = repository.lock("github")?;
        let mut client = Client::new(&repository).holding(lock).remembering(std::mem::take(&mut self.cache));
        let mut errors = Vec::new();
        self.watched.retain(|id, gathering| {
            let Ok(view) = Query::new(&world).one(id) else { return false };
            if view.snapshot.spec.saved.is_none() {
                return false;
            }
            self.ledger.taken.extend(view.snapshot.issue().map(|issue| issue.url.clone()));
            let mut watch = Watch::new(&world, &mut client, &view, gathering);
            let found = watch.look();
            let is_over = found.is_empty() && watch.is_over();
            errors.extend(found);
            !is_over
        });
        if let Some(label) = &settings.label {
            match intake::labelled(&mut client, label) {
                Ok(urls) => errors
                    .extend(urls.into_iter().filter_map(|url| self.offer(url, label, &mut client).err())),
                Err(error) => errors.push(error),
            }
        }
        self.cache = client.into_cache();
        Ok(errors)
    }

    fn offer(&mut self, url: String, label: &str, client: &mut Client<'_>) -> Result<()> {
        if !self.ledger.taken.contains(&url) && intake::offer(&url, label, client, &self.world)? {
            self.ledger.taken.insert(url);
            self.save()?;
        }
        Ok(())
    }

    fn save(&self) -> Result<()> {
        self.world.store.save_record(github::FILE, &self.ledger, Durability::Durable)
    }
}
