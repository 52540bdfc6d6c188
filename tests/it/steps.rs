//! Judged steps, through the real binary.

use rustix::process::Signal;
use serde_json::json;

use crate::clis::Model;
use crate::support::{Project, assert_has, write, write_program};

const SPEC: &str = "---\nworkflow: steps\n---\nBuild it.\n";
const TASKS: &str = ".superloop/loops/a/tasks/PHASE_1.MD";
pub const ROLES: &str = r#"
planner() { printf '1. [ ] Lay the floor\n2. [ ] Raise the walls\n   - depends: 1\n' > "$DESK/tasks/PHASE_1.MD"; }
rubric() { printf 'rubric_dimensions:\n  - {name: Plumb, weight: 1}\n' > "$DESK/rubric.yaml"; }
meta_judge() { rubric; }
build() { work; echo "$SUPERLOOP_ATTEMPT" > "step$SUPERLOOP_STEP.txt"; }
implementer() { build; }
score() { printf '{"score": %s, "open_issues": [%s]}' "$1" "${2:+\"$2\"}" > "$DESK/verdict.json"; }
judge() { if [ "$SUPERLOOP_STEP.$SUPERLOOP_ATTEMPT" = 1.1 ]; then score 2 Crooked; else score 4.5; fi; }
"#;

fn project(roles: &str) -> Project {
    let project = Project::new();
    project.roles(&format!("{ROLES}{roles}")).spec("a", SPEC);
    project
}

#[test]
fn each_step_becomes_a_commit_and_each_role_sees_only_its_own() {
    let project = project(
        r#"
        meta_judge() { [ ! -e README.md ] && rubric; }
        implementer() { ! grep -rq Plumb . && build && tick; }
        "#,
    );
    project.write(".superloop/roles/step_implementer.md", "Mind the gap.").ok(&["run"]);

    let log = project.git(&["log", "--reverse", "--format=%s", "--name-only", "main..superloop/a"]);
    assert_eq!(
        log,
        "[superloop] a step 1: Lay the floor\n\na.txt\nstep1.txt\n[superloop] a step 2: Raise the walls\n\nstep2.txt"
    );
    let (implementers, judges) = (project.prompts("a", "implementer"), project.prompts("a", "judge"));
    assert_has(&implementers[1], "- Crooked");
    assert_has(&implementers[1], "Mind the gap.");
    assert!(!judges[1].contains("Pre-existing"));
    assert_has(&judges[2], "### Step 1: Lay the floor\n\n```\nadded: a.txt\nadded: step1.txt\n```");
    let rubric = |turn: &String| project.read(&format!("{turn}/desk/rubric.yaml"));
    assert_eq!(rubric(&project.turns("a", "judge")[1]), rubric(&project.turns("a", "meta_judge")[0]));
    let first = &project.status("a")["detail"]["steps"][0];
    assert_eq!((&first["attempts"][0]["score"], &first["state"]), (&json!(2.0), &json!("passed")));
    let report = first["attempts"][0]["report"].as_str().unwrap();
    assert_has(&project.read(&format!(".superloop/loops/a/{report}")), "Crooked");
    assert_has(&project.read(".superloop/loops/a/summary.md"), "| 2.0, 4.5 | passed |");
}

#[test]
fn a_daemon_killed_beside_both_agents_reruns_neither() {
    let project = project("meta_judge() { hold rubric; rubric; }\nimplementer() { hold work; build; }");
    let daemon = project.daemon();
    project.wait_at("rubric");
    project.wait_at("work");
    daemon.end_with(Signal::KILL);
    project.release("rubric");
    project.release("work");
    project.ok(&["run"]);
    let calls = |role| project.calls().iter().filter(|call| call.role == role).count();
    assert_eq!((calls("meta_judge"), calls("implementer"), calls("judge")), (2, 3, 3));
}

