//! A parsed value with line numbers. JSON, YAML and TOML are all parsed into a `Document`, and checked alike.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use jsonschema::Validator;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::shape::Shape;
use super::{Source, formats, keys, values};
use crate::format::problem::{Checked, Problem, Severity};
use crate::format::text;

const MAX_DEPTH: usize = 64;
const MAX_KEY_BYTES: usize = 1024;

/// What a parser hands over. The line of a map's member is that of its key.
#[derive(Debug)]
pub struct Node {
    pub line: usize,
    pub content: Content,
}

#[derive(Debug)]
pub enum Content {
    Scalar(Value),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

/// Maps JSON pointers to lines, one segment at a time.
#[derive(Debug)]
struct Lines {
    line: usize,
    inside: BTreeMap<String, Lines>,
}

#[derive(Debug)]
pub struct Document<'a> {
    pub value: Value,
    source: Source<'a>,
    lines: Lines,
    duplicates: Vec<Problem>,
}

impl<'a> Document<'a> {
    pub fn new(source: Source<'a>, root: Node) -> Result<Self, Problem> {
        let mut duplicates = Vec::new();
        let (value, lines) = split(root, 0, &source, &mut duplicates)?;
        Ok(Self { value, source, lines, duplicates })
    }

    /// The line of the value at `pointer`, or else of the nearest one around it.
    pub fn line(&self, pointer: &str) -> usize {
        let mut lines = &self.lines;
        for segment in segments(pointer) {
            let Some(inner) = lines.inside.get(&segment) else { break };
            lines = inner;
        }
        lines.line
    }

    pub fn error(&self, pointer: &str, message: impl Into<String>, hint: impl Into<String>) -> Problem {
        self.source.error(self.line(pointer), message, hint)
    }

    /// An error whose message is the name of the value, and then `fault`.
    pub fn fault(&self, pointer: &str, fault: &str, hint: impl Into<String>) -> Problem {
        self.error(pointer, format!("{} {fault}", self.name(pointer)), hint)
    }

    pub fn warning(&self, pointer: &str, message: impl Into<String>, hint: impl Into<String>) -> Problem {
        Problem { severity: Severity::Warning, ..self.error(pointer, message, hint) }
    }

    /// How a message names the value at `pointer`: `loops[0].tests`, in backticks.
    pub fn name(&self, pointer: &str) -> String {
        let mut name = String::new();
        let mut value = Some(&self.value);
        for segment in segments(pointer) {
            if let Some(Value::Array(items)) = value {
                name += &format!("[{segment}]");
                value = segment.parse().ok().and_then(|index: usize| items.get(index));
            } else {
                name += if name.is_empty() { "" } else { "." };
                name += &text::shorten(&segment, 60);
                value = value.and_then(|value| value.get(&segment));
            }
        }
        if pointer.is_empty() { "the top level".to_owned() } else { format!("`{name}`") }
    }

    /// The pointer to the member `key` of the object at `parent`.
    pub fn pointer(parent: &str, key: &str) -> String {
        format!("{parent}/{}", key.replace('~', "~0").replace('/', "~1"))
    }

    /// The values that a pointer with `*` for any key or index stands for, each with its own pointer.
    pub fn select(&self, pattern: &str) -> Vec<(String, &Value)> {
        let mut found = vec![(String::new(), &self.value)];
        for segment in segments(pattern) {
            found = found.into_iter().flat_map(|(at, value)| inside(&at, value, &segment)).collect();
        }
        found
    }

    /// Takes out the keys of the object at `pointer` that belong in a `T`, which lives in another file.
    pub fn evict<T: JsonSchema>(&mut self, pointer: &str, hint: &str) -> Vec<Problem> {
        let checker = Checker::of::<T>();
        let Some(Value::Object(members)) = self.value.pointer_mut(pointer) else { return Vec::new() };
        let shape = Shape::root(&checker.schema);
        let evicted: Vec<_> = shape.keys().filter(|key| members.shift_remove(*key).is_some()).collect();
        let places = evicted.into_iter().map(|key| Self::pointer(pointer, key));
        places.map(|at| self.fault(&at, "is in the wrong file", hint)).collect()
    }

    /// For a file with no rules beyond its schema.
    pub fn read<T: DeserializeOwned + JsonSchema>(mut self) -> Checked<T> {
        let problems = self.check::<T>();
        self.finish(problems)
    }

