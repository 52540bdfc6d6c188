//! Markdown line by line: which lines are prose, code or comment, and where the headings and fences are.
//!
//! The Markdown parser decides only which lines are code or comment. The rest is read from the lines themselves,
//! because the parser does not see a list in common typos (`-[ ]`, a list straight after a tag).

use std::collections::HashSet;
use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Parser, Tag, TagEnd};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Prose,
    Fenced,
    Indented,
    Comment,
}

#[derive(Debug, Clone, Copy)]
pub struct Line<'a> {
    /// Counted from 1.
    pub number: usize,
    /// Where `text` starts in the file.
    pub start: usize,
    /// Without the line end or a byte-order mark.
    pub text: &'a str,
    pub end: &'a str,
    pub kind: Kind,
    /// The level of the heading that starts here.
    pub heading: Option<usize>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fence {
    /// The line of the opening fence.
    pub line: usize,
    /// In lower case; empty if none is named.
    pub language: String,
    pub code: String,
}

/// A fence or comment that never ends.
pub struct Unclosed {
    pub what: &'static str,
    /// Indices into the document's lines.
    pub lines: Range<usize>,
}

pub struct Document<'a> {
    pub lines: Vec<Line<'a>>,
    pub fences: Vec<Fence>,
    pub unclosed: Vec<Unclosed>,
    /// The offsets at which a link opens.
    pub links: HashSet<usize>,
}

impl<'a> Document<'a> {
    pub fn new(text: &'a str) -> Self {
        let body = text.trim_start_matches('\u{feff}');
        let bom = text.len() - body.len();
        let mut document =
            Self { lines: split(body, bom), fences: vec![], unclosed: vec![], links: HashSet::new() };
        // The fence being read, and where its code ends so far.
        let mut open: Option<(Fence, usize)> = None;
        for (event, range) in Parser::new(body).into_offset_iter() {
            let range = range.start + bom..range.end + bom;
            let source = &text[range.clone()];
            match event {
                Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)) => document.hide(range, Kind::Indented),
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) => {
                    let language = info.split([' ', ',']).next().unwrap_or_default().to_lowercase();
                    let line = document.index_at(range.start) + 1;
                    let opening = range.start + source.find('\n').unwrap_or(source.len());
                    open = Some((Fence { line, language, code: String::new() }, opening));
                    document.hide(range, Kind::Fenced);
                }
                Event::Text(code) => {
                    if let Some((fence, end)) = &mut open {
                        fence.code.push_str(&code);
                        *end = range.end;
                    }
                }
                Event::End(TagEnd::CodeBlock) => {
                    if let Some((fence, end)) = open.take() {
                        if !text.get(end..range.end).is_some_and(|rest| rest.contains(['`', '~'])) {
                            document.leave_open("code fence", range);
                        }
                        document.fences.push(fence);
                    }
                }
                Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => {
                    document.hide_html(source, range.start)
                }
                Event::Start(Tag::Heading { level, .. }) => {
                    let index = document.index_at(range.start);
                    if let Some(line) = document.lines.get_mut(index) {
                        line.heading = Some(level as usize);
                    }
                }
                Event::Start(Tag::Link { link_type: LinkType::Inline | LinkType::Reference, .. }) => {
                    document.links.insert(range.start);
                }
                _ => {}
            }
        }
        document
    }

    fn index_at(&self, offset: usize) -> usize {
        self.lines.partition_point(|line| line.start <= offset).saturating_sub(1)
    }

    fn lines_of(&self, bytes: &Range<usize>) -> Range<usize> {
        self.index_at(bytes.start)..self.index_at(bytes.end.saturating_sub(1).max(bytes.start)) + 1
    }

    /// Hides the lines whose content starts within `bytes`.
    fn hide(&mut self, bytes: Range<usize>, kind: Kind) {
        let lines = self.lines_of(&bytes);
        for line in self.lines.get_mut(lines).unwrap_or_default() {
            // Only the ends are looked at, so that many comments on one line stay cheap.
            let before = line.text.get(..bytes.start.saturating_sub(line.start)).unwrap_or_default();
            let opens_line = before.trim_end_matches([' ', '\t', '>']).is_empty();
            let reached = || line.start + line.text.len() - line.text.trim_start().len() < bytes.end;
            if (opens_line || kind == Kind::Indented) && reached() {
                line.kind = kind;
            }
        }
    }

    fn leave_open(&mut self, what: &'static str, bytes: Range<usize>) {
        self.unclosed.push(Unclosed { what, lines: self.lines_of(&bytes) });
    }

    fn hide_html(&mut self, html: &str, offset: usize) {
        let forms =
            [("<!--", "-->", "comment", Kind::Comment), ("<pre>", "</pre>", "<pre> block", Kind::Fenced)];
        for (opening, closing, what, kind) in forms {
            let mut from = 0;
            while let Some(start) = html[from..].find(opening).map(|at| from + at) {
                let end = html[start..].find(closing).map(|at| start + at + closing.len());
                from = end.unwrap_or(html.len());
                self.hide(offset + start..offset + from, kind);
                if end.is_none() {
                    self.leave_open(what, offset + start..offset + from);
                }
            }
        }
    }
}

