//! Embeds every file of `prompts/` and `examples/`, so that adding one needs no code, and hashes the source.

use std::fmt::Write;
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let root = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rustc-env=SUPERLOOP_SOURCE_HASH={:016x}", hash_of(&root.join("src"))?);
    let mut table = String::from("&[\n");
    for folder in ["examples", "prompts"] {
        println!("cargo::rerun-if-changed={folder}");
        for path in files_below(&root.join(folder))? {
            let name = path.strip_prefix(&root)?.to_string_lossy();
            writeln!(
                table,
                "({name:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/\", {name:?}))),"
            )?;
        }
    }
    Ok(fs::write(PathBuf::from(env::var("OUT_DIR")?).join("embedded.rs"), table + "]")?)
}

fn hash_of(folder: &Path) -> io::Result<u64> {
    let mut hasher = DefaultHasher::new();
    for path in files_below(folder)? {
        hasher.write(&fs::read(path)?);
    }
    Ok(hasher.finish())
}

fn files_below(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            files.extend(files_below(&path)?);
        } else if !path.ends_with(".DS_Store") {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}
