//! The tools that keep their environment in the project's folder or in a cache, and so need little set-up.

use super::{Project, Toolchain};

pub fn cargo(project: &Project<'_>) -> Option<Toolchain> {
    let is_workspace = project.text("Cargo.toml").lines().any(|line| line.trim() == "[workspace]");
    let test = if is_workspace { "cargo test --workspace" } else { "cargo test" };
    // Fetching in `setup` lets the tests run without a network.
    project.has("Cargo.toml").then(|| Toolchain::new("cargo", "Cargo.toml", Some("cargo fetch"), Some(test)))
}

pub fn go(project: &Project<'_>) -> Option<Toolchain> {
    let fetch = (project.has("go.sum") && !project.has("vendor")).then_some("go mod download");
    project.has("go.mod").then(|| Toolchain::new("go", "go.mod", fetch, Some("go test ./...")))
}

pub fn gradle(project: &Project<'_>) -> Option<Toolchain> {
    let file =
        project.first_of(&["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"])?;
    // Gradle writes no report for a task that it takes to be up to date, and its daemon would outlive the turn.
    let test = format!(
        "{} --no-daemon --no-build-cache --continue cleanTest test",
        wrapper(project, "gradlew", "gradle")
    );
    Some(Toolchain::new("gradle", file, None, Some(&test)))
}

pub fn maven(project: &Project<'_>) -> Option<Toolchain> {
    let mut test = format!("{} -B test", wrapper(project, "mvnw", "mvn"));
    // A module may need its siblings, which only a build from their top makes.
    let top = project.upwards().skip(1).filter(|above| above.text("pom.xml").contains("<module>")).last();
    if let Some(top) = top {
        let module = project.folder.strip_prefix(&top.folder).ok()?.to_string_lossy();
        test += &format!(" -f {}pom.xml -pl {} -am", project.way_to(&top), shlex::try_quote(&module).ok()?);
    }
    project.has("pom.xml").then(|| Toolchain::new("maven", "pom.xml", None, Some(&test)))
}

/// The project's own launcher script, which pins the tool's version, or else the tool.
fn wrapper(project: &Project<'_>, script: &str, tool: &str) -> String {
    match project.upwards().find(|above| above.has(script)).map(|above| project.way_to(&above)) {
        Some(way) if way.is_empty() => format!("./{script}"),
        Some(way) => format!("{way}{script}"),
        None => tool.to_owned(),
    }
}

pub fn bundler(project: &Project<'_>) -> Option<Toolchain> {
    let test = if project.has_any(&[".rspec", "spec"]) {
        Some("bundle exec rspec")
    } else {
        project.has("Rakefile").then_some("bundle exec rake test")
    };
    project.has("Gemfile").then(|| Toolchain::new("bundler", "Gemfile", Some("bundle install"), test))
}

pub fn mix(project: &Project<'_>) -> Option<Toolchain> {
    project.has("mix.exs").then(|| Toolchain::new("mix", "mix.exs", Some("mix deps.get"), Some("mix test")))
}

pub fn dotnet(project: &Project<'_>) -> Option<Toolchain> {
    let is_project =
        |name: &str| [".sln", ".slnx", ".csproj", ".fsproj"].iter().any(|end| name.ends_with(end));
    project
        .names(".")
        .find(|name| is_project(name))
        .map(|name| Toolchain::new("dotnet", &name, None, Some("dotnet test")))
}

pub fn task_runner(project: &Project<'_>) -> Option<Toolchain> {
    let runners = [
        ("just", ["justfile", "Justfile", ".justfile"], "test"),
        ("make", ["GNUmakefile", "makefile", "Makefile"], "test"),
        ("make", ["GNUmakefile", "makefile", "Makefile"], "check"),
    ];
    let (name, _, target) = runners.into_iter().find(|(_, files, target)| {
        files.iter().any(|file| project.text(file).lines().any(|line| defines(line, target)))
    })?;
    Some(Toolchain::new(name, &format!("its `{target}` target"), None, Some(&format!("{name} {target}"))))
}

/// Whether a line of a Makefile or a justfile opens this target, and is no assignment.
fn defines(line: &str, target: &str) -> bool {
    let rest = line.trim_start_matches('@').strip_prefix(target).filter(|rest| rest.starts_with([':', ' ']));
    rest.and_then(|rest| rest.split_once(':')).is_some_and(|(before, after)| {
        !before.trim_start().starts_with(['=', '?', '+']) && !after.starts_with('=')
    })
}
