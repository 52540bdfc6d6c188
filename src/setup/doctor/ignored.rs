//! The ignored files that the checkout has and a worktree lacks, as globs for `copy`.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use crate::format::globs::Globs;
use crate::git::Repository;

/// Caches, editors' files and environments. No test needs the first two, and a copied environment is broken.
const NEVER_NEEDED: &str = ".superloop .superloop-* __pycache__ *.pyc *.egg-info .*_cache .cache .hypothesis .tox .nox \
    node_modules .husky target .gradle .idea .vscode .claude .DS_Store *.swp *.log .coverage* coverage coverage.xml htmlcov .nyc_output";

pub fn candidates(repository: &Repository, worktree: &Path) -> Result<Vec<String>> {
    let listed = repository.ignored(&["--directory"])?;
    let useless = Globs::new(&NEVER_NEEDED.split_whitespace().map(str::to_owned).collect::<Vec<_>>());

    let paths = listed.iter().map(|path| path.trim_end_matches('/'));
    let paths = paths.filter(|path| !useless.matches(path) && !worktree.join(path).exists());
    Ok(as_globs(paths.filter(|path| !repository.root().join(path).join("pyvenv.cfg").exists())))
}

/// Three or more files of one kind become one glob.
fn as_globs<'a>(paths: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut kinds: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for path in paths {
        kinds.entry(Path::new(path).extension()).or_default().push(path);
    }
    let globs = kinds.into_iter().flat_map(|(extension, paths)| match extension {
        Some(extension) if paths.len() >= 3 => {
            let shared = Path::new(paths[0])
                .ancestors()
                .find(|folder| paths.iter().all(|path| Path::new(path).starts_with(folder)));
            vec![
                shared
                    .unwrap_or(Path::new(""))
                    .join("**/*")
                    .with_extension(extension)
                    .to_string_lossy()
                    .into_owned(),
            ]
        }
        _ => paths.into_iter().map(globset::escape).collect(),
    });
    globs.collect()
}

/// As few of `globs` as still suffice, found by halving. All of them together are known to.
pub fn narrowed(
    mut globs: &[String],
    mut suffices: impl FnMut(&[String]) -> Result<bool>,
) -> Result<&[String]> {
    while globs.len() > 1 {
        let (first, second) = globs.split_at(globs.len() / 2);
        if suffices(first)? {
            globs = first;
        } else if suffices(second)? {
            globs = second;
        } else {
            break;
        }
    }
    Ok(globs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_files_of_a_kind_are_one_glob() {
        let paths = ["src/locale/de/a.mo", "src/locale/fr/a.mo", "src/locale/it/a.mo", "data", "[id].json"];
        assert_eq!(as_globs(paths.into_iter()), ["data", "[[]id[]].json", "src/locale/**/*.mo"]);
    }
}
