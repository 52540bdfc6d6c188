//! From a one-line idea to a spec that a loop finishes.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::FromRawFd;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex};

use crate::support::{BINARY, Daemon, Project, assert_has};

pub const CONSTRUCTOR: &str = r#"constructor() {
    if [ "$SUPERLOOP_PHASE" = interview ]; then
        echo 'Found a README.' > "$DESK/report.md"
        echo "Question $(grep -c '^You asked' "$PROMPT"): 1. red 2. blue" > "$DESK/question.md"
    else
        printf -- '---\nid: colours\n---\n# Colours\n\nPaint it %s.\n\n## Out of Scope\n\n- Green\n' "$(grep -o 'teal\|navy' "$PROMPT" | tail -n 1)" > "$DESK/draft.md"
    fi
}"#;

/// `superloop construct` in a pseudo-terminal.
struct Terminal<'a> {
    project: &'a Project,
    program: Daemon,
    keyboard: File,
    screen: Arc<Mutex<String>>,
}

impl<'a> Terminal<'a> {
    fn open(project: &'a Project, idea: &str) -> Self {
        let (mut master, mut slave) = (0, 0);
        // SAFETY: openpty fills in two new descriptors, which the files then own.
        let (keyboard, terminal) = unsafe {
            assert_eq!(libc::openpty(&raw mut master, &raw mut slave, null_mut(), null_mut(), null_mut()), 0);
            (File::from_raw_fd(master), File::from_raw_fd(slave))
        };
        let mut command = project.program(BINARY);
        command
            .args(["construct", idea])
            .stdin(terminal.try_clone().unwrap())
            .stdout(terminal.try_clone().unwrap());
        let (program, screen) =
            (Daemon(command.stderr(terminal).spawn().unwrap()), Arc::<Mutex<String>>::default());
        let (mut output, shown, mut bytes) = (keyboard.try_clone().unwrap(), Arc::clone(&screen), [0; 4096]);
        std::thread::spawn(move || {
            while let Ok(length @ 1..) = output.read(&mut bytes) {
                shown.lock().unwrap().push_str(&String::from_utf8_lossy(&bytes[..length]));
            }
        });
        Self { project, program, keyboard, screen }
    }

    fn shows(&self, words: &str) -> &Self {
        self.project.wait(words, || self.screen.lock().unwrap().contains(words));
        self
    }

    fn answer(&self, line: &str) -> &Self {
        self.shows("\n> ").screen.lock().unwrap().clear();
        writeln!(&self.keyboard, "{line}").unwrap();
        self
    }
}

#[test]
fn a_conversation_in_a_terminal_survives_a_restart_and_ends_in_a_completed_build() {
    let project = Project::new();
    let first = Terminal::open(project.roles(CONSTRUCTOR), "Some colour");
    first.shows("Found a README.").shows("Question 0").answer("1. navy\n2. matt").shows("Question 1");
    drop(first);
    assert_has(&project.prompts("idea-some-colour", "constructor")[1], "> 1. navy\n> 2. matt");

    let mut terminal = Terminal::open(&project, "Some colour");
    terminal
        .shows("Question 1")
        .answer("finalize")
        .shows("Paint it navy.")
        .answer("Rather teal")
        .shows("Paint it teal.");
    terminal.answer("id paint").shows("specs/paint.md").answer("approve").shows("superloop start paint");
    assert!(terminal.program.0.wait().unwrap().success());
    assert_eq!(project.state("paint"), "queued/draft");
    project.ok(&["start", "paint"]);
    project.ok(&["run"]);
    assert_eq!(project.state("paint"), "complete");
}

#[test]
fn the_same_conversation_works_through_files_alone() {
    let project = Project::new();
    let _daemon =
        project.roles(CONSTRUCTOR).spec("idea", "---\nworkflow: construct\n---\nSome colour").daemon();
    for (question, answer) in [("Question 0", "navy"), ("Question 1", "Done.")] {
        project.wait(question, || {
            project.status("idea")["hint"].as_str().is_some_and(|hint| hint.contains(question))
        });
        project.write(".superloop/loops/idea/inbox/answer.md", answer);
    }
    project.wait_for("idea", "waiting/approval");
    project.write(".superloop/loops/idea/verdict.json", r#"{"verdict": "DONE"}"#);
    project.wait_for("colours", "queued/draft");
    assert_has(&project.read(".superloop/specs/colours.md"), "Paint it navy.");
    project.replace(".superloop/specs/colours.md", "draft: true", "draft: false");
    project.wait_for("colours", "complete");
}

#[test]
fn an_abort_leaves_the_specs_and_the_config_as_they_were() {
    let project = Project::new();
    let _daemon = project.roles(CONSTRUCTOR).spec("other", "---\ndraft: true\n---\nLater.").daemon();
    let look = || {
        project
            .program("sh")
            .args(["-c", "ls -A .superloop/specs; cat .superloop/specs/* .superloop/config.json"])
            .output()
            .unwrap()
    };
    let before = look();
    let mut terminal = Terminal::open(&project, "Some colour");
    terminal.answer("finalize").shows("Paint it").answer("abort").shows("No spec was written");
    assert!(terminal.program.0.wait().unwrap().success());
    assert_eq!(look(), before);
}

#[test]
fn the_skill_is_installed_for_both_clis_and_an_edited_one_is_kept() {
    let project = Project::bare();
    project.ok(&["skill", "install"]);
    assert_has(&project.read(".agents/skills/superloop-spec/SKILL.md"), "superloop lint");
    project.write(".claude/skills/superloop-spec/SKILL.md", "Mine.").fails(&["skill", "install"]);
    assert_eq!(project.read(".claude/skills/superloop-spec/SKILL.md"), "Mine.");
}

#[test]
fn a_closing_sentence_ends_the_questions_and_an_invented_path_is_sent_back() {
    for words in ["I'm done", "That's everything, generate the spec"] {
        let project = Project::new();
        project.roles(&CONSTRUCTOR.replace("Paint it %s.", "Paint it %s in `src/paint.rs`."));
        let terminal = Terminal::open(&project, "Colours");
        terminal
            .answer("Tell me when I'm done with teal")
            .answer(words)
            .shows("`src/paint.rs` does not exist");
        let prompts =
            project.calls().iter().map(|call| project.prompts(&call.id, "constructor")).next().unwrap();
        assert_eq!(prompts.len(), 4, "two rounds of questions, the draft, and its repair");
        assert_has(&prompts[3], "`src/paint.rs` does not exist");
        assert_has(&prompts[0], crate::support::TEST_COMMAND);

        terminal.answer("abort").shows("No spec was written");
        project.ok(&["run"]);
        assert_has(&project.ok(&["clean"]), "its folder");
        assert_eq!(project.overview()["loops"], serde_json::json!([]));
    }
}
