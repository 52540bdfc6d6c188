//! Any other command. Its errors and its work share two streams, so only a line that is a known notice counts.

use super::failure::{CliError, is_notice};
use super::{Ending, reset};
use crate::format::launch::FailureKind;
use crate::format::text::{trim, uncoloured};

/// How many lines count as the end of the output.
pub const LAST_LINES: usize = 5;

/// Removes a copy of the prompt from the output, if the copy stands on lines of its own.
pub fn without_echo(out: String, prompt: &str) -> String {
    match out.split_once(trim(prompt)) {
        Some((before, after))
            if before.chars().next_back().is_none_or(|c| c == '\n')
                && after.lines().next().is_none_or(|rest| trim(rest).is_empty()) =>
        {
            [before, after].concat()
        }
        _ => out,
    }
}

/// The error, if any, in the output of a command that exited by itself.
pub fn cli_error(out: &str, err: &str, ending: &Ending<'_>) -> Option<CliError> {
    let (out, err) = (uncoloured(out), uncoloured(err));
    let (out, err) = (last_lines(&out, ending.prompt), last_lines(&err, ending.prompt));
    let code = ending.code?;
    if code == 0 {
        let answer = uncoloured(ending.last_message.unwrap_or_default());
        let whole =
            [last_lines(&answer, ending.prompt), out, err].into_iter().find(|lines| !lines.is_empty())?;
        let belongs = |line: &&str| is_notice(line, false) || reset::stated(line, &(ending.now)()).is_some();
        let only_a_notice =
            whole.len() < LAST_LINES && is_notice(whole.first()?, false) && whole.iter().all(belongs);
        return only_a_notice.then(|| CliError::new(whole.join(" ")));
    }
    let notice = [&err, &out].into_iter().find_map(|lines| {
        let at = lines.iter().position(|line| is_notice(line, true))?;
        Some(CliError::new(lines[at..].join(" ")))
    });
    notice.or_else(|| {
        let words = if err.is_empty() { out } else { err }.join(" ");
        let text =
            if words.is_empty() { format!("exit code {code}") } else { format!("exit code {code}: {words}") };
        Some(CliError { kind: Some(FailureKind::Unknown), ..CliError::new(text) })
    })
}

/// The last lines that say something, less those that repeat the prompt.
fn last_lines<'a>(text: &'a str, prompt: &str) -> Vec<&'a str> {
    let lines = text.lines().rev().map(trim).filter(|line| !line.is_empty()).take(LAST_LINES);
    let mut lines: Vec<_> =
        lines.filter(|line| !prompt.lines().any(|echoed| trim(echoed) == *line)).collect();
    lines.reverse();
    lines
}
