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
        let yaml = serde_saphyr::from_str_with_options(source.text, options).map_err(|error| {
            source.error(
                error.location().map_or(first_line, |location| line(location, &source)),
                format!("not valid YAML: {}", UserMessageFormatter.format_message(&error)),
                "write each `key: value` once, indent with spaces, and quote text that holds `: ` or starts with a symbol",
            )
        })?;
        let root = node(yaml, first_line, &source);
        Self::new(source, root)
    }
}

fn line(location: Location, source: &Source) -> usize {
    source.first_line + (location.line() as usize).saturating_sub(1)
}

fn node(yaml: Yaml, at: usize, source: &Source) -> Node {
    let content = match yaml {
        Yaml::Scalar(value) => Content::Scalar(value),
        Yaml::List(items) => Content::List(
            items.into_iter().map(|item| node(item.value, line(item.referenced, source), source)).collect(),
        ),
        Yaml::Map(members) => {
            let members = members.into_iter();
            Content::Map(
                members
                    .map(|(key, member)| (key.value, node(member, line(key.referenced, source), source)))
                    .collect(),
            )
        }
    };
    Node { line: at, content }
}

enum Yaml {
    Scalar(Value),
    List(Vec<Spanned<Yaml>>),
    Map(Vec<(Spanned<String>, Yaml)>),
}

impl<'de> Deserialize<'de> for Yaml {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyYaml)
    }
}

struct AnyYaml;

impl<'de> Visitor<'de> for AnyYaml {
    type Value = Yaml;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a plain value, a list, or keys and values")
    }

    fn visit_unit<E>(self) -> Result<Yaml, E> {
        Ok(Yaml::Scalar(Value::Null))
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Yaml, E> {
        Ok(Yaml::Scalar(flag.into()))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Yaml, E> {
        Ok(Yaml::Scalar(number.into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Yaml, E> {
        Ok(Yaml::Scalar(number.into()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Yaml, E> {
        Ok(Yaml::Scalar(number.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Yaml, E> {
        Ok(Yaml::Scalar(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Yaml, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Yaml::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Yaml, A::Error> {
        std::iter::from_fn(|| members.next_entry().transpose()).collect::<Result<_, _>>().map(Yaml::Map)
    }
}
