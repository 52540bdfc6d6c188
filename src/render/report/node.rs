//! An HTML document as a tree. Tags and attribute names are literals, so no other content can become markup.
//!
//! The report writes the tree as HTML. The page gets it as JSON, and builds it element by element.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Write};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;

use crate::format::text;

#[derive(Debug, Clone, Serialize)]
#[serde(untagged)]
pub enum Node {
    Text(String),
    Element(Element),
}

#[derive(Debug, Clone, Serialize)]
pub struct Element {
    pub tag: &'static str,
    pub attributes: BTreeMap<&'static str, String>,
    pub children: Vec<Node>,
}

/// An element, from a tag and its classes: `p.hint.small`.
pub fn el(selector: &'static str) -> Element {
    let mut names = selector.split('.');
    let tag = names.next().unwrap_or_default();
    names.fold(Element { tag, attributes: BTreeMap::new(), children: Vec::new() }, Element::class)
}

/// A titled part of a loop's story.
pub fn section(id: &'static str, title: &str, aside: impl Into<Node>) -> Element {
    let heading = el("header").with(el("h2").with(title)).with(el("span.aside").with(aside));
    el("section.card").set("id", id).with(heading)
}

/// An element that the page fills from `route` once it is in view, and leaves alone afterwards.
pub fn on_demand(route: &str, parameters: &[(&str, &str)]) -> Element {
    let encoded =
        |(name, value): &(&str, &str)| format!("{name}={}", utf8_percent_encode(value, NON_ALPHANUMERIC));
    let address = format!("{route}?{}", parameters.iter().map(encoded).collect::<Vec<_>>().join("&"));
    el("div").key(&address).set("data-own", "").set("data-load", address)
}

/// Renders one of Superloop's own messages, with text in backticks as code.
pub fn sentence(words: &str) -> impl Iterator<Item = Node> {
    let paired = words.matches('`').count().is_multiple_of(2);
    let parts = words.split(move |c| paired && c == '`').enumerate();
    parts.map(|(index, part)| if index % 2 == 1 { el("code").with(part).into() } else { part.into() })
}

impl Element {
    pub fn set(mut self, name: &'static str, value: impl Display) -> Self {
        self.attributes.insert(name, value.to_string());
        self
    }

    pub fn set_if(self, wanted: bool, name: &'static str, value: &'static str) -> Self {
        if wanted { self.set(name, value) } else { self }
    }

    pub fn class(mut self, name: &'static str) -> Self {
        let classes = self.attributes.entry("class").or_default();
        *classes = format!("{classes} {name}").trim().to_owned();
        self
    }

    /// Identifies the element among its siblings, so that the page keeps its focus and state when they change.
    pub fn key(self, key: impl Display) -> Self {
        self.set("data-key", key)
    }

    pub fn with(self, child: impl Into<Node>) -> Self {
        self.all([child])
    }

    pub fn all(mut self, children: impl IntoIterator<Item = impl Into<Node>>) -> Self {
        self.children.extend(children.into_iter().map(Into::into));
        self
    }
}

impl From<Element> for Node {
    fn from(element: Element) -> Self {
        Self::Element(element)
    }
}

impl<T: AsRef<str>> From<T> for Node {
    fn from(words: T) -> Self {
        Self::Text(text::printable(words.as_ref()))
    }
}

/// Writes the element as HTML.
impl Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{}", self.tag)?;
        self.attributes.iter().try_for_each(|(name, value)| write!(f, " {name}=\"{}\"", Escaped(value)))?;
        f.write_char('>')?;
        self.children.iter().try_for_each(|child| match child {
            Node::Text(words) => Escaped(words).fmt(f),
            Node::Element(element) => element.fmt(f),
        })?;
        if ["input", "br", "hr"].contains(&self.tag) { Ok(()) } else { write!(f, "</{}>", self.tag) }
    }
}

struct Escaped<'a>(&'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            '&' => f.write_str("&amp;"),
            '<' => f.write_str("&lt;"),
            '>' => f.write_str("&gt;"),
            '"' => f.write_str("&quot;"),
            _ => f.write_char(c),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_leave_its_element_or_attribute() {
        let html = el("p.a.b").set("title", "\" onclick=\"x").with("</p><b>&\u{1b}").to_string();
        assert_eq!(html, r#"<p class="a b" title="&quot; onclick=&quot;x">&lt;/p&gt;&lt;b&gt;&amp;</p>"#);
    }

    #[test]
    fn only_paired_backticks_mark_code() {
        assert_eq!(el("p").all(sentence("run `a`.")).to_string(), "<p>run <code>a</code>.</p>");
        assert_eq!(el("p").all(sentence("a ` b")).to_string(), "<p>a ` b</p>");
    }
}
