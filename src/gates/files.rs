//! The files that gates look at: the workspace's, ignored ones included, and the real ones under `.superloop`.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use globset::GlobBuilder;

use super::{Access, Inputs};
use crate::disk::{Disk, Trust};
use crate::format::plan;
use crate::format::tree::CONTROL;

const MOST_BYTES: u64 = 64 << 20;

pub struct Files<'a> {
    inputs: &'a Inputs<'a>,
    disk: &'a dyn Disk,
    /// The checkout.
    root: &'a Path,
    workspace: &'a Path,
}

/// Why a file cannot be looked at.
#[derive(Debug, Clone, PartialEq, Eq, strum::Display)]
pub enum Unseen {
    #[strum(to_string = "is missing")]
    Missing,
    #[strum(to_string = "leads outside the repository")]
    Outside,
    #[strum(to_string = "cannot be read: {0}")]
    Unreadable(String),
}

impl<'a> Files<'a> {
    pub fn new(inputs: &'a Inputs<'a>, &Access { disk, root, .. }: &Access<'a>) -> Self {
        Self {
            inputs,
            disk,
            root,
            workspace: inputs.git_state.map_or(root, |git_state| &git_state.workspace.path),
        }
    }

    /// A path from the settings with its placeholders filled in, made relative if it is inside the repository.
    pub fn name(&self, written: &str) -> String {
        let filled = written
            .trim()
            .replace("{repo}", ".")
            .replace("{loop_id}", self.inputs.loop_id)
            .replace("{iteration}", &self.inputs.iteration.max(1).to_string());
        let path = Path::new(&filled);
        let path =
            [self.workspace, self.root].iter().find_map(|top| path.strip_prefix(top).ok()).unwrap_or(path);
        inner_path(path).unwrap_or(filled)
    }

    /// Where the file or folder of this name really is.
    pub fn locate(&self, name: &str) -> Result<PathBuf, Unseen> {
        inner_path(Path::new(name)).ok_or(Unseen::Outside)?;
        let real = self.top(name).join(name).canonicalize().map_err(|_| Unseen::Missing)?;
        let holds_it = |top: &&Path| top.canonicalize().is_ok_and(|top| real.starts_with(top));
        [self.workspace, self.root].iter().any(holds_it).then_some(real).ok_or(Unseen::Outside)
    }

    /// The file's text, without a byte-order mark and with `\n` line ends.
    pub fn text(&self, name: &str) -> Result<String, Unseen> {
        let own = Path::new(name).strip_prefix(self.inputs.folder).ok().and_then(Path::to_str);
        let text = match own.and_then(|own| plan::find(&self.inputs.plan.files, own)) {
            Some((_, text)) => text.clone(),
            None => self.read(&self.locate(name)?)?,
        };
        Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
    }

    fn read(&self, path: &Path) -> Result<String, Unseen> {
        let (disk, unreadable) = (self.disk, |cause: std::io::Error| Unseen::Unreadable(cause.to_string()));
        if disk.stat(path).map_err(unreadable)?.is_some_and(|stat| stat.size > MOST_BYTES) {
            return Err(Unseen::Unreadable(format!("it is larger than {} MB", MOST_BYTES >> 20)));
        }
        let bytes = disk.read(path, Trust::Ours).map_err(unreadable)?.ok_or(Unseen::Missing)?.bytes;
        // Refuse UTF-16: read as UTF-8, it would wrongly pass every check for forbidden text.
        if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
            return Err(Unseen::Unreadable("it is UTF-16; save it as UTF-8".into()));
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Expands paths and globs to file names. A pattern with no match is kept, so that it is reported as missing.
    pub fn expand(&self, patterns: &[String]) -> BTreeSet<String> {
        patterns.iter().flat_map(|written| self.expand_one(written)).collect()
    }

    fn expand_one(&self, written: &str) -> BTreeSet<String> {
        let pattern = self.name(written);
        let mut found = BTreeSet::new();
        // Try the literal path first, since a real name can contain brackets, as in `app/[id]/page.tsx`.
        if self.locate(&pattern) == Err(Unseen::Missing) {
            self.walk(self.top(&pattern), Path::new(""), &pattern.split('/').collect::<Vec<_>>(), &mut found);
        }
        if found.is_empty() { [pattern].into() } else { found }
    }

    /// As in a shell, a wildcard passes over hidden names, and `**` follows no link.
    fn walk(&self, top: &Path, at: &Path, parts: &[&str], found: &mut BTreeSet<String>) {
        let Some((&part, rest)) = parts.split_first() else {
            found.extend(top.join(at).is_file().then(|| at.to_string_lossy().into_owned()));
            return;
        };
        let entries = self.disk.list(&top.join(at)).unwrap_or_default();
        let shown = entries.iter().filter(|entry| part.starts_with('.') || !entry.name.starts_with('.'));
        if part == "**" {
            self.walk(top, at, if rest.is_empty() { &["*"] } else { rest }, found);
            shown
                .filter(|entry| entry.is_folder)
                .for_each(|entry| self.walk(top, &at.join(&entry.name), parts, found));
            return;
        }
        // A loop's plan files may be in any letter case.
        let glob = GlobBuilder::new(part).case_insensitive(at.starts_with(self.inputs.folder)).build();
        let glob = glob.ok().map(|glob| glob.compile_matcher());
        shown
            .filter(|entry| {
                entry.name == part || glob.as_ref().is_some_and(|glob| glob.is_match(&entry.name))
            })
            .for_each(|entry| self.walk(top, &at.join(&entry.name), rest, found));
    }

    /// The folder that `name` is relative to. `.superloop` is read from the checkout, since a worktree's copy is stale.
    fn top(&self, name: &str) -> &Path {
        if Path::new(name).starts_with(CONTROL) { self.root } else { self.workspace }
    }
}

/// `path` normalized, unless it is empty or could lead out of the folder that it starts from.
pub fn inner_path(path: &Path) -> Option<String> {
    let mut parts = Vec::new();
    for part in path.components() {
        match part {
            Component::Normal(name) => parts.push(name.to_str()?),
            Component::CurDir => {}
            _ => return None,
        }
    }
    Some(parts.join("/")).filter(|path| !path.is_empty() && !path.contains(char::is_control))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_stays_inside_the_workspace() {
        assert_eq!(inner_path("./tests//a.py".as_ref()).as_deref(), Some("tests/a.py"));
        for outside in ["/etc/passwd", "../x", "tests/../../x", "", "."] {
            assert_eq!(inner_path(outside.as_ref()), None, "{outside}");
        }
    }
}
