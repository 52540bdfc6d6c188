use serde_json::json;

use super::*;
use crate::format::cast::Thinking;
use crate::format::json;

fn resolved(config: Value, yaml: &str) -> Checked<Settings> {
    let (config, _) = Config::parse(Path::new("config.json"), format!("{config:#}").as_bytes()).unwrap();
    resolve(&config, "a", Path::new("a.md"), Some((yaml, 2)))
}

fn with(config: Value, yaml: &str) -> Settings {
    resolved(config, yaml).unwrap().0
}

fn spec(yaml: &str) -> Settings {
    with(json!({}), yaml)
}

fn entry(mut keys: Value) -> Value {
    keys["id"] = "a".into();
    json!({"loops": [keys]})
}

#[test]
fn with_nothing_written_the_built_in_values_hold() {
    for yaml in
        ["", "# a comment\n", "title: A\ntags: [b]\ndate: 2026-01-02\nauthor: c\ndescription: d\nstatus: e"]
    {
        assert_eq!(resolved(json!({}), yaml), Ok((Settings::default(), vec![])), "{yaml}");
    }
    let it = Settings::default();
    assert_eq!(
        (it.stuck.limit(), it.timeouts.role("tester"), it.timeouts.silence()),
        (Some(3), Some(3600), None)
    );
    assert!(!(it.approval.is_required() || it.lifecycle.is_required() || it.debate.clarifications.enabled));
}

#[test]
fn the_stronger_place_wins_key_by_key() {
    let config = json!({
        "defaults": {"budget": {"usd": 1, "tokens": 1, "minutes": 1}, "protect": ["a", "b"], "base": "dev"},
        "loops": [{"id": "a", "budget": {"usd": 2, "tokens": 2}}, {"id": "b", "priority": 9}],
    });
    let it = with(config, "budget: {usd: 3}\nprotect: c\nbase: null\ntests: {commands: make}\nlint: off");
    assert_eq!(it.budget, Budget { usd: Some(3.0), tokens: Some(2), minutes: Some(1.0) });
    assert_eq!((it.protect, it.tests.commands), (vec!["c".to_owned()], vec!["make".to_owned()]));
    assert_eq!((it.base, it.priority, it.lint), (None, 0, Lint::Off));
}

#[test]
fn an_entry_with_a_spec_file_works_in_place_unless_told_otherwise() {
    let mut config = entry(json!({"spec_file": "a.md"}));
    let it = with(config.clone(), "");
    assert_eq!((it.workspace, it.lifecycle.is_required()), (WorkspaceMode::InPlace, true));
    config["defaults"] = json!({"workspace": "worktree", "lifecycle": {"enabled": false}});
    let it = with(config, "");
    assert_eq!((it.workspace, it.lifecycle.is_required()), (WorkspaceMode::Worktree, false));
    assert_eq!(with(entry(json!({})), "").workspace, WorkspaceMode::Worktree);
}

#[test]
fn only_an_entry_with_tests_turns_off_those_of_the_spec() {
    assert!(!with(entry(json!({"tests": {"mode": "every"}})), "").spec_tests);
    assert!(with(json!({"defaults": {"tests": {"commands": "a"}}}), "tests: {commands: b}").spec_tests);
    let (it, warnings) = resolved(json!({}), "spec_tests: no\nlineup: 1").unwrap();
    assert_eq!((it.spec_tests, warnings.len()), (true, 2));
}

