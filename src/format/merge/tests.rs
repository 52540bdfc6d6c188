use super::Rights::*;
use super::*;
use crate::format::tasks::{self, Task};

const ALL_RIGHTS: [Rights; 4] = [Everything, TicksAndAdditions, Ticks, EverythingButTicks];
const BASE: &str = "# Phase\n\n## P1.1 One\n\n1. [ ] write the parser\n   - in src\n2. [ ] test it\n";

fn run(base: &str, person: &str, agent: &str, rights: Rights) -> (String, Vec<String>) {
    let merged = merge(Path::new("P.MD"), Some(base), Some(person), Some(agent), rights);
    (merged.text.unwrap(), merged.dropped)
}

fn read(text: &str) -> Vec<Task> {
    tasks::parse(Path::new("P.MD"), text).tasks
}

#[test]
fn an_implementer_cannot_get_rid_of_an_open_task() {
    for agent in [
        String::new(),
        BASE.replace("2. [ ] test it\n", ""),
        BASE.replace("[ ] test it", "[x] think about it"),
        BASE.replace("[ ] test it", "[ ] test it (skipped)"),
        BASE.replace("2. [ ] test it\n", "").replace("1. [ ]", "1. [x] try it\n1. [ ]"),
        BASE.replace("[ ] test", "[ ]* test"),
        BASE.replace("2. [ ] test it", "<!--\n2. [ ] test it\n-->"),
        BASE.replace("2. [ ]", "```\n2. [ ]"),
        BASE.replace("2. [ ]", "2."),
        BASE.replace("in src", "optional"),
    ] {
        for rights in [TicksAndAdditions, Ticks] {
            let (text, dropped) = run(BASE, BASE, &agent, rights);
            assert_eq!(text, BASE, "{agent}");
            assert!(!dropped.is_empty(), "{agent}");
        }
    }
}

#[test]
fn added_tasks_keep_their_place_and_take_the_persons_line_ends() {
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let agent = format!("{BASE}3. [x] lint\n   - all of it\n\n## P1.2 Two\n\n1. [ ] ship\n");
    let person = format!("{BASE}   - twice");
    let want = agent.replace("test it\n", "test it\n   - twice\n");
    assert_eq!(run(BASE, &windows(&person), &agent, TicksAndAdditions), (windows(&want), vec![]));
}

#[test]
fn new_spacing_and_line_ends_change_nothing() {
    let agent = BASE.replace("\n\n", "\n").replace("the ", "the   ").replace('\n', " \r\n");
    for rights in ALL_RIGHTS {
        assert_eq!(run(BASE, BASE, &agent, rights), (BASE.to_owned(), vec![]));
    }
}

#[test]
fn a_planner_alone_gets_the_file_that_it_wrote() {
    for agent in [
        "# Other\n\nProse.\n\n- [ ] new\n",
        "# Phase\n\n## P1.1 One\n\n1. [ ] test it\n",
        "# Phase\n\n## P1.1 One\n\n1. [x] test it\n2. [ ] write the parser\n   - in src\n",
        "# Phase\n\n## P1.1 One\n\n1. [ ] write the lexer\n   - in src\n   - [ ]* test it\n",
    ] {
        assert_eq!(run(BASE, BASE, agent, Everything), (agent.to_owned(), vec![]));
    }
}

#[test]
fn the_person_wins_every_conflict() {
    let edit = |old, new| BASE.replace(old, new);
    for (person, agent) in [
        (edit("test it", "test it all"), edit("test it", "test it once")),
        (edit("test it", "test it all"), edit("[ ] test", "[x] test")),
        (edit("[ ] test", "[-] test"), edit("[ ] test", "[x] test")),
        (edit("[ ] test", "[x] test"), edit("2. [ ] test it\n", "")),
        (edit("2. [ ] test it\n", ""), edit("test it", "test it once")),
        (edit("2. [ ] test it\n", ""), edit("2. [ ]", "7. [x]")),
        (edit("in src", "in lib"), edit("1. [ ] write the parser\n   - in src\n", "")),
        (edit("# Phase", "# Mine"), edit("# Phase", "# Ours")),
    ] {
        assert_eq!(run(BASE, &person, &agent, Everything), (person, vec![]), "{agent}");
    }
}

#[test]
fn prose_merges_by_lines() {
    let merged = run("a\nb\nc\nd\n", "A\nb\nc\nd\nmine\n", "a\nb\nC\n\nmore\nd\n", Everything);
    assert_eq!(merged.0, "A\nb\nC\n\nmore\nd\nmine\n");
}

#[test]
fn equal_texts_pair_up_in_order_under_their_heading() {
    let base = "# A\n- [ ] t\n# B\n- [ ] t\n- [ ] t\n";
    let merged = run(base, "# A\n# B\n- [ ] t\n- [ ] t\n", "# A\n- [x] t\n# B\n- [ ] t\n- [x] t\n", Ticks);
    assert_eq!(merged.0, "# A\n# B\n- [ ] t\n- [x] t\n");
}

#[test]
fn the_planner_of_steps_ticks_nothing() {
    let (text, dropped) =
        run("- [ ] a\n- [x] b\n", "- [ ] a\n- [x] b\n", "- [x] a\n- [ ] b\n- [x] c\n", EverythingButTicks);
    assert_eq!((text.as_str(), dropped.len()), ("- [ ] a\n- [x] b\n- [ ] c\n", 3));
}

