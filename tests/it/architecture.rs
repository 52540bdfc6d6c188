//! The rules of ARCHITECTURE.md that the compiler does not check.

use std::fs;
use std::path::{Path, PathBuf};

const IMPURE: &str = "std::{ std::fs std::env std::process std::thread std::time fs_err tokio tracing fastrand \
    rustix libc ureq tempfile TcpStream TcpListener io::stdin io::stdout io::stderr println! \
    Timestamp::now DateTime::now TimeZone::system .exists() .is_dir() .is_file() .canonicalize()";
/// They may use each other, and no other module.
const PURE: [&str; 5] = ["format", "workflow", "runner", "prompt", "embedded"];

fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let product = paths.filter(|path| path.file_stem().is_some_and(|stem| stem != "tests"));
    product.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] }).collect()
}

#[test]
fn formats_and_decisions_use_no_io_and_no_clock() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files_of = |module| match src.join(module) {
        folder if folder.is_dir() => sources(&folder),
        file => vec![file.with_extension("rs")],
    };
    let files = PURE.map(files_of).concat();
    assert!(files.len() > 50);
    for path in files {
        let text = fs::read_to_string(&path).unwrap();
        let product = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let found: Vec<_> = IMPURE.split_whitespace().filter(|words| product.contains(words)).collect();
        assert!(found.is_empty(), "{} uses {found:?}", path.display());
        for used in product.split("crate::").skip(1) {
            assert!(PURE.iter().any(|module| used.starts_with(module)), "{} uses {used:.20}", path.display());
        }
    }
}
