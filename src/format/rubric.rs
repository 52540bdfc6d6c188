//! Validates a `rubric.yaml`. The judge gets the text itself, so no values are extracted from it.

use std::path::Path;

use serde_json::Value;

use super::problem::Problem;
use super::schema::Document;

pub const FILE: &str = "rubric.yaml";

const MAX_BYTES: usize = 40_000;
const WRAPPER: &str = "/evaluation_specification";
/// The tolerance for the sum of the weights, so that thirds written as 0.33 still add up.
const WEIGHT_SLACK: f64 = 0.015;
const CHOICES: [(&str, &[&str]); 2] = [
    ("category", &["hard_rule", "principle"]),
    ("importance", &["essential", "important", "optional", "pitfall"]),
];

/// The sound rubric that a final message holds in a code block, or ends with.
pub fn in_message(message: &str) -> Option<String> {
    const LINES_BEFORE: usize = 20;
    let blocks = super::markdown::Document::new(message).fences.into_iter().rev().map(|fence| fence.code);
    let starts = [0].into_iter().chain(message.match_indices('\n').map(|(at, _)| at + 1)).take(LINES_BEFORE);
    blocks
        .chain(starts.map(|at| message[at..].to_owned()))
        .find(|text| !text.trim().is_empty() && check(text).is_empty())
}

/// Every problem in the rubric. Unknown keys are allowed.
pub fn check(text: &str) -> Vec<Problem> {
    let path = Path::new(FILE);
    if text.len() > MAX_BYTES {
        return vec![Problem::error(path, 1, "the rubric is longer than 40 kB", "keep to what matters most")];
    }
    let document = match Document::yaml(path, text, 1) {
        Ok(document) => document,
        Err(problem) => return vec![problem],
    };
    let root = if document.value.pointer(WRAPPER).is_some() { WRAPPER } else { "" };
    let mut problems = dimensions(&document, &format!("{root}/rubric_dimensions"));
    problems.extend(checklist(&document, &format!("{root}/checklist")));
    let hint = "remove it: a rubric only measures";
    problems.extend(pass_mark(&document.value, "").map(|at| document.fault(&at, "sets a pass mark", hint)));
    problems
}

fn dimensions(document: &Document, at: &str) -> Vec<Problem> {
    if document.value.pointer(at).and_then(Value::as_array).is_none_or(Vec::is_empty) {
        let hint = "list at least one, each with a `name`, a `weight` and `anchors`";
        return vec![document.error(at, "there is no list of `rubric_dimensions`", hint)];
    }
    let (mut problems, mut total) = (Vec::new(), Some(0.0));
    for (at, dimension) in document.select(&format!("{at}/*")) {
        problems.extend(require_text(document, &at, "name"));
        let weight = dimension["weight"].as_f64().filter(|weight| *weight > 0.0);
        if weight.is_none() {
            problems.push(document.fault(&at, "has no `weight` above 0", "give a number such as 0.25"));
        }
        total = total.zip(weight).map(|(total, weight)| total + weight);
    }
    if let Some(total) = total.filter(|total| (total - 1.0).abs() > WEIGHT_SLACK) {
        let message = format!("the weights add up to {total:.2}");
        problems.push(document.error(at, message, "make them add up to 1"));
    }
    problems
}

fn checklist(document: &Document, at: &str) -> Vec<Problem> {
    if document.value.pointer(at).is_some_and(|list| !list.is_array() && !list.is_null()) {
        return vec![document.error(at, "`checklist` is not a list", "start each item with `- question:`")];
    }
    let mut problems = Vec::new();
    for (at, item) in document.select(&format!("{at}/*")) {
        problems.extend(require_text(document, &at, "question"));
        for (key, choices) in CHOICES {
            let is_choice = |word: &str| choices.iter().any(|choice| choice.eq_ignore_ascii_case(word));
            if item.get(key).is_some_and(|given| !given.as_str().is_some_and(is_choice)) {
                let at = Document::pointer(&at, key);
                let hint = format!("write one of {}", choices.join(", "));
                problems.push(document.fault(&at, "is not known", hint));
            }
        }
    }
    problems
}

fn require_text(document: &Document, at: &str, key: &str) -> Option<Problem> {
    let text = document.value.pointer(&Document::pointer(at, key)).and_then(Value::as_str);
    text.is_none_or(|text| text.trim().is_empty())
        .then(|| document.error(at, format!("{} has no `{key}`", document.name(at)), "add it, as text"))
}

/// Finds a pass mark in the rubric. A judge that knows the pass mark would bias its scores towards it.
fn pass_mark(value: &Value, at: &str) -> Option<String> {
    value.as_object()?.iter().find_map(|(key, inner)| {
        let at = Document::pointer(at, key);
        let names_one = ["threshold", "pass_score", "passing_score"].iter().any(|word| key.contains(word));
        if names_one { Some(at) } else { pass_mark(inner, &at) }
    })
}

#[cfg(test)]
mod tests {
    use super::check;

    const SOUND: &str = "\
evaluation_specification:
  checklist:
    - {question: Is it there?, category: hard_rule, importance: essential}
  rubric_dimensions:
    - {name: Right, weight: 0.7, anchors: {score_2: wrong, score_4: right}}
    - {name: Clear, weight: 0.3, score_definitions: {1: murky, 5: clear}}
";

    #[test]
    fn a_rubric_may_be_wrapped_or_bare_and_carry_more() {
        let bare = "rubric_dimensions:\n  - name: Right\n    weight: 1\nscoring: {aggregation: weighted_sum}";
        for text in [SOUND, bare, &format!("\u{feff}{}", SOUND.replace('\n', "\r\n"))] {
            assert_eq!(check(text), [], "{text}");
        }
    }

    #[test]
    fn each_fault_is_named_at_its_line() {
        let cases = [
            ("0.3", "0.2", 4, "add up to 0.90"),
            ("0.3", "much", 6, "no `weight`"),
            ("name: Right", "name: ''", 5, "no `name`"),
            ("essential", "vital", 3, "importance` is not known"),
            ("question", "query", 3, "no `question`"),
            ("rubric_dimensions", "dimensions", 1, "no list"),
            ("  checklist:", "  pass_threshold: 4\n  checklist:", 2, "pass mark"),
            (SOUND, "Looks fine to me.", 1, "no list"),
            (SOUND, "a: [", 1, "not valid YAML"),
        ];
        for (from, to, line, words) in cases {
            let problems = check(&SOUND.replace(from, to));
            let [problem] = &problems[..] else { panic!("{to}: {problems:?}") };
            assert!(problem.line == line && problem.message.contains(words), "{to}: {problem}");
        }
    }
}
