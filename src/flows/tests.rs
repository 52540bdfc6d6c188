//! What every workflow inherits, through `decide` alone.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::build::tests::honest;
use super::rehearsal::{APPROVAL, COMPLETE, Rehearsal, Reply, logged_out};
use crate::engine::schedule::{Bid, Lane, Share, Slot, share};
use crate::engine::snapshot::{Marker, Peer, TurnStatus};
use crate::engine::{Until, held};
use crate::format::job::{Job, Work};
use crate::format::launch::{End, Exit, FailureKind, Utilisation};
use crate::format::machine::Machine;
use crate::format::problem::Problem;
use crate::format::state::{Queued, State, Stopped, Waiting};
use crate::format::tree::{Oid, WorkspaceKind};
use crate::format::turn::{Ending, Note, Product};
use crate::format::verdict::Word;

fn implementing(job: &Job) -> bool {
    job.role == "implementer"
}

fn failing(kind: FailureKind, resets_at: Option<Timestamp>) -> impl Fn(&Job, &mut Reply) {
    move |_, reply| reply.fail(kind, resets_at)
}

fn runners(it: &Rehearsal) -> Vec<&str> {
    it.briefings.iter().filter_map(|(job, _)| Some(job.assignment()?.cast.runner.as_str())).collect()
}

#[test]
fn a_usage_limit_is_waited_out_and_costs_no_iteration() {
    let mut it = Rehearsal::new("max_iterations: 1");
    for _ in 0..5 {
        let reset = it.now + SignedDuration::from_hours(5);
        let status = it.play(failing(FailureKind::UsageLimit, Some(reset)));
        assert_eq!((status.state, status.until), (State::Waiting(Waiting::UsageLimit), Until::Time(reset)));
        it.now = reset;
    }
    assert_eq!(it.play(honest).state, COMPLETE);
}

#[test]
fn a_fallback_serves_until_the_reset() {
    let mut it = Rehearsal::new("runner: spare");
    let reset = it.now + SignedDuration::from_hours(1);
    it.play_until(implementing, |job, reply| match job.assignment() {
        Some(assignment) if assignment.cast.runner == "spare" => {
            reply.fail(FailureKind::UsageLimit, Some(reset))
        }
        _ => honest(job, reply),
    });
    it.now = reset;
    it.play(honest);
    assert_eq!(runners(&it), ["spare", "main", "main", "spare", "spare"]);
}

#[test]
fn a_nearly_spent_subscription_blocks_before_the_next_call() {
    let mut it = Rehearsal::new("");
    let resets_at = Some(it.now + SignedDuration::from_hours(1));
    let status = it.play(|job, reply| {
        (honest(job, reply), reply.delivery.utilisation = Some(Utilisation { percent: 96.0, resets_at })).0
    });
    assert_eq!((status.state, it.played().as_str()), (State::Waiting(Waiting::UsageLimit), "planner"));

    let mut it = Rehearsal::new("usage_check: {command: [quota]}");
    let status = it.play(|_, reply| {
        reply.product = Some(Product::Utilisation(Utilisation { percent: 99.0, resets_at }))
    });
    assert_eq!((status.state, it.played().as_str()), (State::Waiting(Waiting::UsageLimit), "usage_check"));
}

#[test]
fn failures_back_off_then_stop_until_any_edit() {
    let mut it = Rehearsal::new("");
    for _ in 0..2 {
        let status = it.play(failing(FailureKind::Overloaded, None));
        assert_eq!(status.state, State::Waiting(Waiting::Backoff));
        let Until::Time(due) = status.until else { panic!("{status:?}") };
        it.now = due;
    }
    assert_eq!(it.play(failing(FailureKind::Overloaded, None)).state, State::Stopped(Stopped::RunnerFailed));
    assert_eq!(it.pass_seconds(100_000).play(honest).state, State::Stopped(Stopped::RunnerFailed));
    assert_eq!(it.note("try again").play(honest).state, COMPLETE);
    assert_eq!(it.snapshot.loop_state.iteration, 1);
}

#[test]
fn a_login_failure_waits_for_a_person() {
    let mut it = Rehearsal::new("");
    let status = it.play(failing(FailureKind::Login, None));
    assert_eq!(status.state, State::Waiting(Waiting::Login));
    assert!(status.hint.contains("log in to main"), "{}", status.hint);
    assert_eq!(it.mark(Marker::Start, "").play(honest).state, COMPLETE);
}