#[test]
fn edits_that_would_break_the_file_are_dropped_and_the_ticks_kept() {
    let ticked = BASE.replace("1. [ ]", "1. [x]");
    let too_many = format!("{ticked}{}", "- [ ] more\n".repeat(tasks::MAX_TASKS - 2));
    for (person, agent) in
        [(BASE.to_owned(), ticked.replace("2.", "```\n2.")), (format!("{BASE}- [ ] mine\n"), too_many)]
    {
        let (text, dropped) = run(BASE, &person, &agent, Everything);
        assert_eq!((text, dropped.len()), (person.replace("1. [ ]", "1. [x]"), 1));
    }
}

#[test]
fn files_come_and_go_by_the_same_rules() {
    let (file, edited) = (Some("# A\n\n- [ ] a\n"), Some("- [ ] b\n"));
    for (base, person, agent, rights, want, dropped) in [
        (None, None, file, Everything, file, 0),
        (None, None, file, TicksAndAdditions, file, 0),
        (None, None, file, Ticks, None, 2),
        (None, file, file, Everything, file, 0),
        (None, file, None, Everything, file, 0),
        (file, file, None, Everything, None, 0),
        (file, edited, None, Everything, edited, 0),
        (file, file, None, TicksAndAdditions, file, 1),
        (file, None, edited, Everything, None, 0),
    ] {
        let merged = merge(Path::new("P.MD"), base, person, agent, rights);
        assert_eq!(
            (merged.text.as_deref(), merged.dropped.len()),
            (want, dropped),
            "{base:?} {person:?} {agent:?}"
        );
    }
}

/// One random edit. Every new text is unique, and starts with `who`.
fn edit(lines: &mut Vec<String>, who: &str, random: &mut fastrand::Rng) {
    let name = format!("{who}{}", random.u64(..));
    let (at, to) = (random.usize(..=lines.len()), random.usize(..=lines.len()));
    match (random.u8(..10), lines.get_mut(at)) {
        (0 | 1, Some(line)) if line.contains("[ ]") => *line = line.replace("[ ]", "[x]"),
        (0 | 1, Some(line)) => *line = line.replace("[x]", "[ ]"),
        (2, Some(line)) => line.push_str(&format!(" {name}")),
        (3, Some(_)) => drop(lines.remove(at)),
        (4, Some(_)) => {
            let line = lines.remove(at);
            lines.insert(to.min(lines.len()), line);
        }
        (5, _) => {
            let forms = ["## ", "  - ", "\n", "<!-- c --> ", "  - [ ] "];
            lines.insert(at, format!("{}{name}", forms[random.usize(..forms.len())]));
        }
        (6, _) if who == "agent" => lines.insert(at, ["```", "<!--", "-->"][random.usize(..3)].to_owned()),
        _ => lines.insert(at, format!("-  [ ] {name}")),
    }
}

#[test]
fn no_edit_of_the_person_is_lost_and_a_tick_changes_one_byte() {
    for seed in 0..300 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let mut lines = Vec::new();
        (0..12).for_each(|_| edit(&mut lines, "base", random));
        let (mut theirs, mut ours) = (lines.clone(), lines.clone());
        for _ in 0..random.usize(1..8) {
            match random.bool() {
                true => edit(&mut theirs, "person", random),
                false => edit(&mut ours, "agent", random),
            }
        }
        let (bom, end) = if random.bool() { ("\u{feff}", "\r\n") } else { ("", "\n") };
        let save = |lines: &[String]| format!("{bom}{}", (lines.join("\n") + "\n").replace('\n', end));
        let (base, person, agent) = (save(&lines), save(&theirs), ours.join("\n"));
        let [base_tasks, person_tasks, agent_tasks] = [&base, &person, &agent].map(|text| read(text));

        for rights in ALL_RIGHTS {
            let (merged, _) = run(&base, &person, &agent, rights);
            let case = format!("seed {seed}, {rights:?}\n{base}--\n{person}--\n{agent}\n--\n{merged}");
            assert!(
                tasks::parse(Path::new("P.MD"), &merged).problems.iter().all(|it| !it.is_error()),
                "{case}"
            );
            assert!(
                merged.starts_with(bom) && merged.matches('\n').count() == merged.matches(end).count(),
                "{case}"
            );
            for line in person.lines().filter(|line| line.contains("person")) {
                assert!(merged.contains(line.trim_start_matches(bom)), "{line} is lost: {case}");
            }
            let merged_tasks = read(&merged);
            for key in base_tasks.iter().chain(&person_tasks).map(|task| &task.text) {
                let [was, theirs, ours, is] = [&base_tasks, &person_tasks, &agent_tasks, &merged_tasks]
                    .map(|tasks| tasks.iter().find(|task| task.text == *key).map(|task| task.state));
                if theirs != was {
                    assert_eq!(is, theirs, "{key}: {case}");
                } else if rights.ticks() && (ours.is_some() || !rights.edits()) {
                    assert_eq!(is, ours.or(theirs), "{key}: {case}");
                }
            }
            if rights == Ticks {
                let ticks =
                    person_tasks.iter().zip(&merged_tasks).filter(|(a, b)| a.state != b.state).count();
                let bytes = person.bytes().zip(merged.bytes()).filter(|(a, b)| a != b).count();
                assert_eq!((merged.len(), bytes), (person.len(), ticks), "{case}");
            }
        }
    }
}
