//! The files of `prompts/` and `examples/`, as the build script embedded them.

const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

pub fn file(path: &str) -> Option<&'static str> {
    FILES.iter().find(|(name, _)| *name == path).map(|(_, text)| *text)
}

/// The names of the folders in `folder`.
pub fn folders(folder: &str) -> std::collections::BTreeSet<&'static str> {
    below(folder).filter_map(|(path, _)| Some(path.split_once('/')?.0)).collect()
}

/// The files below `folder`, by their paths from there.
pub fn below(folder: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    FILES.iter().filter_map(move |(name, text)| Some((name.strip_prefix(folder)?.strip_prefix('/')?, *text)))
}