#[test]
fn an_escalation_yields_to_a_note_and_then_to_a_skip() {
    let project = project("judge() { echo \"SCORE: $((SUPERLOOP_STEP * 2))/5\"; }");
    project.config(json!({ "steps": { "attempts": 1 } }));
    let _daemon = project.daemon();
    project.wait_for("a", "waiting/escalation");
    assert_has(&project.ok(&["why", "a"]), "escalation.md");
    project.ok(&["note", "a", "Use a level."]);
    project
        .wait("a second attempt", || project.read(".superloop/loops/a/escalation.md").contains("Attempt 2"));
    assert_has(&project.prompts("a", "implementer")[1], "Use a level.");
    project.write(".superloop/loops/a/verdict.json", r#"{"verdict": "SKIP"}"#).wait_for("a", "complete");
    assert_eq!(project.read(TASKS).matches("[x]").count(), 2);
    assert_has(&project.git(&["log", "--format=%s", "superloop/a"]), "step 1 (skipped)");
}

#[test]
fn in_place_the_judge_is_told_what_a_person_had_changed() {
    let project = project("judge() { score 5; }");
    project.config(json!({ "workspace": "in_place" })).write("README.md", "Mine.\n").ok(&["run"]);
    let prompt = &project.prompts("a", "judge")[0];
    assert_has(prompt.split_once("before the loop began").unwrap().1, "modified: README.md");
}

#[test]
fn a_hand_edit_after_a_pass_is_judged_and_named_as_a_persons() {
    let project = project("judge() { once first && hold judging; score 5; }");
    let _daemon = project.daemon();
    project.wait_at("judging");
    project.ok(&["pause", "a"]);
    project.release("judging");
    project.wait_for("a", "paused");
    let workspace = project.status("a")["workspace"].as_str().unwrap().to_owned();
    write(format!("{workspace}/mine.txt").as_ref(), "Mine.\n");
    project.wait("the edit to be older than a survey", || {
        let age = std::fs::metadata(format!("{workspace}/mine.txt")).unwrap().modified().unwrap().elapsed();
        age.is_ok_and(|age| age.as_millis() > 250)
    });
    project.ok(&["resume", "a"]);
    project.wait_for("a", "complete");
    let judges = project.prompts("a", "judge");
    assert_eq!(judges.len(), 3);
    assert_has(&judges[1], "### A person, by hand\n\n```\nadded: mine.txt");
}

#[test]
fn the_demo_shows_a_failed_attempt_and_its_retry() {
    let mut project = Project::bare();
    project.env.push(("TMPDIR".into(), project.stage.display().to_string()));
    let story = project.ok(&["demo", "steps"]);
    for words in ["attempt 1 scores 1.0", "attempt 2 scores 4.4", "2 steps passed, tests pass"] {
        assert_has(&story, words);
    }
}

#[test]
#[ignore = "needs the pinned CLIs"]
fn claude_code_plays_every_role() {
    let mut project = Project::bare();
    let script = project.roles(ROLES).stage.join("through-cli.sh");
    let (stage, agent) = (project.stage.display(), project.agent());
    write_program(&script, &format!("#!/bin/sh\nSTAGE='{stage}' exec '{}'\n", agent.display()));
    let model = Model::running(&script.to_string_lossy());
    project.env = model.env("claude", &project.home);
    let _daemon = project.daemon();
    project.spec("a", &format!("{SPEC}\n## Test Commands\n\n```sh\ngrep -qx ok a.txt\n```\n"));
    project.wait_for("a", "complete");
    assert_eq!(project.git(&["show", "superloop/a:step1.txt"]), "2");
    assert_eq!(project.calls().len(), 9);
    assert!(model.requests().len() >= 18);
}

#[test]
fn a_script_that_is_an_argument_is_found_by_a_role_that_works_apart() {
    for script in ["tools/a.sh", "{repo}/tools/a.sh"] {
        let project = Project::new();
        project
            .write("tools/a.sh", "echo \"$SUPERLOOP_ROLE\" >> \"$STAGE/ran\"; exit 1")
            .commit("Add an agent", &["tools"]);
        let config = serde_json::json!({ "runners": { "mine": { "command": ["sh", script] } }, "defaults": { "retry": { "attempts": 1 } } });
        project
            .write(".superloop/config.json", &config.to_string())
            .write(".superloop/loops/a/tasks/PHASE_1.MD", "- [ ] One\n");
        project.spec("a", "---\nworkflow: steps\n---\nDo it.").fails(&["run"]);
        assert!(
            std::fs::read_to_string(project.stage.join("ran")).unwrap().contains("meta_judge"),
            "{script}"
        );
    }
}

#[test]
fn a_missing_judge_is_found_before_the_planner_is_paid() {
    let project = Project::new();
    let runners =
        json!({ "default": { "command": [project.agent()] }, "absent": { "command": ["./absent.sh"] } });
    let defaults = json!({ "workflow": "steps", "steps": { "tiers": { "top": { "runner": "absent" } } } });
    project.write(".superloop/config.json", &json!({ "runners": runners, "defaults": defaults }).to_string());
    assert_has(&project.spec("a", "Do it.").fails(&["run"]), "absent.sh");
    assert_eq!(project.played("a"), "");
}

#[test]
fn a_rewound_step_is_done_again_and_squash_keeps_a_commit_for_each() {
    let project = project("");
    project.config(json!({ "git": { "history": "squash" } }));
    project.ok(&["run"]);
    project.ok(&["rewind", "a"]);
    assert_eq!(project.files("superloop/a"), "README.md a.txt step1.txt");
    project.ok(&["resume", "a"]);
    project.ok(&["run"]);
    assert_eq!(project.files("superloop/a"), "README.md a.txt step1.txt step2.txt");
    let subjects = project.git(&["log", "--reverse", "--format=%s", "main..superloop/a"]);
    assert_eq!(subjects, "Lay the floor\nRaise the walls");
}

#[test]
fn nothing_that_a_judge_says_is_lost_or_paid_for_twice() {
    let project = project(
        r#"
        meta_judge() { printf 'Here it is:\n\n```yaml\nrubric_dimensions:\n  - {name: Plumb, weight: 1}\n```\n'; }
        judge() {
            echo 'The evidence.' > "$DESK/report.md"
            [ "$SUPERLOOP_STEP.$SUPERLOOP_ATTEMPT" = 1.1 ] && score 2 'a.txt:1: crooked' && return
            printf 'SCORE: 4.5/5\nISSUES:\n- a.txt:7: crooked\nIMPROVEMENTS:\n- Sand it\n'
        }"#,
    );
    project.ok(&["run"]);
    assert_eq!(project.turns("a", "meta_judge").len(), 2);
    let (prompts, turns) = (project.prompts("a", "implementer"), project.turns("a", "implementer"));
    assert_has(&prompts[1], "`judge-report.md` has the judge's evidence");
    assert_has(&project.read(&format!("{}/desk/judge-report.md", turns[1])), "The evidence.");
    assert!(prompts[1].trim_end().ends_with("say plainly what you could not."), "{}", prompts[1]);
    assert_has(&prompts[2], "Sand it");
    let summary = project.read(".superloop/loops/a/summary.md");
    assert!(summary.contains("optional: Sand it") && !summary.contains("mended"), "{summary}");
}
