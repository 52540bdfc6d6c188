//! Splits git's patch into its files.

const HEADER: &str = "diff --git ";
const HUNK: &str = "@@ ";

pub struct FileDiff<'a> {
    /// After the change, unless the file was deleted.
    pub name: String,
    /// The lines before the first hunk.
    pub head: Vec<&'a str>,
    pub hunks: Vec<&'a str>,
}

/// Each line of content begins with a sign or a space, so none passes for a header.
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
    // `a/NAME b/NAME` is all that a binary or empty file has. A name may hold ` b/`, so it is cut in the middle.
    let both = after(HEADER).unwrap_or_default();
    let second = unquote(both.get(both.len() / 2 + 1..).unwrap_or(both));
    second.strip_prefix("b/").unwrap_or(&second).to_owned()
}

/// Git quotes a name that holds a quote, a backslash or a control character. The last stay escaped, to be seen.
fn unquote(name: &str) -> String {
    match name.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(quoted) => {
            quoted.split(r"\\").map(|part| part.replace(r#"\""#, "\"")).collect::<Vec<_>>().join(r"\")
        }
        None => name.to_owned(),
    }
}
