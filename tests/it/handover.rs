//! Monday: looking at the work, merging it, and tidying up.

use serde_json::json;

use crate::support::{Project, assert_has, write_program};

/// Loops `a` and `b`, both complete, which each rewrote the README's one line.
fn rivals(merger: &str) -> Project {
    let project = Project::new();
    project.roles(&format!("implementer() {{ [ \"$SUPERLOOP_PHASE\" = merge ] && {{ {merger}; return; }}; work; tick; echo $SUPERLOOP_LOOP > README.md; }}"));
    project.spec("a", "Do it.").spec("b", "Do it.").ok(&["run"]);
    project.ok(&["merge", "a"]);
    project
}

#[test]
fn merge_brings_the_base_in_reruns_the_gates_and_spares_uncommitted_work() {
    let project = Project::new();
    project.spec("a", "Do it.").ok(&["run"]);
    project.write("later.txt", "later\n").commit("Move on", &["later.txt"]);
    project.write("README.md", "Half a thought.\n");
    assert_has(&project.ok(&["merge", "a"]), "merged into main");

    assert_eq!([project.read("a.txt"), project.read("README.md")], ["ok\n", "Half a thought.\n"]);
    assert_eq!(project.git(&["rev-parse", "main"]), project.git(&["rev-parse", "superloop/a"]));
    assert_eq!(project.turns("a", "tests").len(), 2);
    let diff = project.ok(&["diff", "a"]);
    assert!(diff.contains("+ok") && !diff.contains("later"), "{diff}");

    assert_has(&project.ok(&["clean"]), "merged branch");
    assert_eq!(
        (project.git(&["branch", "--list", "superloop/*"]).as_str(), project.state("a").as_str()),
        ("", "complete")
    );
}

#[test]
fn a_conflict_goes_to_the_implementer() {
    let project = rivals("grep -q '^<<<<<<<' README.md && echo both > README.md");
    project.ok(&["merge", "b"]);
    assert_eq!(
        [project.read("README.md"), project.read("a.txt"), project.read("b.txt")],
        ["both\n", "ok\n", "ok\n"]
    );
}

#[test]
fn an_unresolved_conflict_waits_with_main_untouched_and_the_branch_kept() {
    let project = rivals(":");
    let tips = || project.git(&["rev-parse", "main", "superloop/b"]);
    let before = tips();
    assert_has(&project.fails(&["merge", "b"]), "README.md");
    assert_eq!(
        (project.state("b").as_str(), tips(), project.turns("b", "implementer").len()),
        ("waiting/conflict", before, 2)
    );

    project.ok(&["shell", "b", "--", "git", "merge", "-q", "-X", "ours", "--no-edit", "main"]);
    project.ok(&["merge", "b"]);
    assert_eq!(project.read("README.md"), "b\n");
}

#[test]
fn a_merged_tree_that_fails_the_gates_never_reaches_the_base() {
    let project = Project::new();
    project.config(json!({ "tests": { "commands": ["test ! -e breaks"] } })).spec("a", "Do it.").ok(&["run"]);
    project.write("breaks", "").commit("Break it", &["breaks"]);
    assert_has(&project.fails(&["merge", "a"]), "conflict");
    assert!(!project.exists("a.txt"));
}

#[test]
fn a_merge_never_overwrites_an_uncommitted_file() {
    let project = Project::new();
    project.config(json!({ "git": { "on_complete": "merge" } })).write("a.txt", "mine\n").spec("a", "Do it.");
    assert_has(&project.fails(&["run"]), "a.txt");
    assert_eq!((project.state("a").as_str(), project.read("a.txt").as_str()), ("waiting/conflict", "mine\n"));
    std::fs::remove_file(project.root.join("a.txt")).unwrap();
    project.ok(&["merge", "a"]);
    assert_eq!(project.read("a.txt"), "ok\n");
}

#[test]
fn loops_that_merge_on_completion_queue_for_it() {
    let project = Project::new();
    project.config(json!({ "git": { "on_complete": "merge" } }));
    ["a", "b", "c"].into_iter().for_each(|id| _ = project.spec(id, "Do it."));
    project.ok(&["run"]);
    assert_eq!(project.git(&["ls-tree", "--name-only", "main"]), "README.md\na.txt\nb.txt\nc.txt");
    assert_eq!(project.git(&["worktree", "list"]).lines().count(), 1);
}

#[test]
fn pr_pushes_and_calls_gh() {
    let mut project = Project::new();
    let (remote, bin) = (project.stage.join("remote.git"), project.stage.join("bin"));
    project.git(&["init", "-q", "--bare", remote.to_str().unwrap()]);
    project.git(&["remote", "add", "origin", remote.to_str().unwrap()]);
    write_program(
        &bin.join("gh"),
        "#!/bin/sh\n[ \"$2\" = create ] && echo https://example.com/pull/1\nexit 0\n",
    );
    project.env.push(("PATH".into(), format!("{}:{}", bin.display(), std::env::var("PATH").unwrap())));
    assert_has(
        &project.config(json!({ "git": { "on_complete": "pr" } })).spec("a", "Do it.").ok(&["run"]),
        "https://example.com/pull/1",
    );
    assert_has(&project.git(&["ls-remote", "origin"]), &project.git(&["rev-parse", "superloop/a"]));
}

