//! Steering by editing files, at any moment and with any editor.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::{BINARY, Project, assert_has};

const PHASE: &str = ".superloop/loops/a/tasks/PHASE_1.MD";
const VERDICT: &str = ".superloop/loops/a/verdict.json";

#[test]
fn an_edit_during_a_turn_is_merged_and_the_persons_bytes_mode_and_link_stay() {
    let project = Project::new();
    let (real, mine) =
        (project.root.join("my tasks.md"), "\u{feff}<!-- mine -->\r\n*   [ ]  one\r\n- [ ] two\r\n");
    project.write("my tasks.md", mine);
    fs::set_permissions(&real, fs::Permissions::from_mode(0o600)).unwrap();
    fs::create_dir_all(project.root.join(PHASE).parent().unwrap()).unwrap();
    std::os::unix::fs::symlink(&real, project.root.join(PHASE)).unwrap();
    project
        .roles("implementer() { work; tick; hold ticked; }; tester() { hold testing; }")
        .spec("a", "Do it.");
    let _daemon = project.daemon();
    project.wait_at("ticked");
    assert_eq!(
        (&project.status("a")["tasks"], project.read(PHASE).as_str()),
        (&json!({ "open": 0, "done": 2 }), mine)
    );

    fs::write(&real, mine.replace("two", "two, reworded") + "- [ ] three").unwrap();
    project.wait("the edit to be logged", || project.log().contains("added by hand"));
    project.release("ticked");
    project.wait_at("testing");
    assert_eq!(
        project.read(PHASE),
        "\u{feff}<!-- mine -->\r\n*   [x]  one\r\n- [ ] two, reworded\r\n- [ ] three"
    );
    assert!(project.root.join(PHASE).is_symlink());
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_save_that_is_still_open_when_the_turn_ends_is_not_lost() {
    for truncates in [true, false] {
        let project = Project::new();
        project
            .roles("implementer() { work; tick; hold ticked; }; tester() { hold testing; }")
            .spec("a", "Do it.");
        let _daemon = project.daemon();
        project.wait_at("ticked");
        let before = project.read(PHASE);
        let mut editor = fs::OpenOptions::new()
            .write(true)
            .truncate(truncates)
            .append(!truncates)
            .open(project.root.join(PHASE))
            .unwrap();
        project.release("ticked");
        project.wait("the daemon to wait for the save", || {
            project.status("a")["hint"].as_str().is_some_and(|hint| hint.contains("PHASE_1.MD"))
        });
        writeln!(editor, "{}3. [ ] Mine", if truncates { &before } else { "" }).unwrap();
        drop(editor);
        project.wait_at("testing");
        assert_eq!(project.read(PHASE), before.replace("[ ]", "[x]") + "3. [ ] Mine\n");
    }
}

#[test]
fn an_untick_is_logged_and_reopens_a_complete_loop() {
    let project = Project::new();
    let _daemon = project.spec("a", "Do it.").daemon();
    project.wait_for("a", "complete");
    project.replace(PHASE, "2. [x]", "2. [ ]");
    project.wait("a second iteration", || project.status("a")["iteration"] == 2);
    project.wait_for("a", "complete");
    let edits: Vec<_> =
        project.events("a", "hand_edit").iter().map(|event| event["message"].clone()).collect();
    assert_eq!(edits, ["P1.1.2 unticked by hand"]);
}

#[test]
fn a_broken_file_stops_only_its_own_loop_until_it_is_mended() {
    let project = Project::new();
    let spec = ".superloop/specs/a.md";
    let _daemon =
        project.spec("a", "Do it.").spec("b", "Do it.").config(json!({ "approval": true })).daemon();
    project.wait_for("a", "waiting/approval");
    let broken: [(&str, &[u8], usize); 6] = [
        (spec, b"---\npriority: 1\nmax_iteration: 3\n---\nDo it.", 3),
        (PHASE, b"- [x] one\n```\n- [ ] two\n", 2),
        (PHASE, b"", 1),
        (PHASE, b"\xff\xfe-\0 \0", 1),
        (VERDICT, b"{\n\"verdict\": \"DO", 2),
        (".superloop/loops/a/inbox/note.md", b"one\ncaf\xe9", 2),
    ];
    for (path, bytes, line) in broken {
        let before = fs::read(project.root.join(path)).ok();
        fs::write(project.root.join(path), bytes).unwrap();
        project.wait_for("a", &format!("invalid/{path}"));
        assert_has(&project.ok(&["why", "a"]), &format!("{path}:{line}:"));
        project.wait_for("b", "waiting/approval");
        before
            .map_or_else(
                || fs::remove_file(project.root.join(path)),
                |bytes| fs::write(project.root.join(path), bytes),
            )
            .unwrap();
        project.wait_for("a", "waiting/approval");
    }
    fs::remove_file(project.root.join(spec)).unwrap();
    project.wait_for("a", &format!("invalid/{spec}"));
    project.spec("a", "Do it.").write(VERDICT, "\u{feff}// fine by me\r\n{\"verdict\": \"done\",}\r\n");
    project.wait_for("a", "complete");
    assert_eq!(project.played("a"), "planner implementer tester reviewer");
}

#[test]
fn a_broken_config_leaves_the_last_good_one_in_force_across_a_restart() {
    let project = Project::new();
    project.spec("a", "Do it.").ok(&["run"]);
    project
        .write(".superloop/config.json", "{\n\"runners\": oops")
        .write("superloop.toml", "slots = \"many\"");
    let _daemon = project.spec("b", "Do it.").daemon();
    project.wait_for("b", "complete");
    assert_eq!(project.overview()["daemon"]["problems"].as_array().unwrap().len(), 2);
}

#[test]
fn a_note_reaches_the_next_turn_and_later_roles_and_is_filed_with_that_turn() {
    let project = Project::new();
    let _daemon = project.roles("planner() { plan; hold planning; }").spec("a", "Do it.").daemon();
    project.wait_at("planning");
    project.write(".superloop/loops/a/inbox/hint.md", "Use tabs.").release("planning");
    project.wait_for("a", "complete");
    let told = ["planner", "implementer", "tester", "reviewer"]
        .map(|role| project.prompts("a", role)[0].contains("Use tabs."));
    assert_eq!(told, [false, true, true, true]);
    assert_eq!(project.read(&format!("{}/inbox/hint.md", project.turns("a", "implementer")[0])), "Use tabs.");
    assert!(!project.exists(".superloop/loops/a/inbox/hint.md"));
}

#[test]
fn steering_commands_work_with_the_daemon_down() {
    let project = Project::new();
    project.config(json!({ "approval": true })).spec("a", "Do it.");
    for (command, state) in [("pause", "paused"), ("cancel", "stopped/cancelled")] {
        project.ok(&[command, "a", "for now"]);
        assert_has(&project.fails(&["run"]), "for now");
        assert_eq!((project.state("a").as_str(), project.played("a").as_str()), (state, ""));
        project.ok(&["resume", "a"]);
    }
    project.ok(&["run"]);
    project.ok(&["reject", "a", "Make it blue."]);
    project.ok(&["run"]);
    assert_has(&project.prompts("a", "planner")[1], "Make it blue.");
    project.ok(&["approve", "a"]);
    project.ok(&["run"]);
    assert_eq!(project.state("a"), "complete");
}

#[test]
fn an_approval_is_of_the_tree_as_it_was_saved() {
    for (edit_first, state) in [(true, "complete"), (false, "waiting/approval")] {
        let project = Project::new();
        project.config(json!({ "approval": true })).spec("a", "Do it.").ok(&["run"]);
        let file = std::path::Path::new(project.status("a")["workspace"].as_str().unwrap()).join("extra.txt");
        if edit_first {
            fs::write(&file, "mine\n").unwrap();
        }
        project.ok(&["approve", "a"]);
        if !edit_first {
            fs::write(&file, "mine\n").unwrap();
        }
        project.ok(&["run"]);
        assert_eq!(
            (project.state("a").as_str(), project.git(&["show", "superloop/a:extra.txt"]).as_str()),
            (state, "mine")
        );
    }
}

#[test]
fn a_command_accepts_its_own_change_and_an_edit_waits_for_accept() {
    let project = Project::new();
    project
        .config(json!({ "protect": ["README.md"] }))
        .roles("reviewer() { hold reviewing; verdict CONTINUE; }");
    let _daemon = project.spec("a", "Do it.").daemon();
    project.wait_at("reviewing");
    project.config(json!({})).ok(&["approve", "a"]);
    project.wait("the approval to be recorded", || project.turns("a", "person").len() == 1);
    project.release("reviewing");
    project.wait_for("a", "waiting/held");
    assert_eq!(project.status("a")["held"], json!(["protect path `README.md` removed"]));
    project.ok(&["accept"]);
    project.wait_for("a", "complete");
    assert_eq!(project.played("a"), "planner implementer tester reviewer");
}

#[test]
fn abort_cancels_and_an_illegal_word_is_refused() {
    let project = Project::new();
    let _daemon = project.config(json!({ "approval": true })).spec("a", "Do it.").daemon();
    project.wait_for("a", "waiting/approval");
    project.write(VERDICT, r#"{"verdict": "SKIP"}"#);
    project.wait("the refusal", || project.events("a", "transition_rejected").len() == 1);
    project.write(VERDICT, r#"{"verdict": "ABORT"}"#);
    project.wait_for("a", "stopped/cancelled");
    project.ok(&["resume", "a"]);
    project.wait_for("a", "waiting/approval");
}

#[test]
fn a_spec_that_is_being_typed_counts_down_and_start_skips_the_wait() {
    let project = Project::new();
    let _daemon = project.write("superloop.toml", "settle_ms = 0\nquiet_seconds = 3600\n").daemon();
    project.spec("a", "");
    project.wait("the empty spec to be seen", || project.exists(".superloop/daemon/seen/a.json"));
    assert_eq!(project.overview()["loops"], json!([]));
    project.spec("a", "Do");
    project.wait("a countdown", || {
        project.status("a")["hint"].as_str().is_some_and(|hint| hint.contains("goes on in 3"))
    });
    assert_eq!((project.state("a").as_str(), project.played("a").as_str()), ("queued/typing", ""));
    project.ok(&["start", "a"]);
    project.wait_for("a", "complete");
}

#[test]
fn shell_pauses_the_loop_and_what_a_person_does_there_is_kept() {
    let project = Project::new();
    let _daemon = project.roles("tester() { once held && hold testing; :; }").spec("a", "Do it.").daemon();
    project.wait_at("testing");
    let script = format!("echo mine > mine.txt; '{BINARY}' why a > \"$STAGE/why\"");
    project.ok(&["shell", "a", "--now", "--", "sh", "-c", &script]);
    project.wait_for("a", "complete");
    assert_has(&fs::read_to_string(project.stage.join("why")).unwrap(), "a is paused");
    assert_eq!(project.git(&["show", "superloop/a:mine.txt"]), "mine");
    assert!(project.events("a", "scope_violation").is_empty());
}

#[test]
fn files_past_the_limits_and_ids_that_lead_outside_are_refused() {
    let project = Project::new();
    project.spec("a", "Do it.").write(PHASE, &"x".repeat(5 << 20));
    assert_has(&project.fails(&["run"]), "4 MB");
    fs::remove_file(project.root.join(PHASE)).unwrap();
    assert!(project.program("mkfifo").arg(PHASE).status().unwrap().success());
    assert_has(&project.fails(&["run"]), "not a regular file");
    assert_has(&project.fails(&["pause", "../../escape"]), "no loop");
}

#[test]
fn two_rejections_with_the_daemon_down_both_reach_the_planner() {
    let project = Project::new();
    project.spec("a", "Do it.").ok(&["run"]);
    ["Make it blue.", "And round."].into_iter().for_each(|words| _ = project.ok(&["reject", "a", words]));
    project.ok(&["run"]);
    assert_has(&project.prompts("a", "planner")[1], "- Make it blue.\n- And round.");
}

#[test]
fn a_typo_beside_a_new_sandbox_runs_no_turn_unconfined() {
    let project = Project::new();
    project.spec("a", "Do it.").ok(&["run"]);
    project.write("superloop.toml", "[sandbox]\nenable = true\n").spec("b", "Do it.").fails(&["run"]);
    assert_eq!((project.state("b").as_str(), project.played("b").as_str()), ("invalid/superloop.toml", ""));
}

#[test]
fn an_empty_id_names_no_loop() {
    let project = Project::new();
    project.spec("a", "Do it.").spec("b", "Do it.");
    assert_has(&project.fails(&["cancel", ""]), "no loop");
    assert!(!project.exists(".superloop/loops/a/cancel"));
}

#[test]
fn a_worktree_that_shell_made_again_is_set_up_again() {
    let project = Project::new();
    let spec = "---\napproval: true\nsetup: ['echo ran >> \"$STAGE/setups\"']\n---\nDo it.";
    project.spec("a", spec).ok(&["run"]);
    for command in [&["clean", "a"][..], &["shell", "a", "--", "true"], &["reject", "a", "More."], &["run"]] {
        project.ok(command);
    }
    assert_eq!(fs::read_to_string(project.stage.join("setups")).unwrap(), "ran\nran\n");
    assert!(!project.exists(".superloop/loops/a/setup"));
}

#[test]
fn shell_leaves_an_earlier_pause_as_it_was() {
    let project = Project::new();
    project.spec("a", "Do it.").ok(&["run"]);
    project.write(".superloop/loops/a/pause", "until Monday\n").ok(&["shell", "a", "--now", "--", "true"]);
    assert_eq!(project.read(".superloop/loops/a/pause"), "until Monday\n");
}

#[test]
fn a_deleted_config_is_in_force_until_its_last_good_copy_goes_too() {
    let project = Project::new();
    project.write("superloop.toml", "settle_ms = 20\nrescan_seconds = 1\n");
    let _daemon =
        project.config(json!({ "draft": true })).spec("a", "---\nrunner: script\n---\nDo it.").daemon();
    project.wait("the copy", || project.exists(".superloop/daemon/last-good-config.json"));
    fs::remove_file(project.root.join(".superloop/config.json")).unwrap();
    project.wait("the warning", || project.log().contains("the file is gone"));
    assert_has(&project.ok(&["status", "--table"]), "1 warning");
    fs::remove_file(project.root.join(".superloop/daemon/last-good-config.json")).unwrap();
    project.wait("the loop to miss its runner", || {
        project.read(".superloop/loops/a/state.json").contains("invalid")
    });
}
