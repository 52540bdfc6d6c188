use super::*;

/// Each test as its status's first letter and its name.
fn listed(results: Results) -> Vec<String> {
    results
        .finish("/repo")
        .tests
        .iter()
        .map(|test| format!("{} {}", &format!("{:?}", test.status)[..1], test.name))
        .collect()
}

fn printed(output: &str) -> Results {
    let mut results = Results::default();
    results.add_output(output);
    results
}

fn reported(report: &str) -> Results {
    let mut results = Results::default();
    results.add_report("a.xml", report);
    results
}

#[test]
fn cargo_names_tests_by_binary_and_examples_without_their_line() {
    let output = "     Running unittests src/lib.rs (target/debug/deps/calc-1f2e)\n\nrunning 4 tests\n\
        test a ... ok\ntest b - should panic ... FAILED\ntest c ... ignored, slow\ntest d ... noise\nok\n\n\
        failures:\n\n---- b stdout ----\ntest fake ... ok\n\nfailures:\n    b\n\ntest result: FAILED.\n\
           Doc-tests calc\n\nrunning 1 test\ntest src/lib.rs - add (line 12) ... \x1b[32mok\x1b[0m\n\
        error: could not compile `calc` (test \"it\") due to 1 previous error\n";
    assert!(printed(output).tests[1].output.contains("fake"));
    let wanted = [
        "P calc/src/lib.rs::a",
        "F calc/src/lib.rs::b",
        "S calc/src/lib.rs::c",
        "P calc/src/lib.rs::d",
        "P doc::src/lib.rs::add",
        "N calc (test \"it\")",
    ];
    assert_eq!(listed(printed(output)), wanted);
}

#[test]
fn nextest_counts_a_failure_once() {
    let output = "  PASS [ 0.004s] (1/2) calc tests::a\n  FAIL [ 0.004s] (2/2) calc tests::b\n  Summary [ 0.1s] 2 run\n  FAIL [ 0.004s] (2/2) calc tests::b\n";
    assert_eq!(listed(printed(output)), ["P calc::tests::a", "F calc::tests::b"]);
}

#[test]
fn go_gives_subtests_unfinished_tests_and_packages_that_did_not_build() {
    let output = "# m/b\nb.go:3: undefined: x\n=== RUN   TestA\n=== RUN   TestA/one_two\n    a_test.go:9: later\n\
        --- PASS: TestA (0.00s)\n    --- SKIP: TestA/one_two (0.00s)\n=== RUN   TestB\npanic: boom\nFAIL\tm/a\t0.1s\nFAIL\tm/b [build failed]\n";
    assert_eq!(listed(printed(output)), ["P m/a::TestA", "S m/a::TestA/one_two", "F m/a::TestB", "N m/b"]);
    assert!(printed(output).tests[3].output.contains("undefined: x"));
}

#[test]
fn tap_nests_subtests_and_reads_directives_but_not_diagnostics() {
    let output = "TAP version 13\n# Subtest: calc\n    not ok 1 - adds\n      ---\n      error: |-\n        ok 9 - quoted\n      ...\n\
        \x20   ok 2 - later # TODO\nnot ok 1 - calc\n  ---\n  type: 'suite'\n  ...\nok 2 - twin\nok 3 - twin\n\
        # SyntaxError\nnot ok 4 - /repo/test/a.js\n  ---\n  exitCode: 1\n  ...\n1..4\n";
    assert_eq!(
        listed(printed(output)),
        ["F calc::adds", "S calc::later", "P twin", "P twin #2", "N test/a.js"]
    );
    assert!(printed("ok 1 - with no plan, this is any text\n").tests.is_empty());
}

#[test]
fn nodes_spec_reporter_gives_the_names_that_its_tap_gives() {
    let output = "▶ calc\n  ✖ adds (1.2ms)\n  ﹣ later (0.1ms) # SKIP\n✖ calc (2ms)\nℹ tests 2\n✖ failing tests:\n\n✖ adds (1.2ms)\n  Error: 3\n";
    assert_eq!(listed(printed(output)), ["F calc::adds", "S calc::later"]);
    assert!(printed(output).tests[0].output.contains("Error: 3"));
}

