//! YAML to a document.

use std::fmt;
use std::path::Path;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::{Location, MessageFormatter, Options, Spanned, UserMessageFormatter};

use super::{Content, Document, Node, Source};
use crate::format::problem::Problem;

impl<'a> Document<'a> {
    /// `text` is the part of the file that begins on `first_line`. Blank text is a null.
    pub fn yaml(path: &'a Path, text: &'a str, first_line: usize) -> Result<Self, Problem> {
        let source = Source::part(path, text, first_line);
        let mut options = Options::default();
        options.strict_booleans = true;
        options.with_snippet = false;
        let content = serde_saphyr::from_str_with_options(source.text, options).map_err(|error| {
            source.error(
                error.location().map_or(first_line, |at| first_line + line(at) - 1),
                format!("not valid YAML: {}", UserMessageFormatter.format_message(&error)),
                "write each `key: value` once, indent with spaces, and quote text that holds `: ` or starts with a symbol",
            )
        })?;
        let mut root = Node { line: 1, content };
        place(&mut root, first_line);
        Self::new(source, root)
    }
}

/// Counted from 1, within the text that was parsed.
fn line(location: Location) -> usize {
    (location.line() as usize).max(1)
}

/// Turns lines of the text, which begins on `first_line`, into lines of the file.
fn place(node: &mut Node, first_line: usize) {
    node.line = first_line + node.line - 1;
    match &mut node.content {
        Content::Scalar(_) => {}
        Content::List(items) => items.iter_mut().for_each(|item| place(item, first_line)),
        Content::Map(members) => members.iter_mut().for_each(|(_, member)| place(member, first_line)),
    }
}

impl<'de> Deserialize<'de> for Content {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyYaml)
    }
}

struct AnyYaml;

impl<'de> Visitor<'de> for AnyYaml {
    type Value = Content;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a plain value, a list, or keys and values")
    }

    fn visit_unit<E>(self) -> Result<Content, E> {
        Ok(Content::Scalar(Value::Null))
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Content, E> {
        Ok(Content::Scalar(flag.into()))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Content, E> {
        Ok(Content::Scalar(number.into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Content, E> {
        Ok(Content::Scalar(number.into()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Content, E> {
        Ok(Content::Scalar(number.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Content, E> {
        Ok(Content::Scalar(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Content, A::Error> {
        let node = |item: Spanned<Content>| Node { line: line(item.referenced), content: item.value };
        let items = std::iter::from_fn(|| items.next_element().map(|it| it.map(node)).transpose());
        items.collect::<Result<_, _>>().map(Content::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Content, A::Error> {
        let node =
            |(key, content): (Spanned<String>, _)| (key.value, Node { line: line(key.referenced), content });
        let members = std::iter::from_fn(|| members.next_entry().map(|it| it.map(node)).transpose());
        members.collect::<Result<_, _>>().map(Content::Map)
    }
}
