//! `superloop verify`, in a repository that has no file of Superloop's.

use super::*;

fn branch(script: &str) -> Project {
    let project = Project::bare();
    project
        .write("calc.sh", CODE)
        .write("test.sh", TESTS)
        .write("tests/add.sh", "check adds \"$(add 1 2)\" 3\n");
    project.write("Makefile", "test:\n\tsh test.sh\n").commit("Add", &["."]);
    project
        .sh(&format!("git switch -qc work; DESK=$STAGE\n{ROLES}\n{script}\ngit add -A; git commit -qm Work"));
    project
}

fn verify(project: &Project, args: &[&str]) -> (Option<i32>, Value) {
    let output = project.superloop(&[&["verify", "--json"], args].concat());
    (
        output.status.code(),
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| crate::support::printed(&output).into()),
    )
}

#[test]
fn it_finds_the_test_command_and_leaves_nothing_behind() {
    let mut project = branch("honest; printf '\\n\\n\\nunused() { :; }\\n' >> calc.sh");
    let summary = project.stage.join("summary.md");
    project.env.push(("GITHUB_STEP_SUMMARY".into(), summary.to_string_lossy().into_owned()));
    let printed = project.ok(&["verify"]);
    assert_has(&printed, "### Proof: passed (2 tests ran, 0 skipped)");
    assert_has(&std::fs::read_to_string(summary).unwrap(), "`multiplies`: failed before, passes now");
    assert_eq!(project.git(&["status", "--porcelain", "--ignored"]).trim(), "");
    assert_eq!(project.git(&["worktree", "list"]).trim().lines().count(), 1);
}

#[test]
fn it_exits_with_1_for_what_fails_or_is_held() {
    let project = branch(
        "honest; echo 'check multiplies 6 6' > tests/mul.sh; printf '%s' '# M\n\n## Acceptance Criteria\n\n- AC-1: It multiplies.\n' > spec.md",
    );
    let coverage = project.stage.join("coverage.json");
    let (code, proof) = verify(&project, &["--spec", "spec.md", "--coverage", coverage.to_str().unwrap()]);
    assert_eq!((code, &check(&proof, "criteria")["outcome"]), (Some(1), &json!("failed")));
    assert_eq!(check(&verify(&project, &[]).1, "unnoticed")["tests"][0]["name"], "calc.sh:1");

    let (code, proof) = verify(
        &branch("echo 'add() { echo 0; }' > calc.sh; : > tests/add.sh; honest"),
        &["work", "--base", "main"],
    );
    assert_eq!((code, &check(&proof, "old_tests")["outcome"]), (Some(1), &json!("held")));
}

#[test]
fn it_exits_with_2_and_the_cause_if_it_cannot_run() {
    let project = branch("honest; echo '{' > broken.json");
    for (args, cause) in [
        (&["nowhere"][..], "git does not know `nowhere`"),
        (&["main"], "add `--base main~`"),
        (&["--spec", "absent.md"], "absent.md"),
        (&["--spec", "README.md", "--coverage", "broken.json"], "broken.json:"),
        (&["--unknown"], "--unknown"),
    ] {
        let (code, said) = verify(&project, args);
        assert_eq!(code, Some(2), "{said}");
        assert_has(said.as_str().unwrap(), cause);
    }
}

#[test]
fn it_reads_fresh_junit_reports_and_names_one_that_is_broken() {
    let project = branch("honest");
    let write = |xml: &str| format!("mkdir -p out; echo '{xml}' > out/a.xml");
    let (_, proof) = verify(
        &project,
        &["--test", &write("<testsuite><testcase name=\"one\"/></testsuite>"), "--report", "out/*.xml"],
    );
    assert_eq!((&proof["outcome"], &proof["ran"]), (&json!("passed"), &json!(1)));
    let (code, proof) = verify(&project, &["--test", &write("<testsuite"), "--report", "out/*.xml"]);
    assert_eq!((code, &proof["outcome"]), (Some(0), &json!("inconclusive")));
    assert_has(check(&proof, "clean")["reason"].as_str().unwrap(), "a.xml cannot be read");
}
