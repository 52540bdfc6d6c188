//! Looks up what a briefing refers to, writes the prompt, and prepares the desk.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Value, json};

use super::Executor;
use crate::engine::briefing::{Briefing, Source};
use crate::format::VERSION;
use crate::format::digest::Digest;
use crate::format::launch::file;
use crate::format::state::name_of;
use crate::format::text::{self, MAX_FILE_BYTES};
use crate::format::tree::{Change, ChangeKind, Oid};
use crate::format::turn::Request;
use crate::git::DiffStyle;
use crate::prompt;
use crate::store::desk::Given;

/// The size limit of each fact that is looked up for a prompt.
const LOOKUP_CHARS: usize = 8_000;
const PATCH_BYTES: usize = MAX_FILE_BYTES / 4;

impl Executor<'_> {
    /// For an agent, gives its prompt and what its desk holds.
    pub(super) fn prepare_desk(&self, request: &Request) -> Result<Option<(String, Given)>> {
        let Some(launch) = &request.launch else { return Ok(None) };
        let Some(assignment) = request.job.assignment() else {
            // A gate needs no desk, and a test that lists the workspace should not find one.
            return Ok(self.world.store.disk.make_folder(&launch.cwd).map(|()| None)?);
        };
        let Briefing { roles, contract, mut facts, lookups, papers } = Briefing::of(&request.job, self.ctx);
        facts["desk"] = json!(launch.desk);
        facts["site"] = json!(assignment.site);
        facts["notes"] = json!(request.notes);
        facts["checks_message"] = json!(self.asks_for_message(request));
        facts["is_quoted"] = json!(crate::format::quoted_task::is_quoted(&self.snapshot().spec.content.body));
        for (name, source) in lookups {
            facts[name] =
                json!(text::shorten(&self.fetch(source, &facts)?.unwrap_or_default(), LOOKUP_CHARS));
        }
        let mut texts = BTreeMap::new();
        for (name, source) in papers {
            if let Source::Folder(path) = source {
                let found = self.folder.texts(path)?.into_iter();
                texts.extend(found.map(|(file, text)| (format!("{name}/{file}"), text)));
            }
            texts.extend(self.fetch(source, &facts)?.map(|text| (name, text)));
        }
        facts["papers"] = json!(texts.keys().collect::<Vec<_>>());

        let mut sources = Vec::new();
        for role in &roles {
            sources.extend(
                self.world
                    .store
                    .role_prompt(role)?
                    .or_else(|| prompt::built_in_role(role).map(str::to_owned)),
            );
        }
        let prompt = prompt::whole(&sources, contract, &facts)?;
        texts.insert(file::PROMPT.to_owned(), prompt.clone());
        self.world.store.prepare_desk(&launch.desk, &texts)?;
        for folder in assignment.outputs.iter().filter_map(|name| Some(name.rsplit_once('/')?.0)) {
            self.world.store.disk.make_folder(&launch.desk.join(folder))?;
        }
        let snapshot = self.snapshot();
        let papers = texts.iter().map(|(name, text)| (name.clone(), Digest::of(text))).collect();
        let given = Given {
            version: VERSION,
            spec: snapshot.spec.content.body.clone(),
            plan: snapshot.plan.files.clone(),
            papers,
        };
        Ok(Some((prompt, given)))
    }

    fn fetch(&self, source: Source, facts: &Value) -> Result<Option<String>> {
        let git = &self.world.git;
        let listed = |changes: Vec<Change>| {
            changes.iter().map(|change| format!("{}: {}\n", name_of(&change.kind), change.path)).collect()
        };
        // If git has lost the earlier tree, the whole change is shown.
        let diff = |from: &Oid, to: &Oid, style, bytes| match git.diff(from, to, style, bytes) {
            Err(_) if !git.is_whole(from)? => git.diff(&self.git_state()?.origin, to, style, bytes),
            text => text,
        };
        Ok(match source {
            Source::Text(text) => Some(text),
            Source::Desk { turn, name } => self.folder.handed_in(&turn, &name),
            Source::Loop { id, path } => self.world.store.folder(&id).text(path),
            Source::Folder(_) => None,
            Source::Patch { from, to } => Some(diff(&from, &to, DiffStyle::Patch, PATCH_BYTES)?),
            Source::DiffStat { from, to } => Some(diff(&from, &to, DiffStyle::Stat, LOOKUP_CHARS)?),
            Source::Changes { from, to } => Some(listed(git.changes(&from, &to)?)),
            Source::TouchedTests { from, to } => {
                let mut changes = git.changes(&from, &to)?;
                changes.retain(|change| change.kind != ChangeKind::Added && is_test_file(&change.path));
                Some(listed(changes))
            }
            Source::Subjects => Some(git.subjects(self.snapshot().base())?),
            Source::Strays => self.git_state().ok().map(|it| git.strays(&it.workspace).join("\n")),
            Source::SpecChanges { turn } => {
                let (then, now) = (
                    self.folder.given(&turn)?.spec.replace('\r', ""),
                    self.snapshot().spec.content.body.replace('\r', ""),
                );
                Some(similar::TextDiff::from_lines(&then, &now).unified_diff().context_radius(1).to_string())
            }
            Source::Part(name) => Some(prompt::part(name, facts)?),
        })
    }
}

/// Guesses from the words in the path, following how most languages name their tests.
fn is_test_file(path: &str) -> bool {
    const WORDS: [&str; 9] =
        ["test", "tests", "spec", "specs", "conftest", "check", "checks", "e2e", "fixtures"];
    let named = |word: &str| {
        WORDS.contains(&word.to_ascii_lowercase().as_str())
            || ["Test", "Tests", "Spec"].iter().any(|ending| word.ends_with(ending))
    };
    path.split(|c: char| !c.is_alphanumeric()).any(named)
}
