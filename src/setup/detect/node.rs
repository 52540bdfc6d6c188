//! npm, pnpm, Yarn and Bun.

use serde_json::Value;

use super::{Project, Toolchain};

struct Manager {
    name: &'static str,
    locks: &'static [&'static str],
    locked_install: &'static str,
    /// For a project without a lock file. It writes none, where the tool allows that.
    install: &'static str,
}

const MANAGERS: [Manager; 4] = [
    Manager {
        name: "pnpm",
        locks: &["pnpm-lock.yaml"],
        locked_install: "pnpm install --frozen-lockfile",
        install: "pnpm install --no-lockfile",
    },
    Manager {
        name: "yarn",
        locks: &["yarn.lock"],
        locked_install: "yarn install --frozen-lockfile",
        install: "yarn install",
    },
    Manager {
        name: "bun",
        locks: &["bun.lock", "bun.lockb"],
        locked_install: "bun install --frozen-lockfile",
        install: "bun install --no-save",
    },
    Manager {
        name: "npm",
        locks: &["package-lock.json", "npm-shrinkwrap.json"],
        locked_install: "npm ci",
        install: "npm install --no-package-lock",
    },
];

pub fn detect(project: &Project<'_>) -> Option<Toolchain> {
    let package = project.package_json()?;
    let is_locked = MANAGERS.iter().any(|manager| project.has_any(manager.locks));
    let top =
        project.upwards().find(|above| !is_locked && is_workspace(above)).unwrap_or_else(|| project.clone());
    let (manager, reason) = manager_of(&top);

    let install = match manager.name {
        _ if !top.has_any(manager.locks) => manager.install,
        "yarn" if top.has(".yarnrc.yml") => "yarn install --immutable",
        _ => manager.locked_install,
    };
    let way = project.way_to(&top);
    let install = if way.is_empty() { install.to_owned() } else { format!("cd {way} && {install}") };
    let needs_install = top.has_any(manager.locks)
        || is_workspace(&top)
        || ["dependencies", "devDependencies"].iter().any(|key| package.get(key).is_some());

    let mut toolchain = Toolchain::new(manager.name, &reason, needs_install.then_some(&install), None);
    toolchain.test = test_command(project, &package, manager.name);
    if toolchain.test.is_some() && needs_build(project, &package) {
        toolchain.reasons.push("the tests load what `build` writes".into());
        toolchain.test = toolchain.test.map(|test| format!("{} run build && {test}", manager.name));
    }
    Some(toolchain)
}

fn is_workspace(project: &Project<'_>) -> bool {
    project.has("pnpm-workspace.yaml")
        || project.package_json().is_some_and(|it| it.get("workspaces").is_some())
}

/// The package manager, and what names it.
fn manager_of(top: &Project<'_>) -> (&'static Manager, String) {
    let package = top.package_json().unwrap_or_default();
    let declared = package["packageManager"].as_str().and_then(|manager| manager.split('@').next());
    let named = MANAGERS
        .iter()
        .find(|it| Some(it.name) == declared)
        .map(|it| (it, "`packageManager` in package.json"));
    let locked = MANAGERS.iter().find_map(|it| Some((it, top.first_of(it.locks)?)));
    let [pnpm, .., npm] = &MANAGERS;
    let usual = top
        .first_of(&["pnpm-workspace.yaml"])
        .map_or((npm, "package.json, with no lock file"), |it| (pnpm, it));
    let (manager, reason) = named.or(locked).unwrap_or(usual);
    (manager, reason.to_owned())
}

fn test_command(project: &Project<'_>, package: &Value, manager: &str) -> Option<String> {
    // `npm init` writes a placeholder test script that always fails.
    let is_real = |script: &&str| !script.trim().is_empty() && !script.contains("no test specified");
    match (package["scripts"]["test"].as_str().filter(is_real), manager) {
        // `bun test` is Bun's own runner, and not the script.
        (Some(_), "bun") => Some("bun run test".into()),
        (Some(_), _) => Some(format!("{manager} test")),
        (None, "npm") if is_workspace(project) => Some("npm test --workspaces --if-present".into()),
        (None, "pnpm") if is_workspace(project) => Some("pnpm --recursive --no-bail test".into()),
        (None, _) => None,
    }
}

/// Whether the tests load a build that nothing before them makes.
fn needs_build(project: &Project<'_>, package: &Value) -> bool {
    let script = |name: &str| package["scripts"][name].as_str().unwrap_or_default();
    let builds = ["test", "pretest"]
        .iter()
        .any(|name| ["build", "tsc"].iter().any(|word| script(name).contains(word)));
    let loads_build = |folder: &str| {
        project.names(folder).any(|name| {
            let source = project.text(format!("{folder}/{name}"));
            ["../dist", "../build"].iter().any(|path| source.contains(path))
        })
    };
    !script("build").is_empty() && !builds && ["test", "tests", "__tests__"].into_iter().any(loads_build)
}
