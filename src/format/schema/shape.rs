//! What a schema allows at one place in a document, with references followed and alternatives pooled.

use serde_json::Value;

#[derive(Debug, Clone)]
pub struct Shape<'s> {
    root: &'s Value,
    parts: Vec<&'s Value>,
}

impl<'s> Shape<'s> {
    pub fn root(schema: &'s Value) -> Self {
        Self::pooled(schema, vec![schema])
    }

    fn pooled(root: &'s Value, mut parts: Vec<&'s Value>) -> Self {
        let mut next = 0;
        while let Some(&part) = parts.get(next) {
            let target = part["$ref"].as_str().and_then(|target| root.pointer(target.strip_prefix('#')?));
            let branches = ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|key| part[key].as_array());
            for found in target.into_iter().chain(branches.flatten()) {
                if !parts.iter().any(|part| std::ptr::eq(*part, found)) {
                    parts.push(found);
                }
            }
            next += 1;
        }
        Self { root, parts }
    }

    fn keyword(&self, name: &'static str) -> impl Iterator<Item = &'s Value> {
        self.parts.iter().filter_map(move |part| part.get(name))
    }

    fn inner(&self, parts: impl Iterator<Item = &'s Value>) -> Option<Self> {
        let parts: Vec<_> = parts.filter(|part| **part != false).collect();
        (!parts.is_empty()).then(|| Self::pooled(self.root, parts))
    }

    /// The keys that the schema names here.
    pub fn keys(&self) -> impl Iterator<Item = &'s str> {
        self.keyword("properties").filter_map(Value::as_object).flatten().map(|(key, _)| key.as_str())
    }

    pub fn member(&self, key: &str) -> Option<Self> {
        self.inner(self.keyword("properties").filter_map(|keys| keys.get(key)))
    }

    /// The members of a map whose keys are the person's to choose.
    pub fn any_member(&self) -> Option<Self> {
        self.inner(self.keyword("additionalProperties"))
    }

    pub fn item(&self) -> Option<Self> {
        self.inner(self.keyword("items"))
    }

    /// One segment of a JSON pointer further in.
    pub fn step(&self, segment: &str) -> Option<Self> {
        let item = || segment.parse::<usize>().ok().and_then(|_| self.item());
        self.member(segment).or_else(item).or_else(|| self.any_member())
    }

    /// The only values allowed, if the schema lists any.
    pub fn choices(&self) -> impl Iterator<Item = &'s Value> {
        self.keyword("enum").filter_map(Value::as_array).flatten().chain(self.keyword("const"))
    }

    /// The JSON types allowed here, apart from alternatives that only list fixed values.
    pub fn types(&self) -> impl Iterator<Item = &'s str> {
        let open = self.parts.iter().filter(|part| part.get("enum").or(part.get("const")).is_none());
        let types = open.filter_map(|part| part.get("type"));
        types
            .flat_map(|types| types.as_array().map_or(std::slice::from_ref(types), Vec::as_slice))
            .filter_map(Value::as_str)
    }

    pub fn refuses_null(&self) -> bool {
        let takes_null = self.types().any(|name| name == "null") || self.choices().any(Value::is_null);
        !takes_null && self.keyword("type").next().is_some()
    }

    pub fn description(&self) -> Option<&'s str> {
        self.keyword("description").find_map(Value::as_str)
    }
}