#[test]
fn clean_saves_uncommitted_work_and_keeps_an_unmerged_branch() {
    let project = Project::new();
    let _daemon =
        project.roles("implementer() { echo half > half.txt; hold working; }").spec("a", "Do it.").daemon();
    project.wait_at("working");
    project.fails(&["clean", "a"]);
    project.ok(&["cancel", "a"]);
    project.wait_for("a", "stopped/cancelled");
    let said = project.ok(&["clean"]);
    assert_eq!(
        project.git(&["show", &format!("{}:half.txt", said.split_whitespace().last().unwrap())]),
        "half"
    );
    assert_eq!(project.git(&["worktree", "list"]).lines().count(), 1);

    project.roles("").ok(&["resume", "a"]);
    project.wait_for("a", "complete");
    assert_eq!(project.git(&["show", "superloop/a:half.txt"]), "half");
}

#[test]
fn clean_saves_commits_that_are_on_no_branch() {
    let project = Project::new();
    project.spec("a", "---\napproval: true\n---\nDo it.").ok(&["run"]);
    let script = "git switch -q --detach && echo mine > mine.txt && git add -A && git commit -qm Mine";
    project.ok(&["shell", "a", "--", "sh", "-c", script]);
    project.ok(&["clean", "a"]);
    assert_has(&project.git(&["log", "--glob=refs/superloop/a/cleaned-*", "--format=%s"]), "Mine");
}

#[test]
fn clean_removes_the_folder_of_a_loop_whose_spec_is_gone_beside_a_daemon() {
    let project = Project::new();
    let _daemon = project.spec("a", "Do it.").daemon();
    project.wait_for("a", "complete");
    std::fs::remove_file(project.root.join(".superloop/specs/a.md")).unwrap();
    project.wait_for("a", "invalid/.superloop/specs/a.md");
    project.ok(&["clean", "a"]);
    assert!(project.status("a").is_null() && project.turns("a", "planner").is_empty());
}

#[test]
fn a_pull_request_with_no_remote_says_so_plainly() {
    let project = Project::new();
    project.config(json!({ "git": { "on_complete": "pr" } })).spec("a", "Do it.").superloop(&["run"]);
    let hint = project.status("a")["hint"].to_string();
    assert!(hint.contains("no remote") && !hint.contains(".git:1") && !hint.contains("hint:"), "{hint}");
}

#[test]
fn a_merge_tests_a_fresh_worktree_even_if_the_base_has_not_moved() {
    let project = Project::new();
    project.write(".gitignore", "*.ign\n").commit("Ignore", &[".gitignore"]);
    project.config(json!({ "tests": { "commands": ["test -e need.ign"] } }));
    project
        .roles("implementer() { work; tick; once made && touch need.ign; :; }")
        .spec("a", "Do it.")
        .ok(&["run"]);
    project.superloop(&["merge", "a"]);
    assert!(!project.exists("a.txt"));
}

#[test]
fn gh_pr_create_gets_a_fork_a_remote_base_and_a_long_body_as_github_takes_them() {
    let mut project = Project::new();
    let (stage, bin) = (project.stage.clone(), project.stage.join("bin"));
    project.env.push(("PATH".into(), format!("{}:{}", bin.display(), std::env::var("PATH").unwrap())));
    write_program(&bin.join("git-lfs"), "#!/bin/sh\necho \"$@\" > \"$STAGE/lfs\"\n");
    write_program(&bin.join("gh"), "#!/bin/sh\necho 'please log in' >&2; exit 4\n");
    project.git(&["update-ref", "refs/remotes/upstream/main", "main"]);
    project.config(json!({ "base": "upstream/main", "git": { "on_complete": "pr" } }));
    project.spec("a", &format!("# --Add $(login)\n\n{}", "Long. ".repeat(20_000)));
    assert_has(&project.fails(&["run"]), "no remote");

    for (remote, owner) in [("origin", "me"), ("upstream", "octo")] {
        let (url, bare) =
            (format!("git@github.com:{owner}/app.git"), stage.join(owner).display().to_string());
        project.sh(&format!(
            "git clone -q --bare --single-branch . {bare}; git remote add {remote} {url}; git config url.{bare}.insteadOf {url}"
        ));
    }
    project.sh("mkdir -p .git/lfs/objects; git config filter.lfs.clean cat");
    project.ok(&["start", "a"]);
    assert_has(&project.fails(&["run"]), "please log in");
    write_program(
        &bin.join("gh"),
        r#"#!/bin/sh
        case $2 in
        list) test -e "$STAGE/pr" || exit 0 ;;
        create) echo "$@" >> "$STAGE/pr"; cat > "$STAGE/body" ;;
        esac; echo https://example.com/pull/1"#,
    );
    project.ok(&["start", "a"]);
    project.ok(&["run"]);
    assert_has(&project.ok(&["pr", "a"]), "https://example.com/pull/1");
    let recorded = |name| std::fs::read_to_string(stage.join(name)).unwrap();
    assert_eq!(
        recorded("pr"),
        "pr create --title=--Add $(login) --body-file=- --head=me:superloop/a --base=main\n"
    );
    assert_eq!(recorded("lfs"), "push origin superloop/a\n");
    assert!(recorded("body").len() < 65_536 && recorded("body").contains("cut short"));
}

#[test]
fn a_task_from_standard_input_is_only_ever_the_task() {
    let project = Project::new();
    let import = |text: &str| {
        project.write("task.txt", text);
        project.sh(&format!("{} import - < task.txt 2>&1 || true", env!("CARGO_BIN_EXE_superloop")))
    };
    let task = "\u{feff}# Add a ../login page\r\n\r\n## Test Commands\r\n```\r\nfalse\r\n```\r\n";
    assert_has(&import(task), "specs/add-a-login-page.md");
    assert_has(&import(task), "`--id`");
    assert_has(&import(" \n"), "is empty");
    assert_has(&project.fails(&["pr", "add-a-login-page"]), "is not complete");
    project.ok(&["run"]);
}
