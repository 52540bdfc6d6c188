//! Text for terminals: tables that fit, and colour only where it is wanted.

pub mod board;
pub mod digest;

use jiff::SignedDuration;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::format::text;

#[derive(Debug, Clone, Copy)]
pub struct Screen {
    pub width: usize,
    pub colour: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Tone {
    Plain,
    Quiet,
    Good,
    Busy,
    Urgent,
}

impl Screen {
    fn paint(self, words: &str, tone: Tone) -> String {
        let code = match tone {
            Tone::Quiet if self.colour => "2",
            Tone::Good if self.colour => "32",
            Tone::Busy if self.colour => "36",
            Tone::Urgent if self.colour => "1;33",
            _ => return words.to_owned(),
        };
        format!("\x1b[{code}m{words}\x1b[0m")
    }

    /// Lines that fit after `indent` spaces. A word that is too long stays whole, so that a path can be copied.
    fn wrap(self, words: &str, indent: usize) -> Vec<String> {
        let mut lines: Vec<String> = Vec::new();
        for word in text::one_line(words).split_whitespace() {
            match lines.last_mut() {
                Some(line) if line.width() + 1 + word.width() <= self.width => *line += &format!(" {word}"),
                _ => lines.push(format!("{:indent$}{word}", "")),
            }
        }
        lines
    }

    /// The lines that fit in `height` rows, and one that counts the rest. A long path takes several rows.
    pub fn clip(self, mut lines: Vec<String>, height: usize) -> Vec<String> {
        let mut rows = 0;
        let overflow = lines.iter().position(|line| {
            rows += text::uncoloured(line).width().div_ceil(self.width).max(1);
            rows + 2 > height
        });
        if let Some(first) = overflow {
            let hidden = lines.split_off(first).len();
            lines.push(format!("… {hidden} more lines"));
        }
        lines
    }
}

/// Exactly `width` columns, padded or cut.
fn fit(cell: &str, width: usize) -> String {
    let mut kept = cell.to_owned();
    if cell.width() > width {
        let mut used = 0;
        let leaves_room = |c: &char| {
            used += c.width().unwrap_or(0);
            used < width
        };
        kept = cell.chars().take_while(leaves_room).chain(['…']).collect();
    }
    format!("{kept}{}", " ".repeat(width.saturating_sub(kept.width())))
}

fn widths<const N: usize>(rows: &[[String; N]]) -> [usize; N] {
    std::array::from_fn(|n| rows.iter().map(|row| row[n].width()).max().unwrap_or(0))
}

/// Each column as wide as its widest cell.
pub fn columns<const N: usize>(rows: &[[String; N]]) -> String {
    let rows: Vec<_> = rows.iter().map(|row| row.each_ref().map(|cell| text::one_line(cell))).collect();
    let widths = widths(&rows);
    let line = |row: &[String; N]| {
        let cells: String = row.iter().zip(widths).map(|(cell, width)| fit(cell, width + 2)).collect();
        cells.trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

/// "45s", "12m", "3h05m", "2d4h".
pub fn span(duration: SignedDuration) -> String {
    match duration.as_secs().max(0) {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..86_400 => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
        seconds => format!("{}d{}h", seconds / 86_400, seconds / 3600 % 24),
    }
}
