//! Splits git's patch into its files.

const HEADER: &str = "diff --git ";
const HUNK: &str = "@@ ";

pub struct FileDiff<'a> {
    /// The file's name after the change, or its old name if it was deleted.
    pub name: String,
    /// The lines before the first hunk.
    pub head: Vec<&'a str>,
    pub hunks: Vec<&'a str>,
}

/// Splits `patch` by file. Content lines begin with `+`, `-` or a space, so they cannot be mistaken for a header.
pub fn files(patch: &str) -> Vec<FileDiff<'_>> {
    let lines: Vec<_> = patch.lines().collect();
    let mut files = Vec::<FileDiff<'_>>::new();
    for part in lines.chunk_by(|_, next| !next.starts_with(HEADER)) {
        let (head, hunks) =
            part.split_at(part.iter().position(|it| it.starts_with(HUNK)).unwrap_or(part.len()));
        let name = name(head);
        match files.last_mut() {
            // A file that becomes a link is deleted in one part and added in the next.
            Some(last) if last.name == name => {
                last.head.extend(head);
                last.hunks.extend(hunks);
            }
            _ => files.push(FileDiff { name, head: head.to_vec(), hunks: hunks.to_vec() }),
        }
    }
    files
}

fn name(head: &[&str]) -> String {
    let after = |prefix| head.iter().find_map(|line| line.strip_prefix(prefix));
    if let Some(name) = after("rename to ") {
        return unquote(name);
    }
    // A binary or empty file has only the header `a/NAME b/NAME`. NAME may contain ` b/`, so split in the middle.
    let both = after(HEADER).unwrap_or_default();
    let second = unquote(both.get(both.len() / 2 + 1..).unwrap_or(both));
    second.strip_prefix("b/").unwrap_or(&second).to_owned()
}

/// Undoes git's quoting of a file name. Control characters stay escaped, so that they are visible.
fn unquote(name: &str) -> String {
    match name.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(quoted) => {
            quoted.split(r"\\").map(|part| part.replace(r#"\""#, "\"")).collect::<Vec<_>>().join(r"\")
        }
        None => name.to_owned(),
    }
}
