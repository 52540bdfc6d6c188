use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use super::*;

fn list(text: &str) -> TaskList {
    parse(Path::new("PHASE_2.MD"), text)
}

/// One letter for each task (open, done, optional), then one for each problem (warning, error).
fn summary(text: &str) -> String {
    let TaskList { tasks, problems } = list(text);
    let letter = |task: &Task| match (task.optional, task.state) {
        (true, _) => '*',
        (_, State::Open) => 'o',
        (_, State::Done) => 'x',
    };
    tasks.iter().map(letter).chain(problems.iter().map(|it| if it.is_error() { 'E' } else { 'w' })).collect()
}

#[test]
fn the_task_table_holds_however_the_file_is_saved() {
    for (text, want) in [
        ("- [ ] a\n* [x] b\n+ [X] c\n1. [ ] d\n2) [ ] e", "oxxoo"),
        ("- a\n\t- [ ] b\n\n> > - [x] c", "ox"),
        ("## [ ] a\n### [x] b", "ox"),
        ("-[ ] a\n- [] b\n- [\u{a0}] c\n- [ x] d\n- [x ] e\n- [ ]", "oooxxo"),
        ("- [-] a\n- [~] b\n- [/] c\n- [?] d", "oooowwww"),
        ("- [ ]* a\n- [ ]\\* b\n- [ ]**c**", "**o"),
        ("| a | b |\n|---|---|\n| [ ] c | [x] d |", "w"),
        ("[ ] a", "w"),
        ("```\n- [ ] a\n```\n- b\n  ~~~\n  - [ ] c\n  ~~~", ""),
        ("````\n```\n- [ ] a\n```\n````\n- [x] b", "x"),
        ("text\n\n    - [ ] a", "w"),
        ("<!--\n- [ ] a\n\n- [ ] b\n-->\n<!-- - [ ] c -->\n- [x] d <!-- e -->", "x"),
        ("<details>\n- [ ] a\n</details>", "o"),
        ("see [ ] a\n- [x](url)\n- [P] b\n- [2026-03-04] c\n- `[ ]` d\n- []string\n- [[x]]", ""),
        ("- [x] a\n```\n- [ ] b", "xE"),
        ("- [x] a\n\n<!--\n- [ ] b", "xE"),
        ("- [x] a\n```\ncode", "x"),
        ("- [x] a\r- [ ] b", "E"),
    ] {
        assert_eq!(summary(text), want, "{text:?}");
        let windows = format!("\u{feff}{}  \r\n", text.replace('\n', " \r\n"));
        assert_eq!(summary(&windows), want, "{windows:?}");
    }
}

#[test]
fn a_box_behind_colour_codes_is_warned_of() {
    for (text, want) in [
        ("\x1b[32m- [ ] a\x1b[0m", "w"),
        ("- \x1b[1;31m[ ]\x1b[m a", "w"),
        ("- [\x1b[32mx\x1b[0m] a", "w"),
        ("- [ ] \x1b[32ma\x1b[0m", "o"),
        ("\x1b[32mprose\x1b[0m", ""),
        ("```\n\x1b[32m- [ ] a\x1b[0m\n```", ""),
    ] {
        assert_eq!(summary(text), want, "{text:?}");
    }
    let problems = list("- [x] a\n\x1b[32m- [ ] b\x1b[0m\n").problems;
    assert!(problems[0].to_string().starts_with("PHASE_2.MD:2: warning: terminal colour codes"));
}

#[test]
fn ids_follow_the_plan_and_never_repeat() {
    let text = "# Phase\n- [ ] a\n## P2.1 One\n1. [ ] b\n3. [ ] c\n   - [ ] d\n### More\n3. [ ] e\n\
                ## P2.V Validation\n1. [ ] f\n1. [ ] g\n## P2.1 Again\n- [ ] h\n- [ ] P2.1.9 i";
    let ids: Vec<_> = list(text).tasks.into_iter().map(|task| task.id).collect();
    let want = ["P2.2.1", "P2.1.1", "P2.1.3", "P2.1.3.1", "P2.1.4", "P2.V.1", "P2.V.2", "P2.1.5", "P2.1.9"];
    assert_eq!(ids, want);
    assert_eq!(parse(Path::new("plan.md"), "- [ ] a").tasks[0].id, "P1.1.1");
}

