use std::process::Command;

use super::*;

fn spec(text: &str) -> Spec {
    parse(Path::new("a.md"), text)
}

#[test]
fn front_matter_is_split_off_however_the_file_is_saved() {
    let read = spec("\u{feff}--- \r\ndraft: true\r\n---\r\n# Title #\r\nAC-1: Holds\r\n");
    assert_eq!(read.front_matter, Some(FrontMatter { yaml: "draft: true\r\n".into(), first_line: 2 }));
    assert_eq!((read.body_line, read.title.as_deref(), read.criteria[0].line), (4, Some("Title"), 5));
    for text in
        ["---\n---", "\n---\n# draft: true\n---\n", "---\nDraft: true\n---\n", "---\ndraft = true\n...\n"]
    {
        assert_eq!((spec(text).front_matter.is_some(), spec(text).body.as_str()), (true, ""), "{text}");
    }
}

#[test]
fn a_rule_is_not_front_matter_and_unclosed_front_matter_is_an_error() {
    for text in
        ["---\nAdd a login.\n", "---\n# Login\n---\nText", "---\nGoal: a login\n\nMore.\n---\n", "---"]
    {
        let read = spec(text);
        assert_eq!((read.front_matter, read.body.as_str(), read.problems), (None, text, vec![]));
    }
    assert!(spec("---\ndraft: true\n# Title\n").problems[0].is_error());
}

#[test]
fn bare_carriage_returns_are_refused() {
    assert!(spec("# Login\r\r## Test Commands\r```\rmake test\r```\r").problems[0].is_error());
    assert_eq!(spec("Add a login.\r").problems, []);
}

#[test]
fn criteria_are_read_where_they_are_defined() {
    let text = "AC-1 and AC-2 matter most, see\nAC-9.\n\n- AC-2: a reference\n## Acceptance Criteria\n\
                - [ ] AC-1: one\n  wrapped\n- **AC-2:** two\n- AC-1: again\n\n| AC-3 | three |\n\nAC-4 Four\n\n\
                ```\nAC-7: code\n```\n<!-- AC-8: no -->\n- AC3 audio\n### AC-5 — five\n\n- Then this\n";
    let found: Vec<_> =
        spec(text).criteria.iter().map(|it| format!("{} {} {}", it.id, it.line, it.text)).collect();
    assert_eq!(
        found,
        ["AC-1 6 one wrapped", "AC-2 8 two", "AC-3 11 three", "AC-4 13 Four", "AC-5 20 five Then this"]
    );
}

fn lines_of(problems: &[Problem]) -> Vec<usize> {
    problems.iter().map(|problem| problem.line).collect()
}

#[test]
fn settings_that_would_be_lost_are_found() {
    let cases = [
        ("---\nTitle: Login\n\napproval: true\n---\n# Login\n", 4),
        ("# Login\n\n---\napproval: true\n---\n", 4),
        ("# Login\n\nSome words.\n\n## More\n\n---\nRunner: codex\n---\n", 8),
        ("# Login\napproval: true\n\nText.\n", 2),
        ("---\napproval： true\n---\n# Login\n", 2),
        ("# Login\n\n**approval:** true\n", 3),
        ("# Login\n\nText.\n\n## Settings\n- approval: true\n", 6),
        ("---\nbudget: {tokens: 200, 000}\n---\n# Login\n", 2),
        ("---\nbudget: {tokens:200000}\n---\n# Login\n", 2),
        ("approval: true\n---\n# Login\n", 1),
        ("—\napproval: true\n—\n# Login\n", 2),
        ("----\nbudget:\n  usd: 5\n----\n# Login\n", 2),
        ("```yaml\nmax_iterations: 3\n```\n# Login\n", 2),
        ("---\ndraft: false\n---\n---\napproval: true\n---\n# Login\n", 5),
        ("---\nbudget: {tokens: 200,000}\n---\n# Login\n", 2),
        ("---\nbudget: {\n  usd: 1,50,\n}\n---\n# Login\n", 3),
        ("---\nbudget:\n  tokens: 200.000\n---\n# Login\n", 3),
    ];
    for (text, line) in cases {
        assert_eq!(lines_of(&spec(text).lost_settings), [line], "{text}");
        assert_eq!(lines_of(&spec(&text.replace('\n', "\r\n")).lost_settings), [line], "{text}");
    }
}

#[test]
fn a_label_that_defines_no_criterion_is_warned_of() {
    let lines = [
        "\u{1b}[32m- AC-1: a\u{1b}[0m",
        "• AC-1: a",
        "◦\tAC-1 Given a, then b",
        "✅ AC-1: a",
        "– AC-1: a",
        "a) AC-1: a",
        "**Criterion AC-1:** a",
        "- AC-2: a. AC-1: b",
        "    AC-1: a",
        "\u{200b}AC-1: a",
    ];
    for line in lines {
        let problems = spec(&format!("# Login\n\n{line}\n")).problems;
        assert_eq!(lines_of(&problems), [3], "{line}");
        assert_eq!(problems[0].hint, "begin a line with `- AC-1:`");
    }
}

