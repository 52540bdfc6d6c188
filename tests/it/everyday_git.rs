//! A person does everyday git, at random, beside loops that merge.
//!
//! Each loop adds one file, `<id>.txt`, which the person never edits. `b` comes after `a`. Agents and gates stop at
//! holds, and letting one go is a step like any other, so the person's steps fall before, during and after turns.
//!
//! For more seeds: `SUPERLOOP_GIT_SEED=0 SUPERLOOP_GIT_SEEDS=200 cargo test --test it everyday_git::long -- --ignored`

mod oracle;
mod person;

use std::fs;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use self::oracle::Oracle;
use self::person::Person;
use crate::support::{BINARY, Daemon, Project, printed};

const LOOPS: [&str; 3] = ["a", "b", "c"];
const STEPS: usize = 26;
const ROLES: &str = r#"
# Turns wait at holds for most of a seed, so they look less often than usual.
sleep() { command sleep 0.15; }
pace() { hold "$SUPERLOOP_TURN-$SUPERLOOP_ROLE"; }
implementer() { pace; work; tick; }
tests() { pace; grep -qx ok "$SUPERLOOP_LOOP.txt"; }
"#;

struct Run {
    // Before the project, so that they end before its folder goes.
    daemon: Option<Daemon>,
    merges: Vec<Daemon>,
    project: Project,
    random: fastrand::Rng,
    person: Person,
    oracle: Oracle,
    /// How many of the loops have a spec.
    begun: usize,
    /// How many turns each loop had at the last look.
    turns: [usize; 3],
    /// The finished loops whose file the base lacked at the last check, with their counts of turns.
    lacking: Vec<(&'static str, usize)>,
    statuses: Vec<Value>,
    story: Vec<String>,
}

impl Run {
    fn new(seed: u64) -> Self {
        let project = Project::new();
        let machine = "settle_ms = 20\nquiet_seconds = 0\nrescan_seconds = 1\nslots = 3\ngate_slots = 3\n";
        project.write("superloop.toml", machine).write(".git/info/exclude", "/.superloop\n/superloop.toml\n");
        project.roles(ROLES);
        let run = Self {
            person: Person::new(&project),
            oracle: Oracle::default(),
            daemon: None,
            merges: Vec::new(),
            project,
            random: fastrand::Rng::with_seed(seed),
            begun: 0,
            turns: [0; 3],
            lacking: Vec::new(),
            statuses: Vec::new(),
            story: vec![format!("SUPERLOOP_GIT_SEED={seed} SUPERLOOP_GIT_SEEDS=1")],
        };
        run.configure();
        run
    }

    fn configure(&self) {
        let mut settings = json!({
            "roles": ["planner", "implementer", "reviewer"],
            "tests": { "commands": ["SUPERLOOP_ROLE=tests \"$STAGE/agent.sh\""] },
        });
        if self.person.base != "main" {
            settings["base"] = json!(self.person.base);
        }
        self.project.config(settings);
    }

    fn play(&mut self) {
        self.daemon = Some(self.project.background(&["daemon"]));
        for _ in 0..STEPS {
            self.step();
            self.settle();
        }
        self.story.push("name the base, and let everything finish".into());
        self.configure();
        while self.begun < LOOPS.len() {
            self.save_spec();
        }
        self.finish();
        for id in LOOPS {
            self.merge_at_last(id);
        }
        self.project.git(&["fsck", "--no-dangling"]);
        let changes = self.project.git(&["status", "--porcelain", "--", ".", ":!README.md"]);
        assert_eq!(changes, "", "the checkout differs from its branch");
    }

    fn step(&mut self) {
        let holds = self.holds();
        let unmerged: Vec<_> = LOOPS.into_iter().filter(|id| self.is_mergeable(id)).collect();
        match self.random.u8(..20) {
            roll if self.begun < LOOPS.len() && (roll < 4 || (roll < 12 && holds.is_empty())) => {
                self.save_spec()
            }
            0..11 if !holds.is_empty() => {
                let hold = &holds[self.random.usize(..holds.len())];
                self.story.push(format!("let {hold} go on"));
                self.project.release(hold);
            }
            0..4 | 11 | 12 if !unmerged.is_empty() => {
                let id = unmerged[self.random.usize(..unmerged.len())];
                if self.random.u8(..3) == 0 {
                    self.story.push(self.person.squash_merge(&self.project, id));
                } else {
                    self.ask_for_merge(id);
                }
            }
            13 if self.person.base != "main" => {
                self.story.push(format!("set base: {}", self.person.base));
                self.configure();
            }
            _ => self.story.push(self.person.act(&self.project, &mut self.random)),
        }
    }

