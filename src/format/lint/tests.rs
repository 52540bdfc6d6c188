use super::*;

const GOOD: &str = r#"# Feature: Login

## Requirements
- [ ] REQ-1: Create `src/login.rs` with a handler that reads and checks the password
- [ ] REQ-2: Route `POST /login` to it in `src/main.rs`

## Key Files
- `src/login.rs`: the handler, see [the docs](https://example.com) on `Vec<T>`

## Acceptance Criteria
- [ ] AC-1: Given a user, when the password is wrong, then the status is 401

## Out of Scope
- `src/oauth.rs`

## Test Commands
```sh
cargo test
```
"#;

fn findings(text: &str) -> Vec<(Rule, usize)> {
    let around = Surroundings {
        exists: &|path| path == "src/main.rs",
        has_test_command: false,
        horizons: Some(&["growth".to_owned()]),
    };
    let found = lint(Path::new("a.md"), text, &around);
    assert!(found.iter().all(|finding| !finding.problem.is_error() && !finding.problem.hint.is_empty()));
    found.iter().map(|finding| (finding.rule, finding.problem.line)).collect()
}

#[test]
fn a_good_spec_has_no_findings_however_it_is_saved() {
    assert_eq!(findings(GOOD), []);
    assert_eq!(findings(&format!("\u{feff}{}", GOOD.replace('\n', " \r\n"))), []);
}

#[test]
fn each_fault_is_found_once_at_its_line() {
    let criterion = "Given a user, when the password is wrong, then the status is 401";
    for (old, new, rule, line) in [
        ("Route `POST /login` to it", "Add a route and write the docs", Rule::CompoundRequirement, 5),
        ("Route", "It must log and it must route", Rule::CompoundRequirement, 5),
        ("the status is 401", "it works well", Rule::UntestableCriterion, 11),
        (criterion, "The page is fast", Rule::UntestableCriterion, 11),
        (criterion, "Returns 401", Rule::NoGivenWhenThen, 11),
        ("AC-1: ", "", Rule::UnlabelledCriteria, 11),
        ("REQ-2", "REQ-1", Rule::DuplicateId, 5),
        ("401\n", "401\n- AC-1: When it rains, then 402\n", Rule::DuplicateId, 12),
        ("Login", "[Feature Name]", Rule::TemplateText, 1),
        ("Login", "<name>", Rule::TemplateText, 1),
        ("the handler,", "TODO: say,", Rule::TemplateText, 8),
        (criterion, "Given ..., when ..., then ...", Rule::TemplateText, 11),
        ("Route `POST /login` to it in `src/main.rs`", "...", Rule::TemplateText, 5),
        ("cargo test", "<your test command>", Rule::TemplateText, 18),
        ("src/main.rs", "src/mian.rs", Rule::MissingFile, 5),
        ("Route `POST /login` to it in `src/main.rs`", "Add it to `src/app.rs`", Rule::MissingFile, 5),
        ("## Out of Scope\n- `src/oauth.rs`", "", Rule::NoOutOfScope, 1),
        ("cargo test", "# none", Rule::NoTestCommand, 16),
    ] {
        let text = GOOD.replace(old, new);
        assert_eq!(findings(&text), [(rule, line)], "{new}");
        assert_eq!(findings(&format!("---\ndraft: true\n---\n{text}")), [(rule, line + 3)], "{new}");
    }
}

#[test]
fn a_seed_needs_safe_unique_ids_and_paths_inside_the_repository() {
    let with = |children: &str| {
        let seed = format!("{{\"waves\": [{{\"id\": \"w\", \"children\": [\n{children}]}}]}}");
        findings(&format!("{GOOD}## Delegation Request Seed (optional)\n```json\n{seed}\n```\n"))
    };
    assert_eq!(with(r#"{"id": "a", "prompt": "p", "context_files": ["src/main.rs"]}"#), []);
    for bad in [
        r#"{"id": "../a", "prompt": "p"}"#,
        r#"{"id": "a", "prompt": "p"}, {"id": "A", "prompt": "p"}"#,
        r#"{"id": "a", "prompt": "p", "context_files": ["../secret"]}"#,
        r#"{"id": "a", "prompt": "p", "context_files": ["/etc/passwd"]}"#,
        r#"{"id": "a"}"#,
        r#"{"id" "a"}"#,
    ] {
        assert_eq!(with(bad), [(Rule::BadDelegationSeed, 23)], "{bad}");
    }
    assert_eq!(findings(&format!("{GOOD}## Delegation Request Seed\n")), [(Rule::BadDelegationSeed, 20)]);
}

#[test]
fn a_binding_names_a_known_horizon_and_its_slice() {
    let slice = "- slice_objective: o\n- slice_entry_criteria:\n  - a\n- slice_exit_criteria: b\n";
    let with = |lines: &str| findings(&format!("{GOOD}## Horizon Binding\n{lines}"));
    assert_eq!(with(&format!("- **horizon_ref**: `growth`\n{slice}")), []);
    assert_eq!(with(&format!("- horizon_ref: other\n{slice}")), [(Rule::BadHorizonBinding, 21)]);
    assert_eq!(with(slice), [(Rule::BadHorizonBinding, 20)]);
    assert_eq!(with("horizon_ref: growth\n").len(), 3);
}

#[test]
#[ignore = "needs the shared data"]
fn real_specs_raise_only_the_expected_findings() {
    let folder = Path::new(&std::env::var_os("SUPERLOOP_SHARED").unwrap()).join("data/superloop/specs");
    // Their repositories are not at hand, so every file that a spec relies on counts as missing.
    let around = Surroundings { exists: &|_| false, has_test_command: false, horizons: None };
    let mut counts = std::collections::BTreeMap::new();
    for entry in std::fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let text = std::fs::read_to_string(entry.path()).unwrap();
        for finding in lint(entry.file_name().as_ref(), &text, &around) {
            println!("{} {}", finding.rule, finding.problem);
            *counts.entry(finding.rule.to_string()).or_insert(0) += 1;
        }
    }
    let counts: Vec<_> = counts.iter().map(|(rule, count)| (rule.as_str(), *count)).collect();
    assert_eq!(
        counts,
        [
            ("missing_file", 6),
            ("no_given_when_then", 21),
            ("no_out_of_scope", 5),
            ("no_test_command", 7),
            ("unlabelled_criteria", 2),
            ("untestable_criterion", 1)
        ]
    );
}

#[test]
fn a_list_of_quoted_values_is_not_template_text() {
    assert_eq!(findings(&GOOD.replace("Given a user", r#"Given ["a","b"]"#)), []);
}

#[test]
fn criteria_in_another_form_are_reported_as_unlabelled() {
    let forms = [
        "## Story\n1. **Given** a, **When** b, **Then** c",
        "## Requirement: A\n### Scenario: B",
        "## Expected\n2.1 WHEN a THEN it SHALL b",
        "\n## Acceptance Criteria\n| a | b |",
    ];
    for form in forms {
        assert!(findings(&format!("# A\n{form}\n")).contains(&(Rule::UnlabelledCriteria, 3)), "{form}");
    }
}