    /// Everything that the schema of `T` objects to. Unknown keys, and keys left without a value, are dropped.
    pub fn check<T: JsonSchema>(&mut self) -> Vec<Problem> {
        let checker = Checker::of::<T>();
        let shape = Shape::root(&checker.schema);
        let strays = keys::prune(&mut self.value, &shape);
        let mut problems = std::mem::take(&mut self.duplicates);
        problems.extend(strays.iter().map(|stray| stray.problem(self)));
        match &checker.validator {
            Ok(validator) => problems.extend(values::problems(self, validator, &shape)),
            Err(cause) => {
                problems.push(self.error("", cause, "this is a bug in Superloop; please report it"))
            }
        }
        problems
    }

    /// The value as a `T`, unless one of `problems` is an error. Problems come in the order of the file.
    pub fn finish<T: DeserializeOwned>(&self, mut problems: Vec<Problem>) -> Checked<T> {
        problems.sort_by_key(|problem| problem.line);
        if !problems.iter().any(Problem::is_error) {
            match T::deserialize(&self.value) {
                Ok(value) => return Ok((value, problems)),
                Err(cause) => problems.push(self.error("", cause.to_string(), "correct that value")),
            }
        }
        Err(problems)
    }
}

pub(super) fn segments(pointer: &str) -> impl Iterator<Item = String> {
    pointer.split('/').skip(1).map(|segment| segment.replace("~1", "/").replace("~0", "~"))
}

fn inside<'v>(at: &str, value: &'v Value, segment: &str) -> Vec<(String, &'v Value)> {
    let found = |key: &str, inner| (Document::pointer(at, key), inner);
    match (value, segment) {
        (Value::Array(items), "*") => {
            (0..).zip(items).map(|(n, item): (usize, _)| found(&n.to_string(), item)).collect()
        }
        (Value::Object(members), "*") => members.iter().map(|(key, member)| found(key, member)).collect(),
        (_, key) => {
            value.pointer(&Document::pointer("", key)).map(|member| found(key, member)).into_iter().collect()
        }
    }
}

fn split(
    Node { line, content }: Node,
    depth: usize,
    source: &Source,
    duplicates: &mut Vec<Problem>,
) -> Result<(Value, Lines), Problem> {
    if depth > MAX_DEPTH {
        let message = format!("values are nested more than {MAX_DEPTH} deep");
        return Err(source.error(line, message, "nest them less deeply"));
    }
    let mut inside = BTreeMap::<String, Lines>::new();
    let value = match content {
        Content::Scalar(value) => whole_if_possible(value),
        Content::List(nodes) => {
            let mut items = Vec::new();
            for (index, node) in nodes.into_iter().enumerate() {
                let (item, lines) = split(node, depth + 1, source, duplicates)?;
                items.push(item);
                inside.insert(index.to_string(), lines);
            }
            Value::Array(items)
        }
        Content::Map(nodes) => {
            let mut members = Map::new();
            for (key, node) in nodes {
                if key.len() > MAX_KEY_BYTES {
                    return Err(source.error(node.line, "this key is far too long", "shorten it"));
                }
                let (member, lines) = split(node, depth + 1, source, duplicates)?;
                if let Some(first) = inside.get(&key) {
                    let hint = format!("keep one: this, or the one on line {}", first.line);
                    duplicates.push(source.error(lines.line, format!("`{key}` is set twice"), hint));
                } else {
                    members.insert(key.clone(), member);
                    inside.insert(key, lines);
                }
            }
            Value::Object(members)
        }
    };
    Ok((value, Lines { line, inside }))
}

/// Converts `10.0` to `10`: JSON Schema accepts it as an integer, but serde does not.
fn whole_if_possible(value: Value) -> Value {
    match value.as_f64() {
        Some(number) if value.is_f64() && number.fract() == 0.0 && number.abs() < i64::MAX as f64 => {
            (number as i64).into()
        }
        _ => value,
    }
}

struct Checker {
    schema: Value,
    validator: Result<Validator, String>,
}

impl Checker {
    /// Compiled at first use, once for each type.
    fn of<T: JsonSchema>() -> Arc<Self> {
        static COMPILED: Mutex<BTreeMap<String, Arc<Checker>>> = Mutex::new(BTreeMap::new());
        let mut compiled = COMPILED.lock().unwrap_or_else(PoisonError::into_inner);
        let checker = compiled.entry(T::schema_id().into_owned()).or_insert_with(|| {
            let schema = super::of::<T>();
            let validator = formats::validator(&schema).map_err(|cause| format!("broken schema: {cause}"));
            Arc::new(Self { schema, validator })
        });
        Arc::clone(checker)
    }
}