    fn save_spec(&mut self) {
        let (id, merges) = (LOOPS[self.begun], self.random.u8(..3) > 0);
        let after = if id == "b" { "after: a\n" } else { "" };
        let on_complete = if merges { "merge" } else { "branch" };
        if merges {
            self.oracle.allow_automatic_merge(id);
        }
        self.story.push(format!("save the spec of {id}, with on_complete: {on_complete}"));
        self.project.spec(id, &format!("---\n{after}git: {{on_complete: {on_complete}}}\n---\nDo it.\n"));
        self.begun += 1;
    }

    /// The command goes on beside the next steps, since its gates stop at holds.
    fn ask_for_merge(&mut self, id: &str) {
        self.story.push(format!("superloop merge {id}"));
        self.oracle.allow_merge(id);
        let path = self.project.stage.join(format!("merge-{}", self.merges.len()));
        let output = fs::File::create(&path).unwrap();
        let mut command = self.project.program(BINARY);
        command.args(["merge", id]).stdout(output.try_clone().unwrap()).stderr(output);
        self.merges.push(Daemon(command.spawn().unwrap()));
        self.wait("`merge` to answer", |_| fs::metadata(&path).unwrap().len() > 0);
    }

    /// Whatever went before, a person who asks gets the work of a loop that still has its branch.
    fn merge_at_last(&mut self, id: &str) {
        if !self.is_mergeable(id) {
            return;
        }
        self.ask_for_merge(id);
        self.finish();
        let succeeded = self.merges.last_mut().unwrap().0.wait().unwrap().success();
        let is_in = self.base_holds(id);
        assert!(is_in || !succeeded, "`merge {id}` succeeded, and the base lacks {id}.txt");
        let renamed = |id| self.person.renamed.contains(&id);
        // A revert is the person's to undo, and `merge` says so.
        let reverted = self.story.iter().any(|step| step.contains("git revert"))
            && self.project.hint(id).contains("`git revert`");
        assert!(
            is_in || reverted || renamed(id) || (id == "b" && renamed("a")),
            "`merge {id}` did not merge it"
        );
    }

    fn is_mergeable(&self, id: &str) -> bool {
        let is_done = |it: &Value| it["state"] == "complete" || it["reason"] == "conflict";
        self.statuses.iter().any(|it| it["id"] == id && is_done(it)) && !self.base_holds(id)
    }

    fn base_holds(&self, id: &str) -> bool {
        !self.project.git(&["ls-tree", self.person.base, &format!("{id}.txt")]).is_empty()
    }

    /// Those at which a turn waits now.
    fn holds(&self) -> Vec<String> {
        let stage = &self.project.stage;
        let names = fs::read_dir(stage).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap());
        let mut holds: Vec<_> = names.filter_map(|name| Some(name.strip_prefix("at-")?.to_owned())).collect();
        holds.retain(|hold| !stage.join(format!("go-{hold}")).exists());
        holds.sort();
        holds
    }

    /// Waits until each loop rests or is at a hold. That makes a seed repeatable, but no check depends on it.
    fn settle(&mut self) {
        self.wait("each loop to rest or come to a hold", |run| {
            let holds = run.holds();
            if !run.look() {
                return false;
            }
            run.statuses.iter().all(|status| match (status["state"].as_str(), status["reason"].as_str()) {
                _ if holds.iter().any(|hold| status["id"] == hold[..1]) => true,
                (Some("running"), _) | (_, Some("typing")) => false,
                (_, Some("slot")) => !holds.is_empty(),
                _ => true,
            })
        });
        self.check();
    }

