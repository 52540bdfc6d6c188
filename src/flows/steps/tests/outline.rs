use super::*;
use crate::flows::steps::outline::Outline;
use crate::flows::steps::tier::{GRADES, SIZES, Tier};

fn tier(labels: &str) -> (Tier, String) {
    let a = steps("", &format!("- [ ] Step\n{labels}"));
    let outline = Outline::of(&a.snapshot.plan, &a.snapshot.folder);
    assert_eq!(outline.problems, []);
    outline.steps[0].rating.tier()
}

#[test]
fn the_matrix_gives_each_of_the_27_ratings_its_tier() {
    // A row for each complexity, a group for each scope, and a letter for each risk.
    let table = ["SMT SMT SMT", "MMT MMT MTT", "TTT TTT TTT"];
    for (complexity, row) in GRADES.into_iter().zip(table) {
        for (scope, group) in SIZES.into_iter().zip(row.split(' ')) {
            for (risk, letter) in GRADES.into_iter().zip(group.chars()) {
                let labels = format!("  - complexity: {complexity}\n  - scope: {scope}\n  - risk: {risk}\n");
                assert!(format!("{:?}", tier(&labels).0).starts_with(letter), "{labels}");
            }
        }
    }
}

#[test]
fn labels_are_read_as_people_write_them() {
    assert_eq!(tier(""), (Tier::Middle, "not rated".into()));
    assert_eq!(tier("  - Risk: it may be slow\n"), (Tier::Middle, "not rated".into()));
    assert_eq!(tier("\t* **Risk:** `High` (money)\r\n"), (Tier::Top, "high risk".into()));
    let both = (Tier::Small, "low complexity, unrated scope, low risk".into());
    assert_eq!(tier("  - complexity: low, risk: low\n  - Depends on: none"), both);
}

#[test]
fn dependencies_go_first_by_number_or_id() {
    let mut a = steps(
        "",
        "3. [ ] Roof\n   - depends: step 2 and P1.1.1\n2. [ ] Walls\n   - depends: [1]\n1. [ ] Floor\n",
    );
    assert_eq!(a.play(honest).state, COMPLETE);
    assert_eq!(a.attempts("implementer"), "1.1 2.1 3.1");
    assert_has(&a.prompt("implementer"), "> Roof");
}

#[test]
fn a_fault_in_a_step_makes_the_loop_invalid_at_its_line() {
    let cases = [
        (
            "- [ ] A\n  - depends: 2\n- [ ] B\n  - depends: 3\n- [ ] C\n  - depends: 2\n",
            6,
            "cycle: 3 needs 2 needs 3",
        ),
        ("- [ ] A\n  - depends: 1\n", 2, "cycle: 1 needs 1"),
        ("- [ ] A\n- [ ] B\n  - risk: low\n  - depends: 1, 7\n", 4, "`7`, which is no step"),
        ("- [ ] A\n  - complexity: hgih\n", 2, "`hgih` is not a complexity"),
        ("- [ ] A\n  - agent: x/../../secret\n", 2, "specialist's name"),
    ];
    for (tasks, line, words) in cases {
        let mut a = steps("", tasks);
        let rest = a.play(honest);
        assert_eq!((rest.state.name(), a.played().as_str()), ("invalid", ""));
        assert_has(&rest.hint, &format!("loops/a/tasks/PHASE_1.MD:{line}: "));
        assert_has(&rest.hint, words);
    }
}

#[test]
fn steps_with_the_same_text_each_run() {
    let mut a = steps("", "- [ ] Floor\n  - [ ] Sweep\n- [ ] Sweep\n- [ ]* Polish\n- [ ] Sweep\n");
    assert_eq!(a.play(honest).state, COMPLETE);
    assert_eq!(a.attempts("implementer"), "1.1 2.1 4.1");
    assert_eq!(a.step_states(), ["passed", "passed", "optional", "passed"]);
}

#[test]
fn nested_boxes_describe_a_step_and_neither_block_nor_reopen() {
    let mut a = steps("", "- [ ] Floor\n  - [ ] Level it\n  - [ ] Nail it\n");
    assert_eq!(a.play(honest).state, COMPLETE);
    assert_has(&a.prompt("implementer"), "> - Level it");
    let played = a.played();
    assert_eq!(a.edit_steps("[ ] Level", "[x] Level").play(honest).state, COMPLETE);
    assert_eq!(a.played(), played);
}
