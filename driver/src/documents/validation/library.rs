//! Validation by the `jsonschema` crate.

use jsonschema::{Retrieve, Uri};
use serde_json::Value;

use super::references;
use crate::Result;
use crate::documents::errors::{input, input_at, quoted};
use crate::documents::json::{Json, Node};
use crate::documents::path::Segment;

#[derive(Debug)]
pub(in crate::documents) struct Validator(jsonschema::Validator);

/// The library would fetch, if another crate in the program switched that feature on.
pub(super) struct NoFetching;

impl Retrieve for NoFetching {
    fn retrieve(&self, _: &Uri<String>) -> Result<Value, Box<dyn std::error::Error + Send + Sync>> {
        Err("references outside the schema are never fetched".into())
    }
}

impl Validator {
    pub(in crate::documents) fn new(schema: &Json) -> Result<Self> {
        let bad = |cause: String| input(format!("bad JSON Schema: {}", quoted(&cause)));
        let schema: Value = serde_json::from_str(schema.as_str()).map_err(|cause| bad(cause.to_string()))?;
        references::check(&schema).map_err(|cause| bad(cause.to_string()))?;
        let validator = jsonschema::options().with_retriever(NoFetching).build(&schema);
        validator.map(Self).map_err(|cause| bad(cause.to_string()))
    }

    pub(super) fn check(&self, document: &Node<'_>) -> Result<()> {
        let value: Value = serde_json::from_str(&document.to_text()?)
            .map_err(|cause| input(format!("the document cannot be checked against the JSON Schema: {cause}")))?;
        self.0.validate(&value).map_err(|violation| {
            let cause = format!("the JSON Schema is violated: {}", violation.masked());
            input_at(&path_of(violation.instance_path.as_str(), &value), cause)
        })
    }
}

/// A JSON Pointer does not say whether `0` is a key or an index.
fn path_of(pointer: &str, mut value: &Value) -> Vec<Segment> {
    let segment = |token: &str| match token.parse::<u32>() {
        Ok(index) if value.is_array() => {
            value = &value[index as usize];
            Segment::Index(index)
        }
        _ => {
            let key = token.replace("~1", "/").replace("~0", "~");
            value = &value[&key];
            Segment::Key(key)
        }
    };
    pointer.split('/').skip(1).map(segment).collect()
}
