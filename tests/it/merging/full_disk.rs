//! A fast-forward of the checkout that fails half way.

use crate::support::{Project, assert_has, write_program};

/// Stands in for a full disk: the first command that updates the checkout's files writes a part of them, and fails.
const GIT: &str = r#"#!/bin/sh
case " $* " in
*" -n "*) ;;
*" merge --ff-only "* | *" read-tree -m -u "*)
    if mkdir "$STAGE/once-full" 2>/dev/null; then
        printf 'A new' > README.md; printf o > a.txt
        echo 'error: unable to write file a.txt: No space left on device' >&2; exit 128
    fi ;;
esac
PATH=${PATH#*:} exec git "$@"
"#;

#[test]
fn the_checkout_is_put_back_and_the_retry_merges() {
    let mut project = Project::new();
    project.write("mine.txt", "old\n").commit("Mine", &["mine.txt"]);
    project.roles("implementer() { work; tick; echo 'A new text.' > README.md; }").spec("a", "Do it.");
    project.write("mine.txt", "uncommitted\n").ok(&["run"]);
    let bin = project.stage.join("bin");
    write_program(&bin.join("git"), GIT);
    project.env.push(("PATH".into(), format!("{}:{}", bin.display(), std::env::var("PATH").unwrap())));

    assert_has(&project.fails(&["merge", "a"]), "No space left");
    assert_eq!((project.read("README.md").as_str(), project.exists("a.txt")), ("A project.\n", false));
    project.ok(&["merge", "a"]);
    assert_eq!([project.read("README.md"), project.read("mine.txt")], ["A new text.\n", "uncommitted\n"]);
}
