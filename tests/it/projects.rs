//! Projects as people have them: with environments, ignored files, packages and hooks.

mod hooks;
mod monorepos;
mod registries;

use serde_json::{Value, json};

use crate::support::{BINARY, Project, TEST_COMMAND, assert_has, printed, write, write_program};

fn config_of(project: &Project) -> Value {
    serde_json::from_str(&project.read(".superloop/config.json")).unwrap()
}

/// Has the scripted agent play every role of the config that `init` wrote.
fn use_scripted_agent(project: &Project) {
    let mut config = config_of(project);
    config["runners"] = json!({ "script": { "command": [project.agent()] } });
    config["defaults"]["runner"] = json!("script");
    project.write(".superloop/config.json", &format!("{config:#}"));
}

/// A project whose person has activated an environment. Its `pip` records each call.
fn with_active_environment() -> Project {
    let mut project = Project::new();
    let venv = project.home.join("venv");
    write(&venv.join("pyvenv.cfg"), "");
    write_program(&venv.join("bin/pip"), "#!/bin/sh\necho \"$@\" >> \"$STAGE/installed\"\n");
    let path = format!("{}/bin:{}", venv.display(), std::env::var("PATH").unwrap());
    project.env.extend([("VIRTUAL_ENV".into(), venv.display().to_string()), ("PATH".into(), path)]);
    project
}

#[test]
fn verify_chooses_no_python_that_only_the_persons_environment_has() {
    let mut project = with_active_environment();
    let (own, machine) = (project.home.join("venv/bin"), project.stage.join("bin"));
    write_program(&own.join("python3.99"), "#!/bin/sh\n");
    write_program(&machine.join("python3"), "#!/bin/sh\necho 'the python of the machine'; exit 1\n");
    let path = format!("{}:{}:{}", own.display(), machine.display(), std::env::var("PATH").unwrap());
    project.env.push(("PATH".into(), path));
    project.write("pyproject.toml", "[project]\nname = 'a'\n").write("tests/test_a.py", "import pytest\n");
    project.write(".python-version", "3.99\n").write(".superloop/config.json", "{}");
    project.commit("Add a package", &["."]);
    assert_has(&printed(&project.superloop(&["verify", "--base", "HEAD~"])), "the python of the machine");
}

#[test]
fn a_setup_that_would_install_into_the_persons_environment_never_runs() {
    let project = with_active_environment();
    project.write("Makefile", "dev:\n\tpip install -e .\n").commit("Make", &["Makefile"]);
    for (proof, setup) in [("off", "pip install -e ."), ("strict", "make dev")] {
        project.config(json!({ "setup": [setup], "proof": proof }));
        let said = project.fails(&["doctor"]);
        assert_has(&said, "FAIL  setup: not run: `pip install -e .` would install into");
        assert_has(&said, "python3 -m venv .venv");
        assert_has(&printed(&project.superloop(&["validate"])), "would install into");

        project.spec(proof, "Do it.\n").fails(&["run"]);
        assert_eq!(project.state(proof), "stopped/setup_failed");
        assert_has(&project.hint(proof), "home/venv, your own environment");
    }
    assert!(!project.exists("../stage/installed") && project.calls().is_empty());

    project.config(json!({})).ok(&["run"]);
}

#[test]
fn tests_and_agents_get_the_worktrees_own_environment_and_only_tests_get_their_variables() {
    let mut project = with_active_environment();
    project.env.push(("CARGO_TARGET_DIR".into(), "/shared".into()));
    let make = r#"mkdir -p .venv/bin; touch .venv/pyvenv.cfg; echo '*' > .venv/.gitignore
                  printf '#!/bin/sh\necho own' > .venv/bin/pip; chmod +x .venv/bin/pip # python3 -m venv .venv"#;
    let look = r#"echo "$SUPERLOOP_ROLE $(pip) ${VIRTUAL_ENV#"$PWD"/} [$CARGO_TARGET_DIR] [$PORT]" >> "$STAGE/seen""#;
    let tests = json!({ "commands": [look], "env": { "PORT": 8080 } });
    project.config(json!({ "own_environment": true, "setup": [make], "tests": tests }));
    project.roles(&format!("implementer() {{ work; tick; {look}; }}"));
    project.spec("a", "Do it.\n").ok(&["run"]);

    assert_eq!(project.read("../stage/seen"), "implementer own .venv [] []\ntests own .venv [] [8080]\n");
    assert_has(&project.prompts("a", "implementer")[0], "with `PORT=8080`");

    let unseen = r#"! echo "$PATH" | grep home/venv"#;
    project
        .config(json!({ "own_environment": true, "setup": [unseen], "tests": { "commands": [unseen] } }))
        .ok(&["doctor"]);

    project.config(json!({ "tests": { "env": { "CI=true": "" } } }));
    assert_has(&project.fails(&["validate"]), "`CI=true` is not the name of an environment variable");
}

