//! Splits shell scripts, package scripts and Makefile recipes into simple commands, as far as their text shows them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::format::text;

/// Words that only lead up to a command.
const LEADING: [&str; 11] = ["if", "then", "else", "elif", "do", "!", "{", "time", "exec", "env", "sudo"];

/// The words of each command, in the order of the text. A substitution becomes `$UNKNOWN`.
pub fn commands(script: &str) -> Vec<Vec<String>> {
    static SUBSTITUTION: LazyLock<Regex> =
        LazyLock::new(|| text::pattern(r"\$\((?:[^()]|\([^()]*\))*\)|`[^`]*`"));
    let script = script.replace("\r\n", "\n").replace("\\\n", " ");
    let script = SUBSTITUTION.replace_all(&script, "$$UNKNOWN");
    let (mut pieces, mut piece, mut quote) = (Vec::new(), String::new(), None);
    let mut characters = script.chars().chain(['\n']);
    while let Some(character) = characters.next() {
        match (quote, character) {
            (None | Some('"'), '\\') => piece.extend([character].into_iter().chain(characters.next())),
            (None, '#') if piece.is_empty() || piece.ends_with([' ', '\t']) => {
                characters.find(|character| *character == '\n');
                pieces.push(std::mem::take(&mut piece));
            }
            (None, ';' | '&' | '|' | '(' | ')' | '\n') => pieces.push(std::mem::take(&mut piece)),
            (None, '\'' | '"') => {
                quote = Some(character);
                piece.push(character);
            }
            _ => {
                quote.take_if(|quote| *quote == character);
                piece.push(character);
            }
        }
    }
    let words = |piece: &String| {
        Some(shlex::split(piece)?.into_iter().skip_while(|word| LEADING.contains(&word.as_str())).collect())
    };
    pieces.iter().filter_map(words).filter(|words: &Vec<_>| !words.is_empty()).collect()
}

/// The word with the variables that are known, or have a default, filled in.
pub fn expanded(word: &str, variables: &BTreeMap<String, String>) -> String {
    static REFERENCE: LazyLock<Regex> =
        LazyLock::new(|| text::pattern(r"\$(?:(\w+)|\{(\w+)(?::?[-=]([^}]*))?\})"));
    let value = |it: &Captures<'_>| {
        let name = it.get(1).or(it.get(2)).map_or("", |name| name.as_str());
        // The caller knows this one's value.
        let default = it.get(3).filter(|_| name != "VIRTUAL_ENV").map(|default| default.as_str().to_owned());
        variables.get(name).cloned().or(default).unwrap_or_else(|| format!("${name}"))
    };
    REFERENCE.replace_all(word, value).into_owned()
}

/// The scripts of `package.json` that a package manager runs for these operands.
pub fn package_scripts(package_json: &str, operands: &[&str]) -> Vec<String> {
    let package: serde_json::Value = serde_json::from_str(text::trim(package_json)).unwrap_or_default();
    let names: &[&str] = match operands {
        [] | ["install" | "i" | "ci", ..] => &["install", "prepare"],
        ["run" | "run-script", name, ..] | [name, ..] => &[*name],
    };
    let names = names.iter().flat_map(|name| ["pre", "", "post"].map(|when| format!("{when}{name}")));
    names.filter_map(|name| Some(package["scripts"][name].as_str()?.to_owned())).collect()
}

/// The lines that `make` runs for `targets`, or for the first target, with those of what they depend on first.
pub fn recipes(makefile: &str, targets: &[&str]) -> Vec<String> {
    static ASSIGNMENT: LazyLock<Regex> =
        LazyLock::new(|| text::pattern(r"(?m)^(?:export +)?(\w+) *[:?]*= *(.*)$"));
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"\$[({](\w+)[)}]"));
    let mut makefile = makefile.replace("\r\n", "\n").replace("\\\n", " ");
    let values: BTreeMap<_, _> =
        ASSIGNMENT.captures_iter(&makefile).map(|it| (it[1].to_owned(), it[2].trim().to_owned())).collect();
    // With another PATH there is no telling which pip a recipe means.
    if values.contains_key("PATH") {
        return Vec::new();
    }
    // Twice, since one variable is often made of another.
    for _ in 0..2 {
        let value = |it: &Captures<'_>| values.get(&it[1]).cloned().unwrap_or_else(|| it[0].to_owned());
        makefile = REFERENCE.replace_all(&makefile, value).into_owned();
    }
    let mut rules: Vec<Rule<'_>> = Vec::new();
    for line in makefile.lines() {
        match (line.strip_prefix('\t'), line.split_once(':'), rules.last_mut()) {
            (Some(command), _, Some(rule)) => rule.lines.push(command.trim_start_matches(['@', '-', '+'])),
            (None, Some((names, needs)), _)
                if !line.contains('=') && !line.starts_with('#') && !line.starts_with(".PHONY") =>
            {
                rules.push(Rule { names, needs, lines: Vec::new() });
            }
            _ => {}
        }
    }
    let first = if targets.is_empty() { rules.first().map(|rule| rule.names.trim()) } else { None };
    let mut lines = Vec::new();
    for target in targets.iter().copied().chain(first) {
        take(target, &mut rules, &mut lines);
    }
    lines
}

struct Rule<'a> {
    names: &'a str,
    needs: &'a str,
    lines: Vec<&'a str>,
}

/// Each rule is taken once, so a circle ends.
fn take(target: &str, rules: &mut Vec<Rule<'_>>, lines: &mut Vec<String>) {
    let Some(at) = rules.iter().position(|rule| rule.names.split_whitespace().any(|name| name == target))
    else {
        return;
    };
    let rule = rules.remove(at);
    rule.needs.split_whitespace().for_each(|need| take(need, rules, lines));
    lines.extend(rule.lines.into_iter().map(str::to_owned));
}