#[test]
fn a_failed_setup_spawns_no_agent_and_a_note_releases_it_once() {
    let mut it = Rehearsal::new("setup: make deps");
    assert_eq!(it.play(failing(FailureKind::Unknown, None)).state, State::Stopped(Stopped::SetupFailed));
    assert_eq!(
        it.note("mended").play(failing(FailureKind::Unknown, None)).state,
        State::Stopped(Stopped::SetupFailed)
    );
    assert_eq!(it.played(), "setup person setup");
}

#[test]
fn a_note_that_was_delivered_releases_the_loop_when_it_is_left_again() {
    let note = Note { name: "note.md".into(), text: "try again".into() };
    let mut it = Rehearsal::new("");
    it.play(logged_out);
    it.snapshot.inbox.push(note.clone());
    assert_eq!(it.play(logged_out).state, State::Waiting(Waiting::Login));
    assert_eq!(it.played(), "planner person planner");
    it.snapshot.inbox.push(note);
    assert_eq!(it.play(honest).state, COMPLETE);
}

#[test]
fn a_productive_time_out_is_no_failure_and_the_next_prompt_says_so() {
    let (mut it, mut tries) = (Rehearsal::new("retry: {attempts: 1}"), 0);
    let status = it.play(|job, reply| {
        honest(job, reply);
        if implementing(job) {
            tries += 1;
            (reply.ending, reply.code) = (Ending::TimedOut, Some(tries.to_string()));
        }
    });
    assert_eq!((status.state, tries), (COMPLETE, 3));
    assert!(it.prompt("implementer").contains("interrupted"));
}

#[test]
fn a_question_waits_for_a_note_and_the_role_hears_both() {
    let mut it = Rehearsal::new("");
    let status = it.play(|_, reply| reply.ending = Ending::Asked { question: "Which database?".into() });
    assert_eq!((status.state, it.played().as_str()), (State::Waiting(Waiting::Question), "planner"));
    assert_eq!(it.note("Postgres.").play(honest).state, COMPLETE);
    assert!(it.prompt("planner").contains("Which database?") && it.prompt("planner").contains("Postgres."));
    assert!(it.prompt("implementer").contains("An earlier turn asked:\n\n> Which database?"));
    assert!(it.prompt("implementer").contains("Postgres."));
}

#[test]
fn an_approval_is_no_credit_for_a_loop_that_is_reopened() {
    let costly =
        |job: &Job, reply: &mut Reply| (honest(job, reply), reply.delivery.usage.cost_usd = Some(0.3)).0;
    let mut it = Rehearsal::new("{budget: {usd: 1}, approval: {enabled: true}}");
    assert_eq!(it.play(costly).state, APPROVAL);
    assert_eq!(it.says(Word::Done).play(costly).state, COMPLETE);
    let calls = runners(&it).len();
    it.tasks("- [ ] One more\n");
    assert_eq!((it.play(costly).state, runners(&it).len()), (State::Stopped(Stopped::Budget), calls));
}

#[test]
fn budgets_stop_the_next_call() {
    let costly =
        |job: &Job, reply: &mut Reply| (honest(job, reply), reply.delivery.usage.cost_usd = Some(0.6)).0;
    let mut it = Rehearsal::new("budget: {usd: 1}");
    assert_eq!((it.play(costly).state, runners(&it).len()), (State::Stopped(Stopped::Budget), 2));
    assert_eq!(it.settings("budget: {usd: 5}").play(costly).state, COMPLETE);

    let mut it = Rehearsal::new("");
    Arc::make_mut(&mut it.outside.machine).daily_budget.usd = Some(1.5);
    let status = it.play(costly);
    assert_eq!(
        (status.state, status.until),
        (State::Stopped(Stopped::Budget), Until::Time("2030-01-05T00:00:00Z".parse().unwrap()))
    );
    assert_eq!(it.pass_seconds(86_400).play(costly).state, COMPLETE);
}