#[test]
fn front_matter_problems_have_the_lines_of_the_spec() {
    for (yaml, said) in [
        ("maxIterations: 3", "did you mean `max_iterations`?"),
        ("model: opus", "move it into `roles.NAME`"),
        ("sandbox: {enabled: true}", "superloop.toml"),
        ("draft: yes", "must be true or false"),
        ("runner: nobody", "there is no runner"),
        ("base: --all", "is not a branch"),
        ("copy: '{a'", "is not a valid glob"),
        ("tests: {commands: [' ']}", "is blank"),
        ("setup: [true]", "put it in quotes"),
        ("roles: [planner, ../x]", "cannot name a file"),
        ("roles: [tester, tester]", "twice"),
        ("roles: {implementor: {}}", "did you mean `implementer`?"),
        ("timeouts: {gate: 5}", "did you mean `gates`?"),
        ("timeouts: {mine: soon}", "must be a whole number"),
        ("approval: {enable: true}", "did you mean `enabled`?"),
        ("steps: {tiers: {top: {}, opus: {}}}", "the same tier"),
        ("debate: {agents: [{id: x}, {id: X}]}", "used twice"),
        ("debate: {agents: [{id: x}, {id: y-on-z}]}", "`-on-`"),
        ("debate: {convergence: {judge_threshold: 80}}", "at most 1"),
        ("prerequisites: {checks: [{type: file_regex_absent, path: a, pattern: '('}]}", "regular expression"),
        ("prerequisites: {checks: [{type: file_contains_all, path: a}]}", "needles"),
        ("after: a: b", "not valid YAML"),
    ] {
        let problems = resolved(json!({}), &format!("title: A\r\n{yaml}\r\n")).unwrap_err();
        let [problem] = &problems[..] else { panic!("{problems:#?}") };
        assert_eq!((problem.line, problem.text.as_deref()), (3, Some(yaml)));
        assert!(problem.to_string().contains(said), "{problem}");
    }
}

#[test]
fn roles_run_as_listed_and_only_an_old_entry_drops_them_by_omission() {
    let two = json!({"reviewer": {}, "implementer": {}});
    let all = "planner implementer tester reviewer";
    for (config, yaml, order) in [
        (json!({}), "roles: [reviewer, docs-writer]", "reviewer docs-writer"),
        (entry(json!({"roles": ["tester"]})), "roles: []", all),
        (entry(json!({"roles": ["tester"]})), "roles: {planner: {}}", "tester"),
        (entry(json!({"roles": two, "spec_file": "a.md"})), "roles: {planner: {}}", "implementer reviewer"),
        (entry(json!({"roles": {}, "spec_file": "a.md"})), "", all),
        (entry(json!({"roles": two})), "", all),
        (json!({"defaults": {"roles": two}, "loops": [{"id": "a", "spec_file": "a.md"}]}), "", all),
    ] {
        assert_eq!(with(config.clone(), yaml).role_order().join(" "), order, "{config} {yaml}");
    }
}

#[test]
fn a_setting_for_a_role_that_never_runs_draws_a_warning() {
    let config = json!({"defaults": {"roles": {"reviewer2": {"model": "m"}}, "timeouts": {"reviewer2": 5}}});
    assert_eq!(resolved(config.clone(), "").unwrap().1.len(), 2);
    let (it, warnings) = resolved(config, "roles: [reviewer2]\nrunner: codex").unwrap();
    assert_eq!(warnings, []);
    assert_eq!(
        (it.cast("reviewer2", &[]).unwrap().model, it.timeouts.role("reviewer2")),
        (Some("m".into()), Some(5))
    );
}

#[test]
fn a_role_takes_the_most_specific_runner() {
    let (own, installed) = (json!({"command": ["x"]}), ["gemini".to_owned(), "codex".to_owned()]);
    let by_default = json!({"role_defaults": {"reviewer": {"runner": "claude"}}});
    for (config, yaml, role, runner) in [
        (json!({}), "", "planner", "codex"),
        (json!({"runners": {"z": own}}), "", "planner", "z"),
        (json!({"runners": {"z": own, "b": own}}), "", "planner", "z"),
        (json!({"runners": {"z": own}, "runner": own}), "", "planner", "default"),
        (json!({"runner": own}), "runner: opencode", "planner", "opencode"),
        (by_default.clone(), "runner: opencode", "reviewer", "claude"),
        (by_default.clone(), "roles: {reviewer: {runner: gemini}}", "reviewer", "gemini"),
        (by_default.clone(), "", "meta_judge", "claude"),
        (by_default, "", "child", "codex"),
    ] {
        assert_eq!(
            with(config.clone(), yaml).cast(role, &installed).unwrap().runner,
            runner,
            "{config} {yaml}"
        );
    }
    assert_eq!(Settings::default().cast("planner", &[]), None);
}