#[test]
fn test_commands_that_would_not_run_are_warned_of() {
    let names = [
        "**Test Commands:**",
        "Test commands:",
        "- __Test command__",
        "## Test Commands to run",
        "## Testing",
    ];
    for name in names {
        assert_eq!(lines_of(&spec(&format!("# A\n\n{name}\n\n```sh\nmake\n```\n")).problems), [3], "{name}");
    }
    for command in ["pytest\u{a0}-q", "pytest –q", "pytest -k “a b”", "make\u{200b} test"] {
        assert_eq!(
            lines_of(&spec(&format!("## Test Commands\n```\n{command}\n```\n")).problems),
            [3],
            "{command}"
        );
    }
}

#[test]
fn prose_that_only_resembles_these_is_left_alone() {
    let texts = [
        "# A\n\nTests: all of them must pass.\n\n---\n\nScope: the login page\n",
        "# A\n\nThe app reads this:\n\n```yaml\napproval: true\n```\n",
        "# A\n\n- AC-1: a\n\nAs in AC-1: the same. Write `AC-2: b`.\n\n```\nAC-3: c\n```\n",
        "# A\n\nPosts with\n\n    draft: true\n\nare hidden.\n",
        "# A\n\nTest commands are slow.\n\n## Testing\n\nBy hand.\n",
        "---\nafter: [1,2]\nbudget: {usd: 1.500, tokens: 2000}\n---\n# A\n",
        "## Test Commands\n```\ngrep 'a\u{a0}b' file # “quoted”\n```\n",
    ];
    for text in texts {
        assert_eq!(spec(text).problems_when_new(), [], "{text}");
    }
}

#[test]
fn a_fence_left_open_cannot_lower_the_bar() {
    for text in ["```\n- AC-1: a\n", "<!--\n## Test Commands\n", "## Test Commands\n```\nmake\n"] {
        assert!(spec(text).problems.iter().any(Problem::is_error), "{text}");
    }
    assert_eq!(spec("Like this:\n```\ncode\n").problems, []);
}

#[test]
fn a_section_is_found_at_any_level_case_or_numbering() {
    for heading in
        ["## Out of Scope", "#### 3.1 OUT-OF-SCOPE:", "# **Out of scope** (MVP)", "## IV. Out of Scope"]
    {
        let section =
            spec(&format!("a\n\n{heading}\nb\n##### c\n```sh\nd\n```\n# e")).section("Out of Scope").unwrap();
        assert_eq!((section.line, section.text.as_str()), (3, "b\n##### c\n```sh\nd\n```\n"));
        assert_eq!(section.blocks, [Fence { line: 6, language: "sh".into(), code: "d\n".into() }]);
    }
}

#[test]
fn every_line_of_the_test_commands_must_pass() {
    for (block, passes) in [
        ("true\ntrue", true),
        ("false\ntrue", false),
        ("false; true", false),
        ("false && true\ntrue", false),
        ("false && true # why\ntrue", false),
        ("! true\ntrue", false),
        ("false || true\ntrue", true),
        ("true &&\n  # why\n  false && true\ntrue", false),
        ("true && test a \\ \n  = a\ntrue", true),
        ("true && echo a |\n  grep a", true),
        ("cd /\nexport A=b\ntest \"$PWD$A\" = /b", true),
        ("# it's a comment\n$ true\n$ false && true\n$ true", false),
        ("$ true\n$ true", true),
        ("if false && true\nthen\n  false\nfi", true),
        ("if true && true; then\n  false && true\n  true\nfi", false),
        ("for a in 1 2; do\n  [ $a = 1 ] && continue\n  true\ndone", true),
        ("for a in 1 2; do\n  [ $a = 2 ] && true\ndone", false),
        ("false && {\n  true\n}\ntrue", false),
        ("false && (\n  true\n)\ntrue", false),
        ("true && case a in\n  a) true && true ;;\n  b)\n    false\n    ;;\nesac", true),
        ("n=1\ntest $((1 << n)) = 2\nfalse && true\ntrue", false),
        ("n=1\ncat <<END | grep -x $((1<<n))\n2\nEND\ntrue && true", true),
        ("f() {\n  true && true\n}\nf 2>&1 && f", true),
        ("true && grep -c . <<'END' | grep -x 2\n$ a && b\n# it's\nEND\ntrue", true),
        ("true && test 'a &&\n\nb' = \"$(printf 'a &&\\n\\nb')\"", true),
    ] {
        let text = format!("## Test Commands\n```sh\n{block}\n```\n").replace('\n', "\r\n");
        let script = spec(&text).test_command.unwrap();
        let run = Command::new("sh").args(["-c", &script]).output().unwrap();
        assert_eq!((run.status.success(), &*String::from_utf8_lossy(&run.stderr)), (passes, ""), "{script}");
    }
}

