//! The construct workflow, through `decide` alone.

use super::DRAFT;
use crate::engine::snapshot::Marker;
use crate::flows::rehearsal::{APPROVAL, Rehearsal, Reply};
use crate::format::job::Job;
use crate::format::state::{Stage, State, Stopped, Waiting};
use crate::format::turn::Ending;
use crate::format::verdict::Word;

const GOOD: &str = "---\nid: login\npriority: 2\n---\n# Login\n\n## Acceptance Criteria\n\n\
    - AC-1: Given a user, when they log in, then `/home` returns 200\n\n## Out of Scope\n\n- Signing up\n";

fn constructor(draft: &str) -> impl Fn(&Job, &mut Reply) {
    move |job, reply| {
        reply.delivery.outputs.insert(DRAFT.into(), draft.into());
        if job.mark.stage == Some(Stage::Interview) {
            reply.ending = Ending::Asked { question: "Which store?".into() };
        }
    }
}

fn at_approval(draft: &str) -> Rehearsal {
    let mut it = Rehearsal::new("workflow: construct");
    it.play(constructor(draft));
    assert_eq!(it.note("Finalize.").play(constructor(draft)).state, APPROVAL);
    it
}

#[test]
fn only_the_person_ends_the_questions_and_every_answer_is_remembered() {
    let mut it = Rehearsal::new("workflow: construct");
    it.play(constructor(GOOD));
    for round in 0..30 {
        assert_eq!(
            it.note(&format!("Answer {round}: not done yet")).play(constructor(GOOD)).state,
            State::Waiting(Waiting::Question)
        );
    }
    let eager = |_: &Job, reply: &mut Reply| _ = reply.delivery.outputs.insert(DRAFT.into(), GOOD.into());
    assert_eq!(it.note("More.").play(eager).state, State::Waiting(Waiting::Question));
    assert_eq!(it.says(Word::Done).play(eager).state, State::Waiting(Waiting::Question));
    assert!(it.published.is_empty());
    assert_eq!(it.note("done").play(eager).state, APPROVAL);
    assert!(
        it.prompt("constructor").contains("Answer 0:") && it.prompt("constructor").contains("Answer 29:")
    );
}

#[test]
fn approval_saves_the_persons_edit_as_a_draft_under_their_id() {
    let mut it = at_approval(GOOD);
    assert_eq!(it.note("Shorter.").play(constructor(GOOD)).state, APPROVAL);
    it.save(DRAFT, &GOOD.replace("id: login", "id: ../Sign In")).says(Word::Done);
    assert!(it.play(constructor(GOOD)).state.is_complete());
    assert!(
        it.published["specs/sign-in.md"].starts_with("---\ndraft: true\npriority: 2\n---\n# Login"),
        "{:?}",
        it.published
    );
}

#[test]
fn findings_go_back_once_and_a_runner_that_is_not_installed_blocks() {
    let draft = "---\nrunner: codex\n---\n# Login\n\nMake it nice.\n";
    let mut it = at_approval(draft);
    assert_eq!(it.played(), "constructor constructor constructor");
    assert!(it.prompt("constructor").contains("`codex` is not installed"));
    assert_eq!(it.says(Word::Done).play(constructor(draft)).state, APPROVAL);
    assert!(it.published.keys().all(|path| path == DRAFT));
}

#[test]
fn mending_a_draft_whose_approval_was_refused_approves_nothing() {
    let draft = "---\nrunner: codex\n---\n# Login\n\nMake it nice.\n";
    let mut it = at_approval(draft);
    it.says(Word::Done).play(constructor(draft));
    assert_eq!(it.save(DRAFT, GOOD).play(constructor(draft)).state, APPROVAL);
    assert!(it.says(Word::Done).play(constructor(draft)).state.is_complete());
}

#[test]
fn a_rejection_buys_one_more_draft_and_no_more() {
    let costly = |job: &Job, reply: &mut Reply| {
        constructor(GOOD)(job, reply);
        reply.delivery.usage.cost_usd = Some(2.0);
    };
    let mut it = at_approval(GOOD);
    it.settings("{workflow: construct, budget: {usd: 1}}").note("Shorter.").play(costly);
    let rejected = it.says(Word::Continue).play(costly);
    assert_eq!(rejected.state, APPROVAL);
    assert_eq!(it.note("Longer.").play(costly).state, State::Stopped(Stopped::Budget));
}

#[test]
fn a_taken_id_is_never_overwritten() {
    let mut it = at_approval(&GOOD.replace("id: login", "id: a"));
    it.says(Word::Done).play(constructor(GOOD));
    assert!(it.published.contains_key("specs/a-2.md"));
}

#[test]
fn abort_writes_no_spec() {
    let mut it = at_approval(GOOD);
    it.note("ABORT!").play(constructor(GOOD));
    assert_eq!(it.published.keys().collect::<Vec<_>>(), ["cancel", DRAFT]);
    assert_eq!(it.mark(Marker::Cancel, "").play(constructor(GOOD)).state, State::Stopped(Stopped::Cancelled));
}

#[test]
fn a_hand_edit_to_the_draft_starts_no_turn_and_survives_a_running_one() {
    let mut it = at_approval(GOOD);
    let (played, mine) = (it.played(), format!("{GOOD}- TODO: purple\n"));
    it.save(DRAFT, &mine).play(constructor(GOOD));
    assert_eq!(it.played(), played);

    it.save(DRAFT, GOOD).note("Rename it.").play_until(|job| job.role == "constructor", constructor(GOOD));
    it.save(DRAFT, &mine).play(constructor(&GOOD.replace("# Login", "# Sign in")));
    assert_eq!(it.published[DRAFT], mine.replace("# Login", "# Sign in"));
}
