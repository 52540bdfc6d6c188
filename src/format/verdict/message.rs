//! Verdicts that an agent gives in its final message.

use std::collections::HashSet;

use super::{Issue, MAX_SCORE, Priority, Verdict, Word};
use crate::format::markdown::{Document, Kind, Line, Opening};
use crate::format::text::squeeze;

const DECORATION: [char; 5] = ['*', '_', '`', ' ', '\t'];

/// Whether the message has `<promise>TEXT</promise>` alone on a line, and not as a quotation or an echo.
pub fn keeps_promise(message: &str, promise: &str, prompt: &str) -> bool {
    let promise = squeeze(promise);
    let message = without_prompt(message, prompt);
    let document = Document::new(&message);
    let echoes = echoes(&document.lines, prompt);
    // Whether a quotation or a code span that began earlier in the paragraph is still open.
    let (mut in_quotes, mut in_code) = (false, false);
    let mut is_given = |line: &Line| {
        let text = line.text.trim();
        if text.is_empty() || line.kind != Kind::Prose {
            (in_quotes, in_code) = (false, false);
            return false;
        }
        let is_own = !(in_quotes || in_code || echoes.contains(&line.number));
        in_quotes ^= text.matches(['"', '“', '”']).count() % 2 == 1;
        in_code ^= text.split(|c| c != '`').filter(|run| !run.is_empty()).count() % 2 == 1;
        let inside = text.strip_prefix("<promise>").and_then(|rest| rest.strip_suffix("</promise>"));
        is_own && inside.is_some_and(|inside| squeeze(inside) == promise)
    };
    !promise.is_empty() && document.lines.iter().any(&mut is_given)
}

/// The verdict in a header of `VERDICT:`, `SCORE:` and `ISSUES:` lines. A score alone reads as `CONTINUE`.
pub fn from_header(message: &str, prompt: &str) -> Option<Verdict> {
    let message = without_prompt(message, prompt);
    let document = Document::new(&message);
    let echoes = echoes(&document.lines, prompt);
    let opens = |line: &Line| {
        !echoes.contains(&line.number)
            && field(line).is_some_and(|(name, _)| name == "VERDICT" || name == "SCORE")
    };
    let start = document.lines.iter().position(opens)?;

    let (mut word, mut score) = (None, None);
    // The issues and the improvements, and which of the two goes on.
    let (mut lists, mut open) = (<[Vec<Issue>; 2]>::default(), None);
    for line in document.lines[start..].iter().filter(|line| !line.text.trim().is_empty()) {
        let opening = Opening::of(line.text);
        if let Some((name, value)) = field(line) {
            open = ["ISSUES", "IMPROVEMENTS"].iter().position(|list| *list == name);
            match name {
                "VERDICT" if word.is_none() => word = Some(read_word(value)?),
                "SCORE" if score.is_none() => score = Some(read_score(value)?),
                "ISSUES" => lists[0].extend(read_issue(value)),
                "IMPROVEMENTS" => lists[1].extend(read_issue(value)),
                // With two headers the verdict is ambiguous.
                _ => return None,
            }
        } else if line.text.starts_with(['#', '`']) || line.text.starts_with("---") {
            break;
        } else if let Some(issues) =
            open.map(|at| &mut lists[at]).filter(|_| opening.is_item || opening.margin > 0)
        {
            match issues.last_mut().filter(|_| !opening.is_item) {
                Some(issue) => issue.description += &format!(" {}", opening.content.trim_end()),
                None => issues.extend(read_issue(opening.content)),
            }
        } else {
            open = None;
        }
    }
    let [open_issues, improvements] = lists;
    Some(Verdict { score, open_issues, improvements, ..Verdict::new(word.unwrap_or(Word::Continue)) })
}

fn field<'a>(line: &Line<'a>) -> Option<(&'static str, &'a str)> {
    if line.kind == Kind::Comment {
        return None;
    }
    let (name, value) = line.text.split_once(':')?;
    let name = name.trim_matches(['*', '_', ' ', '\t']);
    let mut names = ["VERDICT", "SCORE", "ISSUES", "IMPROVEMENTS"].into_iter();
    Some((names.find(|known| known.eq_ignore_ascii_case(name))?, value.trim_matches(DECORATION)))
}

fn read_word(value: &str) -> Option<Word> {
    let word = Word::read(value.trim_matches(|c: char| !c.is_alphanumeric()));
    word.filter(|word| matches!(word, Word::Done | Word::Continue))
}

/// `4.2`, `4.2/5.0`, or a share of another whole, such as `8/10`.
fn read_score(value: &str) -> Option<f64> {
    let number = |text: &str| text.split_whitespace().next()?.trim_matches(DECORATION).parse::<f64>().ok();
    let score = match value.split_once('/').or(value.split_once("out of")) {
        Some((part, whole)) => number(part)? * (MAX_SCORE / number(whole)?),
        None => number(value)?,
    };
    (0.0..=MAX_SCORE).contains(&score).then_some(score)
}

/// An issue, with its priority if it opens with a label: `[Low] ...`, `(low) ...`, `Low: ...`.
fn read_issue(text: &str) -> Option<Issue> {
    let bare = text.trim_matches(|c: char| !c.is_alphanumeric());
    if ["", "none", "n/a"].iter().any(|nothing| bare.eq_ignore_ascii_case(nothing)) {
        return None;
    }
    let labelled = text.split_once([']', ')', ':']).and_then(|(label, rest)| {
        let label = label.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
        let priority = Priority::read(label.trim_end_matches("priority"))?;
        let description = rest.trim_start_matches(['*', ':', ' ']).trim_end().to_owned();
        Some(Issue { priority: Some(priority), description })
    });
    Some(labelled.unwrap_or_else(|| Issue::plain(text.trim())))
}

/// The message without whole copies of the prompt, whose fences and quotes would leak into the rest.
fn without_prompt(message: &str, prompt: &str) -> String {
    let framed = |text: &str| {
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim_end);
        lines.flat_map(|line| ["\n", line]).chain(["\n"]).collect::<String>()
    };
    match prompt.trim() {
        "" => framed(message),
        prompt => framed(message).replace(&framed(prompt), "\n\n"),
    }
}

/// The numbers of the lines that stand between the same neighbours as in the prompt: a partial echo.
fn echoes(message: &[Line], prompt: &str) -> HashSet<usize> {
    let has_words = |text: &str| text.contains(char::is_alphanumeric);
    let edge = || [(0, String::new())].into_iter();
    let padded = |lines: Vec<(usize, &str)>| -> (Vec<usize>, Vec<String>) {
        let lines = lines.into_iter().filter(|(_, text)| has_words(text));
        edge().chain(lines.map(|(number, text)| (number, squeeze(text)))).chain(edge()).unzip()
    };
    let (_, prompt) = padded((1..).zip(prompt.lines()).collect());
    let (numbers, message) = padded(message.iter().map(|line| (line.number, line.text)).collect());
    let known: HashSet<_> = prompt.windows(3).collect();
    let echoed = message.windows(3).zip(numbers.windows(3)).filter(|(lines, _)| known.contains(lines));
    echoed.flat_map(|(_, numbers)| numbers).copied().collect()
}