#[test]
fn only_commands_become_the_test_command() {
    let command =
        |blocks: &str| spec(&format!("## Test commands\n{blocks}\n## Next\n```\nno\n```")).test_command;
    assert_eq!(command("```\n# all\nmake && make test\n```").unwrap(), "make && make test");
    assert_eq!(
        command("```console\n$ a\nok\n```\n```json\n{}\n```\n### More\n~~~\nb\n~~~").unwrap(),
        "set -e\na\nb"
    );
    assert_eq!(command("```\n# none\n```"), None);
}

#[test]
fn a_loop_id_is_safe_and_leftovers_have_none() {
    assert_eq!(loop_id("Add Login_v2..lock.MD").unwrap(), "add-login-v2-lock");
    let long = format!("{}.md", "a".repeat(200));
    let ids = ["登录.md", "注销.md", "café.md", "cafè.md", "--.md", &long].map(|name| loop_id(name).unwrap());
    assert_eq!(ids.iter().collect::<HashSet<_>>().len(), ids.len());
    for id in ids {
        assert!(
            id.len() <= 64
                && !id.starts_with('-')
                && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
        );
    }
    for name in
        [".a.md", "_a.md", "README.md", "readme.MD", "a.md~", "#a.md#", "a.md.swp", "~$a.md", "a.txt", ".md"]
    {
        assert_eq!(loop_id(name), None, "{name}");
    }
}

#[test]
fn a_binding_reads_from_a_list_a_table_or_a_fence() {
    for lines in [
        "- `horizon_ref`: `h1` (growth)\n- **Slice objective:** ship it\n- slice_exit_criteria:\n  - done",
        "| Key | Value |\n|--|--|\n| horizon_ref | h1 |\n| slice_objective | ship it |\n| slice_exit_criteria | done |",
        "```yaml\nhorizon_ref: \"h1\"\nslice_objective: >\n  ship\n  it\nslice_exit_criteria:\n- done\n```\nProse.",
    ] {
        let spec = spec(&format!("## Horizon Binding\n{lines}"));
        let (read, warnings) = binding::read(Path::new("a.md"), &spec).unwrap().unwrap();
        assert_eq!((&*read.horizon_ref, warnings.len()), ("h1", 1));
    }
}

#[test]
fn no_jumble_of_markdown_panics_a_reader() {
    use crate::format::{lint, merge, tasks, verdict};
    let pieces = [
        "\n",
        "\n",
        "\n",
        "\r",
        "\r\n",
        " ",
        "\t",
        "    ",
        "- ",
        "1. ",
        "> ",
        "# ",
        "[ ]",
        "[x]",
        "[",
        "]",
        "*",
        "```",
        "`",
        "<!--",
        "-->",
        "<pre>",
        "---",
        "é",
        "\u{a0}",
        "\u{feff}",
        "|",
        ":",
        "AC-1",
        "REQ-1",
        "a",
        "\\",
        "'",
        "<<",
        "SCORE:",
        "\n## Test Commands\n",
        "\n## Horizon Binding\n",
        "horizon_ref",
        "\n- [ ] a\n",
    ];
    let around = lint::Surroundings { exists: &|_| false, has_test_command: false, horizons: None };
    let path = Path::new("a.md");
    for seed in 0..500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut jumble = || (0..25).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>();
        let (base, person, agent) = (jumble(), jumble(), jumble());
        lint::lint(path, &base, &around);
        verdict::from_header(&base, &person);
        for task in tasks::parse(path, &base).tasks {
            let ticked = tasks::parse(path, &tasks::set(&base, &task, tasks::State::Done)).tasks;
            assert!(
                ticked.iter().any(|it| it.line == task.line && it.state == tasks::State::Done),
                "{base:?}"
            );
        }
        merge::merge(path, Some(&base), Some(&person), Some(&(agent + &base)), merge::Rights::Everything);
        let kept = merge::merge(path, Some(&base), Some(&person), Some(""), merge::Rights::Ticks);
        assert_eq!(kept.text, Some(person));
    }
}

#[test]
fn settings_that_would_pass_for_prose_are_refused() {
    for text in [
        "---\rdraft: true\r---\rDo.\r",
        "<!-- c -->\n---\ndraft: true\n---\nDo.",
        "+++\ndraft = true\n+++\nDo.",
    ] {
        assert!(spec(text).problems.iter().any(|problem| problem.is_error()), "{text:?}");
    }
    assert!(spec("<!-- c -->\n---\nDo it.\n").problems.is_empty());
}

#[test]
fn what_may_well_be_prose_holds_no_loop() {
    assert!(!spec("# A\n\nbefore: crashes\nafter: works\n").lost_settings[0].is_error());
}

#[test]
fn a_scenario_that_is_no_criterion_is_warned_of() {
    for text in
        ["- AC-1: a\n- Given d, when e, then f.\n", "\n```gherkin\nScenario: a\n```\n", "\n- AC-LOGIN-1: a\n"]
    {
        assert_eq!(lines_of(&spec(text).problems), [2], "{text}");
    }
}
