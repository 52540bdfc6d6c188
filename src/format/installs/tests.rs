use super::*;

fn read(file: &str) -> Option<String> {
    let text = match file.trim_start_matches("./") {
        "Makefile" => {
            "PIP = pip\n.PHONY: dev\ndev: deps\ndeps: dev\n\t@$(PIP) install -e .\nown:\n\t$(V)/bin/pip install -e .\n"
        }
        "dev.sh" => "#!/bin/sh\n# It's short\npython3 -m pip \\\n install -e .\n",
        "safe.sh" => {
            "#!/bin/bash\npython3 -m venv env\nsource \"$(pwd)/env/bin/activate\"\npip install -e .\n"
        }
        "unless.sh" => {
            "#!/bin/sh\nif [ -z \"$VIRTUAL_ENV\" ]; then\n python3 -m venv .venv\n . .venv/bin/activate\nfi\npip install -e .\n"
        }
        "package.json" => {
            r#"{"scripts": {"boot": "./dev.sh", "prebuild": "npm run boot", "lint": "eslint ."}}"#
        }
        "again.sh" => "#!/bin/sh\n./again.sh\n",
        _ => return None,
    };
    Some(text.to_owned())
}

fn nothing_active() -> Surroundings<'static> {
    Surroundings {
        on_path: None,
        activated: None,
        conda: None,
        uv_project: None,
        own_environment: false,
        is_remote: false,
        is_environment: &|path| path.ends_with("env"),
        is_copied: &|folder| folder == "copied",
        read: &read,
    }
}

fn active() -> Surroundings<'static> {
    Surroundings { on_path: Some("/me/env".into()), activated: Some("/me/env".into()), ..nothing_active() }
}

/// In each row, ` ;; ` parts the commands of `setup`.
#[track_caller]
fn check(surroundings: &Surroundings<'_>, refused: &[&str], allowed: &[&str]) {
    for (rows, is_refused) in [(refused, true), (allowed, false)] {
        for row in rows {
            let found = find(&row.split(" ;; ").map(str::to_owned).collect::<Vec<_>>(), surroundings);
            assert_eq!(found.is_some(), is_refused, "{row}: {found:?}");
        }
    }
}

#[test]
fn nothing_is_installed_into_an_active_environment() {
    let refused = [
        "pip install -e .",
        "cd api&&pip3 -q install -r requirements.txt",
        "python3.12 -m pip install '.[test]'",
        "python -m venv .venv && pip install -e .",
        "python -m venv .venv ;; . .venv/bin/activate ;; pip install -e .",
        "uv venv && . .venv/bin/activate && pip install -e .",
        "uv venv && uv pip install -e .",
        "uv sync --active",
        "poetry install",
        "if true; then python setup.py develop; fi",
        "bash -ec 'pip install x'",
        "$VIRTUAL_ENV/bin/pip install x",
        "make",
        "make -j dev",
        "./dev.sh",
        "sh dev.sh",
    ];
    let allowed = [
        "python3 -m venv .venv && .venv/bin/pip install -e .",
        "python3 -m venv .venv\nsource .venv/bin/activate\npip install -e .",
        "python3 -m venv /tmp/env && /tmp/env/bin/pip install -e .",
        "PATH=$PWD/.venv/bin:$PATH pip install -e .",
        "unset VIRTUAL_ENV; poetry install",
        "uv sync",
        "uv venv && uv pip install --python .venv/bin/python -e .",
        "pip install --target vendor x",
        "pip list; echo 'pip install x' # pip install x",
        "npm ci",
        "make own",
        "./safe.sh",
        "./again.sh",
        "echo 'unclosed",
    ];
    check(&active(), &refused, &allowed);
}

#[test]
fn with_nothing_active_only_what_would_break_is_refused() {
    let refused = [
        "pip install -e .",
        "~/project/env/bin/pip install x",
        ". $HOME/env/bin/activate && pip install x",
        "copied/bin/pip install x",
        "conda activate work && pip install x",
        "conda install -n work x",
        "npm link",
        "npm install -g .",
    ];
    let allowed =
        ["pip install -r requirements.txt", "poetry install", "uv pip install -e .", "npm link other"];
    check(&nothing_active(), &refused, &allowed);
    check(&Surroundings { is_remote: true, ..nothing_active() }, &[], &["pip install -e .", "npm link"]);
    check(&Surroundings { uv_project: Some("/me/env".into()), ..nothing_active() }, &["uv sync"], &[]);
}

#[test]
fn an_own_environment_is_active_from_the_next_command_on() {
    let refused =
        ["pip install -e .", "python3 -m venv .venv && pip install -e .", "uv sync ;; pip install x"];
    let allowed = [
        "python3 -m venv .venv ;; pip install -e . ;; make dev",
        "poetry install ;; pip install x",
        "uv sync ;; uv pip install x",
    ];
    check(&Surroundings { own_environment: true, ..active() }, &refused, &allowed);
}

#[test]
fn conditions_variables_and_package_scripts_are_followed() {
    let refused = [
        "./unless.sh",
        r#""${PYTHON:-python3}" -m pip install -e ."#,
        "PIP=pip3; $PIP install -e .",
        "PY=$(command -v python3); $PY -m pip install -e .",
        "npm run boot",
        "yarn build",
    ];
    let allowed = [
        "python3 -m venv env; PY=env/bin/python; ${PY:-python3} -m pip install -e .",
        r#"[ -n "$VIRTUAL_ENV" ] && deactivate; ./safe.sh"#,
        "npm run lint",
        "npm ci",
    ];
    check(&active(), &refused, &allowed);
    check(&nothing_active(), &[], &["./unless.sh"]);
    let read = |_: &str| Some(r#"{"scripts": {"postinstall": "pip install -e ."}}"#.to_owned());
    check(&Surroundings { read: &read, ..active() }, &["npm ci", "yarn"], &["npm ci --ignore-scripts"]);
}
