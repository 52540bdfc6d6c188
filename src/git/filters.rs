//! The user's clean and smudge filters, kept from running what an agent wrote.
//!
//! Git starts a filter at the top of the work tree, where `./strip.sh`, `npx` or `python -m` would find an
//! agent's files. So in a loop's worktree a filter starts in the checkout, and gets only the content.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use anyhow::Result;

use super::call::Environment;
use super::repository::Repository;
use super::{disk, names};

/// Filters that are left as they are: they run nothing from the work tree, and must find the file itself there.
const STAY: [&[u8]; 2] = [b"git-lfs ", b"git-annex "];

/// The variables that make git start every filter in the checkout.
pub fn anchored(repo: &Repository) -> Result<Environment> {
    let ended =
        repo.git(&["config", "-z", "--get-regexp", r"^filter\..*\.(clean|smudge|process)$"]).attempt()?;
    if ended.code == Some(1) {
        return Ok(Environment::new());
    }
    let given = repo.variable("GIT_CONFIG_COUNT").and_then(|count| count.to_str()?.parse().ok());
    let (mut count, mut variables): (usize, _) = (given.unwrap_or(0), Environment::new());
    for setting in names::fields(&ended.success()?) {
        let mut parts = setting.splitn(2, |byte| *byte == b'\n');
        let (key, command) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
        let stays = command.is_empty() || STAY.iter().any(|program| command.starts_with(program));
        let start: &[u8] = if stays { b"" } else { br#"cd "$SUPERLOOP_CHECKOUT" || exit; "# };
        variables.push((format!("GIT_CONFIG_KEY_{count}").into(), disk::path_of(key).into()));
        variables.push((
            format!("GIT_CONFIG_VALUE_{count}").into(),
            OsString::from_vec([start, command].concat()),
        ));
        count += 1;
    }
    variables.push(("GIT_CONFIG_COUNT".into(), count.to_string().into()));
    variables.push(("SUPERLOOP_CHECKOUT".into(), repo.root().into()));
    Ok(variables)
}