#[test]
fn pause_lets_the_turn_finish_and_cancel_does_not() {
    for (marker, text, state, ending) in [
        (Marker::Pause, "", State::Paused, Ending::Done),
        (Marker::Pause, "lunch\n--now\n", State::Paused, Ending::Stopped),
        (Marker::Cancel, "", State::Stopped(Stopped::Cancelled), Ending::Stopped),
    ] {
        let mut it = Rehearsal::new("");
        it.play_until(implementing, honest);
        assert_eq!(it.mark(marker, text).play(honest).state, state);
        assert_eq!((it.played().as_str(), &it.turns[1].outcome.ending), ("planner implementer", &ending));
        it.snapshot.markers.clear();
        assert_eq!(it.play(honest).state, COMPLETE);
    }
}

#[test]
fn a_bar_lowered_during_a_turn_is_held_until_accepted_or_put_back() {
    type Edit = fn(&mut Rehearsal);
    let (settings, spec) = ("protect: [tests]\napproval: false", "- AC-1: one\n- AC-2: two");
    let lowerings: [Edit; 6] = [
        |it| _ = it.settings("protect: [tests]\ntests: {commands: ['true']}"),
        |it| _ = it.settings("protect: [tests]\ntests: {mode: disabled}"),
        |it| _ = it.settings("protect: [tests]\ncoverage: false"),
        |it| _ = it.settings(""),
        |it| _ = it.spec("- AC-1: one"),
        |it| _ = it.says(Word::Done),
    ];
    for (index, lower) in lowerings.into_iter().enumerate() {
        for put_back in [false, true] {
            let mut it = Rehearsal::new(settings);
            it.spec(spec).play_until(implementing, honest);
            lower(&mut it);
            assert_eq!(it.play(honest).state, State::Waiting(Waiting::Held), "{index}");
            if put_back {
                it.settings(settings).spec(spec).snapshot.verdict = None;
            } else {
                it.mark(Marker::Accept, "");
            }
            assert!(it.play(honest).state.is_complete(), "{index}");
        }
    }
}

#[test]
fn during_a_turn_only_an_accept_that_names_the_change_counts() {
    let mut it = Rehearsal::new("protect: [tests]");
    it.play_until(implementing, honest);
    it.settings("").mark(Marker::Accept, "");
    assert_eq!(it.play(honest).state, State::Waiting(Waiting::Held));

    let mut it = Rehearsal::new("protect: [tests]");
    it.play_until(implementing, honest);
    let acceptance = held::acceptance(&it.settings("").decision_context().requirements.held);
    assert_eq!(it.mark(Marker::Accept, &acceptance).play(honest).state, COMPLETE);
}

#[test]
fn switching_the_sandbox_on_releases_nothing_that_an_unconfined_turn_did() {
    let mut it = Rehearsal::new("protect: [tests]");
    it.play_until(implementing, honest);
    Arc::make_mut(&mut it.settings("").outside.machine).sandbox.enabled = true;
    assert_eq!(it.play(honest).state, State::Waiting(Waiting::Held));
}

#[test]
fn a_bar_lowered_between_turns_applies_at_once() {
    let mut it = Rehearsal::new("approval: true");
    it.play(honest);
    assert_eq!(it.settings("").play(honest).state, COMPLETE);
}

#[test]
fn a_draft_waits_for_start() {
    let mut it = Rehearsal::new("draft: true");
    assert_eq!(it.play(honest).state, State::Queued(Queued::Draft));
    assert_eq!(it.mark(Marker::Start, "").play(honest).state, COMPLETE);
}

#[test]
fn a_spec_that_changes_during_the_first_planner_turn_ends_it_and_waits_for_quiet() {
    let mut it = Rehearsal::new("");
    let observe = |it: &mut Rehearsal| {
        it.snapshot.seen = it.snapshot.seen.follow(&it.snapshot, &it.outside.machine, it.now)
    };
    observe(&mut it);
    assert_eq!(it.play(honest).state, State::Queued(Queued::Typing));
    it.pass_seconds(1).play_until(|_| true, honest);
    observe(it.spec("Do it better."));
    assert_eq!(
        (it.play(honest).state, &it.turns[0].outcome.ending),
        (State::Queued(Queued::Typing), &Ending::Stopped)
    );
    assert_eq!(it.pass_seconds(50).play(honest).state, State::Queued(Queued::Typing));
    assert_eq!(it.pass_seconds(10).play(honest).state, COMPLETE);
}

