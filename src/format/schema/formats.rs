//! Rules for text that JSON Schema has no keyword for. A field asks for one with `format`.

use std::net::SocketAddr;
use std::path::{Component, Path};

use jsonschema::{ValidationError, Validator};
use schemars::Schema;
use schemars::transform::{RecursiveTransform, Transform};
use serde_json::Value;

pub struct Format {
    name: &'static str,
    holds: fn(&str) -> bool,
    /// Follows the key's name in a message.
    pub fault: &'static str,
    pub hint: &'static str,
}

static FORMATS: &[Format] = &[
    Format {
        name: "filled",
        holds: |text| !text.trim().is_empty(),
        fault: "is blank",
        hint: "fill it in, or remove it",
    },
    Format {
        name: "git-revision",
        holds: |name| {
            let odd = |c: char| c.is_whitespace() || c.is_control();
            !(name.is_empty() || name.starts_with('-') || name.contains(odd))
        },
        fault: "is not a branch, a tag or a commit",
        hint: "give a name such as `main` or `origin/main`",
    },
    Format {
        name: "glob",
        holds: |glob| globset::Glob::new(glob).is_ok(),
        fault: "is not a valid glob",
        hint: "close each `[` and `{`, or put `\\` before it; `src/**/*.rs` is a glob",
    },
    Format {
        name: "safe-name",
        holds: is_safe_name,
        fault: "cannot name a file and a branch",
        hint: "use up to 100 letters, digits, `-` and `_`, with single dots between them; start with a letter or digit",
    },
    Format {
        name: "word",
        holds: |word| is_safe_name(word) && !word.contains('.'),
        fault: "is not a plain word",
        hint: "use up to 100 letters, digits, `-` and `_`; start with a letter or digit",
    },
    Format {
        name: "inner-path",
        holds: is_inner_path,
        fault: "is not a path inside the repository",
        hint: "give it from the top of the repository, with no `..` and no leading `/`",
    },
    Format {
        name: "inner-folder",
        holds: |path| is_inner_path(path) || matches!(path, "." | "./"),
        fault: "is not a folder inside the repository",
        hint: "give it from the top of the repository, with no `..` and no leading `/`",
    },
    Format {
        name: "socket-address",
        holds: |address| address.parse::<SocketAddr>().is_ok(),
        fault: "is not an IP address with a port",
        hint: "write it like \"127.0.0.1:7777\"; port 0 picks a free one",
    },
    Format {
        name: "web-address",
        holds: |url| {
            let rest = url.strip_prefix("https://").or(url.strip_prefix("http://"));
            rest.is_some_and(|rest| !rest.is_empty() && !rest.contains(char::is_whitespace))
        },
        fault: "is not a web address",
        hint: "start it with https:// or http://, and leave out spaces",
    },
    Format {
        name: "variable-name",
        holds: |name| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'),
        fault: "is not the name of an environment variable",
        hint: "give the name alone, with no `$`, and keep its value out of this file",
    },
];

pub fn named(name: &str) -> Option<&'static Format> {
    FORMATS.iter().find(|format| format.name == name)
}

/// A validator that knows these formats, and the range of each Rust integer.
pub fn validator(schema: &Value) -> Result<Validator, ValidationError<'static>> {
    let mut schema = schema.clone();
    if let Ok(schema) = <&mut Schema>::try_from(&mut schema) {
        RecursiveTransform(bound_integer).transform(schema);
    }
    let options = jsonschema::options().offline().should_validate_formats(true);
    FORMATS
        .iter()
        .fold(options, |options, format| options.with_format(format.name, format.holds))
        .build(&schema)
}

fn bound_integer(schema: &mut Schema) {
    let (least, most): (i64, u64) = match schema.get("format").and_then(Value::as_str) {
        Some("uint32") => (0, u32::MAX.into()),
        Some("int32") => (i32::MIN.into(), i32::MAX as u64),
        Some("uint64" | "uint") => (0, u64::MAX),
        Some("int64" | "int") => (i64::MIN, i64::MAX as u64),
        _ => return,
    };
    let keywords = schema.ensure_object();
    keywords.entry("minimum").or_insert(least.into());
    keywords.entry("maximum").or_insert(most.into());
}

/// Safe as the name of a file or folder, as part of a branch's name, and as an argument.
fn is_safe_name(name: &str) -> bool {
    name.starts_with(char::is_alphanumeric)
        && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '_' | '.'))
        && name.len() <= 100
        && !(name.contains("..") || name.ends_with('.') || name.ends_with(".lock"))
}

fn is_inner_path(path: &str) -> bool {
    let parts = || Path::new(path).components().filter(|part| *part != Component::CurDir);
    parts().next().is_some()
        && parts().all(|part| matches!(part, Component::Normal(_)))
        && !path.contains('\0')
}
