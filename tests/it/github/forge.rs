//! A mock of one repository on GitHub. Its branches are those of a local bare repository.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use super::server::{Fault, Request};

pub const PAGE: &str = "https://github.com/octo/app";
pub const LABEL: &str = "agent: go";
/// Whose `gh` the daemon uses.
pub const OWNER: &str = "octo";
pub const COLLEAGUE: &str = "colleague";
pub const OUTSIDER: &str = "outsider";

#[derive(Default)]
pub struct Forge {
    pub bare: PathBuf,
    pub fork: PathBuf,
    pub issues: BTreeMap<u64, Value>,
    pub pulls: BTreeMap<u64, Value>,
    /// Events, comments and reviews, by their path below the repository.
    pub lists: BTreeMap<String, Vec<Value>>,
    pub logs: BTreeMap<u64, String>,
    pub fault: Option<Fault>,
    /// Each request, with the status of its reply.
    pub requests: Vec<(String, u16)>,
    /// Where a request or a reply departed from GitHub's description.
    pub complaints: Vec<String>,
    /// The latest id. It is the time in seconds too.
    pub clock: u64,
}

fn user(login: &str) -> Value {
    json!({ "login": login, "type": "User" })
}

impl Forge {
    fn tick(&mut self) -> (u64, String) {
        self.clock += 1;
        (self.clock, jiff::Timestamp::from_second(1_780_000_000 + self.clock as i64).unwrap().to_string())
    }

    fn next_number(&self) -> u64 {
        (self.issues.len() + self.pulls.len() + 1) as u64
    }

    pub fn open_issue(&mut self, by: &str, title: &str, body: &str) -> u64 {
        let (number, body) = (self.next_number(), Some(body).filter(|body| !body.is_empty()));
        let issue = json!({
            "number": number, "html_url": format!("{PAGE}/issues/{number}"), "state": "open", "title": title,
            "body": body, "user": user(by), "labels": [], "updated_at": self.tick().1,
        });
        self.issues.insert(number, issue);
        number
    }

    pub fn edit_issue(&mut self, number: u64, field: &str, value: Value) -> (u64, String) {
        let (id, at) = self.tick();
        let issue = self.issues.get_mut(&number).unwrap();
        (issue[field], issue["updated_at"]) = (value, json!(at));
        (id, at)
    }

    /// `labeled`, `unlabeled`, `closed` or `reopened`.
    pub fn act(&mut self, number: u64, by: &str, event: &str) {
        let (id, at) = match event {
            "labeled" => self.edit_issue(number, "labels", json!([{ "name": LABEL }])),
            "unlabeled" => self.edit_issue(number, "labels", json!([])),
            _ => self.edit_issue(number, "state", json!(if event == "closed" { "closed" } else { "open" })),
        };
        let label = json!({ "name": LABEL, "color": "fff" });
        let event = json!({ "id": id, "event": event, "actor": user(by), "label": label, "created_at": at });
        self.lists.entry(format!("issues/{number}/events")).or_default().push(event);
    }

    pub fn labelled_issue(&mut self, title: &str, body: &str) -> u64 {
        let number = self.open_issue(COLLEAGUE, title, body);
        self.act(number, COLLEAGUE, "labeled");
        number
    }

    /// Adds a comment or a review to a list, such as `issues/1/comments`.
    pub fn post(&mut self, list: &str, by: &str, mut fields: Value) -> Value {
        let id = self.tick().0;
        (fields["id"], fields["user"], fields["html_url"]) =
            (json!(id), user(by), json!(format!("{PAGE}/x#{id}")));
        self.lists.entry(list.to_owned()).or_default().push(fields.clone());
        fields
    }

    /// The texts in a list that contain `words`.
    pub fn said(&self, list: &str, words: &str) -> Vec<String> {
        let texts = self.lists.get(list).into_iter().flatten().filter_map(|comment| comment["body"].as_str());
        texts.filter(|text| text.contains(words)).map(str::to_owned).collect()
    }

    /// Sets the one check run of a pull request's head. With no conclusion, it still runs.
    pub fn check(&mut self, number: u64, conclusion: Option<&str>, log: Option<&str>) {
        let (id, status) = (self.tick().0, if conclusion.is_some() { "completed" } else { "in_progress" });
        let run = json!({
            "id": id, "name": "ci", "status": status, "conclusion": conclusion,
            "app": { "slug": "github-actions", "owner": user("github") }, "output": { "summary": "The summary." },
        });
        self.logs.extend(log.map(|log| (id, log.to_owned())));
        self.lists.insert(format!("commits/{}/check-runs", self.head(number)), vec![run]);
    }

    pub fn head(&self, number: u64) -> String {
        let pull = &self.pulls[&number];
        let bare = if pull["head"]["label"].as_str().unwrap().starts_with("octo:") {
            &self.bare
        } else {
            &self.fork
        };
        tip(bare, pull["head"]["ref"].as_str().unwrap()).unwrap()
    }

    pub fn body(&self, number: u64) -> String {
        self.pulls[&number]["body"].as_str().unwrap().to_owned()
    }

    /// Squashes it onto main, and closes the issue that it names.
    pub fn merge(&mut self, number: u64) {
        let tree = self.git(&["merge-tree", "--write-tree", "main", &self.head(number)]).unwrap();
        let commit = self.git(&["commit-tree", "-p", "main", "-m", "Merged", &tree]).unwrap();
        self.git(&["update-ref", "refs/heads/main", &commit]).unwrap();
        let (at, body) = (self.tick().1, self.body(number));
        let pull = self.pulls.get_mut(&number).unwrap();
        (pull["state"], pull["merged_at"]) = (json!("closed"), json!(at));
        if let Some(issue) = body.lines().find_map(|line| line.strip_prefix("Closes #")) {
            self.act(issue.parse().unwrap(), COLLEAGUE, "closed");
        }
    }

