//! A seeded simulation of the real controller, decisions and store, over files, git and keepers in memory.
//!
//! A run is a storm of crashes, power cuts, dead keepers, full disks, lost events, bad turns and hand edits,
//! any of which can fall between two effects. A whole run goes on, with a person doing what each loop asks for,
//! until all are complete. Short runs branch off at each of its turns, and put the way to the next one through a fiercer storm.
//! A ledger of what really happened holds the engine to its promises throughout.
//!
//! `SUPERLOOP_SEED` (the first) and `SUPERLOOP_SEEDS` steer the long mode. One seed alone prints its story:
//!
//! ```text
//! SUPERLOOP_SEED=17 SUPERLOOP_SEEDS=1 cargo test --lib simulation::long -- --ignored --nocapture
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
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use self::promises::{Broken, Promise};
use self::reality::{Bug, Reality};
use self::run::Run;
use self::scenario::{SCENARIOS, Scenario};

fn scenario_of(seed: u64) -> &'static Scenario {
    &SCENARIOS[(seed % SCENARIOS.len() as u64) as usize]
}

/// From each turn of a whole run.
const SHORT_RUNS: u64 = 4;

/// Plays a seed's runs. Gives their number, and the first that broke a promise or else the whole one.
fn simulate(seed: u64, bug: Option<Bug>, traced: bool) -> (usize, Reality) {
    let mut reality = Reality::new(seed, scenario_of(seed), bug);
    reality.trace = traced.then(|| vec![format!("{}: {:?}", reality.scenario.name, reality.weather)]);
    let mut whole = Run::new(reality);
    let end = whole.finish().clone();
    let moments = whole.moments.iter().filter(|_| end.broken.is_none());
    let mut forks = moments.flat_map(|moment| (0..SHORT_RUNS).map(move |_| moment)).zip(seed << 16..);
    let mut runs = 1;
    let broken = forks.find_map(|(moment, seed)| {
        runs += 1;
        let mut run = Run::short(moment.fork(seed));
        let end = run.finish();
        end.broken.is_some().then(|| end.clone())
    });
    (runs, broken.unwrap_or(end))
}

fn story(seed: u64) -> String {
    simulate(seed, None, true).1.trace.unwrap_or_default().join("\n").replace("/repo/.superloop/loops/", "")
}

/// Plays these seeds on every core, and gives the number of runs.
fn assert_promises_hold(seeds: Range<u64>) -> usize {
    let (next, runs) = (Mutex::new(seeds), AtomicUsize::new(0));
    let play = |seed| {
        let (played, end) = simulate(seed, None, false);
        runs.fetch_add(played, Ordering::Relaxed);
        Some((seed, end.broken?))
    };
    let work = || std::iter::from_fn(|| next.lock().unwrap().next()).filter_map(play).collect::<Vec<_>>();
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
        "{} seeds broke a promise:\n{}",
        failures.len(),
        failures.iter().take(50).map(line).collect::<String>()
    );
    runs.into_inner()
}

#[test]
fn the_five_promises_hold_through_any_storm() {
    let runs = assert_promises_hold(0..70);
    println!("{runs} runs");
    assert!(runs >= 2000);
}

#[test]
#[ignore = "needs minutes"]
fn long() {
    let number = |name, default| std::env::var(name).map_or(default, |value| value.parse().expect(name));
    let (first, seeds) =
        (number("SUPERLOOP_SEED", fastrand::u64(..1 << 40)), number("SUPERLOOP_SEEDS", 1000));
    println!("{}", if seeds == 1 { story(first) } else { format!("{seeds} seeds from {first}") });
    println!("{} runs", assert_promises_hold(first..first + seeds));
}

#[test]
fn a_seed_tells_the_same_story_every_time() {
    for seed in [2, 5] {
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
        (Bug::ReapingSparesLeftovers, Promise::NoTurnIsLostOrRepeated),
        (Bug::KeeperEndsUnheard, Promise::NoSilentIdling),
    ] {
        let catches = |seed| {
            simulate(seed, Some(bug), false).1.broken.is_some_and(|broken| broken.0 == promise)
                && simulate(seed, None, false).1.broken.is_none()
        };
        let seed = (0..300).find(|seed| catches(*seed));
        println!("{bug:?} is caught by seed {}", seed.unwrap_or_else(|| panic!("{bug:?} goes unnoticed")));
    }
}
