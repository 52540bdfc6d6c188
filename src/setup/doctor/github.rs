//! Checks `gh`, its login and the label, if anything is going to use them.

use serde_json::Value;

use crate::format::settings::OnComplete;
use crate::git::Repository;
use crate::github::{Client, Failure, REPOSITORY, escape};
use crate::setup::report::Report;
use crate::setup::subject::Subject;
use crate::world::World;

const TOPIC: &str = "github";

pub fn check(world: &World, repository: &Repository, subjects: &[Subject]) -> Vec<Report> {
    let machine = world.store.machine(world.now()).value.clone();
    let git = || subjects.iter().map(|subject| &subject.settings.git);
    let is_needed = machine.github.is_some() || git().any(|git| git.on_complete == OnComplete::Pr);
    if !is_needed && git().all(|git| git.follow_up == 0) {
        return Vec::new();
    }
    // Without those settings, only `superloop pr` would need it.
    let fail = |finding: String, cure: &str| {
        if is_needed && (machine.github.is_some() || git().any(|git| git.follow_up > 0)) {
            Report::failure(TOPIC, finding, cure)
        } else {
            Report::warning(TOPIC, finding, cure)
        }
    };
    let mut client = Client::new(repository);
    let found: Value = match client.get(REPOSITORY) {
        Ok(found) => found,
        Err(Failure::NoLogin) => return vec![fail("`gh` is not logged in".into(), "run `gh auth login`")],
        Err(failure) if failure.may_pass() => {
            return vec![Report::warning(TOPIC, failure.to_string(), "try again later")];
        }
        Err(failure) => {
            return vec![fail(failure.to_string(), "install `gh`, and check `gh repo view` in this folder")];
        }
    };
    let name = crate::format::text::one_line(found["full_name"].as_str().unwrap_or("the repository"));
    let mut reports = vec![if found["permissions"]["push"] == false {
        let finding = format!(
            "your login cannot write to {name}, so GitHub does not tell it who can, and no label or comment is heard"
        );
        Report::warning(TOPIC, finding, "pull requests from a fork, and their checks, work all the same")
    } else {
        Report::ok(TOPIC, format!("`gh` is logged in, and finds {name}"))
    }];
    let Some(label) = machine.github.as_ref().and_then(|github| github.label.as_ref()) else {
        return reports;
    };
    reports.push(match client.get::<Value>(&format!("{REPOSITORY}/labels/{}", escape(label))) {
        Ok(_) => Report::ok(TOPIC, format!("issues labelled `{label}` become loops")),
        Err(failure) if failure.is_not_found() => {
            let quoted = shlex::try_quote(label).unwrap_or_default();
            fail(format!("{name} has no label `{label}`"), &format!("run `gh label create {quoted}`"))
        }
        Err(failure) => Report::warning(TOPIC, failure.to_string(), "try again later"),
    });
    if found["private"] == false && !machine.sandbox.enabled {
        let finding =
            format!("{name} is public, so strangers write the tasks, and agents run with all your rights");
        reports.push(Report::warning(TOPIC, finding, "turn on `[sandbox]` in superloop.toml"));
    }
    reports
}
