//! Judges each move of the base that the person did not make.
//!
//! The reflog has every move, in order and with its maker, so no check races the daemon. If each of Superloop's moves
//! only adds the file of a loop that was due, the base neither regains nor loses anything of the person's.

use std::collections::BTreeSet;

use super::person;
use crate::support::Project;

#[derive(Default)]
pub struct Oracle {
    /// How many entries of the reflog have been judged.
    judged: usize,
    /// The files that may be added, once for each time that they are listed.
    automatic: Vec<String>,
    asked: Vec<String>,
    /// Every commit that the base has ever reached.
    reached: BTreeSet<String>,
}

impl Oracle {
    pub fn allow_automatic_merge(&mut self, id: &str) {
        self.automatic.push(format!("{id}.txt"));
    }

    pub fn allow_merge(&mut self, id: &str) {
        self.asked.push(format!("{id}.txt"));
        if id == "b" {
            self.allow_merge("a");
        }
    }

    pub fn check_moves(&mut self, project: &Project, base: &str, story: &mut Vec<String>) {
        let reflog = project.read(&format!(".git/logs/refs/heads/{base}"));
        for entry in reflog.lines().skip(self.judged) {
            let [old, new, maker, ..] = entry.split(' ').collect::<Vec<_>>()[..] else { panic!("{entry}") };
            if maker != person::NAME && self.judged > 0 && old != new {
                story.push(format!("  Superloop moves {base} from {old:.7} to {new:.7}"));
                self.check_move(project, old, new);
            }
            self.reached.extend(project.git(&["rev-list", new]).lines().map(str::to_owned));
            self.judged += 1;
        }
    }

    fn check_move(&mut self, project: &Project, old: &str, new: &str) {
        let mut was_asked = false;
        for change in project.git(&["diff", "--name-status", "--no-renames", old, new]).lines() {
            let added = change.strip_prefix("A\t").unwrap_or_default();
            was_asked |= self.asked.iter().any(|file| file == added);
            let is_due = take(&mut self.automatic, added) || take(&mut self.asked, added);
            assert!(is_due, "a merge made a change that nobody asked for: {change}");
        }
        for line in project.git(&["log", "--format=%H %an", &format!("{old}..{new}")]).lines() {
            let (commit, author) = line.split_once(' ').unwrap();
            // A loop's own commits may come back with its work.
            let is_back = author == person::NAME || (self.reached.contains(commit) && !was_asked);
            assert!(!is_back, "the base reaches {commit:.7} again, which the person removed");
        }
        let history = project.git(&["rev-list", "--first-parent", new]);
        assert!(history.contains(old), "the base's first-parent history has lost {old:.7}");
    }
}

fn take(files: &mut Vec<String>, wanted: &str) -> bool {
    files.iter().position(|file| file == wanted).map(|at| files.remove(at)).is_some()
}
