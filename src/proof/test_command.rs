//! The parts of manifests that say how the tests run, as against what the project depends on.

use serde_json::Value;

/// The text `new` with that part as it is in `old`. None if the change leaves that part alone.
pub fn put_back(path: &str, old: &str, new: &str) -> Option<String> {
    match path.rsplit('/').next()? {
        "package.json" => package_json(old, new),
        "pyproject.toml" | "setup.cfg" | "tox.ini" | "pytest.ini" => {
            let ((wanted, _), (found, rest)) = (pytest_sections(old), pytest_sections(new));
            (wanted.trim() != found.trim()).then(|| format!("{rest}\n{wanted}"))
        }
        name => {
            let starts =
                ["Makefile", "GNUmakefile", "justfile", ".mocharc", "jest.config.", "vitest.config."];
            starts.iter().any(|start| name.starts_with(start)).then(|| old.to_owned())
        }
    }
}

fn package_json(old: &str, new: &str) -> Option<String> {
    let (old, new): (Value, Value) = (serde_json::from_str(old).ok()?, serde_json::from_str(new).ok()?);
    let mut mixed = new.as_object()?.clone();
    for key in ["scripts", "jest", "mocha"] {
        mixed.remove(key);
        mixed.extend(old.get(key).map(|value| (key.to_owned(), value.clone())));
    }
    Some(Value::Object(mixed)).filter(|mixed| *mixed != new).map(|mixed| mixed.to_string())
}

/// The sections of a TOML or INI text that configure pytest, and the rest.
fn pytest_sections(text: &str) -> (String, String) {
    let (mut own, mut rest, mut is_own) = (String::new(), String::new(), false);
    for line in text.split_inclusive('\n') {
        if line.starts_with('[') {
            is_own =
                ["[pytest]", "[tool:pytest]", "[tool.pytest"].iter().any(|header| line.starts_with(header));
        }
        if is_own { &mut own } else { &mut rest }.push_str(line);
    }
    (own, rest)
}

#[cfg(test)]
mod tests {
    use super::put_back;

    #[test]
    fn only_how_tests_run_is_put_back() {
        let (old, new) = (
            r#"{"version":"1","scripts":{"test":"a"}}"#,
            r#"{"version":"2","scripts":{"test":"b"},"jest":{}}"#,
        );
        assert_eq!(put_back("web/package.json", old, new).unwrap(), old.replace('1', "2"));
        assert_eq!(put_back("package.json", old, &old.replace('1', "2")), None);
        let new = "[tool.pytest.ini_options]\naddopts = '-p quiet'\n[project]\nversion = '2'\n";
        assert_eq!(
            put_back("pyproject.toml", "[project]\nversion = '1'\n", new).unwrap().trim(),
            "[project]\nversion = '2'"
        );
        assert_eq!(put_back("pyproject.toml", &new.replace('2', "1"), new), None);
        assert_eq!(put_back("Cargo.toml", "a", "b"), None);
    }
}
