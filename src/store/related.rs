//! What bears on a loop from beyond its own files: its horizon, its mapping file, and a run of the bash tool.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;

use super::folder::{EVENTS, Folder, TURNS};
use crate::disk::{Durability, Saved, Stat};
use crate::engine::snapshot::{MappingFile, Snapshot};
use crate::format::import::{self, OldRun};
use crate::format::json;
use crate::format::mapping::Mappings;
use crate::format::problem::Problem;
use crate::format::settings::Workflow;
use crate::format::spec::binding;

/// In an import's turn, the folder that keeps the old files.
const KEPT: &str = "kept";

impl Folder<'_> {
    pub(super) fn read_related(&self, snapshot: &mut Snapshot, now: Timestamp) {
        self.read_old_run(snapshot);
        self.read_horizons(snapshot, now);
        snapshot.mapping = self.read_mapping(snapshot);
        snapshot.problems.extend(self.empty_gates(snapshot));
        snapshot.problems.extend(self.misnamed_files());
        snapshot.entry = self.store.config(now).value.entries().position(|entry| entry.id == self.id);
    }

    /// Reads a run of the bash tool, so that the loop shows as imported even before the import is recorded.
    fn read_old_run(&self, snapshot: &mut Snapshot) {
        if snapshot.loop_state.taken > 0 || snapshot.workflow() != Workflow::Build {
            return;
        }
        let [events, summary, approval] =
            [EVENTS, import::SUMMARY, import::APPROVAL].map(|name| self.read(name).unwrap_or_default());
        if let Some(run) = OldRun::read(&events, &summary, &approval) {
            let basis = snapshot.basis();
            Arc::make_mut(&mut snapshot.loop_state).import(&run, &basis);
        }
    }

    /// Copies the folder's files into the turn that imports them, before derived files take their names.
    pub fn keep_old_files(&self, turn: &str) -> Result<()> {
        let files =
            self.store.disk.list(&self.path)?.into_iter().filter(|it| !it.is_folder && it.name != EVENTS);
        for (bytes, name) in files.filter_map(|it| Some((self.read(&it.name)?, it.name))) {
            self.store.disk.write(
                &self.turn_path(turn).join(KEPT).join(name),
                &bytes,
                Durability::Durable,
            )?;
        }
        Ok(())
    }

    pub fn old_file(&self, turn: &str, name: &str) -> Option<Vec<u8>> {
        self.read(Path::new(TURNS).join(turn).join(KEPT).join(name))
    }

    fn read_horizons(&self, snapshot: &mut Snapshot, now: Timestamp) {
        let (horizons, spec) = (self.store.horizons(now), &snapshot.spec);
        let mut references = Vec::new();
        if let Some(id) = &snapshot.settings.horizon_ref {
            let config = self.store.config(now);
            let front_matter = spec.content.line_of("horizon_ref");
            let entry =
                || (self.store.config_path.clone(), config.value.entry(self.id).map_or(1, |it| it.line));
            references.push((id.clone(), front_matter.map_or_else(entry, |line| (spec.path.clone(), line))));
        }
        // The linter reports any other error in a binding.
        if spec.content.body.contains("horizon_ref")
            && let Some(Ok((binding, _))) = binding::read(&spec.path, &spec.content)
        {
            references.push((binding.horizon_ref, (spec.path.clone(), binding.line)));
        }
        let named: Vec<_> = references.iter().map(|(id, _)| id.clone()).collect();
        snapshot.horizons =
            horizons.value.of_loop(self.id, &named).map(|it| (it.id.clone(), it.status)).collect();
        if snapshot.loop_state.completion.is_some() || references.is_empty() {
            return;
        }
        if !horizons.usable {
            return snapshot.problems.extend(horizons.problems.iter().cloned());
        }
        let unknown = references
            .iter()
            .filter_map(|(id, (path, line))| horizons.value.check_reference(id, path, *line));
        snapshot.problems.extend(unknown);
        if let [(first, _), (second, (path, line))] = &references[..]
            && first != second
        {
            let message = format!("the binding names horizon `{second}`, and `horizon_ref` names `{first}`");
            snapshot.problems.push(Problem::warning(path, *line, message, "name the same horizon in both"));
        }
    }

    /// A warning for each required gate that passes because it has nothing to check.
    fn empty_gates(&self, Snapshot { settings, mapping, .. }: &Snapshot) -> Vec<Problem> {
        let (validation, prerequisites) = (&settings.validation, &settings.prerequisites);
        let lists_nothing = validation.is_on() && mapping.checks.is_empty() && mapping.faults.is_empty();
        let gates = [
            ("validation", validation.is_required() && lists_nothing),
            ("prerequisites", prerequisites.is_required() && prerequisites.checks.is_empty()),
        ];
        let warning = |(gate, _)| {
            let message = format!("`{gate}` is required, and has no check");
            Problem::warning(&self.store.config_path, 1, message, "add a check, or set `enabled` to false")
        };
        gates.into_iter().filter(|(_, is_empty)| *is_empty).map(warning).collect()
    }

    /// Reads the mapping file from the checkout, since an agent can edit a worktree's copy.
    fn read_mapping(&self, snapshot: &Snapshot) -> MappingFile {
        let validation = &snapshot.settings.validation;
        if !validation.is_on() {
            return MappingFile::default();
        }
        let broken =
            |fault: String, changed_at| MappingFile { faults: vec![fault], changed_at, ..Default::default() };
        let Some(path) = validation.automated_checklist.mapping_file.as_deref().map(Path::new) else {
            return broken("`automated_checklist` has no `mapping_file`".into(), Timestamp::default());
        };
        let real = self.store.root.join(path).canonicalize();
        if real.is_ok_and(|real| !self.store.root.canonicalize().is_ok_and(|root| real.starts_with(root))) {
            return broken(format!("{} leads outside the repository", path.display()), Timestamp::default());
        }
        match self.store.file(path) {
            Ok(Some(Saved { bytes, stat: Stat { changed_at, .. } })) => {
                match json::read::<Mappings>(path, &bytes) {
                    Ok((file, _)) => MappingFile { checks: file.mappings, faults: Vec::new(), changed_at },
                    Err(problems) => broken(
                        problems.iter().take(3).map(Problem::on_one_line).collect::<Vec<_>>().join("; "),
                        changed_at,
                    ),
                }
            }
            Ok(None) => broken(format!("{} is missing", path.display()), Timestamp::default()),
            Err(problem) => broken(problem.on_one_line(), Timestamp::default()),
        }
    }
}