#[test]
fn details_belong_to_the_task_directly_above_them() {
    let text =
        "1. [ ] a\n   - depends: 1, 2\n   - [ ] b\n     more\n   - risk: low\n\nprose\n - [ ] c\nwrapped";
    let tasks = list(text).tasks;
    let details = |task: &Task| task.details.iter().map(|it| format!("{} {}", it.line, it.text)).collect();
    let seen: Vec<(_, Vec<_>)> = tasks.iter().map(|task| (task.depth, details(task))).collect();
    assert_eq!(
        format!("{seen:?}"),
        r#"[(0, ["2 depends: 1, 2", "5 risk: low"]), (1, ["4 more"]), (0, ["9 wrapped"])]"#
    );
}

#[test]
fn a_tick_changes_only_the_mark() {
    for (before, state, after) in [
        ("[ ]", State::Done, "[x]"),
        ("[X]", State::Open, "[ ]"),
        ("[X]", State::Done, "[X]"),
        ("[ x]", State::Open, "[  ]"),
        ("[-]", State::Done, "[x]"),
        ("[-]", State::Open, "[-]"),
        ("[]", State::Done, "[x]"),
        ("[\u{a0}]", State::Done, "[x]"),
    ] {
        let file = |mark| format!("\u{feff}é\r\n>\t-  {mark}  a [ ]\r\n");
        let text = set(&file(before), &list(&file(before)).tasks[0], state);
        assert_eq!((&text, list(&text).tasks[0].state), (&file(after), state));
    }
}

#[test]
fn a_file_past_a_limit_is_refused() {
    assert_eq!(list(&"- [ ] a\n".repeat(MAX_TASKS)).tasks.len(), MAX_TASKS);
    assert_eq!(summary(&"- [ ] a\n".repeat(MAX_TASKS + 1)), "E");
    let nested = |levels| (0..levels).map(|level| "  ".repeat(level) + "- [ ] a\n").collect::<String>();
    assert_eq!(summary(&nested(MAX_DEPTH)), "o".repeat(MAX_DEPTH));
    assert_eq!(summary(&nested(MAX_DEPTH + 1)), "E");
}

#[test]
fn phase_files_are_known_by_name_and_leftovers_are_not() {
    for (name, number) in [("PHASE_1.MD", 1), ("phase_02.md", 2), ("PHASE_3_api.MD", 3), ("Phase-10.Md", 10)]
    {
        assert_eq!(phase_number(name), Some(number), "{name}");
    }
    for name in [
        "PHASE_1.MD~",
        ".PHASE_1.MD.swp",
        ".#PHASE_1.MD",
        "PHASE_1.bak.md",
        "PHASE_1 copy.MD",
        "PHASE_1_BASE_123.MD",
        "PHASE_.MD",
        "PHASE_99999999999.MD",
    ] {
        assert_eq!(phase_number(name), None, "{name}");
    }
}

#[test]
fn an_edit_is_described_in_plain_lines() {
    let before = "- [x] a\n- [ ] old news\n- [ ] write the parser\n- [ ] d\n";
    for (after, want) in [
        ("-  [x]  a\r\n* [ ] old  news\n- [ ] write the parser\n- [ ] d", &[][..]),
        (
            "- [ ] a\n- [ ] old news\n- [ ] write the parser\n- [ ] d\n- [ ] e",
            &["P2.1.1 unticked", "P2.1.5 added"],
        ),
        ("- [x] a\n- [ ] write the lexer\n- [ ] d", &["P2.1.2 reworded", "P2.1.2 deleted"]),
        ("- [ ] d\n- [x] a\n- [ ] old news\n- [ ] write the parser", &["tasks reordered"]),
    ] {
        assert_eq!(describe_edit(&list(before).tasks, &list(after).tasks), want);
    }
    let many = describe_edit(&[], &list(&"- [ ] a\n".repeat(500)).tasks);
    assert_eq!((many.len(), many[19].as_str()), (20, "481 more changes"));
}

