//! Long context, through `decide` alone.

use serde_json::Value;

use super::{citations, context};
use crate::engine::snapshot::Marker;
use crate::flows::build::tests::honest;
use crate::flows::rehearsal::{Rehearsal, Reply};
use crate::format::extent::Extent;
use crate::format::job::{Job, Work};
use crate::format::settings::RlmsThresholds;
use crate::format::state::{State, Stopped};
use crate::format::turn::{Ending, Product};

fn file(path: &str, lines: u64, bytes: u64) -> Extent {
    Extent { path: path.into(), lines, bytes, has_keyword: false }
}

/// Only the implementer gets a digest.
fn digesting(keys: &str) -> Rehearsal {
    Rehearsal::new(&format!(
        "rlms: {{enabled: true, roles: {{planner: false, tester: false, reviewer: false}}, {keys}}}"
    ))
}

/// The code is one file of `lines` lines, and each reader says `digest`.
fn script(lines: u64, digest: &str) -> impl FnMut(&Job, &mut Reply) {
    move |job, reply| match &job.work {
        Work::Measure(_) => {
            reply.product = Some(Product::Measured { files: vec![file("src/a.rs", lines, lines * 30)] })
        }
        _ if job.role == "reader" => reply.delivery.summary = digest.into(),
        _ => honest(job, reply),
    }
}

fn readers(it: &Rehearsal) -> usize {
    it.played().matches("reader").count()
}

fn result(it: &Rehearsal) -> Value {
    serde_json::from_str(&it.published["rlms/iter-1/implementer/result.json"]).unwrap()
}

#[test]
fn size_keyword_and_force_flags_decide_whether_to_digest() {
    let (plain, asking) = ("Do it.", "Do it. RLMS_REQUEST");
    for (keys, spec, lines, digested) in [
        ("", plain, 10, false),
        ("", plain, 3000, true),
        ("", asking, 10, true),
        ("auto: {max_estimated_tokens: 50}", plain, 10, true),
        ("auto: {max_files: 2}", plain, 10, true),
        ("mode: auto", asking, 10, false),
        ("mode: requested", plain, 3000, false),
        ("policy: {force_on: true}", plain, 10, true),
        ("policy: {force_on: true, force_off: true}", asking, 3000, false),
    ] {
        let mut it = digesting(keys);
        assert!(it.spec(spec).play(script(lines, "- so (src/a.rs:1)")).state.is_complete());
        assert_eq!(readers(&it) > 0, digested, "{keys} {spec} {lines}");
        assert_eq!(it.prompt("implementer").contains("src/a.rs:1"), digested);
        assert!(!it.prompt("tester").contains("src/a.rs:1"));
    }
}

#[test]
fn readers_keep_within_the_limits() {
    for (limits, turns, combines) in
        [("", 8, true), ("max_depth: 1", 7, false), ("max_steps: 4", 4, true), ("max_subcalls: 2", 2, false)]
    {
        let mut it = digesting(&format!("limits: {{{limits}}}"));
        it.play(script(10_000, "- so (src/a.rs:1)"));
        assert_eq!((readers(&it), it.prompt("reader").contains("digests.md")), (turns, combines), "{limits}");
    }
}

#[test]
fn only_the_first_lines_of_a_digest_join_the_prompt_and_no_false_one() {
    let digest: String = (0..100).map(|line| format!("- finding (src/a.rs:{line})\n")).collect();
    let mut it = digesting("policy: {force_on: true}");
    it.play(script(90, &digest));
    let cited = |line| it.prompt("implementer").contains(&format!("src/a.rs:{line})"));
    assert_eq!([0, 1, 80, 81].map(cited), [false, true, true, false]);
    assert_eq!((&result(&it)["ok"], &result(&it)["invalid_citations"]), (&true.into(), &10.into()));
}

#[test]
fn a_failed_digest_warns_or_stops_as_the_fail_mode_says() {
    for (digest, ending) in [
        ("No source.", Ending::Done),
        ("- so (gone.rs:1)", Ending::Done),
        ("- so (src/a.rs:1)", Ending::TimedOut),
    ] {
        let failing = || {
            let (mut usual, ending) = (script(10, digest), ending.clone());
            move |job: &Job, reply: &mut Reply| {
                usual(job, reply);
                reply.ending = if job.role == "reader" { ending.clone() } else { Ending::Done };
            }
        };
        let mut it = digesting("policy: {force_on: true}");
        assert!(it.play(failing()).state.is_complete());
        assert!(result(&it)["status"] == "failed" && it.prompt("implementer").contains("that failed"));

        let mut it = digesting("policy: {force_on: true, fail_mode: fail_role}");
        assert_eq!(it.play(failing()).state, State::Stopped(Stopped::RunnerFailed));
        assert!(!it.played().contains("implementer"));
        assert!(it.mark(Marker::Start, "").play(script(10, "- so (spec.md:1)")).state.is_complete());
    }
    let mut it =
        digesting("policy: {force_on: true, fail_mode: fail_role}, output: {require_citations: false}");
    assert!(it.play(script(10, "No source.")).state.is_complete());
}

#[test]
fn a_citation_holds_only_for_lines_that_exist() {
    let files = [file("src/a.rs", 10, 99), file("my docs/[id].md", 3, 99), file("Makefile", 5, 99)];
    for (line, verdicts) in [
        ("(src/a.rs:10), ./src/a.rs:2-9 and Makefile:5.", &[true, true, true][..]),
        ("`my docs/[id].md:3` and `see src/a.rs:1:7`", &[true, true]),
        ("src/a.rs:0 src/a.rs:11 src/a.rs:9-11 src/a.rs:5-2", &[false; 4]),
        ("src/b.rs:1 ../src/a.rs:1 /etc/passwd:1 src/a.rs:99999999999999999999999", &[false; 4]),
        ("at 12:30, on http://example.com:8080, 1.5:1, é:1, localhost:80, src/a.rs: 4", &[]),
    ] {
        let checked = citations::check(line, &files);
        assert_eq!(checked.citations.iter().map(|it| it.valid).collect::<Vec<_>>(), verdicts, "{line}");
        assert_eq!(checked.text.is_empty(), verdicts.contains(&false));
    }
}

#[test]
fn pieces_hold_every_line_once_and_are_never_too_many() {
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut any_file = |number: u64| {
            let lines = random.u64(..3000) * random.u64(..2);
            file(&number.to_string(), lines, lines * random.u64(1..400))
        };
        let (files, most): (Vec<_>, _) = ((0..seed % 9).map(&mut any_file).collect(), seed % 12 + 1);
        let pieces = context::cut(&files, &RlmsThresholds::default(), most);
        assert!(pieces.len() as u64 <= most, "seed {seed}");
        let cut =
            pieces.iter().flatten().flat_map(|span| (span.from..=span.to).map(|line| (&span.path, line)));
        assert!(
            cut.eq(files.iter().flat_map(|file| (1..=file.lines).map(|line| (&file.path, line)))),
            "seed {seed}"
        );
    }
}
