//! `directory`, and clones that hold only a part of the repository.

use super::*;

fn monorepo() -> Project {
    let project = Project::bare();
    project
        .write("libs/a/package.json", r#"{"scripts": {"test": "node --test"}}"#)
        .write("libs/a/src/index.js", "");
    project.write("libs/b/go.mod", "module b\n").write("libs/b/large.txt", "Only b needs this.\n");
    project.commit("Packages", &["libs"]);
    project
}

#[test]
fn init_in_a_package_writes_its_directory_and_at_the_top_names_the_packages() {
    let project = monorepo();
    assert_has(&project.ok(&["init"]), "libs/a, libs/b: run `superloop init --force` in one of them");
    project.ok(&["init", "--force", "--repo", "libs/a/src"]);
    let defaults = &config_of(&project)["defaults"];
    assert_eq!(
        (&defaults["directory"], &defaults["tests"]["commands"]),
        (&json!("libs/a"), &json!(["npm test"]))
    );
}

#[test]
fn setup_tests_and_agents_start_in_the_directory_and_paths_start_at_the_top() {
    let project = monorepo();
    let tests = json!({ "commands": ["test -e set-up", TEST_COMMAND] });
    project.config(json!({ "directory": "./libs/a/", "setup": ["touch set-up"], "tests": tests, "protect": ["libs/b/**"] }));
    project.roles("implementer() { work; tick; once meddle && echo x > ../b/go.mod; :; }");
    project.spec("a", "Do it.\n").ok(&["run"]);
    assert_eq!(project.sh("git diff --name-only main superloop/a").trim(), "libs/a/a.txt");
    assert_has(&project.prompts("a", "implementer")[0], "You start in `libs/a`");

    project.spec("b", "---\ndirectory: libs/c\n---\nDo it.\n").fails(&["run"]);
    assert_has(&printed(&project.superloop(&["validate"])), "`directory` names libs/c, which does not exist");
    assert!(project.turns("b", "planner").is_empty());
    project.spec("b", "---\ndirectory: ../c\n---\nDo it.\n");
    assert_has(&project.fails(&["validate"]), "is not a folder inside the repository");
}

#[test]
fn doctor_finds_the_ignored_build_of_another_package() {
    let project = monorepo();
    project.write(".gitignore", "dist\n").commit("Ignore", &[".gitignore"]);
    project.write("libs/b/dist/index.js", "");
    project.config(json!({ "directory": "libs/a", "tests": { "commands": ["cat ../b/dist/index.js"] } }));
    assert_has(&project.fails(&["doctor"]), r#"`"copy": ["libs/b/dist"]`"#);
}

#[test]
fn a_superloop_folder_in_a_package_is_named() {
    let project = monorepo();
    project
        .config(json!({ "tests": { "commands": ["true"] } }))
        .write("libs/a/.superloop/specs/x.md", "Do it.\n");
    for command in ["validate", "doctor", "init"] {
        assert_has(&printed(&project.superloop(&[command])), "libs/a/.superloop:1");
    }
}

#[test]
fn a_sparse_and_partial_clone_stays_so() {
    let project = monorepo();
    project.sh(
        r#"git config uploadpack.allowFilter true; mv .git ../origin.git; rm -r libs README.md
           git clone -q --filter=blob:none --sparse "file://$PWD/../origin.git" .; git sparse-checkout set libs/a"#,
    );
    let missing = || project.sh("git rev-list --objects --missing=print main | grep -c '^?'");
    let before = missing();
    assert_eq!(before.trim(), "2");

    let tap = "test ! -e ../b/go.mod && echo 1..1 && echo ok 1 - runs";
    project.config(json!({ "directory": "libs/a", "proof": "report", "tests": { "commands": [tap] } }));
    project.ok(&["doctor"]);
    project.roles(r#"implementer() { work; tick; mkdir -p ../c; echo new > ../c/new.txt; git status --short > "$STAGE/status"; }"#);
    project.spec("a", "Do it.\n").ok(&["run"]);
    assert!(!project.read("../stage/status").contains("libs/b"));
    project.ok(&["merge", "a"]);

    assert_eq!(
        project.sh("git diff --no-renames --name-status origin/main main").trim(),
        "A\tlibs/a/a.txt\nA\tlibs/c/new.txt"
    );
    assert!(project.exists("libs/a/a.txt") && !project.exists("libs/b"));
    assert_eq!(missing(), before);
}

#[test]
#[ignore = "needs the pinned CLIs"]
fn each_cli_starts_in_the_directory_and_reaches_its_desk() {
    for cli in ["claude", "codex", "gemini", "opencode"] {
        let mut project = monorepo();
        let script = format!("STAGE='{}' '{}'", project.stage.display(), project.agent().display());
        let model = crate::clis::Model::running(&script);
        project.env = model.env(cli, &project.home);
        let defaults =
            json!({ "runner": cli, "directory": "libs/a", "own_environment": true, "pace": "lean" });
        project.write(".superloop/config.json", &json!({ "defaults": defaults }).to_string());
        project.spec("a", "Do it.\n").ok(&["run"]);
        assert_eq!(project.sh("git diff --name-only main superloop/a").trim(), "libs/a/a.txt", "{cli}");
    }
}