#[test]
fn a_model_stays_with_its_runner() {
    let config = json!({"role_defaults": {
        "reviewer": {"runner": "codex", "model": "m", "thinking": "max"},
        "tester": {"model": "any"},
    }});
    for (yaml, role, model) in [
        ("", "reviewer", Some("m")),
        ("", "judge", Some("m")),
        ("roles: {reviewer: {runner: codex}}", "reviewer", Some("m")),
        ("roles: {reviewer: {runner: claude}}", "reviewer", None),
        ("roles: {judge: {runner: claude}}", "judge", None),
        ("roles: {tester: {runner: claude}}", "tester", Some("any")),
    ] {
        assert_eq!(with(config.clone(), yaml).cast(role, &[]).unwrap().model.as_deref(), model, "{yaml}");
    }
    let it = with(config, "steps: {tiers: {opus: {runner: claude}}}");
    let cast = it.cast_as("judge", &it.steps.tiers.top, &[]).unwrap();
    assert_eq!((&*cast.runner, cast.model, cast.thinking), ("claude", None, Some(Thinking::Max)));
}

#[test]
fn a_stronger_layer_that_changes_a_runner_leaves_the_model_behind() {
    let (beside, alone) = (json!({"runner": "claude", "model": "m"}), json!({"model": "m"}));
    let config = json!({
        "role_defaults": {"implementer": alone},
        "defaults": {
            "runner": "claude",
            "roles": {"reviewer": beside, "planner": alone},
            "steps": {"tiers": {"haiku": beside}},
            "debate": {"judge": beside, "agents": [{"id": "x", "model": "m"}, {"id": "y"}]},
        },
    });
    for (yaml, seat, model) in [
        ("roles: {reviewer: {runner: codex}}", "reviewer", None),
        ("roles: {reviewer: {runner: codex, model: o}}", "reviewer", Some("o")),
        ("roles: {reviewer: {runner: claude, thinking: max}}", "reviewer", Some("m")),
        ("runner: codex", "reviewer", Some("m")),
        ("runner: codex", "planner", None),
        ("runner: codex", "implementer", None),
        ("roles: {planner: {runner: codex}}", "planner", None),
        ("roles: {planner: {runner: codex}}", "implementer", Some("m")),
        ("workflow: steps\nsteps: {tiers: {small: {runner: codex}}}", "small tier", None),
        ("workflow: debate\ndebate: {judge: {runner: codex}}", "judge", None),
        ("workflow: debate\nrunner: codex", "debater x", None),
        ("workflow: debate", "debater x", Some("m")),
    ] {
        let it = with(config.clone(), yaml);
        let (_, cast) = it.players(it.workflow, &[]).into_iter().find(|(name, _)| name == seat).unwrap();
        assert_eq!(cast.model.as_deref(), model, "{seat} under {yaml}");
    }
}

#[test]
fn time_limits_are_an_hour_unless_set_or_switched_off() {
    for (keys, planner, gates, silence) in [
        ("{tester: 5}", Some(3600), Some(3600), None),
        ("{default: 9, planner: 0, gates: 0}", Some(9), None, None),
        ("{default: 0}", None, Some(3600), None),
        ("{default: 0, planner: 5}", Some(5), Some(3600), None),
        ("{enabled: false, planner: 5, inactivity: 7}", None, None, Some(7)),
        ("{enabled: false, gates: 8}", None, Some(8), None),
        ("{planner: 18446744073709551615}", Some(MAX_SECONDS), Some(3600), None),
    ] {
        let it = spec(&format!("timeouts: {keys}")).timeouts;
        assert_eq!((it.role("planner"), it.gates(), it.silence()), (planner, gates, silence), "{keys}");
    }
    for keys in ["{enabled: false}", "{threshold: 0}", "{action: report}"] {
        assert_eq!(spec(&format!("stuck: {keys}")).stuck.limit(), None);
    }
}