#[test]
fn unittest_takes_failures_from_their_headings() {
    let rule = "=".repeat(70);
    let output = format!(
        "test_a (t.C.test_a) ... noise\nok\ntest_b (t.C.test_b)\nIts docstring ... FAIL\ntest_c (t.C) ... skipped 'no'\n\
         {rule}\nFAIL: test_b (t.C.test_b)\nAssertionError\nRan 3 tests in 0.1s\n"
    );
    assert_eq!(listed(printed(&output)), ["P t.C::test_a", "F t.C::test_b", "S t.C::test_c"]);
}

#[test]
fn junit_gives_pytests_own_names_and_any_other_tools_class() {
    let report = "\u{feff}<testsuites><testsuite>\
        <testcase classname='tests.test_a.Sums' file='tests/test_a.py' name='test_p[/tmp/x1/y]'/>\
        <testcase classname='' file='tests/test_b.py' name='tests.test_b'><error message='collection failure'>E</error></testcase>\
        <testcase classname='org.CalcTest' name='adds'><failure message='3'/></testcase>\
        <testcase classname='org.CalcTest' name='later'><skipped/></testcase></testsuite></testsuites>";
    let wanted = [
        "P tests/test_a.py::Sums::test_p[…]",
        "N tests/test_b.py",
        "F org.CalcTest::adds",
        "S org.CalcTest::later",
    ];
    assert_eq!(listed(reported(report)), wanted);
    assert!(reported("<testsuite").problem.unwrap().starts_with("a.xml cannot be read"));
}

#[test]
fn jest_reports_a_file_that_did_not_load() {
    let report = r#"{"testResults": [{"name": "/repo/a.js", "status": "failed", "message": "SyntaxError"},
        {"name": "/repo/b.js", "assertionResults": [{"ancestorTitles": ["calc"], "title": "adds", "status": "pending"}]}]}"#;
    assert_eq!(listed(reported(report)), ["N a.js", "S b.js::calc::adds"]);
}

#[test]
fn a_selector_matches_whole_parts_and_globs() {
    let name = "tests/test_calc.py::Sums::test_adds[2]";
    let matches = |pattern: &str| Selector::new(&[pattern.to_owned()]).matches(name);
    for pattern in ["test_adds", "Sums.test_adds", "test_adds[2]", "tests/test_calc.py", "test_a*", name] {
        assert!(matches(pattern), "{pattern}");
    }
    for pattern in ["test_add", "adds", "test_adds[3]", "", "hi"] {
        assert!(!matches(pattern), "{pattern}");
    }
    assert_eq!(
        (leaf(name), stem(name), stem("m::TestA/b"), stem("adds a/b #2")),
        ("test_adds[2]", "test_adds", "TestA", "adds a/b")
    );
}

#[test]
fn no_mixture_of_the_formats_lines_panics() {
    let pieces = [
        "ok",
        "not ok 1 - é",
        "1..2",
        "  ---",
        "  ...",
        "é  x",
        "    ok # SKIP",
        "✖ a (1ms)",
        "  ▶ é",
        "ℹ tests 1",
        "✖ failing tests:",
        "running 1 test",
        "test é ... ",
        "---- é stdout ----",
        "=== RUN é",
        "--- FAIL: é (0s)",
        "FAIL\té",
        "Ran 1 test in 0s",
        "a (b.c) ... ",
        "skipped 'é'",
        "FAIL: a (b.c)",
        "FAIL [ 1s] é",
        "Summary [",
        "error: could not compile é",
        "",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let lines: Vec<_> = (0..random.usize(..14)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        assert!(listed(printed(&lines.join("\n"))).len() <= 2 * lines.len());
    }
}

#[test]
fn the_assertions_of_a_tape_test_are_one_result() {
    let output = "TAP version 13\n# adds\nok 1 should be equal\nok 2 should be equal\n# SKIP later\n# divides\nok 3 truthy\n\
        not ok 4 should be equal\n  ---\n    actual: 3\n  ...\nok 5 truthy\n\n1..5\n# tests 5\n# pass  4\n# fail  1\n";
    let tests = tap::parse(&output.lines().collect::<Vec<_>>());
    let seen: Vec<_> = tests.iter().map(|test| (test.name.as_str(), test.status)).collect();
    assert_eq!(seen, [("adds", Status::Passed), ("later", Status::Skipped), ("divides", Status::Failed)]);
    assert!(tests[2].output.contains("actual: 3"));

    let crashed = tap::parse(&["TAP version 13", "# adds", "TypeError: add is not a function"]);
    assert_eq!((crashed[0].name.as_str(), crashed[0].status), ("adds", Status::Failed));
    assert!(crashed[0].output.contains("TypeError"));
}
