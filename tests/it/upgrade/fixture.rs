//! Unpacks `tests/fixtures/first-release.tar.gz` as a project.

use std::fs;
use std::path::Path;

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::support::Project;

const ARCHIVE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/first-release.tar.gz");
const MADE_IN: &str = "/tmp/fixture";

/// Every file gets a new time, as after a copy or a restore.
pub fn unpack() -> Project {
    let project = Project::bare();
    let top = project.root.parent().unwrap();
    fs::remove_dir_all(project.root.join(".git")).unwrap();
    assert!(project.program("tar").args(["-xzmof", ARCHIVE, "-C"]).arg(top).status().unwrap().success());

    let names = |top: &Path| {
        let root = label(&top.join("my repo"));
        let worktrees = top.join("home/.local/state/superloop").join(&root);
        let labels = loops_as_left(&project).into_iter().map(|it| label(&worktrees.join(id_of(&it))));
        labels.chain([root, top.display().to_string()]).collect::<Vec<_>>()
    };
    let changes: Vec<_> = names(Path::new(MADE_IN)).into_iter().zip(names(top)).collect();
    relocate(top, &changes);
    project
}

/// What `status --json` of the first release said last.
pub fn loops_as_left(project: &Project) -> Vec<Value> {
    let status: Value =
        serde_json::from_slice(&fs::read(project.stage.join("status.json")).unwrap()).unwrap();
    status["loops"].as_array().unwrap().clone()
}

pub fn id_of(status: &Value) -> &str {
    status["id"].as_str().unwrap()
}

/// The name under which the first release keeps what belongs to a path.
fn label(path: &Path) -> String {
    let hash = Sha256::digest(path.to_str().unwrap());
    let hex: String = hash.iter().take(6).map(|byte| format!("{byte:02x}")).collect();
    format!("{}-{hex}", path.file_name().unwrap().to_str().unwrap().replace(' ', "-"))
}

fn relocate(folder: &Path, changes: &[(String, String)]) {
    let change = |text: &str| changes.iter().fold(text.to_owned(), |text, (old, new)| text.replace(old, new));
    let names: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    for name in names {
        let path = folder.join(change(name.to_str().unwrap()));
        fs::rename(folder.join(&name), &path).unwrap();
        if path.is_dir() {
            relocate(&path, changes);
        } else if let Ok(text) = fs::read_to_string(&path)
            // A turn has recorded the digest of its prompt.
            && name != "prompt.md"
            && text.contains(MADE_IN)
        {
            fs::write(&path, change(&text)).unwrap();
        }
    }
}
