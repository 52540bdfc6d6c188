//! The changed lines of one file, numbered and coloured.

use std::ops::Range;

use anyhow::Result;

use super::node::{Element, Node, el};
use super::patch::{self, Line};
use crate::format::tree::Oid;
use crate::git::{DiffStyle, Git};
use crate::proof::{Source, Token};

/// The two trees that are compared.
pub struct Span {
    pub from: Oid,
    pub to: Oid,
}

impl Span {
    pub fn left_out(&self, what: &str) -> Element {
        let command = el("code").with(format!("git diff {} {}", self.from.short(), self.to.short()));
        el("p.quiet").with(format!("{what} is left out. For all of it, run ")).with(command)
    }
}

/// `old` and `new` are the file's names. Also returns how many bytes of patch were drawn.
pub fn draw(git: &dyn Git, span: &Span, old: &str, new: &str, most_bytes: usize) -> Result<(Element, usize)> {
    let alone = git.overlay(&span.from, &span.to, &[old.to_owned(), new.to_owned()])?;
    let patch = git.diff(&span.from, &alone, DiffStyle::Patch, most_bytes)?;
    let (before, after) = (Colours::read(git, &span.from, old), Colours::read(git, &span.to, new));
    let rows = patch::lines(&patch).into_iter().map(|line| match line {
        Line::Remark(words) => el("div.hunk").with(words),
        Line::Code { old, new, text } => {
            let (class, sign, colours) = match (old, new) {
                (None, _) => ("added", "+", &after),
                (_, None) => ("removed", "-", &before),
                _ => ("", " ", &after),
            };
            let number = new.or(old).unwrap_or_default();
            let gutter = |number: Option<usize>| {
                el("span.number").set("data-number", number.map(|it| it.to_string()).unwrap_or_default())
            };
            let code = el("code").set("data-sign", sign).all(colours.paint(number, text));
            el("div.line")
                .class(class)
                .set("data-line", number)
                .with(gutter(old))
                .with(gutter(new))
                .with(code)
        }
    });
    // The patch is cut at a character boundary, so a cut patch can be a few bytes short of the limit.
    let cut = (patch.len() + 4 > most_bytes).then(|| span.left_out("The rest"));
    Ok((el("div.diff").set("data-path", new).all(rows).all(cut), patch.len()))
}

/// The tokens of a whole file, since a hunk may begin inside a string or a comment.
#[derive(Default)]
struct Colours {
    line_starts: Vec<usize>,
    tokens: Vec<(Range<usize>, Token)>,
}

impl Colours {
    fn read(git: &dyn Git, tree: &Oid, path: &str) -> Self {
        let text = git.read_text(tree, path).ok().flatten();
        let Some(source) = text.and_then(|text| Source::parse(path, &text)) else { return Self::default() };
        let line_starts =
            [0].into_iter().chain(source.text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Self { line_starts, tokens: source.tokens() }
    }

    fn paint(&self, number: usize, text: &str) -> Vec<Node> {
        let Some(&start) = self.line_starts.get(number.wrapping_sub(1)) else { return vec![text.into()] };
        let first = self.tokens.partition_point(|(range, _)| range.end <= start);
        let (mut nodes, mut done) = (Vec::new(), 0);
        for (range, token) in
            self.tokens[first..].iter().take_while(|(range, _)| range.start < start + text.len())
        {
            let (from, to) = (range.start.saturating_sub(start), (range.end - start).min(text.len()));
            if let Some((plain, coloured)) = text.get(done..from).zip(text.get(from..to)) {
                nodes.extend([plain.into(), el("span").class(token.into()).with(coloured).into()]);
                done = to;
            }
        }
        nodes.push(text[done..].into());
        nodes
    }
}
