use super::*;

fn single(text: &str) -> Source {
    let file = File::new("prd.md".into(), text);
    let (path, tasks) = (file.path.clone(), Some(file.clone()));
    Source {
        kind: Kind::Single,
        path,
        requirements: vec![file],
        deltas: vec![],
        design: None,
        tasks,
        others: vec![],
    }
}

fn convert(text: &str, labels: Labels) -> Imported {
    single(text).convert(BTreeMap::new(), labels)
}

fn criteria_of(imported: &Imported) -> Vec<String> {
    let spec = spec::parse(Path::new("a.md"), &imported.spec);
    assert_eq!(spec.problems_when_new(), []);
    spec.criteria.iter().map(|it| format!("{} {}", it.id, it.text)).collect()
}

#[test]
fn each_form_becomes_a_criterion_that_names_its_place() {
    let cases: [(&str, &[&str]); 12] = [
        (
            "## Acceptance Criteria\n| # | Criterion |\n|---|:--|\n| 1 | a |\n| 2 | b |\n\n| Input | Output |\n|-|-|\n| c | d |\n",
            &["AC-1 1 | a", "AC-2 2 | b"],
        ),
        (
            "## Stories\n| Story | **Acceptance criteria** |\n| --- | --- |\n| Log in | a |\n| Log out | see AC-1 |\n| | |\n",
            &["AC-1 (Stories, criterion 1) Log in | a"],
        ),
        ("## Risks\n| Scenario | Cost |\n|---|---|\n| a | b |\n", &[]),
        ("## Acceptance Criteria\n\x1b[32m- a\x1b[0m\n", &["AC-1 (criterion 1) a"]),
        (
            "### User Story 2 - Log in (Priority: P1)\n**Acceptance Scenarios**:\n\n1. **Given** a,\n   **Then** b\n   - and c\n2. d\n\n**Notes**:\n- e\n",
            &[
                "AC-1 (User Story 2, scenario 1) **Given** a, **Then** b and c",
                "AC-2 (User Story 2, criterion 2) d",
            ],
        ),
        (
            "## ADDED Requirements\n### Requirement: Login\n#### Scenario: Good\n- **WHEN** a\n- **THEN** b\n## REMOVED Requirements\n### Requirement: Old\n#### Scenario: Gone\n",
            &["AC-1 (Login) Scenario: Good **WHEN** a **THEN** b"],
        ),
        (
            "### Requirement 3: Login\n#### Acceptance Criteria\n1. THE app SHALL a\n2. [ ] b\n### Glossary\n- c\n",
            &["AC-1 (Requirement 3, criterion 1) THE app SHALL a", "AC-2 (Requirement 3, criterion 2) b"],
        ),
        (
            "### Current Behavior\n\n1.1 WHEN a THEN it fails\n\n### Expected Behavior (Correct)\n\n2.1 WHEN a THEN it SHALL b\n2.2 WHEN c THEN it SHALL CONTINUE TO d\n",
            &[
                "AC-1 (Expected Behavior) 2.1 WHEN a THEN it SHALL b",
                "AC-2 (Expected Behavior) (unchanged) 2.2 WHEN c THEN it SHALL CONTINUE TO d",
            ],
        ),
        (
            "## Acceptance Criteria\n- Given a\n- When b\n- Then c\n- Given d, then e\n",
            &["AC-1 (criterion 1) Given a", "AC-2 (criterion 2) Given d, then e"],
        ),
        (
            "## Story 1\n- Acceptance criteria:\n  - a\n  - b\n- Notes\n",
            &["AC-1 (Story 1, criterion 1) a", "AC-2 (Story 1, criterion 2) b"],
        ),
        (
            "## Story 1\n- AC-1: a\n  - Given x, when y, then z\n## Story 2\n- AC-1: b\n",
            &["AC-1 a Given x, when y, then z", "AC-2 (Story 2) AC-1: b"],
        ),
        (
            "## Acceptance Criteria\n**Scenario 1: Good**\n- Given a\n- Then b\n\n**Scenario 2: Bad**\n- Given c\n",
            &["AC-1 **Scenario 1: Good** Given a Then b", "AC-2 **Scenario 2: Bad** Given c"],
        ),
    ];
    for (text, wanted) in cases {
        assert_eq!(criteria_of(&convert(text, Labels::default())), wanted, "{text}");
    }
}

#[test]
fn a_number_stays_with_its_criterion_and_is_never_used_again() {
    let list = |items: &str| {
        format!("## Acceptance Criteria\n{}", items.chars().map(|c| format!("- {c}\n")).collect::<String>())
    };
    let mut labels = Labels::default();
    for (items, wanted) in
        [("abc", "123"), ("xabc", "4123"), ("xaB", "412"), ("xaBy", "4125"), ("xaBz", "4126")]
    {
        let imported = convert(&list(items), labels);
        assert_eq!(criteria_of(&imported).iter().map(|it| &it[3..4]).collect::<String>(), wanted);
        labels = imported.labels;
    }
}

#[test]
fn a_plan_with_boxes_gives_its_tasks_to_the_phase_file_and_keeps_its_own_settings() {
    let text = "---\nowner: x\napproval: true\n---\n# Plan\n\nWhy.\n\n## Work\n\nHow.\n- [x] a\n- [ ] b\n";
    let imported = convert(text, Labels::default());
    assert!(
        imported.spec.starts_with("---\napproval: true\n---\n# Plan\n\nWhy.\n\n## Work\n\nHow.\n\n## Source")
    );
    assert_eq!(imported.plan[PHASE], "## Work\n\nHow.\n- [x] a\n- [ ] b\n");
}

#[test]
fn ticks_change_only_the_boxes() {
    let plan = tasks::parse(
        Path::new(""),
        "- [x] same\n- [ ] same\n- [x] T2 as it is now\n- [ ] undone\n- [x] added\n- [ ] begun\n",
    );
    for end in ["\n", "\r\n", "\r"] {
        let list =
            "\u{feff}- [] same\n- [ ] same\n- [ ]* T2 as it was\n- [X] undone\n- [ ] unknown\n- [-] begun"
                .replace('\n', end);
        let wanted =
            "\u{feff}- [x] same\n- [ ] same\n- [x]* T2 as it was\n- [ ] undone\n- [ ] unknown\n- [-] begun"
                .replace('\n', end);
        assert_eq!(ticks::carry(plan.tasks.iter(), &list), wanted);
    }
}
