//! The JSON Schemas of declared views.
#![doc(hidden)]

use roomlog_core::disclosure::Viewer;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value};

use super::value::Visible;

/// The schema of an object, a member at a time.
#[derive(Default)]
pub struct Object {
    properties: Map<String, Value>,
    required: Vec<&'static str>,
}

impl Object {
    /// `about` is the field's doc comment.
    pub fn member(
        mut self,
        name: &'static str,
        about: &str,
        is_required: bool,
        mut schema: Schema,
    ) -> Self {
        if !about.is_empty() {
            schema.insert("description".into(), about.into());
        }
        self.properties.insert(name.into(), schema.into());
        if is_required {
            self.required.push(name);
        }
        self
    }

    pub fn finish(self) -> Schema {
        json_schema!({
            "type": "object",
            "properties": self.properties,
            "required": self.required,
            "additionalProperties": false,
        })
    }
}

pub fn any_of<const N: usize>(schemas: [Schema; N]) -> Schema {
    json_schema!({ "anyOf": schemas[..] })
}

pub fn tuple<const N: usize>(items: [Schema; N]) -> Schema {
    json_schema!({ "type": "array", "prefixItems": items[..], "minItems": N, "maxItems": N })
}

pub fn constant(name: &str) -> Schema {
    json_schema!({ "const": name })
}

/// A reference to the schema of `T`'s view, for a type that holds itself.
pub fn recursive<T: JsonSchema + ?Sized>(
    generator: &mut SchemaGenerator,
    define: impl FnOnce(&mut SchemaGenerator) -> Schema,
) -> Schema {
    let name = format!("{}View", T::schema_name());
    if !generator.definitions().contains_key(&name) {
        generator
            .definitions_mut()
            .insert(name.clone(), true.into());
        let schema = define(generator);
        generator
            .definitions_mut()
            .insert(name.clone(), schema.into());
    }
    let folder = &generator.settings().definitions_path;
    Schema::new_ref(format!("#{folder}/{name}"))
}

/// The schema of what a mark's function returns. The function only gives the type, and is not
/// called.
pub fn of_result<'a, T: 'a, R: Visible>(
    generator: &mut SchemaGenerator,
    _: impl FnOnce(&'a T, &'a Viewer<'a>) -> R,
) -> Schema {
    R::view_schema(generator)
}
