//! Looks at loops as the daemon would, and writes nothing.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use anyhow::{Result, bail};
use jiff::Timestamp;

use crate::engine::seen::Fault;
use crate::engine::seen::Seen;
use crate::engine::snapshot::{Marker, Outside, Peer, Snapshot, TurnStatus};
use crate::engine::{Action, DecisionContext, Shortfall, Status, decide};
use crate::flows::AllFlows;
use crate::format::github::{self, Ledger};
use crate::format::launch::Started;
use crate::format::problem::Problem;
use crate::format::schema::near_miss;
use crate::format::settings::Workflow;
use crate::format::state::{Queued, State, Waiting};
use crate::format::text::some_of;
use crate::store::catalog::SpecSource;
use crate::store::history::History;
use crate::store::loop_list::LoopList;
use crate::world::World;
use crate::world::lock;

pub struct Query<'a> {
    pub world: &'a World,
    pub daemon: Option<Started>,
    /// The problems in the files that all loops share.
    pub problems: Vec<Problem>,
    outside: Outside,
}

/// One loop at one moment.
pub struct LoopView {
    pub snapshot: Snapshot,
    pub outside: Outside,
    pub now: Timestamp,
    pub action: Action,
    pub status: Status,
    pub problems: Vec<Problem>,
}

impl LoopView {
    pub fn shortfall(&self) -> Option<Shortfall> {
        let ctx = self.decision_context();
        ctx.flow().shortfall(&ctx)
    }

    /// Whether today's budget keeps every agent from being called.
    pub fn is_out_of_daily_budget(&self) -> bool {
        self.outside.limits.spent_today().exhausts(&self.outside.machine.daily_budget).is_some()
    }

    pub fn decision_context(&self) -> DecisionContext<'_> {
        DecisionContext::new(&self.snapshot, &self.outside, self.now)
    }

    /// The questions that the loop waits on, as (seat, question).
    pub fn questions(&self) -> impl Iterator<Item = (&str, &str)> {
        let asks = self.status.state == State::Waiting(Waiting::Question);
        let retry_states = self.snapshot.loop_state.retry_states.iter().filter(move |_| asks);
        retry_states.filter_map(|(seat, retry_state)| Some((seat.as_str(), retry_state.question()?)))
    }
}

type Specs = BTreeMap<String, SpecSource>;

impl<'a> Query<'a> {
    pub fn new(world: &'a World) -> Self {
        let now = world.now();
        let store = &world.store;
        let mut problems =
            [&store.config(now).problems[..], &store.machine(now).problems, &store.horizons(now).problems]
                .concat();
        problems.extend(store.unread_files(&store.config(now).value));
        if let Some(loss) = LoopList::read(store, &world.host.private_dir).problem()
            && store.specs(&store.config(now).value).is_ok_and(|specs| specs.is_empty())
        {
            problems.push(loss);
        }
        Self { world, daemon: lock::holder(&world.host.private_dir), problems, outside: world.outside() }
    }

    /// Unless a daemon is running, sees loops as a foreground run does: with no wait for typing to end.
    pub fn attended(mut self) -> Self {
        self.outside.attended = self.daemon.is_none();
        self
    }

    /// What went wrong when the daemon last polled GitHub.
    pub fn github_problems(&self) -> Vec<String> {
        let ledger = self.daemon.as_ref().and_then(|_| self.world.store.record::<Ledger>(github::FILE));
        ledger.unwrap_or_default().problems
    }

    pub fn specs(&self) -> Result<Specs> {
        self.world.store.specs(&self.world.store.config(self.world.now()).value)
    }

    pub fn all(&self) -> Result<Vec<LoopView>> {
        let specs = self.specs()?;
        Ok(specs
            .iter()
            .map(|(id, source)| self.isolated(id, source, |snapshot| self.view(snapshot, &specs)))
            .filter(|view| !view.snapshot.is_unborn())
            .collect())
    }

    /// The loop that is named, or else all.
    pub fn chosen(&self, id: Option<&str>) -> Result<Vec<LoopView>> {
        id.map_or_else(|| self.all(), |id| Ok(vec![self.one(id)?]))
    }

    pub fn one(&self, id: &str) -> Result<LoopView> {
        let store = &self.world.store;
        if let Some(source) = store.spec(id, &store.config(self.world.now()).value)? {
            let mut specs = Ok(Specs::new());
            let view = self.isolated(id, &source, |snapshot| {
                if cares_for_others(&snapshot) {
                    specs = self.specs();
                }
                self.view(snapshot, specs.as_ref().unwrap_or(&Specs::new()))
            });
            return specs.map(|_| view);
        }
        let specs = self.specs()?;
        let found = specs
            .get_key_value(id)
            .or_else(|| specs.iter().find(|(_, source)| !id.is_empty() && source.path.ends_with(id)));
        let Some((id, source)) = found else {
            match near_miss(id, specs.keys().map(String::as_str)) {
                Some(near) => bail!("there is no loop `{id}`; did you mean `{near}`?"),
                None if specs.is_empty() => {
                    bail!("there is no loop `{id}`, nor any other; save a spec in .superloop/specs/")
                }
                None => bail!("there is no loop `{id}`; the loops are {}", some_of(specs.keys(), 12)),
            }
        };
        Ok(self.isolated(id, source, |snapshot| self.view(snapshot, &specs)))
    }

