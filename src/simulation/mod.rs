//! A seeded simulation of the real fleet, decisions and store, over files, git and keepers in memory.
//!
//! A run is a storm of crashes, power cuts, dead keepers, full disks, lost events, bad turns and hand edits,
//! any of which can fall between two effects. Then a person does what each loop asks for, until all are complete.
//! A ledger of what really happened holds the engine to its promises throughout.
//!
//! `SUPERLOOP_SEED` (the first) and `SUPERLOOP_RUNS` steer the long mode. One run alone prints its story:
//!
//! ```text
//! SUPERLOOP_SEED=17 SUPERLOOP_RUNS=1 cargo test --lib simulation::long -- --ignored --nocapture
//! ```

mod agents;
mod disk;
mod files;
mod git;
mod keepers;
mod person;
mod promises;
mod reality;
mod run;
mod scenario;
mod tasks;

use std::ops::Range;

use self::promises::{Broken, Promise};
use self::reality::{Bug, Reality};
use self::run::Run;
use self::scenario::{SCENARIOS, Scenario};

fn scenario_of(seed: u64) -> &'static Scenario {
    &SCENARIOS[(seed % SCENARIOS.len() as u64) as usize]
}

fn simulate(seed: u64, bug: Option<Bug>) -> Option<Broken> {
    Run::new(Reality::new(seed, scenario_of(seed), bug)).finish().reality().broken.take()
}

fn story(seed: u64) -> String {
    let mut reality = Reality::new(seed, scenario_of(seed), None);
    reality.trace = Some(vec![format!("{}: {:?}", reality.scenario.name, reality.weather)]);
    let lines = Run::new(reality).finish().reality().trace.take().unwrap_or_default();
    lines.join("\n").replace("/repo/.superloop/loops/", "")
}

/// Runs these seeds on every core.
fn assert_promises_hold(seeds: Range<u64>) {
    let next = std::sync::Mutex::new(seeds);
    let work = || {
        let seeds = std::iter::from_fn(|| next.lock().unwrap().next());
        seeds.filter_map(|seed| Some((seed, simulate(seed, None)?))).collect::<Vec<_>>()
    };
    let mut failures: Vec<_> = std::thread::scope(|scope| {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let workers: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    failures.sort_by_key(|(seed, _)| *seed);
    let line = |(seed, Broken(promise, what)): &(u64, Broken)| {
        format!("seed {seed} ({}): {promise:?}: {what:.300}\n", scenario_of(*seed).name)
    };
    assert!(
        failures.is_empty(),
        "{} runs broke a promise:\n{}",
        failures.len(),
        failures.iter().take(50).map(line).collect::<String>()
    );
}

#[test]
fn the_five_promises_hold_through_any_storm() {
    assert_promises_hold(0..150);
}

#[test]
#[ignore = "needs minutes"]
fn long() {
    let number = |name, default| std::env::var(name).map_or(default, |value| value.parse().expect(name));
    let (first, runs) = (number("SUPERLOOP_SEED", fastrand::u64(..1 << 40)), number("SUPERLOOP_RUNS", 2000));
    println!("{}", if runs == 1 { story(first) } else { format!("{runs} runs from seed {first}") });
    assert_promises_hold(first..first + runs);
}

#[test]
fn a_seed_tells_the_same_story_every_time() {
    for seed in 0..SCENARIOS.len() as u64 {
        assert_eq!(story(seed), story(seed));
    }
}

#[test]
fn planted_bugs_are_caught() {
    for (bug, promise) in [
        (Bug::NothingIsSynced, Promise::NoSilentIdling),
        (Bug::RedGateExitsZero, Promise::DoneMeansChecked),
        (Bug::SwapIsNotAtomic, Promise::NoEditIsLost),
        (Bug::KeeperStartsTwice, Promise::NoTurnIsLostOrRepeated),
        (Bug::BurialSparesLeftovers, Promise::NoTurnIsLostOrRepeated),
        (Bug::KeeperEndsUnheard, Promise::NoSilentIdling),
    ] {
        let catches = |seed| {
            simulate(seed, Some(bug)).is_some_and(|broken| broken.0 == promise)
                && simulate(seed, None).is_none()
        };
        let seed = (0..300).find(|seed| catches(*seed));
        println!("{bug:?} is caught by seed {}", seed.unwrap_or_else(|| panic!("{bug:?} goes unnoticed")));
    }
}
