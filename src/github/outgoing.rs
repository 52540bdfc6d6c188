//! Makes text safe to post. Agents and strangers write much of it, and GitHub acts on some words.

use std::path::Path;

use regex::Captures;

use crate::format::text;
use crate::world::World;

/// Invisible, and enough to keep `@name` from being a mention.
const WORD_JOINER: char = '\u{2060}';

/// The text, so that it mentions nobody, closes no issue, and names no path of this machine.
pub fn harmless(words: &str, world: &World) -> String {
    quiet(&without_paths(words, world), None)
}

/// The text, so that it mentions nobody, and closes no issue but `own`.
pub fn quiet(words: &str, own: Option<u64>) -> String {
    let words = text::pattern(r"&(#|commat;|num;)").replace_all(words, "&amp;$1");
    let words =
        text::pattern(r"(^|[^A-Za-z0-9])@([A-Za-z0-9\\])").replace_all(&words, format!("$1@{WORD_JOINER}$2"));
    let closing = text::pattern(
        r"(?i)((?:\b|_)(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)[\s:*_~\[(<\\]*)((?:[\w.-]+/[\w.-]+)?#\d+|GH-\d+|https?://\S+/(?:issues|pull)/\d+)",
    );
    let defuse = |found: &Captures<'_>| match own {
        Some(own) if found[2] == format!("#{own}") => found[0].to_owned(),
        _ => format!("{}issue {}", &found[1], &found[2]),
    };
    closing.replace_all(&words, defuse).into_owned()
}

pub fn without_paths(words: &str, world: &World) -> String {
    let home = world.host.variable("HOME").map(Path::new);
    let folders = [Some(world.host.worktrees_dir.as_path()), Some(&world.store.root), home];
    shorten_paths(words, folders.into_iter().flatten(), |path| path.exists())
}

/// Cuts `folders` off the paths in them. Of any other path that begins in a folder that `exists`, the name is left.
fn shorten_paths<'a>(
    words: &str,
    folders: impl Iterator<Item = &'a Path>,
    exists: impl Fn(&Path) -> bool,
) -> String {
    let deep_folders = folders.filter(|folder| folder.components().count() > 2);
    let words =
        deep_folders.fold(words.to_owned(), |words, folder| words.replace(&*folder.to_string_lossy(), "…"));
    let absolute = text::pattern(r"(^|[^\w/…~.]|file://)(/[\w.-]+/[\w.@+-]+)((?:/[\w.@+-]+)*)");
    let shorten = |found: &Captures<'_>| match found[3].rsplit_once('/') {
        _ if found[2].starts_with("/dev/") || !exists(Path::new(&found[2])) => found[0].to_owned(),
        Some((_, name)) => format!("{}…/{name}", &found[1]),
        None => format!("{}…", &found[1]),
    };
    absolute.replace_all(&words, shorten).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nobody_is_mentioned_and_no_other_issue_is_closed() {
        for (words, safe) in [
            ("@ann, _@org/team_ and a@b.org", "@\u{2060}ann, _@\u{2060}org/team_ and a@b.org"),
            ("&#64;ann &commat;ann", "&amp;#64;ann &amp;commat;ann"),
            ("Fixes #9, **closes:** o/r#8", "Fixes issue #9, **closes:** issue o/r#8"),
            ("resolved GH-3", "resolved issue GH-3"),
            ("FIX https://github.com/o/r/issues/3", "FIX issue https://github.com/o/r/issues/3"),
            ("Closes #12, see #13, prefix #14", "Closes #12, see #13, prefix #14"),
        ] {
            assert_eq!(quiet(words, Some(12)), safe);
        }
    }

    #[test]
    fn paths_of_this_machine_are_shortened() {
        let shorten = |words| {
            let exists = |path: &Path| path.starts_with("/opt") || path.starts_with("/dev");
            shorten_paths(words, [Path::new("/home/ann/my app"), Path::new("/")].into_iter(), exists)
        };
        assert_eq!(shorten("at /home/ann/my app/src/a.rs:3"), "at …/src/a.rs:3");
        assert_eq!(shorten("(file:///opt/venv/lib/x.py) `/opt/ann`"), "(file://…/x.py) `…`");
        let others = "GET /api/users/1, /dev/null, src/opt/a/b and https://x.org/opt/a";
        assert_eq!(shorten(others), others);
    }
}
