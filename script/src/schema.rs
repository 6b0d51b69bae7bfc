//! The JSON Schemas that a script declares for its events and commands.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use jsonschema::{PatternOptions, Validator};
use roomlog_core::Refusal;
use roomlog_core::fields::pointer_step;
use roomlog_core::text::excerpt;
use schemars::{Schema, json_schema};
use serde_json::{Map, Value as Json, json};
use smol_str::SmolStr;

/// The validator's message may list names from the payload, of any number and length.
const CAUSE_CHARACTERS: usize = 300;

/// The schema of one event's payload, or of one command's fields.
pub(crate) struct PayloadSchema {
    schema: Json,
    /// None if the script declares no schema for it.
    validator: Option<Validator>,
}

impl PayloadSchema {
    /// Fails, in words, unless it is the schema of an object.
    pub fn new(declared: Option<Json>) -> Result<Self, String> {
        let Some(mut schema) = declared else {
            return Ok(Self {
                schema: json!({ "type": "object" }),
                validator: None,
            });
        };
        let keywords = schema.as_object_mut().ok_or("it must be an object")?;
        if keywords.entry("type").or_insert("object".into()) != "object" {
            return Err("its `type` must be \"object\"".into());
        }

        check_keywords(&schema)?;

        // Players choose what a pattern is tried on, so it must take linear time.
        let validator = jsonschema::options()
            .with_pattern_options(PatternOptions::regex())
            .should_validate_formats(true)
            .build(&schema)
            .map_err(|fault| fault.to_string())?;
        Ok(Self {
            schema,
            validator: Some(validator),
        })
    }

    pub fn lists_fields(&self) -> bool {
        self.schema["properties"].is_object()
    }

    /// Whether it lists its fields, and this is not among them.
    pub fn lacks_field(&self, name: &str) -> bool {
        self.lists_fields() && self.schema["properties"].get(name).is_none()
    }

    /// The refusal quotes no value, since one may be personal.
    pub fn check(&self, kind: &str, data: &str) -> Result<(), Refusal> {
        let Some(validator) = &self.validator else {
            return Ok(());
        };
        let payload: Json = serde_json::from_str(data).map_err(Refusal::invalid)?;
        validator.validate(&payload).map_err(|misfit| {
            let place = match misfit.instance_path().as_str() {
                "" => "it".into(),
                pointer => excerpt(pointer),
            };
            let cause = misfit.masked_with(place).to_string();
            let cause: String = cause.chars().take(CAUSE_CHARACTERS).collect();
            Refusal::invalid(format_args!("the payload does not fit {kind}: {cause}"))
        })
    }
}

/// JSON Schema passes over a keyword that it does not know, so a mistyped one would check nothing.
/// This refuses one, unless the schema names its dialect, as those that tools make do.
fn check_keywords(schema: &Json) -> Result<(), String> {
    static STRICT: LazyLock<Validator> = LazyLock::new(|| {
        let strict = json!({
            "$id": "urn:roomlog:strict",
            "$dynamicAnchor": "meta",
            "$ref": "https://json-schema.org/draft/2020-12/schema",
            "patternProperties": { "^x-": true },
            "unevaluatedProperties": false,
        });
        jsonschema::validator_for(&strict).expect("it is a schema")
    });

    if schema.get("$schema").is_some() {
        return Ok(());
    }
    // Each schema around a faulty one is faulty too.
    let faults = STRICT.iter_errors(schema);
    let innermost = faults.max_by_key(|fault| fault.instance_path().as_str().len());
    innermost.map_or(Ok(()), |fault| Err(fault.to_string()))
}

/// One schema for all the types, in the form that the engine takes.
pub(crate) fn one_of(types: &BTreeMap<SmolStr, PayloadSchema>) -> Schema {
    let mut alternatives = Vec::new();
    let mut definitions = Map::new();
    for (kind, payload) in types {
        let kind = kind.as_str();
        let home = format!("#/$defs{}", pointer_step(kind));
        let mut schema = payload.schema.clone();
        if move_references(&mut schema, &home) {
            definitions.insert(kind.into(), schema.clone());
        }
        alternatives.push(json!({
            "type": "object",
            "properties": { kind: schema },
            "required": [kind],
            "additionalProperties": false,
        }));
    }
    json_schema!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "oneOf": alternatives,
        "$defs": definitions,
    })
}

/// Makes a schema's references to its own parts start at `home`. Returns whether it has any.
fn move_references(schema: &mut Json, home: &str) -> bool {
    let mut has_any = false;
    if let Some(Json::String(reference)) = schema.get_mut("$ref")
        && let Some(pointer) = reference.strip_prefix('#')
    {
        *reference = format!("{home}{pointer}");
        has_any = true;
    }

    let parts: Vec<&mut Json> = match schema {
        Json::Object(keywords) => keywords.values_mut().collect(),
        Json::Array(items) => items.iter_mut().collect(),
        _ => Vec::new(),
    };
    for part in parts {
        has_any |= move_references(part, home);
    }
    has_any
}