    /// Catches a panic while reading one loop, so that the other loops are still shown and this one can be cancelled.
    fn isolated(&self, id: &str, source: &SpecSource, view: impl FnOnce(Snapshot) -> LoopView) -> LoopView {
        catch_unwind(AssertUnwindSafe(|| view(self.read(id, source)))).unwrap_or_else(|payload| {
            let (mut snapshot, now) = (Snapshot::new(id, Arc::new(AllFlows::default())), self.world.now());
            (snapshot.spec.path, snapshot.spec.saved) = (source.path.clone(), Some(Default::default()));
            let status = snapshot.seen.fault.insert(Fault::of_panic(id, &*payload, now)).status.clone();
            LoopView {
                action: Action::Nothing,
                status,
                problems: Vec::new(),
                snapshot,
                outside: self.outside.clone(),
                now,
            }
        })
    }

    fn view(&self, snapshot: Snapshot, specs: &Specs) -> LoopView {
        // Read the loops in `after` only if this loop has yet to begin: afterwards they do not affect its status.
        let mut peers = BTreeMap::new();
        let mut wanted = if snapshot.loop_state.first_work.is_none() {
            snapshot.settings.after.clone()
        } else {
            Vec::new()
        };
        while let Some(other) = wanted.pop() {
            if !peers.contains_key(&other)
                && let Some(source) = specs.get(&other)
            {
                let view = self.decide(self.read(&other, source), BTreeMap::new());
                wanted.extend(view.snapshot.settings.after.iter().cloned());
                peers.insert(other, Peer::of(&view.snapshot, &view.status.state));
            }
        }
        // The construct workflow has to know which ids are taken.
        if snapshot.workflow() == Workflow::Construct {
            specs.keys().for_each(|id| _ = peers.entry(id.clone()).or_default());
        }
        self.decide(snapshot, peers)
    }

    fn read(&self, id: &str, source: &SpecSource) -> Snapshot {
        let (folder, now) = (self.world.store.folder(id), self.world.now());
        let mut history = History::from_checkpoint(&folder);
        let mut snapshot = folder.snapshot(source, &mut history, &*self.world.git, &*self.world.keepers, now);
        let seen = folder.seen().unwrap_or_default();
        snapshot.seen = match self.daemon {
            Some(_) => seen.follow(&snapshot, &self.outside.machine, now),
            // With no daemon there are no timers or retries. Keep a fault only if the loop is inactive or cancelled.
            None => {
                let is_cancelled = snapshot.markers.contains_key(&Marker::Cancel);
                let fault = seen.fault.filter(|fault| is_cancelled || !fault.status.state.is_active());
                Seen { fault, ..Default::default() }
            }
        };
        snapshot
    }

    fn decide(&self, snapshot: Snapshot, peers: BTreeMap<String, Peer>) -> LoopView {
        let (outside, now) = (Outside { peers: Arc::new(peers), ..self.outside.clone() }, self.world.now());
        let ctx = DecisionContext::new(&snapshot, &outside, now);
        let decision = decide(&ctx);
        let (mut status, problems) = decision.standing(&ctx, &snapshot.seen);
        let at_work = snapshot.live.iter().any(|live| live.status == TurnStatus::Running);
        if status.state == State::Running && !at_work {
            let queued = |hint: &str| Status {
                state: State::Queued(Queued::Slot),
                hint: hint.into(),
                ..status.clone()
            };
            if self.daemon.is_none() {
                status =
                    queued("no daemon is running; start one with `superloop daemon`, or use `superloop run`");
            } else if !snapshot.has_begun() {
                status = queued("about to begin");
            }
        }
        if matches!(status.state, State::Stopped(_))
            && snapshot.loop_state.completion.is_none()
            && super::branch::is_behind(&snapshot, &*self.world.git).unwrap_or(false)
        {
            let (base, id) = (snapshot.base(), &snapshot.id);
            status.hint += &format!(". Also {base} has moved on; `superloop sync {id}` brings that in");
        }
        LoopView { action: decision.action, status, problems, snapshot, outside, now }
    }
}

fn cares_for_others(snapshot: &Snapshot) -> bool {
    !snapshot.settings.after.is_empty() || snapshot.workflow() == Workflow::Construct
}
