//! What must hold for any input to our own parsers. `fuzz/` searches for bytes that break it, and a test replays
//! the seeds and past findings in `tests/fixtures/fuzz`.

use std::path::Path;

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

use crate::format::job::Judging;
use crate::format::judging::VerdictSources;
use crate::format::launch::Dialect;
use crate::format::lint::{self, Surroundings};
use crate::format::merge::{self, Rights};
use crate::format::tasks::{self, State, Task, TaskList};
use crate::format::verdict::{self, Word};
use crate::format::{spec, text};
use crate::runner::{self, Ending, Narrator, Reader, Stream, reset};

/// Parts an input that stands for several texts.
const SEPARATOR: char = '\u{1e}';
const PHASE: &str = "PHASE_1.MD";

/// Ticking or unticking a task changes that task, and nothing else that is read.
pub fn tasks(bytes: &[u8]) {
    let Some(source) = decoded(bytes) else { return };
    let list = tasks_of(source);
    for (index, task) in list.tasks.iter().enumerate().take(8) {
        let state = if task.state == State::Done { State::Open } else { State::Done };
        let mut wanted = outline(&list);
        wanted[index].1 = state;
        assert_eq!(outline(&tasks_of(&tasks::set(source, task, state))), wanted, "setting {}", task.id);
    }
}

/// A merge never breaks a sound file or loses a task that the person added, and it keeps a role to its rights.
pub fn merge(bytes: &[u8]) {
    let Some([base, person, agent]) = decoded(bytes).map(parts) else { return };
    let (given, theirs) = (tasks_of(base), tasks_of(person));
    if !is_sound(&given) || !is_sound(&theirs) {
        return;
    }
    for rights in [Rights::Everything, Rights::TicksAndAdditions, Rights::Ticks, Rights::EverythingButTicks] {
        let merged = merge::merge(Path::new(PHASE), Some(base), Some(person), Some(agent), rights);
        let merged = tasks_of(&merged.text.unwrap_or_default());
        assert!(is_sound(&merged), "{rights:?} broke the file");
        let count =
            |list: &TaskList, task: &Task| list.tasks.iter().filter(|it| it.key() == task.key()).count();
        let may_edit = matches!(rights, Rights::Everything | Rights::EverythingButTicks);
        for task in
            theirs.tasks.iter().filter(|task| count(&given, task) == 0 || (!may_edit && task.is_open()))
        {
            assert!(count(&merged, task) > 0, "{rights:?} lost {:?}", task.text);
        }
        assert!(rights != Rights::Ticks || merged.tasks.len() == theirs.tasks.len(), "ticks added a task");
    }
}

/// No verdict comes out of nothing, out of an echo of the prompt, or out of range.
pub fn verdict(bytes: &[u8]) {
    let words = String::from_utf8_lossy(bytes);
    let [message, prompt] = parts(&words);
    let judgings = [
        Judging::Word { promise: "COMPLETE".into() },
        Judging::Score { strict: false },
        Judging::Confidence { threshold: 0.8 },
    ];
    for (judging, file) in judgings.iter().flat_map(|judging| [(judging, None), (judging, Some(bytes))]) {
        let Ok(given) = judging.read(&VerdictSources { file, message, report: "", prompt }) else { continue };
        assert!(matches!(given.verdict, Word::Done | Word::Continue));
        assert!(given.score.is_none_or(|score| (0.0..=5.0).contains(&score)));
        assert!(given.confidence.is_none_or(|confidence| (0.0..=1.0).contains(&confidence)));
    }
    assert!(!verdict::keeps_promise(message, "COMPLETE", prompt) || message.contains("<promise>"));
    let prompt = format!("# Review\n\n{message}\n\nSay how it went.\n");
    assert!(!verdict::keeps_promise(&prompt, "COMPLETE", &prompt), "an echo kept the promise");
}

/// A stream reads the same however it is cut, and nothing in it steers a terminal.
pub fn stream(bytes: &[u8]) {
    for dialect in runner::dialects().chain([Dialect::Plain]) {
        let read = |size: usize| {
            let mut reader = Reader::new(dialect);
            bytes.chunks(size).for_each(|chunk| reader.feed(Stream::Out, chunk));
            let code = Some(i32::from(bytes.len() % 2 == 1));
            reader.finish(&Ending { code, now: &now, last_message: None, prompt: "Do the work.\n" })
        };
        assert_eq!(read(usize::MAX), read(7));
        let mut narrator = Narrator::new(Some(dialect));
        for line in String::from_utf8_lossy(bytes).lines().flat_map(|line| narrator.line(line)) {
            assert!(!line.contains(|c: char| c.is_control() && c != '\t'), "{line:?}");
        }
    }
}

/// A reset lies ahead, and within half a year.
pub fn reset(bytes: &[u8]) {
    let now = now();
    if let Some(reset) = reset::stated(&String::from_utf8_lossy(bytes), &now) {
        let wait = reset.duration_since(now.timestamp());
        assert!(wait.is_positive() && wait.as_hours() <= 24 * 183, "{reset}");
    }
}

/// Whatever is wrong with a spec is said of a line that it has.
pub fn spec(bytes: &[u8]) {
    let (Some(source), path) = (decoded(bytes), Path::new("spec.md")) else { return };
    let around = Surroundings { exists: &|_| false, has_test_command: false, horizons: None };
    let findings = lint::lint(path, source, &around).into_iter().map(|finding| finding.problem);
    let lines = 1..=source.matches(['\n', '\r']).count() + 1;
    for problem in spec::parse(path, source).problems.into_iter().chain(findings) {
        assert!(lines.contains(&problem.line), "{problem}");
    }
}

fn decoded(bytes: &[u8]) -> Option<&str> {
    text::decode(Path::new(PHASE), bytes).ok()
}

fn parts<const N: usize>(whole: &str) -> [&str; N] {
    let mut parts = whole.splitn(N, SEPARATOR);
    std::array::from_fn(|_| parts.next().unwrap_or_default())
}

fn tasks_of(source: &str) -> TaskList {
    tasks::parse(Path::new(PHASE), source)
}

fn outline(list: &TaskList) -> Vec<(String, State)> {
    list.tasks.iter().map(|task| (task.key(), task.state)).collect()
}

fn is_sound(list: &TaskList) -> bool {
    !list.problems.iter().any(|problem| problem.is_error())
}

/// Hours before the clocks go back in Europe.
fn now() -> ZonedDateTime {
    let zone = TimeZone::get("Europe/Paris").unwrap_or(TimeZone::UTC);
    Timestamp::constant(1_792_872_000, 0).to_zoned_datetime(zone)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn seeds_and_findings_hold() {
        let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/fuzz");
        let checks = [tasks, merge, verdict, stream, reset, spec];
        for (name, check) in ["tasks", "merge", "verdict", "stream", "reset", "spec"].into_iter().zip(checks)
        {
            for path in std::fs::read_dir(fixtures.join(name)).unwrap().map(|entry| entry.unwrap().path()) {
                println!("{}", path.display());
                check(&std::fs::read(path).unwrap());
            }
        }
    }
}