fn shared(folder: &str) -> PathBuf {
    Path::new(&std::env::var_os("SUPERLOOP_SHARED").unwrap()).join("data").join(folder)
}

#[test]
#[ignore = "needs the shared data"]
fn public_task_lists_read_as_strict_markdown_extended_by_the_table() {
    let read = |name: &str| fs::read_to_string(shared("tasklists").join(name)).unwrap();
    let [expected, near] =
        ["expected.json", "near_misses.json"].map(|name| read(name).parse::<Value>().unwrap());
    for (name, strict) in expected["files"].as_object().unwrap() {
        let lines = |key: &str| strict[key].as_array().unwrap().iter().map(|line| line.as_u64().unwrap());
        let mut want: Vec<_> = lines("open_lines").map(|line| (line, State::Open)).collect();
        want.extend(lines("done_lines").map(|line| (line, State::Done)));
        for miss in near[name].as_array().into_iter().flatten() {
            let mark =
                miss["text"].as_str().unwrap().split_once('[').and_then(|(_, rest)| rest.chars().next());
            let kinds =
                ["other_state", "kiro_optional_star", "heading_box", "empty_brackets", "box_without_text"];
            let state = match mark.filter(|_| kinds.iter().any(|kind| miss["kind"] == *kind)) {
                Some('x' | 'X') => State::Done,
                Some(mark) if !mark.is_alphanumeric() => State::Open,
                _ => continue,
            };
            want.push((miss["line"].as_u64().unwrap(), state));
        }
        want.sort_by_key(|(line, _)| *line);
        let TaskList { tasks, problems } = list(&read(name));
        assert_eq!(
            tasks.iter().map(|task| (task.line as u64, task.state)).collect::<Vec<_>>(),
            want,
            "{name}"
        );
        assert!(!problems.iter().any(Problem::is_error), "{name}");
        for miss in near[name].as_array().into_iter().flatten().filter(|miss| miss["kind"] == "table_box") {
            assert!(problems.iter().any(|problem| miss["line"] == problem.line), "{name}: {miss}");
        }
    }
}

#[test]
#[ignore = "needs the shared data"]
fn real_plans_keep_their_own_numbers() {
    let (mut paths, mut numbered) = (vec![shared("superloop/plans")], 0);
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
            continue;
        }
        let text = fs::read_to_string(&path).unwrap();
        let TaskList { tasks, problems } = parse(&path, &text);
        assert_eq!(problems, [], "{path:?}");
        let mut group = None;
        for (line, number) in text.lines().zip(1..) {
            if let Some(title) = line.strip_prefix("## ") {
                group = title.split(' ').next().filter(|label| label.starts_with('P') && label.contains('.'));
            }
            if let (Some(group), Some((item, _))) = (group, line.split_once(". ["))
                && item.parse::<u32>().is_ok()
            {
                let task = tasks.iter().find(|task| task.line == number).unwrap();
                assert_eq!(task.id, format!("{group}.{item}"), "{path:?}");
                numbered += 1;
            }
        }
    }
    assert!(numbered > 100, "{numbered}");
}

#[test]
fn a_typeset_box_is_warned_of() {
    for line in ["• [ ] a", "– [ ] a", "☐ a", "- ［ ］ a", "\u{200b}- [ ] a"] {
        assert_eq!(parse(Path::new("a.md"), line).problems.len(), 1, "{line}");
    }
}