#[test]
fn short_forms_merge_with_long_ones() {
    for (weaker, yaml, required) in [
        (json!({"enabled": true}), "", true),
        (json!({"enabled": true, "require_on_completion": false}), "", false),
        (json!({"enabled": false, "require_on_completion": false}), "approval: true", true),
        (json!(true), "approval: {require_on_completion: true}", true),
        (json!(true), "approval: false", false),
    ] {
        assert_eq!(
            with(entry(json!({"approval": weaker})), yaml).approval.is_required(),
            required,
            "{weaker} {yaml}"
        );
    }
    let it = with(
        entry(json!({"steps": {"tiers": {"haiku": {"model": "m"}}}})),
        "steps: {tiers: {small: {runner: codex}}}",
    );
    assert_eq!(
        it.steps.tiers.small,
        Casting { runner: Some("codex".into()), model: Some("m".into()), thinking: None }
    );
}

#[test]
fn a_gate_that_cannot_run_makes_only_the_loop_that_requires_it_invalid() {
    let config = json!({"defaults": {"validation": {
        "enabled": true,
        "preflight": {"enabled": true, "entry": "index.html"},
        "smoke_tests": {"enabled": true, "optional": true},
    }}});
    assert_eq!(resolved(config.clone(), "").unwrap().1, []);
    let problems = resolved(config, "validation: {require_on_completion: true}").unwrap_err();
    let [problem] = &problems[..] else { panic!("{problems:#?}") };
    assert_eq!(
        (problem.path.to_str(), problem.text.as_deref()),
        (Some("config.json"), Some(r#""preflight": {"#))
    );
}

#[test]
fn a_role_delegates_on_its_own_terms_over_those_of_the_loop() {
    let roles = "roles: {implementer: {enabled: true, max_children: 5, wake_policy: immediate}}";
    assert_eq!(spec(&format!("delegation: {{{roles}}}")).delegation.for_role("implementer"), None);
    let it = spec(&format!("delegation: {{enabled: true, max_children: 2, {roles}}}")).delegation;
    let (planner, implementer) = (it.for_role("planner").unwrap(), it.for_role("implementer").unwrap());
    assert_eq!((planner.max_parallel, planner.failure_policy), (2, FailurePolicy::FailRole));
    assert_eq!((implementer.max_parallel, implementer.wake_policy), (5, WakePolicy::OnChildComplete));
    assert_eq!(it.for_role("tester"), None);
}

#[test]
fn a_debate_config_reads_alone_under_the_same_rules() {
    let path = Path::new("debate-config.json");
    let (debate, _) =
        json::read::<Debate>(path, br#"{"agents": [{"id": "a"}, {"id": "b", "model": "m"}]}"#).unwrap();
    assert_eq!((&*debate.agents[0].name, debate.agents[1].casting.model.as_deref()), ("a", Some("m")));
    let clash = b"{\"agents\": [{\"id\": \"a\"},\n{\"id\": \"a\"}]}";
    assert!(json::read::<Debate>(path, clash).unwrap_err()[0].message.contains("used twice"));
    assert_eq!(Debate::parse(path, clash).unwrap_err()[0].line, 2);
    assert!(resolved(json!({}), "debate: {agents: [{id: a}, {id: judge}]}").is_err());
}

#[test]
fn settings_survive_being_stored() {
    let config = json!({"runners": {"z": {"command": ["x"]}}, "role_defaults": {"tester": {"model": "m"}}});
    let it =
        with(config, "roles: [tester]\napproval: true\ntimeouts: {tester: 5}\ndelegation: {max_waves: 2}");
    assert_eq!(serde_json::from_str::<Settings>(&serde_json::to_string(&it).unwrap()).unwrap(), it);
}
