//! Reads one loop's files into a snapshot.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;

use super::catalog::SpecSource;
use super::folder::{Folder, INBOX};
use super::history::History;
use crate::disk::{Listed, Trust};
use crate::engine::snapshot::{Live, MarkerFile, Snapshot, SpecFile, TurnStatus, VerdictFile};
use crate::flows::AllFlows;
use crate::flows::construct;
use crate::format::digest::Digest;
use crate::format::job::VerdictStamp;
use crate::format::plan::{self, PLAN, Plan, PlanFiles, TASKS};
use crate::format::problem::{Problem, Severity};
use crate::format::turn::{Note, Request};
use crate::format::{judging, settings, text, verdict};
use crate::git::Git;
use crate::keeper::Keepers;

impl Folder<'_> {
    /// Reads the loop. Errors in its files go into the snapshot's problems. The caller fills in `seen`.
    pub fn snapshot(
        &self,
        source: &SpecSource,
        history: &mut History,
        git: &dyn Git,
        keepers: &dyn Keepers,
        now: Timestamp,
    ) -> Snapshot {
        let mut snapshot =
            Snapshot { folder: self.shown.clone(), ..Snapshot::new(self.id, Arc::new(AllFlows::default())) };
        // Turns first: whatever an agent that has ended did to the other files is then sure to be seen.
        let turns = self.read_turns(&mut snapshot, history, keepers);
        snapshot.workspace_open = snapshot.git_state.as_ref().is_some_and(|it| git.is_open(&it.workspace));
        let spec = self.read_spec(&mut snapshot, source);
        self.read_settings(&mut snapshot, now);
        snapshot.sealed = self.store.sealed_digest(self.id);
        snapshot.link = self.link();
        for failure in [turns, self.read_steering(&mut snapshot)].into_iter().filter_map(Result::err) {
            let unreadable = |error| {
                Problem::error(&self.shown, 1, format!("{error:#}"), "make the loop's folder readable")
            };
            snapshot.problems.push(failure.downcast().unwrap_or_else(unreadable));
        }
        self.read_related(&mut snapshot, now);
        // The tip is read first, so that a base which moves in between counts as moved at the next rescan.
        snapshot.base_tip = git.branch_tip(snapshot.base());
        // If the base or a commit is gone, the presence is unknown. An attempt to merge reports the cause.
        let finished = snapshot.loop_state.completion.as_ref().and(snapshot.branch());
        snapshot.presence = finished.and_then(|branch| git.presence(&branch, snapshot.base()).ok());
        if let Some(spec) = spec {
            self.store.advise(&mut snapshot, &spec, now);
        }
        snapshot
    }

    fn read_turns(
        &self,
        snapshot: &mut Snapshot,
        history: &mut History,
        keepers: &dyn Keepers,
    ) -> Result<()> {
        history.refresh(self)?;
        snapshot.live =
            history.live.iter().map(|request| self.live(request, keepers)).collect::<Result<_, _>>()?;
        (snapshot.loop_state, snapshot.flows) = (Arc::clone(&history.loop_state), history.flows.clone());
        self.relocate(snapshot);
        let of_live = || snapshot.live.iter().find_map(|live| live.request.git_state.clone());
        snapshot.git_state = snapshot.loop_state.git_state.clone().or_else(of_live);
        Ok(())
    }

    fn live(&self, request: &Arc<Request>, keepers: &dyn Keepers) -> Result<Live, Problem> {
        let turn = request.folder();
        let started = self.started(&turn)?;
        // Asked before the exit is read, or a keeper that ends in between would pass for dead.
        let alive = started.is_some() && keepers.is_alive(&self.turn_path(&turn));
        let status = match self.exit(&turn)? {
            _ if self.journal(&turn)?.is_some() => TurnStatus::Journalled,
            _ if request.launch.is_none() => TurnStatus::Ended(None),
            Some(exit) => TurnStatus::Ended(Some(Arc::new(exit))),
            None if alive => TurnStatus::Running,
            None if started.is_some() => TurnStatus::Orphaned,
            None => TurnStatus::Unstarted,
        };
        Ok(Live { request: Arc::clone(request), started_at: started.map(|started| started.at), status })
    }

    /// Gives the spec's text, if it can be read.
    fn read_spec(&self, snapshot: &mut Snapshot, SpecSource { path, rival }: &SpecSource) -> Option<String> {
        snapshot.spec.path.clone_from(path);
        snapshot.problems.extend(rival.iter().map(|rival| {
            Problem::error(
                rival,
                1,
                format!("this spec and {} would both be loop `{}`", path.display(), self.id),
                "rename one of them",
            )
        }));
        let (source, stat) = match self.store.text(path) {
            Ok(Some(found)) => found,
            Ok(None) => {
                let hint = format!(
                    "put it back, follow it with `superloop rename {0} NEW`, or remove the loop with `superloop remove {0}`",
                    self.id
                );
                snapshot.problems.push(Problem::error(path, 1, "the spec is missing", hint));
                return None;
            }
            Err(problem) => {
                snapshot.spec.saved = Some(Digest::of(&problem.message));
                snapshot.problems.push(problem);
                return None;
            }
        };
        let file = SpecFile::new(path, &source);
        let content = &file.content;
        snapshot.problems.extend(content.problems.iter().cloned());
        let severity = |it: &Problem| if self.has_turns() { Severity::Warning } else { it.severity };
        snapshot
            .problems
            .extend(content.lost_settings.iter().map(|it| Problem { severity: severity(it), ..it.clone() }));
        if text::trim(&content.body).is_empty() && content.problems.is_empty() {
            snapshot.problems.push(Problem::error(
                path,
                content.body_line.max(1),
                "the spec is empty",
                "say what is to be done",
            ));
        }
        snapshot.spec = SpecFile { changed_at: stat.changed_at, ..file };
        Some(source)
    }

    fn read_settings(&self, snapshot: &mut Snapshot, now: Timestamp) {
        let (config, machine) = (self.store.config(now), self.store.machine(now));
        let terms = self.store.lone.as_ref().and_then(|lone| self.store.disk.stat(&lone.terms).ok()?);
        snapshot.config_changed_at = config.changed_at.max(terms.unwrap_or_default().changed_at);
        let machine_usable = machine.usable && !self.store.may_want_sandbox(&machine);
        let unusable = [(config.usable, &config.problems), (machine_usable, &machine.problems)];
        snapshot.problems.extend(
            unusable.into_iter().filter(|(usable, _)| !usable).flat_map(|(_, problems)| problems.clone()),
        );
        let front_matter = snapshot.spec.content.settings();
        let resolved = settings::resolve(&config.value, self.id, &snapshot.spec.path, front_matter);
        match resolved.and_then(|resolved| self.store.fit_to_layout(resolved)) {
            Ok((settings, warnings)) => {
                snapshot.problems.extend(warnings);
                snapshot.settings_digest = Digest::of_value(&settings);
                snapshot.settings = Arc::new(settings);
            }
            Err(problems) => snapshot.problems.extend(problems),
        }
    }

    fn read_steering(&self, snapshot: &mut Snapshot) -> Result<()> {
        let disk = &self.store.disk;
        let entries = disk.list(&self.path)?;
        for (marker, path) in self.markers_among(&entries) {
            let file = match disk.read(&path, Trust::Person) {
                Ok(None) => continue,
                // PowerShell's `>` writes UTF-16.
                Ok(Some(saved)) => {
                    let words = String::from_utf8_lossy(&saved.bytes).replace(['\0', '\u{fffd}'], "");
                    MarkerFile {
                        text: text::shorten(text::trim(&words), 64_000),
                        changed_at: saved.stat.changed_at,
                    }
                }
                Err(_) => MarkerFile::default(),
            };
            snapshot.markers.insert(marker, file);
        }
        let files = self.plan_files(&entries, &mut snapshot.problems)?;
        snapshot.plan = Arc::new(Plan::new(&self.shown, files));
        snapshot.problems.extend(snapshot.plan.problems.iter().cloned());
        snapshot.verdict = self.read_verdict(None, &mut snapshot.problems)?;
        self.read_inbox(snapshot)?;
        for name in snapshot.flow().watched() {
            if Path::new(&name).ends_with(judging::FILE) {
                let copy = self.read_verdict(Some(name), &mut snapshot.problems)?;
                snapshot.verdict_copies.extend(copy);
                continue;
            }
            let found = self.store.file(&self.shown.join(&name))?;
            snapshot.watched.extend(found.map(|saved| (name, saved.bytes)));
        }
        if let Some(draft) = snapshot.watched.get(construct::DRAFT) {
            snapshot.absent_paths = self.store.absent_paths(&String::from_utf8_lossy(draft));
        }
        Ok(())
    }

    fn plan_files(&self, entries: &[Listed], problems: &mut Vec<Problem>) -> Result<PlanFiles> {
        let plan =
            entries.iter().map(|entry| entry.name.clone()).filter(|name| name.eq_ignore_ascii_case(PLAN));
        let phases = self
            .store
            .disk
            .list(&self.path.join(TASKS))?
            .into_iter()
            .map(|entry| format!("{TASKS}/{}", entry.name));
        let mut files = PlanFiles::new();
        for name in plan.chain(phases) {
            let path = self.shown.join(&name);
            if !plan::is_plan_file(&name) {
                let stray = is_document(&path).then(|| {
                    Problem::warning(&path, 1, "this file's tasks are not read", "name it PHASE_<n>.MD")
                });
                problems.extend(stray);
            } else if let Some((twin, _)) = plan::find(&files, &name) {
                problems.push(Problem::error(
                    &path,
                    1,
                    format!("{twin} has the same name, letter case aside"),
                    "keep one of them",
                ));
            } else {
                match self.store.text(&path) {
                    Ok(found) => files.extend(found.map(|(text, _)| (name, text))),
                    Err(problem) => problems.push(problem),
                }
            }
        }
        Ok(files)
    }

    fn read_verdict(&self, copy: Option<String>, problems: &mut Vec<Problem>) -> Result<Option<VerdictFile>> {
        let path = self.shown.join(copy.as_deref().unwrap_or(judging::FILE));
        let found = self
            .store
            .file(&path)?
            .filter(|saved| !text::trim(&String::from_utf8_lossy(&saved.bytes)).is_empty());
        let Some(saved) = found else { return Ok(None) };
        match verdict::parse(&path, &saved.bytes) {
            Ok((verdict, warnings)) => {
                let (digest, by) = (Digest::of(&saved.bytes), verdict::signer(&saved.bytes));
                let stamp = VerdictStamp { digest, modified_at: saved.stat.modified_at, by, copy };
                problems.extend(warnings);
                Ok(Some(VerdictFile { verdict, stamp, changed_at: saved.stat.changed_at }))
            }
            Err(errors) => {
                problems.extend(errors);
                Ok(None)
            }
        }
    }

    fn read_inbox(&self, snapshot: &mut Snapshot) -> Result<()> {
        for entry in
            self.store.disk.list(&self.path.join(INBOX))?.into_iter().filter(|entry| !entry.is_folder)
        {
            let path = self.shown.join(INBOX).join(&entry.name);
            match is_document(&path).then(|| self.store.text(&path)) {
                Some(Ok(Some((words, _)))) => {
                    snapshot.inbox.push(Note { name: entry.name, text: text::trim(&words).to_owned() })
                }
                Some(Err(problem)) => snapshot.problems.push(problem),
                None if !is_leftover(&path) => {
                    snapshot.problems.push(Problem::warning(
                        &path,
                        1,
                        "this note is not read",
                        "end its name in .md or .txt",
                    ));
                }
                Some(Ok(None)) | None => {}
            }
        }
        Ok(())
    }
}

fn is_document(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    !is_leftover(path) && [".md", ".markdown", ".txt"].iter().any(|ending| name.ends_with(ending))
}

/// Hidden, or an editor's backup or temporary file. Vim names its probe with digits alone.
fn is_leftover(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with(['.', '#', '~'])
        || ["~", ".swp", ".tmp", ".bak", ".orig"].iter().any(|ending| name.ends_with(ending))
        || name.bytes().all(|byte| byte.is_ascii_digit())
}
