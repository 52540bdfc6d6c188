use serde_json::json;

use super::*;
use crate::format::settings::{Debate, resolve};

fn parse(text: &str) -> Checked<Config> {
    Config::parse(Path::new("config.json"), text.as_bytes())
}

#[test]
fn entries_keep_their_order_and_lines() {
    let text = r#"{"$schema": "config.schema.json", "runner": {"command": ["a"]}, "loops": [
        {"id": "z", "spec_file": "./docs/z.md"},
        {"id": "v1.2_a"}]}"#;
    let (config, warnings) = parse(text).unwrap();
    assert_eq!(warnings, []);
    let z = Entry { id: "z", spec_file: Some(Path::new("docs/z.md")), line: 2 };
    assert_eq!(config.entries().collect::<Vec<_>>(), [z, Entry { id: "v1.2_a", spec_file: None, line: 3 }]);
    assert_eq!((config.entry("z"), config.entry("y")), (Some(z), None));
    assert_eq!(config.runners()["default"].command, ["a"]);
    assert_eq!(parse("{}"), Ok((Config::default(), vec![])));
}

#[test]
fn every_problem_comes_at_once() {
    let text = r#"{
  "max_iterations": 3,
  "slots": 4,
  "runners": {
    "mine": {"args": []},
    "other": {"command": "agent --fast", "fallback": "claud"}
  },
  "role_defaults": {"planer": {}, "tester": {"runner": "nobody", "thinking": "medium"}},
  "defaults": {"max_iteration": 3, "tests": ["make test"]},
  "loops": [
    {"id": "a", "recovery": {"enabled": true}},
    {"id": "A", "protect": ["src/[a"]},
    {"spec_file": "../a.md"}
  ]
}"#;
    let want = [
        (2, "`max_iterations` is in the wrong place", "move it into `defaults` or `loops[]`"),
        (3, "`slots` is in the wrong file", "superloop.toml"),
        (5, "`runners.mine` has no command", r#"add "command""#),
        (6, "`runners.other.command` must be a list", "no shell is involved"),
        (6, "there is no runner `claud`", "did you mean `claude`?"),
        (8, "unknown key `role_defaults.planer`", "did you mean `planner`?"),
        (8, "`low`, `standard`, `high` or `max`", "How hard the model thinks"),
        (8, "there is no runner `nobody`", "one of mine, other, claude"),
        (9, "unknown key `defaults.max_iteration`", "did you mean `max_iterations`?"),
        (9, "`defaults.tests` must be a set of keys and values", "mode, commands"),
        (11, "`loops[0].recovery` has no effect", "remove it"),
        (12, "`loops[1].protect[0]` is not a valid glob", "close each `[`"),
        (12, "two loops have the id `A`", "line 11"),
        (13, "`loops[2]` lacks `id`", "add it"),
        (13, "`loops[2].spec_file` is not a path inside the repository", "no `..`"),
    ];
    let problems = parse(text).unwrap_err();
    assert_eq!(problems.len(), want.len(), "{problems:#?}");
    for (it, (line, message, hint)) in problems.iter().zip(want) {
        assert!(it.line == line && it.message.contains(message) && it.hint.contains(hint), "{it}");
    }
}

#[test]
fn an_id_is_safe_as_a_folder_and_a_branch() {
    let long = "a".repeat(101);
    for id in
        ["", ".", "..", "a/b", "a\\b", "-a", ".a", "a.", "a..b", "a.lock", "a b", "a:b", "a\n", "a@{", &long]
    {
        assert!(parse(&json!({"loops": [{"id": id}]}).to_string()).is_err(), "{id:?}");
    }
}

#[test]
fn a_spec_file_stays_inside_the_repository() {
    for path in ["", ".", "/spec.md", "../spec.md", "docs/../../spec.md"] {
        assert!(parse(&json!({"loops": [{"id": "a", "spec_file": path}]}).to_string()).is_err(), "{path:?}");
    }
}

#[test]
fn every_runner_that_is_named_exists() {
    let naming = |name: &str| {
        let cast = json!({"runner": name});
        [
            json!({"runners": {"codex": {"fallback": name}}}),
            json!({"runner": {"command": ["a"], "fallback": name}}),
            json!({"role_defaults": {"judge": cast}}),
            json!({"defaults": cast}),
            json!({"defaults": {"steps": {"tiers": {"opus": cast}}}}),
            json!({"loops": [{"id": "a", "roles": {"tester": cast}}]}),
            json!({"defaults": {"debate": {"judge": cast}}}),
            json!({"defaults": {"debate": {"agents": [{"id": "a"}, {"id": "b", "runner": name}]}}}),
        ]
    };
    for config in naming("gemini") {
        assert_eq!(parse(&config.to_string()).unwrap().1, [], "{config}");
    }
    for config in naming("nobody") {
        assert_eq!(parse(&config.to_string()).unwrap_err()[0].message, "there is no runner `nobody`");
    }
}

