//! JSON as people write it: with comments, trailing commas, a byte-order mark or CRLF.

use std::path::Path;

use jsonc_parser::common::Ranged;
use jsonc_parser::errors::ParseErrorKind;
use jsonc_parser::{CollectOptions, ParseOptions, ast, parse_to_ast};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::problem::{Checked, Problem};
use super::schema::{Content, Document, Node, Source};

const SYNTAX: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// Reads a file and checks it against the schema of `T`.
pub fn read<T: DeserializeOwned + JsonSchema>(path: &Path, bytes: &[u8]) -> Checked<T> {
    document(path, bytes)?.read()
}

/// The file's value and lines, not yet checked against a schema.
pub fn document<'a>(path: &'a Path, bytes: &'a [u8]) -> Result<Document<'a>, Problem> {
    let source = Source::decode(path, bytes)?;
    let parsed = parse_to_ast(source.text, &CollectOptions::default(), &SYNTAX).map_err(|error| {
        let message = format!("not valid JSON: {}", error.kind().to_string().to_lowercase());
        source.error(source.line_at(error.range().start), message, syntax_hint(error.kind()))
    })?;
    let Some(value) = parsed.value else {
        return Err(source.error(1, "the file is empty", "write a JSON object, from `{` to `}`"));
    };
    let root = node(value, &source)?;
    Document::new(source, root)
}

fn node(value: ast::Value, source: &Source) -> Result<Node, Problem> {
    let line = source.line_at(value.start());
    let content = match value {
        ast::Value::NullKeyword(_) => Content::Scalar(Value::Null),
        ast::Value::BooleanLit(flag) => Content::Scalar(flag.value.into()),
        ast::Value::StringLit(text) => Content::Scalar(text.value.into()),
        ast::Value::NumberLit(number) => {
            Content::Scalar(Value::Number(number.value.parse().map_err(|_| {
                source.error(line, "this number cannot be read", "write a plain number, such as 10 or 0.5")
            })?))
        }
        ast::Value::Array(list) => {
            Content::List(list.elements.into_iter().map(|item| node(item, source)).collect::<Result<_, _>>()?)
        }
        ast::Value::Object(object) => {
            let members = object.properties.into_iter().map(|member| {
                let line = source.line_at(member.range.start);
                Ok((member.name.into_string(), Node { line, ..node(member.value, source)? }))
            });
            Content::Map(members.collect::<Result<_, _>>()?)
        }
    };
    Ok(Node { line, content })
}

fn syntax_hint(kind: &ParseErrorKind) -> &'static str {
    use ParseErrorKind::*;
    match kind {
        ExpectedComma => "put a comma between one value and the next",
        ExpectedColonAfterObjectKey | ExpectedObjectValue => r#"write each setting as "key": value"#,
        UnterminatedObject => "close it with `}`",
        UnterminatedArray => "close it with `]`",
        UnterminatedCommentBlock => "close it with `*/`",
        NestingDepthExceeded => "nest the values less deeply",
        String(_) => r#"close the text on the same line; inside it, write \\ for \ and \" for ""#,
        MultipleRootJsonValues => "the file holds one value; look for a `}` too many, or a `{` too few",
        UnexpectedCloseBrace | UnexpectedCloseBracket | UnexpectedColon | UnexpectedComma => {
            "look for a missing value, or for brackets that do not pair up"
        }
        _ => "keys and text go in straight double quotes; true, false, null and plain numbers go without",
    }
}
