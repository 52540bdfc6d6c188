//! Markdown as elements. HTML in it stays text, and an image becomes its description, so nothing runs or loads.

use pulldown_cmark::{Event, Options, Parser, Tag};

use super::node::{Element, Node, el};
use crate::format::text;

/// Deeper nesting is flattened, since every reader of the tree recurses.
const DEEPEST: usize = 24;

pub fn draw(source: &str) -> Element {
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let source = text::uncoloured(source);
    let (mut open, mut flattened) = (vec![el("div.prose")], 0);
    for event in Parser::new_ext(&source, options) {
        let node: Node = match event {
            Event::Start(_) if open.len() > DEEPEST => {
                flattened += 1;
                continue;
            }
            Event::Start(tag) => {
                open.push(element(tag));
                continue;
            }
            Event::End(_) if flattened > 0 => {
                flattened -= 1;
                " ".into()
            }
            Event::End(_) => match open.pop() {
                Some(closed) => closed.into(),
                None => break,
            },
            Event::Text(words) | Event::Html(words) | Event::InlineHtml(words) => words.into(),
            Event::Code(code) => el("code").with(code).into(),
            Event::SoftBreak => "\n".into(),
            Event::HardBreak => el("br").into(),
            Event::Rule => el("hr").into(),
            Event::TaskListMarker(done) => if done { "☑ " } else { "☐ " }.into(),
            _ => continue,
        };
        if let Some(parent) = open.last_mut() {
            parent.children.push(node);
        }
    }
    open.pop().unwrap_or_else(|| el("div.prose"))
}

fn element(tag: Tag<'_>) -> Element {
    match tag {
        Tag::Paragraph => el("p"),
        // The page's own headings rank above these.
        Tag::Heading { level, .. } => el(["h4", "h5", "h6"][(level as usize).min(3) - 1]),
        Tag::BlockQuote(_) => el("blockquote"),
        Tag::CodeBlock(_) | Tag::HtmlBlock => el("pre"),
        Tag::List(Some(start)) => el("ol").set("start", start),
        Tag::List(None) => el("ul"),
        Tag::Item => el("li"),
        Tag::Table(_) => el("table"),
        Tag::TableHead => el("tr.head"),
        Tag::TableRow => el("tr"),
        Tag::TableCell => el("td"),
        Tag::Emphasis => el("em"),
        Tag::Strong => el("strong"),
        Tag::Strikethrough => el("del"),
        Tag::Link { dest_url, .. } if dest_url.starts_with("https://") || dest_url.starts_with("http://") => {
            el("a")
                .set("href", &dest_url)
                .set("title", &dest_url)
                .set("rel", "noreferrer")
                .set("target", "_blank")
        }
        Tag::Image { .. } => el("span.quiet").with("Image: "),
        _ => el("span"),
    }
}

#[cfg(test)]
mod tests {
    use super::draw;

    #[test]
    fn nothing_in_it_runs_or_loads() {
        let html =
            draw("# A\n\n<script>x</script>\n\n![b](https://e.com/i) [c](javascript:x) <b onclick=x>**d**")
                .to_string();
        let wanted = "<div class=\"prose\"><h4>A</h4><pre>&lt;script&gt;x&lt;/script&gt;\n</pre><p><span class=\"quiet\">Image: b</span> \
                      <span>c</span> &lt;b onclick=x&gt;<strong>d</strong></p></div>";
        assert_eq!(html, wanted);
    }

    #[test]
    fn deep_nesting_keeps_its_words() {
        let html = draw(&format!("{} deep", ">".repeat(20_000))).to_string();
        assert!(html.contains("deep") && html.matches("<blockquote>").count() <= 24);
    }
}
