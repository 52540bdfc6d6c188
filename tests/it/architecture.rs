//! The rules of ARCHITECTURE.md that the compiler does not check.

use std::fs;
use std::path::{Path, PathBuf};

const IMPURE: &str = "std::{ std::fs std::env std::process std::thread std::time fs_err tokio tracing fastrand \
    rustix libc ureq tempfile TcpStream TcpListener io::stdin io::stdout io::stderr println! \
    Timestamp::now DateTime::now TimeZone::system .exists() .is_dir() .is_file() .canonicalize()";
const PURE: [&str; 6] = ["format", "embedded", "prompt", "runner", "engine", "flows"];
/// From the bottom. A module imports only from the layers before its own.
const LAYERS: [&[&str]; 19] = [
    &["format"],
    &["disk", "embedded"],
    &["git", "prompt", "runner"],
    &["proof"],
    &["keeper"],
    &["gates"],
    &["engine"],
    &["flows"],
    &["store"],
    &["world"],
    &["query"],
    &["compat", "control"],
    &["render"],
    &["github"],
    &["setup"],
    &["web"],
    &["daemon"],
    &["demo"],
    &["cli"],
];
/// Only tests and the fuzzer build these.
const OUTSIDE_THE_PRODUCT: [&str; 3] = ["fuzz", "schemas", "simulation"];

fn src() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

/// Each file of a module, with its text but for the tests.
fn sources(path: &Path) -> Vec<(PathBuf, String)> {
    if path.is_dir() {
        let paths = fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path());
        let is_product = |path: &PathBuf| {
            !path.file_stem().unwrap().to_str().unwrap().ends_with("tests")
                && (path.is_dir() || path.extension().unwrap() == "rs")
        };
        return paths.filter(is_product).flat_map(|path| sources(&path)).collect();
    }
    let text = fs::read_to_string(path.with_extension("rs")).unwrap();
    vec![(path.to_owned(), text.split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned())]
}

fn assert_none_has(module: &str, forbidden: &str) {
    for (path, text) in sources(&src().join(module)) {
        let found: Vec<_> = forbidden.split_whitespace().filter(|words| text.contains(words)).collect();
        assert!(found.is_empty(), "{} uses {found:?}", path.display());
    }
}

#[test]
fn each_module_imports_only_from_the_layers_below_it() {
    for (level, layer) in LAYERS.iter().enumerate() {
        for module in *layer {
            let allowed = [&LAYERS[..level].concat()[..], &[module]].concat();
            for (path, text) in sources(&src().join(module)) {
                for after in text.split("crate::").skip(1) {
                    let used = after.split(|c: char| !c.is_alphanumeric()).next().unwrap();
                    assert!(allowed.contains(&used), "{} imports {after:.20}", path.display());
                }
            }
        }
    }
}

#[test]
fn each_module_has_a_layer() {
    let known = [&LAYERS.concat()[..], &OUTSIDE_THE_PRODUCT, &["lib", "main"]].concat();
    for entry in fs::read_dir(src()).unwrap() {
        let path = entry.unwrap().path();
        assert!(known.contains(&path.file_stem().unwrap().to_str().unwrap()), "{}", path.display());
    }
}

#[test]
fn formats_and_decisions_use_no_io_and_no_clock() {
    for module in PURE {
        assert_none_has(module, IMPURE);
        assert_none_has(module, "crate::disk crate::git crate::keeper gates::Access");
    }
}

#[test]
fn the_engine_names_no_workflow_and_no_gate() {
    assert_none_has("engine", "Workflow:: Gate::");
}
