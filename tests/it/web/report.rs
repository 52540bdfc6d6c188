//! `superloop report` and `timeline.md`.

use super::MARKUP;
use crate::support::{Project, assert_has};

#[test]
fn the_report_tells_the_story_in_one_file_and_markup_stays_text() {
    let project = Project::new();
    project.roles(&format!(
        r#"implementer() {{ work; tick; echo '{MARKUP}' | tee page.html > "$DESK/report.md"; }}
           reviewer() {{ echo '{{"verdict": "DONE", "score": 4.5}}' > "$DESK/verdict.json"; }}"#
    ));
    project.spec("a", &format!("# Title {MARKUP}\n\nDo it.\n")).spec("b", "Later.\n");
    assert_has(&project.fails(&["report"]), "a has never run");
    project.ok(&["run", "a"]);

    project.ok(&["report"]);
    let html = project.read(".superloop/loops/a/report.html");
    for part in [
        "Write the file",
        "reviewer says DONE",
        "committed",
        "4.5 of 5",
        "data-sign=\"+\">ok",
        "&lt;img src=x",
    ] {
        assert_has(&html, part);
    }
    for part in ["<script", "<img", "<link", "<button", "href=", "url("] {
        assert!(!html.contains(part), "{part}");
    }
    project.ok(&["report", "--loop", "a", "--out", "out/a.html"]);
    assert_has(&project.read("out/a.html"), "reviewer says DONE");
    assert_has(&project.fails(&["report", "b"]), "b has never run");

    let timeline = project.read(".superloop/loops/a/timeline.md");
    for part in ["## Iteration 1", "[0001-planner](turns/0001-planner): planner finished", "(score 4.5"] {
        assert_has(&timeline, part);
    }

    project.write(&format!("{}/result.json", project.turns("a", "tester")[0]), "{");
    project.ok(&["report"]);
    assert_has(&project.read(".superloop/loops/a/report.html"), "tester/result.json");
}

#[test]
fn a_folder_with_a_log_and_no_turns_is_reported_too() {
    let project = Project::new();
    let event =
        r#"{"timestamp":"2026-01-02T03:04:05Z","event":"loop_start","loop_id":"a","iteration":1,"data":{}}"#;
    project.spec("a", "Do it.\n").write(".superloop/loops/a/events.jsonl", &format!("{event}\n{{\"torn"));
    project.write(".superloop/loops/a/review.md", "It reads well.\n");
    project.ok(&["report"]);
    let html = project.read(".superloop/loops/a/report.html");
    assert_has(&html, "2026-01-02T03:04:05Z  loop_start");
    assert_has(&html, "It reads well.");
}

#[test]
fn each_changed_file_has_its_name_and_its_counts() {
    let project = Project::new();
    for name in ["gone.txt", "moved.txt", "link", "run.sh"] {
        project.write(name, &format!("{name}\nof two lines\n"));
    }
    project.write("edited.txt", "-- a/old\nkept\n").commit("More", &["*.txt", "link", "run.sh"]);
    project.roles(
        r#"implementer() {
            work; tick
            printf '++ b/other\n@@ -1 +1 @@\ndiff --git a/x b/x\nkept\n' > edited.txt
            rm gone.txt link; ln -s a.txt link; chmod +x run.sh; mv moved.txt 'moved "here".txt'
            mkdir 'x b'; printf '\0\1' > 'x b/é.bin'; printf '\0\2' > 'q"\.bin'; : > empty
            echo one > 'with space.txt'; echo two > "$(printf 'tab\t.txt')"
        }"#,
    );
    project.spec("a", "Do it.").ok(&["run"]);
    project.ok(&["report"]);
    let html = project.read(".superloop/loops/a/report.html");
    let changes = html.split_once("id=\"changes\"").unwrap().1.split_once("</section>").unwrap().0;
    let words = |row: &str| {
        let parts = row.split_once("</summary>").unwrap().0.split('<').filter_map(|it| it.split_once('>'));
        let words: Vec<_> = parts.map(|(_, words)| words).filter(|words| !words.is_empty()).collect();
        words.join(" ").replace("&quot;", "\"")
    };
    assert_eq!(
        changes.split("<summary>").skip(1).map(words).collect::<Vec<_>>(),
        [
            "a.txt +1",
            "edited.txt +3 -1",
            "empty",
            "gone.txt -2",
            "link +1 -2",
            "moved.txt → moved \"here\".txt",
            "q\"\\.bin",
            "run.sh",
            "tab\\t.txt +1",
            "with space.txt +1",
            "x b/é.bin",
        ]
    );
    assert_has(changes, "11 files against main");
}
