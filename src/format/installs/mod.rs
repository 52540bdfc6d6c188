//! Finds, without running it, a `setup` command that would install into an environment outside the worktree.
//!
//! It follows what the commands activate, and the shell scripts, package scripts and Makefile targets that they name.
//! What the text does not show, such as an install by a Python script, is taken to be harmless.

mod shell;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt;

use super::text;

/// How deep scripts are followed into other scripts.
const DEPTH: usize = 6;

/// What `setup` finds on the machine. Each environment is the path of its folder.
pub struct Surroundings<'a> {
    /// The environment of the `pip` on the PATH.
    pub on_path: Option<String>,
    /// The environment that variables name, which Poetry and uv go by.
    pub activated: Option<String>,
    pub conda: Option<String>,
    /// Where `uv sync` is told to install.
    pub uv_project: Option<String>,
    pub own_environment: bool,
    /// Another machine's Python may be a container's, which is there to be installed into.
    pub is_remote: bool,
    pub is_environment: &'a dyn Fn(&str) -> bool,
    /// Whether `copy` brings this environment from the checkout.
    pub is_copied: &'a dyn Fn(&str) -> bool,
    /// The text of a file of the worktree.
    pub read: &'a dyn Fn(&str) -> Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ForeignInstall {
    /// The `setup` command that leads to it.
    pub setup: String,
    command: String,
    target: Target,
}

/// Where an install goes.
#[derive(Debug, Clone, PartialEq, Eq)]
enum Target {
    Own,
    Outside(String),
    /// A copy of the checkout's environment, whose scripts still name the original.
    Copied(String),
    /// The interpreter's own packages.
    Interpreter,
    GlobalPackages,
}

impl fmt::Display for ForeignInstall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` would ", text::brief(&self.command, 80))?;
        match &self.target {
            Target::Outside(place) => {
                write!(f, "install into {place}, your own environment outside the worktree")
            }
            Target::Copied(place) => {
                write!(f, "install into the checkout's {place}, which its copy still points to")
            }
            Target::GlobalPackages => {
                f.write_str("point your global packages at a worktree that is later deleted")
            }
            Target::Interpreter | Target::Own => {
                f.write_str("point this machine's Python at a worktree that is later deleted")
            }
        }
    }
}

impl ForeignInstall {
    pub fn cure(&self) -> String {
        let own = "set `\"own_environment\": true`, and make `python3 -m venv .venv` the first command of `setup`; \
                   `superloop init` suggests the rest";
        match &self.target {
            Target::GlobalPackages => {
                "take it out of `setup`, and have the tests use the worktree's own files".into()
            }
            Target::Copied(place) => format!("take {place} out of `copy`, {own}"),
            _ => own.into(),
        }
    }
}

/// The first install of `setup` that would leave the worktree.
pub fn find(setup: &[String], surroundings: &Surroundings<'_>) -> Option<ForeignInstall> {
    let outside = |place: &Option<String>| place.clone().map_or(Target::Interpreter, Target::Outside);
    let (on_path, is_own) = (outside(&surroundings.on_path), surroundings.own_environment);
    let activated = if is_own { Target::Interpreter } else { outside(&surroundings.activated) };
    let mut start = Shell {
        pip: on_path.clone(),
        python: on_path,
        activated,
        keeps_active: false,
        variables: BTreeMap::new(),
    };
    let mut reader = Reader { surroundings, made: Vec::new() };
    for command in setup {
        // Each command has a shell of its own, in which the keeper activates a `.venv` that is there.
        if is_own && (reader.made(".venv").is_some() || (surroundings.is_copied)(".venv")) {
            reader.activate(".venv", &mut start);
        }
        if let Err((install, target)) = reader.script(command, &mut start.clone(), DEPTH) {
            return Some(ForeignInstall { setup: command.clone(), command: install, target });
        }
    }
    None
}

