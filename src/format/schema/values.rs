//! The validator's findings, in plain words. No message repeats a value, since one may be a secret.

use jsonschema::error::ValidationErrorKind as Kind;
use jsonschema::{ValidationError, Validator};
use serde_json::Value;

use super::document::segments;
use super::shape::Shape;
use super::{Document, formats, near_miss};
use crate::format::problem::Problem;
use crate::format::text;

pub fn problems(document: &Document, validator: &Validator, root: &Shape) -> Vec<Problem> {
    let mut problems = Vec::new();
    for error in validator.iter_errors(&document.value) {
        explain(&error, document, root, &mut problems);
    }
    problems.dedup();
    problems
}

fn explain(error: &ValidationError, document: &Document, root: &Shape, problems: &mut Vec<Problem>) {
    if let Some(errors) = intended_branch(error) {
        return errors.iter().for_each(|error| explain(error, document, root, problems));
    }
    let at = error.instance_path().as_str();
    let shape = segments(at).try_fold(root.clone(), |shape, segment| shape.step(&segment));
    let shape = shape.unwrap_or_else(|| Shape::root(&Value::Null));
    let must = |rule: String| (format!("must {rule}"), advice("change it", Some(&shape)));
    let (fault, hint) = match error.kind() {
        kind if is_mismatch(kind) || matches!(kind, Kind::AnyOf { .. } | Kind::OneOfNotValid { .. }) => {
            (format!("must be {}", expected(&shape)), mismatch_hint(error.instance(), &shape))
        }
        Kind::Required { property } => {
            let key = property.as_str().unwrap_or_default();
            (format!("lacks `{key}`"), advice("add it", shape.member(key).as_ref()))
        }
        Kind::Minimum { limit } => must(format!("be at least {limit}")),
        Kind::Maximum { limit } => must(format!("be at most {limit}")),
        Kind::ExclusiveMinimum { limit } => must(format!("be more than {limit}")),
        Kind::ExclusiveMaximum { limit } => must(format!("be less than {limit}")),
        Kind::MinLength { limit: 1 } | Kind::MinItems { limit: 1 } => must("not be empty".into()),
        Kind::MinItems { limit } => must(format!("have at least {limit} entries")),
        Kind::MaxItems { limit } => must(format!("have at most {limit} entries")),
        Kind::UniqueItems => ("holds the same entry twice".into(), "remove one of them".into()),
        Kind::Format { format } if let Some(format) = formats::named(format) => {
            (format.fault.into(), format.hint.into())
        }
        _ => (format!("is not allowed: {}", error.masked()), advice("change it", Some(&shape))),
    };
    problems.push(document.fault(at, &fault, hint));
}

fn is_mismatch(kind: &Kind) -> bool {
    matches!(kind, Kind::Type { .. } | Kind::Enum { .. } | Kind::Constant { .. })
}

/// Where a value may take several forms: the errors of the form that it comes closest to.
fn intended_branch<'e>(error: &'e ValidationError) -> Option<&'e [ValidationError<'static>]> {
    let (Kind::AnyOf { context } | Kind::OneOfNotValid { context }) = error.kind() else { return None };
    let another_form = |inner: &ValidationError| {
        is_mismatch(inner.kind()) && inner.instance_path().as_str() == error.instance_path().as_str()
    };
    let fitting = context.iter().filter(|errors| !errors.is_empty() && !errors.iter().any(another_form));
    fitting.min_by_key(|errors| errors.len()).map(Vec::as_slice)
}

fn expected(shape: &Shape) -> String {
    let choices = shape.choices().filter(|choice| !choice.is_null());
    let choices =
        choices.map(|choice| choice.as_str().map_or_else(|| choice.to_string(), |word| format!("`{word}`")));
    let types = shape.types().filter_map(|name| match name {
        "string" => Some("text"),
        "integer" => Some("a whole number"),
        "number" => Some("a number"),
        "boolean" => Some("true or false"),
        "array" => Some("a list"),
        "object" => Some("a set of keys and values"),
        _ => None,
    });
    let forms: Vec<_> = choices.chain(types.map(str::to_owned)).collect();
    match forms.as_slice() {
        [] => "something else".to_owned(),
        [only] => only.clone(),
        [others @ .., last] => format!("{} or {last}", others.join(", ")),
    }
}

fn mismatch_hint(found: &Value, shape: &Shape) -> String {
    let takes = |wanted| shape.types().any(|name| name == wanted);
    let unquoted_fits = |text: &str| match text.parse() {
        Ok(Value::Bool(_)) => takes("boolean"),
        Ok(Value::Number(number)) => takes("number") || takes("integer") && !number.is_f64(),
        _ => false,
    };
    match found {
        Value::String(word)
            if let Some(meant) = near_miss(word, shape.choices().filter_map(Value::as_str)) =>
        {
            format!("did you mean `{meant}`?")
        }
        Value::String(text) if unquoted_fits(text) => "take the quotes off".to_owned(),
        Value::Bool(_) | Value::Number(_) if takes("string") => "put it in quotes".to_owned(),
        Value::Object(_) if takes("string") => {
            "if it is text with a colon in it, put it in quotes".to_owned()
        }
        Value::Object(_) => advice("change it", Some(shape)),
        _ if shape.keys().next().is_some() => {
            let keys: Vec<_> = shape.keys().take(5).collect();
            advice(&format!("give it keys such as {}", keys.join(", ")), Some(shape))
        }
        Value::String(_) if takes("array") => advice("write it as [\"one\", \"two\"]", Some(shape)),
        _ => advice("change it", Some(shape)),
    }
}

/// What to do, and then what the key is for.
fn advice(action: &str, shape: Option<&Shape>) -> String {
    match shape.and_then(Shape::description) {
        Some(meaning) => format!("{action}. {}", text::one_line(meaning)),
        None => action.to_owned(),
    }
}
