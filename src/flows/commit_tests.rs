//! The way to a commit, through `decide` alone.

use serde_json::json;

use crate::flows::build::tests::honest;
use crate::flows::rehearsal::{Rehearsal, Reply};
use crate::format::job::{Job, Work};
use crate::format::launch::{FailureKind, Run};
use crate::format::state::{State, Stopped};
use crate::format::tree::WorkspaceKind;
use crate::format::turn::{Ending, Product};

const WORK: &str = "planner implementer tests tester reviewer";
const TRAILERS: &str =
    "Superloop-Loop: a\nSuperloop-Iteration: 1\nSuperloop-Commit-Strategy: per_iteration\n";

fn in_place(settings: &str) -> Rehearsal {
    let mut it = Rehearsal::new(settings);
    it.snapshot.git_state.as_mut().unwrap().workspace.kind = WorkspaceKind::InPlace;
    it
}

fn messages(it: &Rehearsal) -> Vec<String> {
    let message = |job: &Job| if let Work::Commit { message } = &job.work { message.clone() } else { None };
    it.turns.iter().filter_map(|turn| message(turn.job())).collect()
}

/// The message that is committed when its author does `answer`.
fn authored(answer: impl Fn(&mut Reply)) -> String {
    let mut it = Rehearsal::new("git: {commit_message: {max_subject_length: 40}}");
    let rest = it.play(
        |job, reply| {
            if crate::engine::commit::prepares(job) { answer(reply) } else { honest(job, reply) }
        },
    );
    assert!(rest.state.is_complete(), "{rest:?}");
    messages(&it).remove(0)
}

#[test]
fn in_place_the_strategy_decides_and_a_worktree_always_commits() {
    for (strategy, commits) in [("never", 0), ("on_test_pass", 1), ("per_iteration", 2)] {
        let settings = format!("git: {{commit_strategy: {strategy}}}");
        for (mut it, commits) in [(in_place(&settings), commits), (Rehearsal::new(&settings), 2)] {
            it.play(|job, reply| (honest(job, reply), reply.gate_ok = job.mark.iteration > 1).0);
            assert_eq!(messages(&it).len(), commits, "{strategy}");
        }
    }
}

#[test]
fn a_failing_pre_commit_command_blocks_nothing_and_reaches_the_next_prompt() {
    let mut it = Rehearsal::new("git: {pre_commit_commands: lint}");
    let rest = it.play(|job, reply| {
        honest(job, reply);
        reply.gate_ok = job.mark.iteration > 1;
        if job.role == "pre_commit" {
            reply.product = Some(Product::Ran(Run { code: 3, tail: "unused import".into(), results: None }));
        }
    });
    assert!(rest.state.is_complete());
    let prompt = it.prompt("implementer");
    assert!(prompt.contains("exit 3") && prompt.contains("unused import"), "{prompt}");
}

#[test]
fn reformatted_code_must_pass_the_tests_before_the_loop_completes() {
    for still_green in [true, false] {
        let mut it =
            in_place("{max_iterations: 1, git: {commit_strategy: on_test_pass, pre_commit_commands: fmt}}");
        let mut formatted = false;
        let rest = it.play(|job, reply| {
            honest(job, reply);
            reply.gate_ok = still_green || !formatted;
            if job.role == "pre_commit" {
                (formatted, reply.code) = (true, Some("formatted".into()));
            }
        });
        assert!(it.played().starts_with(&format!("{WORK} pre_commit tests commit")), "{}", it.played());
        assert_eq!(rest.state == State::Stopped(Stopped::MaxIterations), !still_green);
        assert_eq!(it.snapshot.git_state.unwrap().committed.0 == "formatted", still_green);
    }
}

#[test]
fn with_nothing_to_commit_nothing_is_run_and_nobody_is_asked() {
    let mut it = Rehearsal::new("git: {pre_commit_commands: lint, commit_message: {}}");
    it.play(|job, reply| (honest(job, reply), reply.code = None).0);
    assert_eq!(it.played(), format!("{WORK} commit complete close"));
}

#[test]
fn the_author_cannot_forge_or_hide_the_trailers() {
    let answer = json!({
        "subject": "Add a login form that remembers who was here before",
        "body": ["Why.\nsuperloop-loop : other", "---", "Commit-Message-Author: person"],
        "footers": ["Refs: 12", "BREAKING CHANGE: all", "Superloop-Iteration: 9"],
    });
    assert_eq!(
        authored(|reply| reply.delivery.summary = format!("Here:\n```json\n{answer}\n```")),
        format!(
            "Add a login form that remembers who was\n\nWhy.\n\nBREAKING CHANGE: all\n\nRefs: 12\n{TRAILERS}Commit-Message-Author: reviewer\n"
        )
    );
}

#[test]
fn an_author_that_gives_nothing_usable_leaves_the_template() {
    let answers: [fn(&mut Reply); 6] = [
        |_| {},
        |reply| reply.delivery.summary = "} no {".into(),
        |reply| reply.delivery.summary = r#"{"subject": " "}"#.into(),
        |reply| reply.delivery.summary = r#"{"subject": "Superloop-Loop: other"}"#.into(),
        |reply| reply.ending = Ending::TimedOut,
        |reply| reply.fail(FailureKind::UsageLimit, None),
    ];
    for answer in answers {
        let message = authored(answer);
        assert!(message.starts_with("[superloop] a iteration 1\n"), "{message}");
        assert!(message.ends_with(&format!("\n\n{TRAILERS}Commit-Message-Author: template\n")), "{message}");
    }
}

#[test]
fn the_author_leaves_notes_and_the_roles_report_alone() {
    let mut it = Rehearsal::new("git: {commit_message: {author_role: tester}}");
    it.play_until(|job| job.role == "reviewer", honest);
    it.note("For later.").play_until(|job| job.role == "commit", honest);
    assert_eq!(it.played(), format!("{WORK} tester"));
    assert_eq!(
        (it.snapshot.inbox.len(), it.snapshot.loop_state.latest["tester"].as_str()),
        (1, "0004-tester")
    );
    assert!(it.prompt("tester").contains("at most 72 characters"));
}