/// Where each way to install leads, in one shell.
#[derive(Clone)]
struct Shell {
    pip: Target,
    python: Target,
    activated: Target,
    /// The script has asked whether an environment is active, so it may activate its own only if none is.
    keeps_active: bool,
    variables: BTreeMap<String, String>,
}

struct Reader<'a> {
    surroundings: &'a Surroundings<'a>,
    /// The environments that `setup` has made, and whether each has a pip.
    made: Vec<(String, bool)>,
}

/// The error is the install and its target.
type Reading = Result<(), (String, Target)>;

impl Reader<'_> {
    fn script(&mut self, script: &str, shell: &mut Shell, depth: usize) -> Reading {
        let Some(depth) = depth.checked_sub(1) else { return Ok(()) };
        for words in shell::commands(script) {
            let words: Vec<_> = words.iter().map(|word| shell::expanded(word, &shell.variables)).collect();
            let words: Vec<_> =
                words.iter().map(String::as_str).skip_while(|word| *word == "export").collect();
            let (assignments, words) =
                words.split_at(words.iter().take_while(|word| word.contains('=')).count());
            let mut for_one_command = shell.clone();
            let shell =
                if words.is_empty() || assignments.is_empty() { &mut *shell } else { &mut for_one_command };
            assignments.iter().for_each(|assignment| self.assign(assignment, shell));
            self.command(words, shell, depth)?;
        }
        Ok(())
    }

    fn command(&mut self, words: &[&str], shell: &mut Shell, depth: usize) -> Reading {
        let Some((&path, arguments)) = words.split_first() else { return Ok(()) };
        let name = path.rsplit('/').next().unwrap_or(path);
        // `python3.12` and `pip3` are `python` and `pip`.
        let program = match name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
            _ if path.starts_with('$') && arguments.starts_with(&["-m", "pip"]) => "python",
            program => program,
        };
        let operands: Vec<_> = arguments.iter().copied().filter(|word| !word.starts_with('-')).collect();
        let read = |file: &str| (self.surroundings.read)(file).unwrap_or_default();
        match (if name == "." { "source" } else { program }, operands.as_slice()) {
            ("source", [file, ..]) => match file.strip_suffix("/bin/activate") {
                Some(_) if shell.keeps_active => {}
                Some(folder) => self.activate(folder, shell),
                None => return self.script(&read(file), shell, depth),
            },
            ("conda" | "mamba" | "micromamba", ["activate", place, ..]) if place.contains('/') => {
                self.activate(place, shell)
            }
            ("conda" | "mamba" | "micromamba", ["activate", name, ..]) => {
                let target = Target::Outside(format!("conda's `{name}`"));
                (shell.pip, shell.python, shell.activated) = (target.clone(), target.clone(), target);
            }
            ("[" | "[[" | "test", ["$VIRTUAL_ENV"] | ["$VIRTUAL_ENV", _]) => {
                shell.keeps_active = matches!(shell.activated, Target::Outside(_));
            }
            ("deactivate", _) => shell.keeps_active = false,
            ("unset", names) if names.contains(&"VIRTUAL_ENV") => {
                (shell.activated, shell.keeps_active) = (Target::Interpreter, false)
            }
            ("sh" | "bash" | "zsh", [first, ..]) => {
                let is_inline = arguments.iter().any(|word| word.starts_with('-') && word.ends_with('c'));
                return self.script(
                    &if is_inline { (*first).to_owned() } else { read(first) },
                    &mut shell.clone(),
                    depth,
                );
            }
            ("make", targets) => {
                let targets: Vec<_> = targets.iter().copied().filter(|word| !word.contains('=')).collect();
                let lines = shell::recipes(&["GNUmakefile", "Makefile"].map(read).concat(), &targets);
                return lines.iter().try_for_each(|line| self.script(line, &mut shell.clone(), depth));
            }
            ("python", ["venv" | "virtualenv", .., folder]) | ("virtualenv", [.., folder]) => {
                self.note_made(folder, true)
            }
            ("uv", ["venv", rest @ ..]) => {
                let folder = rest.iter().find(|word| word.contains("env")).unwrap_or(&".venv");
                self.note_made(folder, arguments.contains(&"--seed"));
            }
            _ => match self.target(path, program, arguments, &operands, shell) {
                Some(Target::Own) => {}
                // Installing dependencies there is usual in a container, and leaves nothing broken.
                Some(Target::Interpreter) if self.surroundings.is_remote || !is_editable(arguments) => {}
                Some(Target::GlobalPackages) if self.surroundings.is_remote => {}
                Some(target) => return Err((words.join(" "), target)),
                None if path.contains('/')
                    && read(path).lines().next().is_some_and(|line| line.ends_with("sh")) =>
                {
                    return self.script(&read(path), &mut shell.clone(), depth);
                }
                None if ["npm", "pnpm", "yarn", "bun"].contains(&program)
                    && !arguments.contains(&"--ignore-scripts") =>
                {
                    let scripts = shell::package_scripts(&read("package.json"), &operands);
                    return scripts
                        .iter()
                        .try_for_each(|script| self.script(script, &mut shell.clone(), depth));
                }
                None => {}
            },
        }
        match (program, operands.as_slice()) {
            ("uv", ["sync", ..]) => self.note_made(".venv", false),
            ("poetry", ["install" | "sync", ..]) => self.note_made(".venv", true),
            _ => {}
        }
        Ok(())
    }

    /// None if the command installs nothing.
    fn target(
        &self,
        path: &str,
        program: &str,
        arguments: &[&str],
        operands: &[&str],
        shell: &Shell,
    ) -> Option<Target> {
        let has = |flags: &[&str]| {
            arguments.iter().any(|word| flags.contains(&word.split('=').next().unwrap_or(word)))
        };
        let value =
            |flags: &[&str]| arguments.windows(2).find(|pair| flags.contains(&pair[0])).map(|pair| pair[1]);
        let of_program = |path: &str, by_name: &Target| match path.rsplit_once("/bin/") {
            Some((folder, _)) => self.place(folder, shell),
            None if path.contains('/') => self.place(path, shell),
            None => by_name.clone(),
        };
        let of_pip = |usual: Target| match value(&["--python"]) {
            _ if has(&["--target", "-t", "--prefix", "--root", "--dry-run"]) => Target::Own,
            _ if has(&["--user"]) => Target::Interpreter,
            Some(python) => of_program(python, &usual),
            None => usual,
        };
        // Without an active environment, these tools make one for the project.
        let activated_or_own =
            || if shell.activated == Target::Interpreter { Target::Own } else { shell.activated.clone() };
        let inherited = |place: &Option<String>| match place {
            Some(place) if !self.surroundings.own_environment => Target::Outside(place.clone()),
            _ => Target::Own,
        };
        let installs =
            |operands: &[&str]| operands.iter().take(2).any(|word| matches!(*word, "install" | "uninstall"));
        Some(match (program, operands) {
            ("pip", rest) if installs(rest) => of_pip(of_program(path, &shell.pip)),
            ("python", ["pip", rest @ ..]) if installs(rest) => of_pip(of_program(path, &shell.python)),
            ("python", ["setup.py", "develop" | "install", ..])
            | ("pip-sync", _)
            | ("flit", ["install", ..]) => of_program(path, &shell.python),
            ("uv", ["pip", "install" | "sync" | "uninstall", ..]) if has(&["--system"]) => {
                shell.python.clone()
            }
            ("uv", ["pip", "install" | "sync" | "uninstall", ..]) => of_pip(activated_or_own()),
            ("uv", ["sync" | "run", ..]) if has(&["--active"]) => activated_or_own(),
            ("uv", ["sync" | "run", ..]) => inherited(&self.surroundings.uv_project),
            (
                "poetry" | "pdm" | "pipenv",
                ["install" | "sync" | "update", ..] | ["run", "pip", "install", ..],
            )
            | ("maturin", ["develop", ..]) => activated_or_own(),
            ("conda" | "mamba" | "micromamba", ["install" | "update", ..] | ["env", "update", ..]) => {
                match (value(&["-p", "--prefix"]), value(&["-n", "--name"]), &self.surroundings.conda) {
                    (Some(folder), ..) => self.place(folder, shell),
                    (_, Some(name), _) => Target::Outside(format!("conda's `{name}`")),
                    (.., Some(place)) if shell.activated != Target::Own => Target::Outside(place.clone()),
                    _ => Target::Own,
                }
            }
            ("npm" | "yarn" | "pnpm" | "bun", ["link"]) => Target::GlobalPackages,
            ("npm" | "pnpm", ["install" | "i" | "add"] | ["install" | "i" | "add", "."])
                if has(&["-g", "--global"]) =>
            {
                Target::GlobalPackages
            }
            _ => return None,
        })
    }

    /// What the environment in `folder` is.
    fn place(&self, folder: &str, shell: &Shell) -> Target {
        let folder = folder.replace("$HOME", "~");
        let plain = plain(&folder);
        match plain {
            _ if self.made(plain).is_some() => Target::Own,
            "$VIRTUAL_ENV" => shell.activated.clone(),
            _ if plain.starts_with(['/', '~']) && (self.surroundings.is_environment)(plain) => {
                Target::Outside(folder)
            }
            _ if plain.starts_with(['/', '~']) => Target::Interpreter,
            _ if (self.surroundings.is_copied)(plain) => Target::Copied(plain.to_owned()),
            _ => Target::Own,
        }
    }

    fn activate(&self, folder: &str, shell: &mut Shell) {
        shell.activated = self.place(folder, shell);
        self.put_on_path(folder, shell);
    }

    fn put_on_path(&self, folder: &str, shell: &mut Shell) {
        let target = self.place(folder, shell);
        // uv makes environments without pip, and the next one on the PATH is then found.
        if self.made(folder) != Some(false) {
            shell.pip = target.clone();
        }
        shell.python = target;
    }

    fn assign(&self, assignment: &str, shell: &mut Shell) {
        match assignment.split_once('=') {
            Some(("VIRTUAL_ENV", "")) => shell.activated = Target::Interpreter,
            Some(("VIRTUAL_ENV", folder)) => shell.activated = self.place(folder, shell),
            Some(("PATH", path)) => {
                let first = path.split(':').next().and_then(|first| first.strip_suffix("/bin"));
                first
                    .filter(|it| it.contains("env") || self.made(it).is_some())
                    .into_iter()
                    .for_each(|it| self.put_on_path(it, shell));
            }
            Some((name, value)) => _ = shell.variables.insert(name.into(), value.into()),
            None => {}
        }
    }

    fn note_made(&mut self, folder: &str, has_pip: bool) {
        // Making an environment again leaves the scripts of a copy as they are.
        if self.made(folder).is_none() && !(self.surroundings.is_copied)(plain(folder)) {
            self.made.push((plain(folder).to_owned(), has_pip));
        }
    }

    /// Whether the environment has a pip, if `setup` has made it.
    fn made(&self, folder: &str) -> Option<bool> {
        self.made.iter().find(|(made, _)| made == plain(folder)).map(|(_, has_pip)| *has_pip)
    }
}

fn plain(folder: &str) -> &str {
    let inner = ["$PWD/", "./"].iter().find_map(|start| folder.strip_prefix(start));
    inner.unwrap_or(folder).trim_end_matches('/')
}

/// Whether the install leaves a link to the worktree's files.
fn is_editable(arguments: &[&str]) -> bool {
    let is_flag = |word: &str| word.starts_with("-e") || word.starts_with("--editable");
    arguments.iter().any(|word| is_flag(word) || ["develop", "--symlink"].contains(word))
}
