//! GitHub's own OpenAPI description, which keeps the mock from merely agreeing with the client.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};

use jsonschema::Validator;
use serde_json::{Value, json};

static DESCRIPTION: LazyLock<Value> = LazyLock::new(|| {
    let path = super::tools().join("node_modules/@octokit/openapi/generated/api.github.com.json");
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
});
type Compiled = Arc<(Value, Validator)>;

/// By the place of a schema in the description.
static COMPILED: LazyLock<Mutex<HashMap<usize, Compiled>>> = LazyLock::new(Mutex::default);

pub struct Operation(&'static Value);

impl Operation {
    /// Of the paths that fit, the one with the fewest placeholders.
    pub fn find(method: &str, path: &str) -> Option<Self> {
        let fits = |template: &str| {
            template.split('/').count() == path.split('/').count()
                && template
                    .split('/')
                    .zip(path.split('/'))
                    .all(|(wanted, part)| wanted.starts_with('{') || wanted == part)
        };
        let paths = DESCRIPTION["paths"].as_object().unwrap().iter().filter(|(template, _)| fits(template));
        let (_, methods) = paths.min_by_key(|(template, _)| template.matches('{').count())?;
        methods.get(method.to_lowercase()).map(Self)
    }

    pub fn check_request(&self, query: &HashMap<String, String>, body: &Value) -> Vec<String> {
        let parameters: Vec<_> =
            self.0["parameters"].as_array().into_iter().flatten().map(resolved).collect();
        let is_known = |name: &String, value: &String| {
            let allows =
                |it: &Value| it["schema"]["enum"].as_array().is_none_or(|all| all.contains(&json!(value)));
            parameters.iter().any(|it| it["name"] == **name && allows(it))
        };
        let unknown = query.iter().filter(|(name, value)| !is_known(name, value));
        let mut faults: Vec<_> =
            unknown.map(|(name, value)| format!("unknown parameter {name}={value}")).collect();
        if !body.is_null() {
            faults.extend(check(&self.0["requestBody"]["content"]["application/json"]["schema"], body));
        }
        faults
    }

    /// Adds the required fields that `body` lacks, and returns what is wrong with it then.
    pub fn complete_reply(&self, status: u16, body: &mut Value) -> Vec<String> {
        let Some(reply) = self.0["responses"].get(status.to_string()) else {
            return vec![format!("{status} is not among its replies")];
        };
        let schema = &resolved(reply)["content"]["application/json"]["schema"];
        let mut faults = Vec::new();
        if !schema.is_null() {
            fill(&compiled(schema).0, body, &mut faults);
            faults.extend(check(schema, body));
        }
        faults
    }
}

fn resolved(value: &Value) -> &Value {
    value["$ref"].as_str().map_or(value, |pointer| DESCRIPTION.pointer(&pointer[1..]).unwrap())
}

fn compiled(schema: &'static Value) -> Arc<(Value, Validator)> {
    let mut all = COMPILED.lock().unwrap();
    let compile = || {
        let schema = as_json_schema(schema);
        let validator = jsonschema::draft4::new(&schema).unwrap();
        Arc::new((schema, validator))
    };
    all.entry(std::ptr::from_ref(schema).addr()).or_insert_with(compile).clone()
}

fn check(schema: &'static Value, value: &Value) -> Vec<String> {
    let describe =
        |error: jsonschema::ValidationError| format!("{}: {:.200}", error.instance_path(), error.to_string());
    compiled(schema).1.iter_errors(value).map(describe).collect()
}

/// With references filled in, and OpenAPI's `nullable` spelt out.
fn as_json_schema(schema: &Value) -> Value {
    match resolved(schema) {
        Value::Object(keys) => {
            let plain =
                Value::Object(keys.iter().map(|(key, value)| (key.clone(), as_json_schema(value))).collect());
            if keys.get("nullable") == Some(&json!(true)) {
                json!({ "anyOf": [plain, { "type": "null" }] })
            } else {
                plain
            }
        }
        Value::Array(items) => items.iter().map(as_json_schema).collect(),
        other => other.clone(),
    }
}

fn fill(schema: &Value, value: &mut Value, faults: &mut Vec<String>) {
    if let Some(choices) = schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
        let choice =
            choices.iter().find(|it| it["type"] == "object" && value.is_object()).unwrap_or(&choices[0]);
        return fill(choice, value, faults);
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| fill(&schema["items"], item, faults)),
        Value::Object(fields) => {
            for name in schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
                fields.entry(name).or_insert_with(|| blank(&schema["properties"][name]));
            }
            for (name, field) in fields {
                match schema["properties"].get(name) {
                    Some(schema) => fill(schema, field, faults),
                    None => faults.push(format!("the description has no field `{name}`")),
                }
            }
        }
        _ => {}
    }
}

fn blank(schema: &Value) -> Value {
    match (schema["type"].as_str(), schema["format"].as_str()) {
        _ if schema["enum"].is_array() => schema["enum"][0].clone(),
        (Some("string"), Some("date-time")) => json!("2026-01-01T00:00:00Z"),
        (Some("string"), _) => json!("https://example.com/"),
        (Some("integer" | "number"), _) => json!(1),
        (Some("boolean"), _) => json!(false),
        (Some("array"), _) => json!([]),
        (Some("object"), _) => json!({}),
        _ => Value::Null,
    }
}
