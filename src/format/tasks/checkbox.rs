//! The box that opens a task.

use std::ops::Range;

use super::State;

pub struct Checkbox<'a> {
    pub state: State,
    pub optional: bool,
    /// A mark such as `-` or `~`, on whose meaning tools disagree.
    pub disputed: bool,
    /// The character that a tick replaces, counted from the opening bracket. Empty in `[]`.
    pub mark: Range<usize>,
    /// What follows the box.
    pub text: &'a str,
}

impl<'a> Checkbox<'a> {
    pub fn opening(content: &'a str) -> Option<Self> {
        let (inside, after) = content.strip_prefix('[')?.split_once(']')?;
        let mut marks = inside.char_indices().filter(|(_, c)| !c.is_whitespace());
        let (mark, None) = (marks.next(), marks.next()) else { return None };
        let (state, disputed) = match mark {
            None => (State::Open, false),
            Some((_, 'x' | 'X')) => (State::Done, false),
            Some((_, c)) if c.is_alphanumeric() || c == '[' => return None,
            Some(_) => (State::Open, true),
        };
        let stands_alone = |rest: &str| rest.chars().next().is_none_or(char::is_whitespace);
        let starred = after.strip_prefix('*').or(after.strip_prefix("\\*")).filter(|rest| stands_alone(rest));
        let text = starred.unwrap_or(after);
        // `[]string` and `[*]args` are code.
        if (disputed || inside.is_empty()) && !stands_alone(text) {
            return None;
        }
        let mark =
            mark.or(inside.char_indices().next()).map_or(1..1, |(at, c)| 1 + at..1 + at + c.len_utf8());
        Some(Self { state, optional: starred.is_some(), disputed, mark, text: text.trim() })
    }
}