#[test]
fn doctor_names_the_ignored_files_that_tests_fail_or_skip_without() {
    let project = Project::new();
    project.write(".gitignore", "*.mo\n*.tmp\nversion\n__pycache__\n").commit("Ignore", &[".gitignore"]);
    for path in ["src/de/a.mo", "src/fr/a.mo", "src/it/a.mo", "notes.tmp", "version", "__pycache__/a.pyc"] {
        project.write(path, "");
    }
    project.sh("touch src/de/a.po src/fr/a.po src/it/a.po; git add src; git commit -qm Source");
    let skips = "echo 1..2; echo ok 1 - runs; test -e src/fr/a.mo && echo ok 2 - translates || echo 'ok 2 - translates # SKIP'";
    project.config(json!({ "tests": { "commands": [skips] } }));
    let said = project.ok(&["doctor"]);
    assert_has(&said, "and skips 1 test");
    assert_has(&said, "with the checkout's ignored src/**/*.mo, 1 test more can pass");
    assert_has(&said, r#"`"copy": ["src/**/*.mo"]`"#);

    project.config(
        json!({ "copy": ["src/**/*.mo"], "setup": ["cat version"], "tests": { "commands": [skips] } }),
    );
    assert_has(&project.fails(&["doctor"]), r#"`"copy": ["src/**/*.mo","version"]`"#);

    project.config(json!({ "tests": { "commands": ["false"] } }));
    assert_has(&project.fails(&["doctor"]), "copying ignored files changes nothing");
}

#[test]
fn doctor_says_where_loops_start_and_when_that_may_surprise() {
    let project = Project::new();
    project.config(json!({ "tests": { "commands": ["true"] } }));
    let said = project.ok(&["doctor"]);
    assert_has(&said, "ok    base: loops start from main");
    assert_has(&said, "consider: `pace: \"lean\"`");
    assert!(!said.contains("warn  base"));

    project.sh("git switch -qc theirs; git commit -qm More --allow-empty; git branch -qu theirs main; git switch -qc mine");
    let said = project.ok(&["doctor"]);
    assert_has(&said, "main is 1 commit behind theirs");
    assert_has(&said, "you are on mine, which has 1 commit that main lacks");
}

#[test]
fn doctor_runs_setup_and_the_tests_through_the_launcher() {
    let project = Project::new();
    project.write(".gitignore", "made\n").commit("Ignore", &[".gitignore"]);
    let launcher = project.stage.join("launch.sh");
    write_program(&launcher, "#!/bin/sh\nFAR=yes HOME=\"$STAGE/node\" exec \"$@\"\n");
    project.write("superloop.toml", &format!("[launcher]\ncommand = [{launcher:?}]\nprogram = {BINARY:?}\n"));
    project.config(
        json!({ "setup": ["echo $FAR > made"], "tests": { "commands": ["test $FAR && grep yes made"] } }),
    );
    project.ok(&["doctor"]);

    write_program(&launcher, "#!/bin/sh\necho No route to host >&2; exit 255\n");
    assert_has(&project.fails(&["doctor"]), "FAIL  setup");
}

#[test]
#[ignore = "needs bubblewrap"]
fn doctor_runs_setup_in_the_sandbox_and_names_the_cache_that_it_cannot_write() {
    let project = Project::new();
    project.config(json!({ "setup": ["mkdir -p ~/.cache/uv && touch ~/.cache/uv/lock"], "tests": { "commands": ["true"] } }));
    project.sh("mkdir -p ~/.cache/uv");
    project.write("superloop.toml", "[sandbox]\nenabled = true\n");
    assert_has(&project.fails(&["doctor"]), "add \"~/.cache/uv\" to `writable`");
    project
        .write("superloop.toml", "[sandbox]\nenabled = true\nwritable = [\"~/.cache/uv\"]\n")
        .ok(&["doctor"]);
}

#[test]
fn init_says_what_to_fill_in_and_only_suggests_to_a_config_that_is_there() {
    let project = Project::bare();
    project.ok(&["init"]);
    assert_has(config_of(&project)["$comment"].as_str().unwrap(), "defaults.tests.commands");
    assert_eq!(config_of(&project)["defaults"]["tests"]["commands"], json!([]));
    use_scripted_agent(&project);
    assert!(!project.ok(&["validate"]).contains("$comment"));

    project.config(json!({ "pace": "full" })).write("package-lock.json", "{}");
    project.write("package.json", r#"{"scripts": {"test": "jest"}}"#);
    let before = project.read(".superloop/config.json");
    let said = project.fails(&["init"]);
    assert_has(&said, r#"setup: ["npm ci"]"#);
    assert_has(&said, r#"tests.env: {"CI":"true"}"#);
    assert!(!said.contains("pace"), "{said}");
    assert_eq!(project.read(".superloop/config.json"), before);
}

#[test]
fn init_names_a_manifest_that_it_cannot_read() {
    let project = Project::bare();
    project.write("pyproject.toml", "[project]\nname = a\n").write("package.json", "{\n\n  scripts");
    let said = project.ok(&["init"]);
    assert_has(&said, "pyproject.toml:2");
    assert_has(&said, "package.json:3");
}
