//! What a person sees in a terminal, and what a pipe gets.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{BINARY, Daemon, Project, assert_has};

fn two_loops() -> Project {
    let project = Project::new();
    project.roles(r#"echo '{"cost_usd": 0.25, "input_tokens": 10}' > "$DESK/usage.json"; echo "said by $SUPERLOOP_ROLE""#);
    project
        .spec("all-done", "Do it.")
        .spec("zeta-with-a-name-that-goes-on-and-on", "---\napproval: true\n---\nDo it.")
        .ok(&["run"]);
    project
}

#[test]
fn the_table_puts_a_person_first_and_fits_a_narrow_terminal() {
    let mut project = two_loops();
    let table = project.ok(&["status", "--table"]);
    assert!(table.find("zeta") < table.find("all-done") && !table.contains('\u{1b}'), "{table}");
    ["1 needs you", "waiting: approval", "2/2", "$1.00", "superloop"]
        .into_iter()
        .for_each(|words| assert_has(&table, words));

    project.env.push(("COLUMNS".into(), "44".into()));
    let narrow = project.ok(&["status", "--table"]);
    assert!(
        narrow.lines().all(|line| line.chars().count() <= 44) && narrow.contains("waiting: approval"),
        "{narrow}"
    );
}

#[test]
fn usage_digest_and_logs_tell_what_happened() {
    let project = two_loops();
    let usage: Value = serde_json::from_str(&project.ok(&["usage", "--loop", "all-done", "--json"])).unwrap();
    assert_eq!(
        [&usage["total_cost_usd"], &usage["total_iterations"], &usage["output_tokens"]],
        [&json!(1.0), &json!(4), &json!(null)]
    );
    assert_eq!(
        (&usage["by_runner"][0]["input_tokens"], &usage["by_turn"][0]["turn"]),
        (&json!(40), &json!("0001-planner"))
    );
    assert_has(&project.ok(&["usage"]), "$2.00");

    let digest = project.ok(&["digest", "--since", "1h"]);
    assert_has(&digest, "1 complete, 1 in need of you");
    assert_eq!(digest.lines().count(), 3);
    assert!(!project.ok(&["digest", "--since", "2999-01-01"]).contains("all-done"));
    assert_has(&project.ok(&["logs", "all-done"]), "0002-implementer\nsaid by implementer");
}

#[test]
fn an_unknown_cost_is_never_zero_and_a_digest_keeps_to_ten_lines() {
    let project = Project::new();
    project.spec("a", "Do it.").fails(&["usage"]);
    project.ok(&["run"]);
    assert_has(&project.ok(&["usage", "--json"]), "\"total_cost_usd\": null");
    assert!(!project.ok(&["usage"]).contains('$'));
    (0..15).for_each(|n| _ = project.spec(&format!("broken-{n}"), "---\npriority: high\n---\nDo it."));
    assert_eq!(project.ok(&["digest"]).lines().count(), 10);
}

#[test]
fn following_goes_from_turn_to_turn_and_ends_with_its_reader() {
    let project = Project::new();
    project.roles("planner() { plan; printf '\\033[31mplanning\\n'; hold planning; }; implementer() { echo working; hold working; }");
    let _daemon = project.spec("a", "Do it.").daemon();
    for (args, wanted) in
        [(&["logs", "-f", "a"][..], &["planning", "working"][..]), (&["status", "--watch"], &["implementer"])]
    {
        let mut follower = Daemon(project.program(BINARY).args(args).stdout(Stdio::piped()).spawn().unwrap());
        let mut lines = BufReader::new(follower.0.stdout.take().unwrap()).lines().map(Result::unwrap);
        for words in wanted {
            assert!(lines.any(|line| line.contains(words) && !line.contains('\u{1b}')));
            project.release("planning");
        }
        drop(lines);
        assert!(follower.0.wait().unwrap().success());
    }
}

#[test]
fn a_width_of_no_columns_counts_as_unknown() {
    let mut project = Project::new();
    project.env.push(("COLUMNS".into(), "0".into()));
    let _watcher = project.spec("a", "Do it.").background(&["status", "--watch"]);
    project.wait("the headline", || project.log().contains("1 loop") || project.log().contains("panicked"));
    assert_has(&project.log(), "1 loop");
}

#[test]
fn help_completions_and_the_manual_need_no_repository() {
    let project = Project::bare();
    std::fs::remove_dir_all(project.root.join(".git")).unwrap();
    let help = project.ok(&["--help"]);
    assert!(help.find("  demo") < help.find("Steer:") && help.contains("Examples:"), "{help}");
    ["bash", "zsh", "fish"]
        .into_iter()
        .for_each(|shell| assert_has(&project.ok(&["completions", shell]), "runner-smoke"));
    assert_has(&project.ok(&["man"]), ".TH superloop");
    assert_has(&project.ok(&["graph"]), "planner --> implementer");
}