#[test]
fn a_built_in_runner_is_refused_a_protocol_that_it_does_not_speak() {
    let with = |name: &str, command: &[&str]| {
        parse(&json!({"runners": {name: {"protocol": "acp", "command": command}}}).to_string())
    };
    for name in ["claude", "codex"] {
        let message = format!("`{name}` does not speak the Agent Client Protocol");
        assert_eq!(with(name, &[]).unwrap_err()[0].message, message);
        assert_eq!(with(name, &["adapter"]).unwrap().1, []);
    }
    assert_eq!(with("gemini", &[]).unwrap().1, []);
}

#[test]
fn no_value_of_any_key_panics_or_escapes_the_schema() {
    let mut defaults = serde_json::to_value(Settings::default()).unwrap();
    defaults["git"]["commit_message"] = json!({"timeout_seconds": 30, "max_subject_length": 40});
    defaults["prerequisites"]["checks"] = json!([{"type": "file_regex_absent", "path": "a", "pattern": "a"}]);
    let runner = json!({"command": ["a"], "fallback": "codex"});
    let whole =
        json!({"runners": {"a": runner}, "runner": runner, "defaults": defaults, "loops": [{"id": "a"}]});
    let text = whole.to_string();
    let document = json::document(Path::new("config.json"), text.as_bytes()).unwrap();
    let places: Vec<_> = (0..6).flat_map(|depth| document.select(&"/*".repeat(depth))).collect();
    let oddities = json!([null, true, -1, 0.5, 1e30, u64::MAX, 18446744073709551616.0, "", "é(", [], [null], {}, {"a": []}]);
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..150 {
        let (at, odd) =
            (&random.choice(&places).unwrap().0, random.choice(oddities.as_array().unwrap()).unwrap());
        let mut config = whole.clone();
        *config.pointer_mut(at).unwrap() = odd.clone();
        let resolved =
            parse(&config.to_string()).and_then(|(config, _)| resolve(&config, "a", Path::new("a.md"), None));
        for problem in resolved.err().unwrap_or_default() {
            let from_serde = problem.path.ends_with("a.md") || problem.hint == "correct that value";
            assert!(!from_serde && !problem.message.contains("is not allowed"), "{at} = {odd}: {problem}");
        }
    }
}

#[test]
fn the_examples_in_the_docs_work() {
    let docs = include_str!("../../../docs/settings.md");
    let block = |opening, closing| docs.split_once(opening).unwrap().1.split_once(closing).unwrap().0;
    let (config, warnings) = parse(block("```json", "```")).unwrap();
    assert_eq!(warnings, []);
    let (settings, warnings) =
        resolve(&config, "a", Path::new("a.md"), Some((block("```yaml\n---\n", "---"), 2))).unwrap();
    assert_eq!((settings.budget.usd, warnings), (Some(5.0), vec![]));
}

#[test]
#[ignore = "needs the sample configs in SUPERLOOP_SHARED"]
fn real_configs_load() {
    let data = PathBuf::from(std::env::var_os("SUPERLOOP_SHARED").unwrap()).join("data");
    let samples = fs_err::read_dir(data.join("superloop/configs")).unwrap().map(|file| file.unwrap().path());
    let others = [
        "recommended-config.json",
        "runs/completed/.superloop/config.json",
        "runs/interrupted/.superloop/config.json",
    ];
    let paths: Vec<_> = samples.chain(others.map(|path| data.join("superloop").join(path))).collect();
    assert!(paths.len() > others.len());
    for path in paths {
        let (config, warnings) = Config::parse(&path, &fs_err::read(&path).unwrap()).unwrap();
        for warning in warnings {
            assert!(
                warning.message.contains("no effect") || warning.message.contains("`codex`"),
                "{warning}"
            );
        }
        for entry in config.entries() {
            match resolve(&config, entry.id, entry.spec_file.unwrap(), None) {
                Ok((_, warnings)) => assert_eq!(warnings, []),
                Err(problems) => {
                    assert!(problems.iter().all(|it| it.message.contains("cannot run")), "{problems:?}")
                }
            }
        }
    }
    let path = data.join("debate/debate-config.json");
    let (debate, warnings) = json::read::<Debate>(&path, &fs_err::read(&path).unwrap()).unwrap();
    assert_eq!((debate.agents.len(), debate.clarifications.enabled, warnings), (4, true, vec![]));
}
