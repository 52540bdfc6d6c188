//! Files that look meant for Superloop, and lie where it does not read them.

use std::path::Path;

use super::{CONFIG, HOME, MACHINE, SPECS, Store};
use crate::format::config::Config;
use crate::format::problem::Problem;

const MOST_REPORTED: usize = 10;
const DOCUMENTS: [&str; 11] =
    ["", "md", "txt", "text", "markdown", "mdx", "rst", "adoc", "rtf", "docx", "feature"];

impl Store {
    pub fn unread_files(&self, config: &Config) -> Vec<Problem> {
        if self.lone.is_some() {
            return Vec::new();
        }
        let is_claimed = |path: &Path| {
            config.entries().any(|entry| entry.spec_file.is_some_and(|it| it.starts_with(path)))
        };
        let listed = |folder: &Path| {
            let entries = self.disk.list(&self.root.join(folder)).unwrap_or_default();
            entries.into_iter().filter(|it| {
                !it.name.starts_with(['.', '_']) && !it.name.to_lowercase().starts_with("readme")
            })
        };
        let holds_spec = |folder: &Path| listed(folder).any(|it| it.is_folder || extension(&it.name) == "md");
        let mut problems = Vec::new();
        for folder in [HOME, SPECS] {
            for entry in listed(Path::new(folder)) {
                let (path, name) = (Path::new(folder).join(&entry.name), entry.name.to_lowercase());
                let hint = match (folder, entry.is_folder, name.as_str()) {
                    (HOME, false, MACHINE) => "move it to the top of the repository".to_owned(),
                    (
                        HOME,
                        false,
                        "config.toml" | "config.yaml" | "config.yml" | "config.jsonc" | "superloop.json",
                    ) => {
                        format!("write these settings as JSON, in {CONFIG}")
                    }
                    (HOME, true, "spec") => format!("name it {SPECS}"),
                    (HOME, false, _) if extension(&name) == "md" => {
                        format!("if it is a spec, move it into {SPECS}")
                    }
                    (SPECS, true, _) if holds_spec(&path) => {
                        format!(
                            "run `superloop import {}`, or begin its name with `_` to keep it there",
                            path.display()
                        )
                    }
                    (SPECS, false, _)
                        if extension(&name) != "md" && DOCUMENTS.contains(&extension(&name).as_str()) =>
                    {
                        "a spec is Markdown whose name ends in `.md`; begin any other name with `_`"
                            .to_owned()
                    }
                    _ => continue,
                };
                let is_imported = || entry.is_folder && self.has_imported(&path, config);
                if !is_claimed(&path) && !is_imported() {
                    let message =
                        format!("this {} is not read", if entry.is_folder { "folder" } else { "file" });
                    problems.push(Problem::warning(path, 1, message, hint));
                }
            }
        }
        problems.sort_by(|a, b| a.path.cmp(&b.path));
        problems.truncate(MOST_REPORTED);
        problems
    }

    fn has_imported(&self, source: &Path, config: &Config) -> bool {
        let specs = self.specs(config).unwrap_or_default();
        specs.keys().filter_map(|id| self.folder(id).imported()).any(|it| it.source.starts_with(source))
    }
}

fn extension(name: &str) -> String {
    Path::new(name).extension().unwrap_or_default().to_string_lossy().to_lowercase()
}
