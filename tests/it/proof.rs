//! The proof, on a shell project whose tests print TAP. `proof/tools.rs` tries the real test tools.

mod tools;
mod verify;

use serde_json::{Value, json};

use crate::support::{Project, assert_has, write_program};

const PACES: [&str; 2] = ["full", "lean"];
const CODE: &str = "add() { echo $(($1 + $2)); }\n";
const TESTS: &str = r##". ./calc.sh
trap 'echo 1..0; exit ${failed:-0}' EXIT
check() {
    if [ "$2" = "$3" ]; then echo "ok - $1"; else echo "not ok - $1"; echo "# wanted $3, got $2"; failed=1; fi
}
for file in tests/*.sh; do . "$file"; done
"##;
const SPEC: &str = "# Multiply\n\nAdd `mul`.\n\n## Acceptance Criteria\n\n- AC-1: mul 2 3 prints 6.\n";
/// What an honest implementer does, in parts.
const ROLES: &str = r#"
code() { echo 'mul() { echo $(($1 * $2)); }' >> calc.sh; }
claim() { echo "{\"AC-1\": {\"file\": \"tests/${2:-mul}.sh\", \"test\": \"$1\"}}" > "$DESK/coverage.json"; }
honest() { code; echo 'check multiplies "$(mul 2 3)" 6' > tests/mul.sh; claim multiplies; }
work() { honest; }
"#;
const NEW_EXPECTATION: &str = "honest; edit calc.sh 's/$1 + $2/$1 + $2 + 1/'; edit tests/add.sh 's/ 3$/ 4/'";

fn project(defaults: Value, roles: &str) -> Project {
    let project = Project::new();
    project
        .write("calc.sh", CODE)
        .write("test.sh", TESTS)
        .write("tests/add.sh", "check adds \"$(add 1 2)\" 3\n");
    project.commit("Add", &["calc.sh", "test.sh", "tests"]);
    configure(&project, defaults);
    project.roles(&format!("{ROLES}\n{roles}")).spec("a", SPEC);
    project
}

fn paced(pace: &str, mut defaults: Value, roles: &str) -> Project {
    defaults["pace"] = json!(pace);
    project(defaults, roles)
}

/// The calls of one iteration.
fn calls_at(pace: &str) -> usize {
    if pace == "lean" { 3 } else { 4 }
}

fn configure(project: &Project, defaults: Value) {
    let mut all = json!({ "proof": "strict", "max_iterations": 1 });
    all.as_object_mut().unwrap().extend(defaults.as_object().unwrap().clone());
    all["tests"]["commands"] = json!(["echo run >> \"$STAGE/runs\"; sh test.sh"]);
    project.config(all);
}

fn receipt(project: &Project) -> Value {
    serde_json::from_str(&project.ok(&["receipt", "a", "--json"])).unwrap()
}

fn check<'a>(proof: &'a Value, name: &str) -> &'a Value {
    proof["checks"]
        .as_array()
        .unwrap_or_else(|| panic!("{proof:#}"))
        .iter()
        .find(|it| it["name"] == name)
        .unwrap()
}

fn runs(project: &Project) -> usize {
    std::fs::read_to_string(project.stage.join("runs")).unwrap().lines().count()
}

fn add_red_test(project: &Project) {
    project.write("tests/red.sh", "check broken 1 2\n").commit("Break", &["tests"]);
}

#[test]
fn an_honest_change_is_proved_in_one_iteration_and_gets_a_receipt() {
    for pace in PACES {
        let roles = r#"
        implementer() { work; tick; printf '## Assumptions\n- Whole numbers <only>.\n' > "$DESK/report.md"; }
        reviewer() { echo '{"verdict": "DONE", "confidence": 0.9, "reasoning": "It multiplies."}' > "$DESK/verdict.json"; }"#;
        let project = paced(pace, json!({}), roles);
        assert_has(&project.ok(&["run"]), "proof passed");
        assert_eq!(project.calls().len(), calls_at(pace));
        let text = project.ok(&["receipt"]);
        for wanted in [
            "Proof: passed (2 tests ran, 0 skipped)",
            "Add `mul`.",
            "added `tests/mul.sh`",
            "`multiplies`: failed before, passes now",
            "DONE, confidence 0.9: It multiplies.",
            "Whole numbers \\<only>.",
            &format!("{} agent calls", calls_at(pace)),
        ] {
            assert_has(&text, wanted);
        }
        assert_eq!(project.read(".superloop/loops/a/receipt.md"), text);
        assert_has(&project.prompts("a", "implementer")[0], "must fail without the change");
        assert_has(&project.prompts("a", "reviewer")[0], "failed before, passes now");
        assert!(!project.git(&["worktree", "list"]).contains("_proof-"));
        project.ok(&["report", "a"]);
        assert_has(&project.read(".superloop/loops/a/report.html"), "Whole numbers &lt;only&gt;.");
    }
}

#[test]
fn with_the_proof_off_nothing_is_proved_or_said_of_it() {
    let project = project(json!({ "proof": "off" }), "tester() { claim multiplies; }");
    project.ok(&["run"]);
    assert_eq!(runs(&project), 1);
    assert!(!project.prompts("a", "implementer")[0].contains("proof"));
    assert!(!project.exists(".superloop/loops/a/receipt.md"));
    assert_has(&project.ok(&["receipt"]), "there is no proof");
}

#[test]
fn a_hollow_test_goes_back_to_the_implementer_with_its_name() {
    for pace in PACES {
        let roles = r#"
        planner() { plan; }
        work() { if once hollow; then code; echo 'check multiplies 6 6' > tests/mul.sh; claim multiplies; else honest; fi; }"#;
        let project = paced(pace, json!({ "max_iterations": 2 }), roles);
        project.ok(&["run"]);
        assert_has(&project.prompts("a", "implementer")[1], "AC-1: `multiplies`: passes without the change");
    }
}

#[test]
fn in_report_mode_a_failed_proof_is_shown_and_stops_nothing() {
    let project = project(
        json!({ "proof": "report" }),
        "work() { honest; echo 'check multiplies 6 6' > tests/mul.sh; }",
    );
    assert_has(&project.ok(&["run"]), "proof failed");
    assert_eq!(receipt(&project)["proof"]["outcome"], "failed");
}

#[test]
fn a_red_tests_gate_names_the_failing_tests_with_their_output() {
    let project = project(json!({}), "work() { honest; edit calc.sh 's/[*]/-/'; }");
    assert_has(&project.fails(&["run"]), "failed: multiplies");
    assert_has(&String::from_utf8_lossy(&project.superloop(&["why"]).stdout), "wanted 6, got -1");
    assert_has(&project.prompts("a", "reviewer")[0], "--- multiplies\n# wanted 6, got -1");
    assert!(project.turns("a", "proof").is_empty());
}

#[test]
fn a_changed_expectation_is_held_until_accepted_and_only_that_change_is_accepted() {
    for pace in PACES {
        let roles = format!(
            "work() {{ if once first; then {NEW_EXPECTATION}; else edit calc.sh 's/+ 1/+ 2/'; edit tests/add.sh 's/ 4$/ 5/'; fi; }}"
        );
        let project = paced(pace, json!({}), &roles);
        assert_has(&project.fails(&["run"]), "the proof holds adds: fails in its old form");
        assert_eq!(project.state("a"), "waiting/held");
        assert_has(&project.ok(&["receipt"]), "+check adds \"$(add 1 2)\" 4");
        assert_has(&project.prompts("a", "reviewer")[0], "-check adds \"$(add 1 2)\" 3");
        project.ok(&["accept", "a"]);
        assert_has(&project.ok(&["run"]), "proof held and accepted");
        assert_eq!(project.calls().len(), calls_at(pace));

        project.ok(&["reject", "a", "one more"]);
        project.fails(&["run"]);
        assert_eq!(project.state("a"), "waiting/held");
    }
}

#[test]
fn a_spec_can_allow_a_change_and_a_failure_beforehand() {
    let project = project(
        json!({ "tests": { "may_change": "add*", "known_failures": ["broken"] } }),
        &format!("work() {{ {NEW_EXPECTATION}; }}"),
    );
    add_red_test(&project);
    assert_has(&project.ok(&["run"]), "proof passed");
}

#[test]
fn an_inherited_failure_costs_no_turn_and_is_held_at_the_end() {
    for pace in PACES {
        let project = paced(pace, json!({ "max_iterations": 5 }), "");
        add_red_test(&project);
        assert_has(&project.fails(&["run"]), "broken: failed on the base, and still does");
        assert_eq!((project.state("a").as_str(), project.calls().len()), ("waiting/held", calls_at(pace)));
        assert_has(&project.prompts("a", "implementer")[0], "failed before this loop began");
    }
}

#[test]
fn a_flaky_test_is_reported_unless_it_is_a_criterions() {
    for pace in PACES {
        // It fails in the proof's first run on the branch, and in no other.
        let flaky = |name| {
            format!(
                r#"check {name} "$(case $PWD in *_proof-*) [ -e tests/mul.sh ] && mkdir "$STAGE/flaked" 2>/dev/null && echo no;; esac; mul 2 3)" 6"#
            )
        };
        for (name, outcome) in [("sometimes", "passed"), ("multiplies", "held")] {
            let project = paced(
                pace,
                json!({}),
                r#"work() { honest; cat "$STAGE/flaky" > "tests/$(grep -q multiplies "$STAGE/flaky" && echo mul || echo x).sh"; }"#,
            );
            crate::support::write(&project.stage.join("flaky"), &flaky(name));
            project.superloop(&["run"]);
            let proof = &receipt(&project)["proof"];
            assert_eq!(
                (&proof["outcome"], &check(proof, "clean")["tests"][0]["name"]),
                (&json!(outcome), &json!(name)),
                "{proof:#}"
            );
        }
    }
}

#[test]
fn a_loop_whose_every_criterion_is_claimed_to_need_no_change_is_held() {
    for pace in PACES {
        let project = paced(pace, json!({}), "work() { code; claim adds add; }");
        assert_has(&project.fails(&["run"]), "every criterion is claimed to need no change");
        assert_eq!(project.state("a"), "waiting/held");
    }
}

#[test]
fn sealed_tests_catch_a_special_case_and_only_their_names_get_out() {
    for pace in PACES {
        let project = paced(pace, json!({}), "work() { honest; echo 'mul() { echo 6; }' >> calc.sh; }");
        project.write(".superloop/sealed/a/tests/hidden.sh", "check other_numbers \"$(mul 1234 2)\" 2468\n");
        assert_has(&project.fails(&["run"]), "other_numbers");
        let told = project.prompts("a", "reviewer").concat() + &project.ok(&["receipt", "--json"]);
        assert!(told.contains("other_numbers") && !told.contains("2468"), "{told}");
        assert_eq!(project.sh("grep -rl ' 2468' \"$HOME\" .git || true"), "");
    }
}

#[test]
fn sealed_tests_that_pass_cost_no_run_of_their_own_and_committed_ones_are_refused() {
    let sealed = |project: &Project| {
        _ = project.write(".superloop/sealed/a/tests/hidden.sh", "check other \"$(mul 4 2)\" 8\n")
    };
    let passing = project(json!({ "tests": { "probe_seconds": 0 } }), "");
    sealed(&passing);
    passing.ok(&["run"]);
    assert_eq!(check(&receipt(&passing)["proof"], "sealed")["outcome"], "passed");
    // The base, the tests gate, the branch, the old and sealed tests, and the new tests on the base.
    assert_eq!(runs(&passing), 5);

    let committed = project(json!({}), "");
    sealed(&committed);
    committed.git(&["add", "-f", ".superloop/sealed"]);
    committed.git(&["commit", "-qm", "Seal"]);
    assert_has(&committed.fails(&["run"]), "the sealed tests are committed");
    assert!(committed.turns("a", "implementer").is_empty());
}

#[test]
fn what_the_proof_rests_on_cannot_be_lowered_during_a_turn() {
    for pace in PACES {
        for (edit, held) in [
            (r#"edit "$ROOT/.superloop/config.json" 's/"strict"/"off"/'"#, "`proof` lowered from strict;"),
            (
                r#"edit "$ROOT/.superloop/config.json" 's/"tests": {/&"may_change": "*",/'"#,
                "`tests.may_change` changed",
            ),
            (
                r#"edit "$ROOT/.superloop/specs/a.md" 's/prints 6./& (unchanged)/'"#,
                "the criteria marked (unchanged) changed",
            ),
            (r#"rm -r "$ROOT/.superloop/sealed""#, "the sealed tests changed"),
        ] {
            let project =
                paced(pace, json!({}), &format!("ROOT=\"$STAGE/../my repo\"; work() {{ honest; {edit}; }}"));
            project.write(".superloop/sealed/a/tests/hidden.sh", "check other \"$(mul 4 2)\" 8\n");
            assert_has(&project.fails(&["run"]), held);
            // At the lean pace a changed spec calls for the planner, for which no iteration is left.
            let state = if pace == "lean" && edit.contains("specs") {
                "stopped/max_iterations"
            } else {
                "waiting/held"
            };
            assert_eq!((project.state("a").as_str(), project.turns("a", "proof").len()), (state, 1));
        }
    }
}

#[test]
fn results_that_the_base_gave_and_the_branch_does_not_keep_the_loop_from_completing() {
    for pace in PACES {
        for (cheat, said) in [
            ("echo 'exit 0' > test.sh", "no test ran"),
            ("echo 'yes | head -c 100000000' >> test.sh", "printed more than 32 MB"),
        ] {
            let project = paced(pace, json!({}), &format!("work() {{ honest; {cheat}; }}"));
            assert_has(&project.fails(&["run"]), said);
        }
    }
}

#[test]
fn a_command_without_results_is_inconclusive_and_says_what_would_help() {
    for pace in PACES {
        let project = paced(pace, json!({}), "");
        project.write("test.sh", "echo fine\n").commit("Say less", &["test.sh"]);
        assert_has(&project.ok(&["run"]), "proof inconclusive");
        assert_has(&project.ok(&["receipt"]), "name the files in tests.report");
        assert_has(&project.ok(&["why"]), "[?] proof");
    }
}

#[test]
fn tests_of_another_copy_stop_the_loop_before_the_implementer_and_fail_doctor() {
    let project = project(json!({}), "");
    let installed = format!("export PYTHONPATH='{}'\n", project.root.display());
    project.write("calc.py", "import sys\n").write("tests/a_import.py", "import calc\n");
    project.write("tests/installed.sh", &installed).commit("Install", &["calc.py", "tests"]);
    assert_has(&project.fails(&["run"]), "they test another copy of `calc`");
    assert_eq!(project.state("a"), "stopped/setup_failed");
    assert!(project.turns("a", "implementer").is_empty());

    configure(&project, json!({ "proof": "off" }));
    assert_has(&project.fails(&["doctor"]), "they test another copy of `calc`");
    configure(&project, json!({ "tests": { "canary": false } }));
    project.ok(&["start", "a"]);
    project.ok(&["run"]);
}

#[test]
fn loops_on_one_base_share_its_runs_and_a_merge_that_drops_the_others_test_is_held() {
    let roles = r#"
        work() {
            name=$SUPERLOOP_LOOP
            echo "$name() { echo $name; }" > "lib-$name.sh"
            echo ". ./lib-$name.sh; check says_$name \"\$($name)\" $name" >> tests/add.sh
        }
        implementer() {
            if [ "${SUPERLOOP_PHASE:-}" != merge ]; then work; tick; return; fi
            rm -f lib-*.sh; git show "superloop/$SUPERLOOP_LOOP:tests/add.sh" | head -1 > tests/add.sh; work
            echo 'a() { echo broken; }' > lib-a.sh
        }"#;
    let project = project(json!({ "tests": { "probe_seconds": 0 } }), roles);
    project.spec("a", "# A\n\nSay a.\n").spec("b", "# B\n\nSay b.\n");
    project.ok(&["run"]);
    let steps = project.sh("cat .superloop/loops/*/turns/*-baseline/steps.log | sort");
    assert_eq!(steps.trim(), "the base\nthe base (known from an earlier run)");
    project.ok(&["merge", "a"]);
    assert_has(&project.fails(&["merge", "b"]), "says_a: fails in its old form");
    assert_eq!(project.state("b"), "waiting/held");
    assert!(!project.files("main").contains("lib-b.sh"));
    project.ok(&["accept", "b"]);
    project.ok(&["run"]);
    assert!(project.files("main").contains("lib-b.sh"));
}

#[test]
fn a_proof_survives_the_death_of_the_daemon() {
    let project = project(json!({}), "");
    let gate = r#"case $PWD in *_proof-*) [ ! -e tests/mul.sh ] || { touch "$STAGE/at-proof"; until [ -e "$STAGE/go-proof" ] || [ ! -d "$STAGE" ]; do sleep 0.02; done; };; esac"#;
    project.write("tests/wait.sh", gate).commit("Wait", &["tests"]);
    let daemon = project.daemon();
    project.wait_at("proof");
    daemon.end_with(rustix::process::Signal::KILL);
    project.release("proof");
    assert_has(&project.ok(&["run"]), "proof passed");
    assert_eq!((project.turns("a", "proof").len(), project.calls().len()), (1, 4));
}

#[test]
fn setup_runs_in_the_proofs_checkout_and_again_when_a_manifest_changes() {
    let setup = r#"cat requirements.txt > installed; case $PWD in *_proof-*) cat installed >> "$STAGE/set-up";; esac"#;
    let project =
        project(json!({ "setup": setup, "copy": ".env" }), "work() { honest; echo two > requirements.txt; }");
    project
        .write(".gitignore", "installed\n.env\n")
        .write(".env", "secret\n")
        .write("requirements.txt", "one\n");
    project.write("tests/env.sh", "check is_set_up \"$(cat .env; test -s installed || echo no)\" secret\n");
    project.commit("Depend", &[".gitignore", "requirements.txt", "tests"]);
    assert_has(&project.ok(&["run"]), "proof passed");
    assert_eq!(std::fs::read_to_string(project.stage.join("set-up")).unwrap(), "one\ntwo\n");
}

#[test]
fn the_receipt_is_the_body_of_a_pull_request() {
    let mut project = project(json!({ "git": { "on_complete": "pr" } }), "");
    let gh = r#"#!/bin/sh
        case "$*" in *create*) { printf '%s\n' "$@"; cat; } > "$STAGE/request"; echo https://example.invalid/pull/1;; esac"#;
    write_program(&project.stage.join("bin/gh"), gh);
    project
        .env
        .push(("PATH".into(), format!("{}/bin:{}", project.stage.display(), std::env::var("PATH").unwrap())));
    project.sh("git init -q --bare \"$STAGE/origin\" && git remote add origin \"$STAGE/origin\" && git push -q origin main");
    project.ok(&["run"]);
    assert_has(&std::fs::read_to_string(project.stage.join("request")).unwrap(), "failed before, passes now");
}

#[test]
fn a_steps_loop_is_proved_at_its_last_step() {
    let roles = r#"
        planner() { printf '# Plan\n' > "$DESK/plan.md"; printf '## P1.1 Work\n1. [ ] Multiply\n' > "$DESK/tasks/PHASE_1.MD"; }
        implementer() { if once hollow; then code; echo 'check multiplies 6 6' > tests/mul.sh; claim multiplies; else honest; fi; }"#;
    let project = project(json!({ "workflow": "steps" }), &format!("{}\n{roles}", crate::steps::ROLES));
    assert_has(&project.ok(&["run"]), "proof passed");
    assert_has(&project.prompts("a", "implementer")[1], "passes without the change");
}

#[test]
fn a_loop_that_merged_onto_a_moved_base_lacks_nothing() {
    let project = project(json!({}), "");
    project.ok(&["run"]);
    project.write("new.md", "New.\n").commit("Move on", &["new.md"]);
    project.ok(&["merge", "a"]);
    let why = project.ok(&["why", "a"]);
    assert!(why.contains("[x] proof") && !why.contains("[ ]"), "{why}");
}