fn split(body: &str, mut start: usize) -> Vec<Line<'_>> {
    let lines = body.split_inclusive('\n').zip(1..).map(|(whole, number)| {
        let (text, end) = whole.split_at(whole.trim_end_matches(['\r', '\n']).len());
        let line = Line { number, start, text, end, kind: Kind::Prose, heading: None };
        start += whole.len();
        line
    });
    lines.collect()
}

/// A line taken apart into the marks that open it and its content.
#[derive(Debug, Clone, Copy, Default)]
pub struct Opening<'a> {
    /// The width of the white space at the very start.
    pub margin: usize,
    pub quotes: usize,
    /// The column of the first thing after white space and quote marks.
    pub column: usize,
    pub is_item: bool,
    /// The number of a numbered item.
    pub number: Option<u32>,
    /// The count of `#` marks.
    pub hashes: usize,
    pub content: &'a str,
}

impl<'a> Opening<'a> {
    pub fn of(line: &'a str) -> Self {
        let is_margin = |c: char| c.is_whitespace() || c == '\u{feff}';
        let unquote = |text: &'a str| text.trim_start_matches(|c| is_margin(c) || c == '>');
        let width = |rest: &str| {
            let step = |column, c| if c == '\t' { column / 4 * 4 + 4 } else { column + 1 };
            line[..line.len() - rest.len()].chars().fold(0, step)
        };
        let mut content = unquote(line);
        let mut opening = Self {
            margin: width(line.trim_start_matches(is_margin)),
            quotes: line[..line.len() - content.len()].matches('>').count(),
            column: width(content),
            ..Self::default()
        };
        while let Some((number, rest)) = list_marker(content) {
            (opening.is_item, opening.number, content) = (true, number, unquote(rest));
        }
        let title = content.trim_start_matches('#');
        if (1..=6).contains(&(content.len() - title.len())) && ends_marker(title) {
            (opening.hashes, content) = (content.len() - title.len(), title.trim_start());
        }
        Self { content, ..opening }
    }

    /// Whether this line is indented under the list item `parent`. One stray space is no indent.
    pub fn is_under(&self, parent: &Self) -> bool {
        let column = if self.quotes > parent.quotes { self.margin } else { self.column };
        self.quotes >= parent.quotes && column >= parent.column + 2
    }
}

fn list_marker(text: &str) -> Option<(Option<u32>, &str)> {
    let after_digits = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let (number, rest) = match &text[..text.len() - after_digits.len()] {
        "" => (None, text.strip_prefix(['-', '*', '+'])?),
        digits => (Some(digits.parse().ok()?), after_digits.strip_prefix(['.', ')'])?),
    };
    ends_marker(rest).then_some((number, rest))
}

fn ends_marker(rest: &str) -> bool {
    rest.chars().next().is_none_or(|c| c.is_whitespace() || c == '[')
}
