//! Opens a pull request, unless the branch has one.

use anyhow::{Context, Result};
use serde_json::json;

use super::api::{self, Pull};
use super::{Client, REPOSITORY, description, escape};
use crate::format::text;
use crate::git::{Lock, Repository, Route};

/// GitHub takes 256 characters.
const LONGEST_TITLE: usize = 250;

pub struct Draft<'a> {
    pub route: &'a Route,
    pub title: String,
    pub body: String,
}

/// The branch's open pull request.
pub struct Open(Pull);

pub fn find(client: &mut Client<'_>, route: &Route) -> Result<Option<Open>> {
    let owner = match &route.fork_owner {
        Some(owner) => owner.clone(),
        None => client.get::<api::Repository>(REPOSITORY)?.owner.login,
    };
    let head = escape(&format!("{owner}:{}", route.head.name));
    Ok(client.list(&format!("{REPOSITORY}/pulls?state=open&head={head}"), None)?.pop().map(Open))
}

impl Draft<'_> {
    /// Returns the pull request's address.
    pub fn by_api(&self, client: &mut Client<'_>, open: Option<Open>) -> Result<String> {
        let Self { route, title, body } = self;
        let Some(Open(pull)) = open else {
            let title = text::shorten(title, LONGEST_TITLE);
            let new =
                json!({ "title": title, "body": body, "head": route.head_label(), "base": route.base.name });
            return Ok(client.send::<Pull>("POST", &format!("{REPOSITORY}/pulls"), &new)?.html_url);
        };
        if let Some(body) = description::updated(pull.body.as_deref().unwrap_or_default(), body) {
            client.send::<Pull>(
                "PATCH",
                &format!("{REPOSITORY}/pulls/{}", pull.number),
                &json!({ "body": body }),
            )?;
        }
        Ok(pull.html_url)
    }

    /// Likewise, with `gh pr create`.
    pub fn by_command(&self, repository: &Repository, lock: &Lock) -> Result<String> {
        let Self { route, title, body } = self;
        let gh = |words: &[&str], head: &str| {
            repository
                .gh(words)
                .args([format!("--head={head}"), format!("--base={}", route.base.name)])
                .holding(lock)
        };
        let address =
            |output: String| output.lines().rfind(|line| line.starts_with("http")).map(str::to_owned);
        // `gh pr list` takes no owner, and finds the branches of that name in every fork.
        let (fields, filter) = match &route.fork_owner {
            Some(owner) => (
                "--json=url,headRepositoryOwner",
                format!(
                    "--jq=.[] | select(.headRepositoryOwner.login | ascii_downcase == \"{}\").url",
                    owner.to_lowercase()
                ),
            ),
            None => ("--json=url", "--jq=.[].url".into()),
        };
        if let Some(open) =
            address(gh(&["pr", "list"], &route.head.name).args(["--state=open", fields, &filter]).line()?)
        {
            return Ok(open);
        }
        let title = format!("--title={}", text::shorten(title, LONGEST_TITLE));
        let create = gh(&["pr", "create", &title, "--body-file=-"], &route.head_label());
        address(create.input(body.as_bytes()).line()?).context("`gh pr create` gave no address")
    }
}
