//! Makes loops of issues.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use super::api::{self, Address, Event};
use super::thread::{self, Thread};
use super::{Client, REPOSITORY, escape};
use crate::disk::Durability;
use crate::format::github::{Issue, Link, LinkedIssue};
use crate::format::quoted_task;
use crate::format::tree::branch_of;
use crate::store::{SPECS, Store};
use crate::world::World;

pub struct Taken {
    pub id: String,
    pub path: PathBuf,
    pub is_draft: bool,
}

/// The addresses of the open issues that have the label.
pub(super) fn labelled(client: &mut Client<'_>, label: &str) -> Result<Vec<String>> {
    // Oldest first, so that a new issue changes only the last page.
    let path = format!("{REPOSITORY}/issues?state=open&labels={}&sort=created&direction=asc", escape(label));
    let issues = client.list::<api::Issue>(&path, None)?.into_iter();
    Ok(issues.filter(|issue| issue.pull_request.is_none()).map(|issue| issue.html_url).collect())
}

/// Whether the issue has a loop now, here or elsewhere. It has none while the label is an outsider's.
pub(super) fn offer(url: &str, label: &str, client: &mut Client<'_>, world: &World) -> Result<bool> {
    let at = Address::of(url).with_context(|| format!("{url} is not the address of an issue"))?;
    let id = id_of(at.number);
    if world.store.folder(&id).link().issue.is_some() && world.store.has(Store::spec_path(&id)) {
        return Ok(true);
    }
    let Some(labelling) = labelling(&at, label, client)? else { return Ok(false) };
    if !client.can_write(&at, labelling.actor.as_ref())? {
        return Ok(false);
    }
    // Another checkout has taken it, or this one has lost its records.
    if Thread::read(&at.issue("/comments"), client)?.own(thread::STATUS, client)?.is_some() {
        return Ok(true);
    }
    // Read the text after the events, so that an edit made at any time since the label shows.
    let issue: api::Issue = client.get(&at.issue(""))?;
    let is_wanted = issue.is_open() && issue.has_label(label);
    if is_wanted {
        let taken = take(&id, &issue, Some((label, &labelling)), client, world)?;
        tracing::info!(loop_id = taken.id, "took {url}");
    }
    Ok(is_wanted)
}

/// Whether `source` is `#12`, or the address of an issue.
pub fn names_an_issue(source: &str) -> bool {
    source.starts_with('#') || source.starts_with("https://") || source.starts_with("http://")
}

/// Takes an issue that a person has named, whoever labelled it.
pub fn import(source: &str, id: Option<&str>, client: &mut Client<'_>, world: &World) -> Result<Taken> {
    let named = Address::of(source);
    let number = named.as_ref().map(|at| at.number).or_else(|| source.strip_prefix('#')?.parse().ok());
    let number = number
        .with_context(|| format!("`{source}` is no issue; give its number, as in '#12', or its address"))?;
    let issue: api::Issue = client.get(&format!("{REPOSITORY}/issues/{number}"))?;
    let at = Address::of(&issue.html_url).context("GitHub gave the issue no address")?;
    ensure!(
        named.is_none_or(|named| named.repository.eq_ignore_ascii_case(&at.repository)),
        "{source} is not in {}, this checkout's repository; pass its text to `superloop import -`",
        at.repository
    );
    ensure!(issue.pull_request.is_none(), "#{number} is a pull request, not an issue");
    ensure!(issue.is_open(), "#{number} is closed; reopen it first");
    for other in world.store.specs(&world.store.config(world.now()).value)?.keys() {
        let is_same = world.store.folder(other).link().issue.is_some_and(|it| it.issue.url == issue.html_url);
        ensure!(
            !is_same,
            "#{number} is the loop `{other}` already; edit its spec, or `superloop remove {other}` first"
        );
    }
    let branch = branch_of(id.unwrap_or(&id_of(number)));
    let on_remotes = client.repository.output(&["for-each-ref", &format!("refs/remotes/*/{branch}")])?;
    ensure!(
        on_remotes.trim().is_empty(),
        "{branch} was pushed by an earlier loop; close its pull request, and give this loop another name with `--id`"
    );
    let machine = world.store.machine(world.now());
    let label = machine
        .value
        .github
        .as_ref()
        .and_then(|github| github.label.as_deref())
        .filter(|it| issue.has_label(it));
    let labelling = label.map(|label| labelling(&at, label, client)).transpose()?.flatten();
    take(id.unwrap_or(&id_of(number)), &issue, label.zip(labelling.as_ref()), client, world)
}

fn id_of(number: u64) -> String {
    format!("issue-{number}")
}

fn labelling(at: &Address, label: &str, client: &mut Client<'_>) -> Result<Option<Event>> {
    Ok(client.list::<Event>(&at.issue("/events"), None)?.into_iter().rfind(|event| event.sets(label)))
}

fn take(
    id: &str,
    issue: &api::Issue,
    label: Option<(&str, &Event)>,
    client: &mut Client<'_>,
    world: &World,
) -> Result<Taken> {
    let (store, number) = (&world.store, issue.number);
    let at = Address::of(&issue.html_url).context("GitHub gave the issue no address")?;
    if let Some(other) = store.specs(&store.config(world.now()).value)?.get(id) {
        bail!(
            "#{number} is not taken, since {} is the loop `{id}`; use `superloop import '#{number}' --id NAME`",
            other.path.display()
        );
    }
    // The API does not say what changed, so any change counts.
    let has_changed = label.is_some_and(|(_, labelling)| issue.updated_at > labelling.created_at);
    let is_draft = has_changed && !client.can_write(&at, issue.user.as_ref())?;
    let source = format!("issue {number} on GitHub");
    let spec = quoted_task::spec(&issue.title, issue.body.as_deref().unwrap_or_default(), &source, is_draft);
    let linked = LinkedIssue {
        issue: Issue { number, url: issue.html_url.clone() },
        label: label.map(|(name, _)| name.to_owned()),
        is_withdrawn: false,
        status_comment: None,
    };
    // The link comes first: the spec may start the loop at once.
    let (folder, path) = (store.folder(id), Store::spec_path(id));
    store.disk.make_folder(&folder.path)?;
    folder.save_link(&Link { issue: Some(linked), ..Link::default() })?;
    store.disk.make_folder(&store.root.join(SPECS))?;
    store.disk.write(&store.root.join(&path), spec.as_bytes(), Durability::Durable)?;
    Ok(Taken { id: id.to_owned(), path, is_draft })
}