#[test]
fn after_waits_and_a_cycle_or_an_unknown_loop_is_a_problem() {
    let with = |peer: Option<Peer>| {
        let mut it = Rehearsal::new("after: [b]");
        it.outside.peers = Arc::new(peer.map(|peer| ("b".to_owned(), peer)).into_iter().collect());
        it.play(honest)
    };
    assert_eq!(with(Some(Peer::default())).state, State::Queued(Queued::After));
    assert_eq!(with(Some(Peer { complete: true, ..Peer::default() })).state, COMPLETE);
    assert!(with(Some(Peer { after: vec!["a".into()], ..Peer::default() })).hint.contains("a -> b -> a"));
    assert_eq!(with(None).state, State::Invalid("a.md".into()));
}

#[test]
fn a_conflict_goes_to_the_implementer_once_and_then_waits() {
    for (resolved, state, tail) in [
        (true, COMPLETE, "sync implementer conflicts tests reviewer land close"),
        (false, State::Waiting(Waiting::Conflict), "sync implementer conflicts retreat close"),
    ] {
        let mut it = Rehearsal::new("git: {on_complete: merge}");
        let status = it.play(|job, reply| match job.work {
            Work::Sync => {
                (reply.code, reply.product) = (
                    Some("merged".into()),
                    Some(Product::Synced {
                        base: Some(Oid("main".into())),
                        conflicts: vec!["f".into()],
                        remote: None,
                    }),
                )
            }
            Work::CheckConflicts if !resolved => {
                reply.product = Some(Product::Unresolved { paths: vec!["f".into()] })
            }
            Work::Agent(_) if job.mark.phase.is_some() && job.role == "implementer" => {
                reply.code = Some("resolved".into())
            }
            _ => honest(job, reply),
        });
        assert_eq!(status.state, state);
        assert!(it.played().ends_with(tail), "{}", it.played());
    }
}

#[test]
fn slots_go_by_priority_and_a_lane_to_whoever_is_in_it() {
    let wants = |priority, slot| Bid { priority, wants: vec![slot], ..Bid::default() };
    let in_place = |bid: Bid, in_lane| Bid { lane: Some(Lane::Checkout), in_lane, ..bid };
    let bids = [
        ("running", Bid { holds: vec![Slot::Agent, Slot::Gate], ..Bid::default() }),
        ("low", wants(0, Slot::Agent)),
        ("high", wants(5, Slot::Agent)),
        ("gate", wants(9, Slot::Gate)),
        ("second in place", in_place(wants(9, Slot::Agent), false)),
        ("first in place", in_place(wants(0, Slot::Free), true)),
    ];
    let shares = share(bids.iter().map(|(id, bid)| (*id, bid)), &Machine::default());
    let granted: Vec<_> =
        shares.iter().filter(|(_, share)| matches!(share, Share::Granted(_))).map(|(id, _)| *id).collect();
    assert_eq!((granted, shares.len()), (vec!["high", "first in place"], 5));
}

#[test]
fn an_invalid_loop_keeps_the_checkout_until_its_turn_is_taken_up() {
    let mut it = Rehearsal::new("");
    it.snapshot.git_state.as_mut().unwrap().workspace.kind = WorkspaceKind::InPlace;
    it.play_until(implementing, honest);
    it.snapshot.live[0].status = TurnStatus::Ended(Some(Arc::new(Exit::without_runs(End::Finished, it.now))));
    it.snapshot.problems.push(Problem::error("a.md", 1, "the spec is missing", "put it back"));

    let bid = Bid::of(&it.decision_context(), &it.decide());
    assert_eq!((bid.lane, bid.in_lane), (Some(Lane::Checkout), true));
}

#[test]
fn a_hand_edit_never_starts_a_turn_beside_a_running_one() {
    type Edit = fn(&mut Rehearsal);
    let edits: [Edit; 3] = [
        |it| _ = it.says(Word::Continue),
        |it| _ = it.settings("roles: [planner, tester, reviewer]"),
        |it| _ = it.settings("setup: make deps"),
    ];
    for edit in edits {
        let mut it = Rehearsal::new("");
        it.play_until(implementing, honest);
        edit(&mut it);
        it.play_until(|job| job.role != "person", honest);
        assert_eq!(it.snapshot.live.len(), 1, "{}", it.played());
    }
}
