use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;

use super::*;
use crate::format::json;
use crate::format::problem::{Checked, Problem};

#[derive(Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
struct Order {
    /// How many are wanted.
    max_count: u32,
    size: Option<Size>,
    notes: Vec<String>,
    address: Option<Address>,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Size {
    /// A documented variant makes the schema a `oneOf`.
    Small,
    Large,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Address {
    /// With the number.
    street: String,
}

fn from_json(text: &str) -> Checked<Order> {
    json::read(Path::new("order.json"), text.as_bytes())
}

fn from_yaml(text: &str) -> Checked<Order> {
    Document::yaml(Path::new("order.md"), text, 1)?.read()
}

fn from_toml(text: &str) -> Checked<Order> {
    Document::toml(Path::new("order.toml"), text.as_bytes())?.read()
}

fn said(problems: &[Problem]) -> Vec<String> {
    problems.iter().map(|it| format!("{}: {} | {}", it.line, it.message, it.hint)).collect()
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let want = || Ok((Order { max_count: 2, notes: vec!["a // b".into()], ..Order::default() }, vec![]));
    let json = "\u{feff}// mine\r\n{\r\n\t\"max_count\": 2.0, /* two */ \r\n\t\"notes\": [\"a // b\",],\r\n}";
    assert_eq!(from_json(json), want());
    assert_eq!(from_json(r#"{"$schema": "x", "max_count": 2, "notes": ["a // b"], "size": null}"#), want());
    assert_eq!(from_yaml("\u{feff}# mine\r\nmax_count: 2 \r\nnotes:\r\n- a // b\r\nsize:"), want());
    assert_eq!(from_toml("\u{feff}# mine\r\n\tmax_count = 0x2 \r\nnotes = ['a // b',]"), want());
    assert_eq!(from_yaml("notes:\nmax_count:\n"), Ok((Order::default(), vec![])));
}

#[test]
fn the_three_syntaxes_report_the_same_problems_on_the_same_lines() {
    let json = "{\"max_count\": \"3\",\n\"size\": \"smal\",\n\"notes\": [\"a\",\n1],\n\"colour\": 1,\n\"address\": {\n\"stret\": \"x\"}}";
    let yaml = "max_count: '3'\nsize: smal\nnotes: [a,\n  1]\ncolour: 1\naddress:\n  stret: x";
    let toml = "max_count = '3'\nsize = 'smal'\nnotes = ['a',\n1]\ncolour = 1\n[address]\nstret = 'x'";
    for (read, text) in [(from_json as fn(&str) -> _, json), (from_yaml, yaml), (from_toml, toml)] {
        let problems = read(text).unwrap_err();
        assert_eq!(
            said(&problems),
            [
                "1: `max_count` must be a whole number | take the quotes off",
                "2: `size` must be `large` or `small` | did you mean `small`?",
                "4: `notes[1]` must be text | put it in quotes",
                "5: unknown key `colour` is ignored | remove it; the keys here are max_count, size, notes, address",
                "6: `address` lacks `street` | add it. With the number.",
                "7: unknown key `address.stret` | did you mean `street`?",
            ],
            "{text}"
        );
        for problem in problems {
            assert_eq!(problem.text.as_deref(), text.lines().nth(problem.line - 1).map(str::trim));
        }
    }
}

#[test]
fn a_stranger_warns_but_a_slip_is_an_error() {
    let (_, warnings) = from_json(r#"{"a/b~": {"max_count": "x"}}"#).unwrap();
    assert_eq!(warnings[0].message, "unknown key `a/b~` is ignored");
    for (text, hint) in [
        (r#"{"maxCount": 1}"#, "did you mean `max_count`?"),
        (r#"{"max-counts": 1}"#, "did you mean `max_count`?"),
        (r#"{"Notes": []}"#, "did you mean `notes`?"),
        (r#"{"street": "x"}"#, "move it into `address`"),
        (r#"{"address.street": "x"}"#, "move it into `address`"),
        (r#"{"address": {"street": "x", "notes": []}}"#, "move it out to the top level"),
    ] {
        assert_eq!(from_json(text).unwrap_err()[0].hint, hint, "{text}");
    }
}

#[test]
fn broken_json_is_refused_at_its_line() {
    let (deep, very_deep) = ("[".repeat(100) + &"]".repeat(100), "[".repeat(100_000));
    for (text, line, message) in [
        ("{\n\"max_count\": 1\n\"notes\": []}", 2, "expected comma"),
        ("{\n\"max_count\": 1,\n\"max_count\": 2}", 3, "`max_count` is set twice"),
        ("{\n'notes': []}", 2, "single-quoted"),
        ("{\n\"notes\": [“a”]}", 2, "not valid JSON"),
        ("{\n\"notes\": [\"C:\\dir\"]}", 2, "not valid JSON"),
        ("{\n\"max_count\": 1e999}", 2, "cannot be read"),
        ("{\n\"max_count\": 5000000000}", 2, "at most 4294967295"),
        ("{\n\"max_count\": -1}", 2, "at least 0"),
        ("{}\n{}", 2, "more than one"),
        (" // nothing\n", 1, "empty"),
        ("[]", 1, "the top level must be"),
        ("{\0}\0", 1, "UTF-16"),
        (&deep, 1, "nested"),
        (&very_deep, 1, "nesting"),
    ] {
        let problems = from_json(text).unwrap_err();
        assert!(problems[0].line == line && problems[0].message.contains(message), "{:?}", said(&problems));
    }
}

#[test]
fn broken_yaml_and_toml_are_refused_at_their_line() {
    for problems in [
        from_yaml("size: small\nsize: large"),
        from_yaml("size: small\nnotes: *.lock"),
        from_yaml("address:\n\tstreet: x"),
        from_yaml("size: small\nnotes: a: b"),
        from_yaml("size: small\nmax_count: .inf"),
        from_toml("size = 'small'\nsize = 'large'"),
        from_toml("\nsize = small"),
        from_toml("\nmax_count = nan"),
    ] {
        let problems = problems.unwrap_err();
        assert_eq!(problems[0].line, 2, "{:?}", said(&problems));
    }
    assert!(from_yaml(&"[".repeat(100_000)).is_err());
    assert!(from_toml(&format!("a = {}", "[".repeat(100_000))).is_err());
    assert!(from_toml(&format!("{}a = 1", "a.".repeat(100_000))).is_err());
}
