//! TOML to a document.

use std::path::Path;

use toml::de::{DeTable, DeValue};

use super::{Content, Document, Node, Source};
use crate::format::problem::Problem;

impl<'a> Document<'a> {
    pub fn toml(path: &'a Path, bytes: &'a [u8]) -> Result<Self, Problem> {
        let source = Source::decode(path, bytes)?;
        let table = DeTable::parse(source.text).map_err(|error| {
            source.error(
                source.line_at(error.span().map_or(0, |span| span.start)),
                format!("not valid TOML: {}", error.message()),
                "write each setting once, as `key = value`, with text in straight quotes",
            )
        })?;
        let root = node(&DeValue::Table(table.into_inner()), 0, &source)?;
        Self::new(source, root)
    }
}

fn node(value: &DeValue, offset: usize, source: &Source) -> Result<Node, Problem> {
    let line = source.line_at(offset);
    let number = |number: Option<serde_json::Number>| {
        let unreadable =
            || source.error(line, "this number cannot be read", "write a plain number, such as 10");
        number.map(|number| Content::Scalar(number.into())).ok_or_else(unreadable)
    };
    let content = match value {
        DeValue::String(text) => Content::Scalar(text.as_ref().into()),
        DeValue::Boolean(flag) => Content::Scalar((*flag).into()),
        DeValue::Datetime(time) => Content::Scalar(time.to_string().into()),
        DeValue::Integer(whole) => {
            number(i64::from_str_radix(whole.as_str(), whole.radix()).ok().map(Into::into))?
        }
        DeValue::Float(float) => number(float.as_str().parse().ok().and_then(serde_json::Number::from_f64))?,
        DeValue::Array(items) => {
            let items = items.iter().map(|item| node(item.get_ref(), item.span().start, source));
            Content::List(items.collect::<Result<_, _>>()?)
        }
        DeValue::Table(members) => {
            let members = members.iter().map(|(key, member)| {
                Ok((key.get_ref().to_string(), node(member.get_ref(), key.span().start, source)?))
            });
            Content::Map(members.collect::<Result<_, _>>()?)
        }
    };
    Ok(Node { line, content })
}