    pub fn git(&self, args: &[&str]) -> Option<String> {
        let identity = ["-c", "user.name=GitHub", "-c", "user.email=github@example.com"];
        let output =
            Command::new("git").arg("--git-dir").arg(&self.bare).args(identity).args(args).output().unwrap();
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }

    fn pull(&self, number: u64) -> Value {
        let mut pull = self.pulls[&number].clone();
        (pull["head"]["sha"], pull["base"]["sha"]) =
            (json!(self.head(number)), json!(tip(&self.bare, "main")));
        pull
    }

    pub fn answer(&mut self, Request { method, path, query, body, .. }: &Request) -> (u16, Value) {
        let below = path.strip_prefix("/repos/octo/app").unwrap_or(path).trim_start_matches('/');
        let parts: Vec<_> = below.split('/').collect();
        let number = parts.get(1).and_then(|part| part.parse().ok()).unwrap_or(0);
        let list = self.lists.get(below).cloned().unwrap_or_default();
        let missing = (404, json!({ "message": "Not Found" }));
        let is_too_long = body["body"].as_str().is_some_and(|text| text.chars().count() > 65_536);
        let found = match (method.as_str(), &parts[..]) {
            _ if is_too_long => return (422, json!({ "message": "body is too long" })),
            ("GET", ["user"]) => json!({ "login": OWNER }),
            ("GET", [""]) => json!({ "full_name": "octo/app", "owner": user(OWNER), "private": false }),
            ("GET", ["labels", LABEL]) => json!({ "name": LABEL }),
            ("GET", ["collaborators", OWNER | COLLEAGUE, "permission"]) => json!({ "permission": "write" }),
            ("GET", ["collaborators", OUTSIDER, "permission"]) => json!({ "permission": "read" }),
            ("GET", ["issues"]) => {
                let is_wanted =
                    |it: &&Value| it["state"] == query["state"] && it["labels"][0]["name"] == query["labels"];
                self.issues.values().filter(is_wanted).cloned().collect()
            }
            ("GET", ["issues", _]) if self.issues.contains_key(&number) => self.issues[&number].clone(),
            ("GET", ["issues" | "pulls", _, "events" | "comments" | "reviews"]) => list.into(),
            ("POST", ["issues", _, "comments"]) => return (201, self.post(below, OWNER, body.clone())),
            ("POST", ["pulls", _, "comments", first, "replies"]) => {
                let reply = json!({ "body": body["body"], "in_reply_to_id": first.parse::<u64>().unwrap() });
                return (201, self.post(&format!("pulls/{number}/comments"), OWNER, reply));
            }
            ("PATCH", ["issues", "comments", id]) => {
                let mut comments = self.lists.values_mut().flatten();
                let Some(comment) = comments.find(|it| it["id"] == id.parse::<u64>().unwrap()) else {
                    return missing;
                };
                comment["body"] = body["body"].clone();
                comment.clone()
            }
            ("GET", ["pulls"]) => {
                let wanted = self
                    .pulls
                    .iter()
                    .filter(|(_, it)| it["state"] == query["state"] && it["head"]["label"] == query["head"]);
                wanted.map(|(number, _)| self.pull(*number)).collect()
            }
            ("POST", ["pulls"]) => return self.open_pull(body),
            ("GET", ["pulls", _]) => {
                let (mut pull, head) = (self.pull(number), self.head(number));
                let can_tell = pull["head"]["label"].as_str().unwrap().starts_with("octo:");
                pull["mergeable"] = json!(
                    can_tell.then(|| self.git(&["merge-tree", "--write-tree", "main", &head]).is_some())
                );
                pull
            }
            ("PATCH", ["pulls", _]) => {
                self.pulls.get_mut(&number).unwrap()["body"] = body["body"].clone();
                self.pull(number)
            }
            ("GET", ["commits", _, "check-runs"]) => json!({ "total_count": list.len(), "check_runs": list }),
            ("GET", ["commits", _, "status"]) => json!({ "statuses": list }),
            ("GET", ["actions", "jobs", id, "logs"]) => {
                let id: u64 = id.parse().unwrap();
                return if self.logs.contains_key(&id) {
                    (302, json!(id))
                } else {
                    (410, json!({ "message": "Gone" }))
                };
            }
            _ => return missing,
        };
        (200, found)
    }

    /// It takes a second one for the same branch, so that a test sees if the client asks twice.
    fn open_pull(&mut self, asked: &Value) -> (u16, Value) {
        let (head, base) = (asked["head"].as_str().unwrap(), asked["base"].as_str().unwrap());
        let (owner, branch) = head.split_once(':').unwrap_or((OWNER, head));
        if tip(&self.bare, base)
            .and(tip(if owner == OWNER { &self.bare } else { &self.fork }, branch))
            .is_none()
        {
            return (422, json!({ "message": "Validation Failed" }));
        }
        let number = self.next_number();
        let pull = json!({
            "number": number, "html_url": format!("{PAGE}/pull/{number}"), "state": "open", "title": asked["title"],
            "body": asked["body"], "head": { "label": format!("{owner}:{branch}"), "ref": branch }, "base": { "ref": base },
        });
        self.pulls.insert(number, pull);
        (201, self.pull(number))
    }
}

fn tip(bare: &std::path::Path, branch: &str) -> Option<String> {
    Some(std::fs::read_to_string(bare.join("refs/heads").join(branch)).ok()?.trim().to_owned())
}
