//! What the person does with git in the checkout.

use super::LOOPS;
use crate::support::Project;

/// Tells the person's commits and reflog entries from Superloop's.
pub const NAME: &str = "Person";

pub struct Person {
    pub base: &'static str,
    /// The loops whose branches have another name now.
    pub renamed: Vec<&'static str>,
    /// As the person last left it, committed or not.
    pub readme: String,
    files: u32,
}

impl Person {
    /// With a few commits, so that there is something to take back.
    pub fn new(project: &Project) -> Self {
        let mut person = Self { base: "main", renamed: Vec::new(), readme: String::new(), files: 0 };
        for _ in 0..3 {
            let script = person.commit();
            person.run(project, &script);
        }
        person
    }

    /// Gives the line for the story.
    pub fn act(&mut self, project: &Project, random: &mut fastrand::Rng) -> String {
        let (id, back) = (LOOPS[random.usize(..LOOPS.len())], random.u8(1..3));
        let script = match random.u8(..20) {
            0..3 => self.commit(),
            3..6 => format!("git rev-parse -q HEAD~ && {} --amend", self.replace_a_file()),
            6..9 => format!("git reset -q --hard HEAD~{back}"),
            9 | 10 => format!("git rebase -q --autostash --onto HEAD~{} HEAD~{back}", back + 1),
            11 | 12 => "git rev-parse -q HEAD~ && git revert --no-edit -m 1 HEAD".into(),
            13 => format!("git branch -m superloop/{id} mine/{id}"),
            14 => "git branch -m main trunk".into(),
            15 => "echo more >> README.md && git stash -q".into(),
            16 => "git stash pop -q".into(),
            17 => "git gc -q".into(),
            18 => "git gc -q --prune=now".into(),
            _ => self.replace_a_file(),
        };
        let line = self.run(project, &script);
        if project.exists(".git/logs/refs/heads/trunk") {
            self.base = "trunk";
        }
        if project.exists(&format!(".git/logs/refs/heads/mine/{id}")) {
            self.renamed.push(id);
        }
        line
    }

    pub fn squash_merge(&mut self, project: &Project, id: &str) -> String {
        let prefix = if self.renamed.contains(&id) { "mine" } else { "superloop" };
        self.run(project, &format!("git merge -q --squash {prefix}/{id} && git commit -qm 'Squash {id}'"))
    }

    fn commit(&mut self) -> String {
        self.files += 1;
        format!("echo {0} > p{0} && git add p{0} && git commit -qm 'Add p{0}'", self.files)
    }

    fn replace_a_file(&mut self) -> String {
        format!("git ls-files 'p*' | tail -1 | xargs git rm -q --ignore-unmatch -- none && {}", self.commit())
    }

    /// What git refuses, the person gives up.
    fn run(&mut self, project: &Project, script: &str) -> String {
        let succeeds = |script| {
            let mut shell = project.program("sh");
            shell.args(["-c", script]).env("GIT_AUTHOR_NAME", NAME).env("GIT_COMMITTER_NAME", NAME);
            shell.output().unwrap().status.success()
        };
        let is_done = succeeds(script);
        if !is_done {
            succeeds("git rebase --abort; git revert --abort; git restore -SW .; git clean -qf 'p*'");
        }
        self.readme = project.read("README.md");
        format!("{script}{}", if is_done { "" } else { "  (refused)" })
    }
}