    fn finish(&mut self) {
        self.wait("each loop to be complete or to need a person", |run| {
            run.holds().iter().for_each(|hold| run.project.release(hold));
            let is_merging = run.merges.iter_mut().any(|merge| merge.0.try_wait().unwrap().is_none());
            if is_merging || !run.look() || !run.has_ended() {
                return false;
            }
            run.ask_status();
            run.has_ended()
        });
        self.check();
    }

    fn has_ended(&self) -> bool {
        self.statuses.iter().all(|status| match (status["state"].as_str(), status["reason"].as_str()) {
            (_, Some("after")) => self.statuses[0]["state"] != "complete",
            (Some("running" | "queued"), _) | (_, Some("backoff")) => false,
            _ => true,
        })
    }

    /// Reads the states that the daemon has written, which costs far less than `status`. False while turns still come.
    fn look(&mut self) -> bool {
        let folder = |id: &str| format!(".superloop/loops/{id}");
        let count = |id: &str| {
            fs::read_dir(self.project.root.join(folder(id)).join("turns")).map_or(0, Iterator::count)
        };
        let state = |&id: &&str| {
            let written = self.project.read(&format!("{}/state.json", folder(id)));
            serde_json::from_str(&written).unwrap_or_else(|_| json!({ "id": id, "state": "running" }))
        };
        self.statuses = LOOPS[..self.begun].iter().map(state).collect();
        let turns = LOOPS.map(count);
        std::mem::replace(&mut self.turns, turns) == turns
    }

    /// Asks `status`, and checks each "merged" in it.
    fn ask_status(&mut self) {
        self.statuses = self.project.overview()["loops"].as_array().unwrap().clone();
        for status in &self.statuses {
            let (id, hint) = (status["id"].as_str().unwrap(), status["hint"].as_str().unwrap());
            let says_merged = hint.contains("merged into main") || hint.contains("merged into trunk");
            assert!(!says_merged || self.base_holds(id), "the base lacks {id}.txt, and {id} says: {hint}");
        }
    }

    fn check(&mut self) {
        self.oracle.check_moves(&self.project, self.person.base, &mut self.story);
        // "Merged" can become false only as a loop's file leaves the base, or as a loop without it takes a turn.
        let lacking: Vec<_> =
            LOOPS.into_iter().zip(self.turns).filter(|(id, _)| self.is_mergeable(id)).collect();
        if lacking.iter().any(|it| !self.lacking.contains(it)) {
            self.ask_status();
        }
        self.lacking = lacking;
        assert_eq!(self.project.read("README.md"), self.person.readme, "the person's own edit is lost");
    }

    fn wait(&mut self, what: &str, mut holds: impl FnMut(&mut Self) -> bool) {
        let deadline = Instant::now() + Duration::from_secs(120);
        loop {
            std::thread::sleep(Duration::from_millis(120));
            if holds(self) {
                return;
            }
            assert!(Instant::now() < deadline, "gave up waiting for {what}");
        }
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let mut git = self.project.program("git");
            let graph = git.args(["log", "--graph", "--branches", "--format=%h %an:%d %s"]).output();
            eprintln!("{}\n\n{}", self.story.join("\n"), printed(&graph.unwrap()));
            for it in &self.statuses {
                eprintln!("{} was {} {}: {}", it["id"], it["state"], it["reason"], it["hint"]);
            }
            eprintln!("\n{}", self.project.log());
        }
    }
}

/// Plays every seed, so that one failure does not hide the others.
fn play(seeds: std::ops::Range<u64>) {
    let fails = |seed: &u64| std::panic::catch_unwind(|| Run::new(*seed).play()).is_err();
    let failed: Vec<_> = seeds.filter(fails).collect();
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}

#[test]
fn a_few_seeds() {
    play(0..3);
}

#[test]
#[ignore = "plays SUPERLOOP_GIT_SEEDS seeds, from SUPERLOOP_GIT_SEED on"]
fn long() {
    let number = |name, usual| std::env::var(name).map_or(usual, |text| text.parse().unwrap());
    let first = number("SUPERLOOP_GIT_SEED", 3);
    play(first..first + number("SUPERLOOP_GIT_SEEDS", 6));
}
