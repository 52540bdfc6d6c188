//! What an import tells the person: what it found, what it left out, and what to do next.

use std::fmt;
use std::path::Path;

use crate::format::plan::{PLAN, Plan};
use crate::format::problem::Problem;
use crate::format::spec_import::{Imported, Source};
use crate::format::{spec, text};

const MOST_LISTED: usize = 10;

pub struct Report<'a> {
    pub id: &'a str,
    pub source: &'a Source,
    pub imported: &'a Imported,
    pub earlier: Option<&'a Imported>,
    pub spec_path: &'a Path,
    /// Whether the task list is on the branch that the loop starts from.
    pub is_committed: bool,
    pub is_draft: bool,
    pub overruled: Vec<String>,
    pub warnings: Vec<Problem>,
}

impl Report<'_> {
    fn rows(&self) -> Vec<(&'static str, String)> {
        let Self { source, imported, .. } = self;
        let (spec, plan) =
            (spec::parse(self.spec_path, &imported.spec), Plan::new(Path::new(""), imported.plan.clone()));
        let unchanged = spec.criteria.iter().filter(|criterion| criterion.is_unchanged()).count();
        let criteria = match (spec.criteria.len(), unchanged) {
            (0, _) => "none found, so no test is required; add them to the spec as `- AC-1: ...`".to_owned(),
            (all, 0) => all.to_string(),
            (all, _) => format!("{all}, of which {unchanged} must stay true"),
        };
        let (all, optional) = (plan.tasks().count(), plan.tasks().filter(|task| task.optional).count());
        let tasks = match (all, optional) {
            (0, _) => "none found, so a planner writes them".to_owned(),
            (_, 0) => format!("{all}, {} already done", plan.done_count()),
            _ => format!("{all}, {} already done, {optional} optional", plan.done_count()),
        };
        let mut rows = vec![("Criteria", criteria), ("Tasks", tasks)];
        rows.extend(source.design.iter().map(|file| ("Plan", format!("{}, as {PLAN}", file.path.display()))));
        rows.extend(spec.test_command.map(|command| ("Tests", text::brief(&command, 200))));
        let base = imported.settings.get("base").and_then(|base| base.as_str());
        rows.extend(base.map(|base| ("Base", format!("{base}, since the main branch lacks the source"))));
        rows.extend(source.tasks.iter().filter(|_| all > 0).map(|file| {
            let fate = if self.is_committed {
                "is ticked on the loop's branch"
            } else {
                "is not committed, so it is not ticked"
            };
            ("Boxes", format!("{} {fate}", file.path.display()))
        }));
        let others =
            source.others.iter().map(|path| path.strip_prefix(&source.path).unwrap_or(path).display());
        rows.push((
            "Left out",
            if source.others.is_empty() { "no file".into() } else { text::some_of(others, MOST_LISTED) },
        ));
        let kept = |line: &String| {
            ("Not taken", format!("\"{}\", since the loop's own line was edited", text::shorten(line, 100)))
        };
        rows.extend(self.overruled.iter().take(MOST_LISTED).map(kept));
        rows
    }
}

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { id, source, .. } = self;
        let from = text::one_line(&format!("{} ({})", source.path.display(), source.kind));
        match self.earlier {
            None => writeln!(f, "Imported {from} as `{id}`.")?,
            Some(earlier) if earlier == self.imported => {
                writeln!(f, "{from} has not changed since `{id}` was imported.")?
            }
            Some(_) => writeln!(f, "Updated `{id}` from {from}. Ticks and edits by hand are kept.")?,
        }
        for (name, value) in self.rows() {
            writeln!(f, "  {name:<9} {}", text::one_line(&value))?;
        }
        for warning in self.warnings.iter().take(MOST_LISTED) {
            writeln!(f, "{warning}")?;
        }
        if self.warnings.len() > MOST_LISTED {
            writeln!(f, "There are {} more warnings.", self.warnings.len() - MOST_LISTED)?;
        }
        match self.is_draft {
            _ if self.warnings.iter().any(Problem::is_error) => {
                write!(f, "It does not start until that is put right.")
            }
            true => write!(
                f,
                "It is a draft. Read {}, then run `superloop start {id}`.",
                self.spec_path.display()
            ),
            false => write!(f, "A daemon takes it up by itself, and `superloop run {id}` does so now."),
        }
    }
}
