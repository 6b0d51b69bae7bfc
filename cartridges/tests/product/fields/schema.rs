//! Holds a view to its cartridge's JSON Schema. It knows the keywords that those use, and fails on
//! any other.

use roomlog::Rules;
use roomlog::serde_json::{Value, json};

pub struct ViewSchema(Value);

impl ViewSchema {
    pub fn of<C: Rules>() -> Self {
        Self(json!(
            roomlog_sdk::cartridge::<C>().unwrap().schemas().views
        ))
    }

    #[track_caller]
    pub fn assert_allows(&self, view: &Value) {
        assert!(self.allows(view), "{view} does not fit {}", self.0);
    }

    pub fn allows(&self, view: &Value) -> bool {
        self.fits(view, &self.0)
    }

    fn fits(&self, value: &Value, schema: &Value) -> bool {
        if let Some(verdict) = schema.as_bool() {
            return verdict;
        }
        let mut keywords = schema.as_object().unwrap().keys();
        keywords.all(|keyword| self.obeys(value, schema, keyword))
    }

    fn obeys(&self, value: &Value, schema: &Value, keyword: &str) -> bool {
        let rule = &schema[keyword];
        let listed = rule.as_array().map_or(&[][..], Vec::as_slice);
        let fitting = || listed.iter().filter(|one| self.fits(value, one)).count();
        let items = value.as_array().map_or(&[][..], Vec::as_slice);
        let mut members = value.as_object().into_iter().flatten();
        let is_declared = |name: &str| schema["properties"].get(name).is_some();
        let length = Some(items.len() as u64);

        match keyword {
            "$schema" | "$defs" | "title" | "description" | "format" | "default" | "x-personal" => {
                true
            }
            "$ref" => self.fits(value, self.0.pointer(&rule.as_str().unwrap()[1..]).unwrap()),
            "type" => has_type(value, rule) || listed.iter().any(|one| has_type(value, one)),
            "const" => value == rule,
            "enum" => listed.contains(value),
            "anyOf" => fitting() > 0,
            "oneOf" => fitting() == 1,
            "minimum" => !value.is_number() || value.as_f64() >= rule.as_f64(),
            "maximum" => !value.is_number() || value.as_f64() <= rule.as_f64(),
            "minItems" => !value.is_array() || length >= rule.as_u64(),
            "maxItems" => !value.is_array() || length <= rule.as_u64(),
            "uniqueItems" => (0..items.len()).all(|nth| !items[..nth].contains(&items[nth])),
            "items" => items.iter().all(|item| self.fits(item, rule)),
            "prefixItems" => items
                .iter()
                .zip(listed)
                .all(|(item, rule)| self.fits(item, rule)),
            "required" => {
                let has = |name: &Value| value.get(name.as_str().unwrap()).is_some();
                !value.is_object() || listed.iter().all(has)
            }
            "properties" => {
                members.all(|(name, one)| !is_declared(name) || self.fits(one, &rule[name]))
            }
            "additionalProperties" => {
                members.all(|(name, one)| is_declared(name) || self.fits(one, rule))
            }
            _ => panic!("the keyword {keyword} is new here"),
        }
    }
}

fn has_type(value: &Value, name: &Value) -> bool {
    match value {
        Value::Null => name == "null",
        Value::Bool(_) => name == "boolean",
        Value::Number(number) => name == "number" || (name == "integer" && !number.is_f64()),
        Value::String(_) => name == "string",
        Value::Array(_) => name == "array",
        Value::Object(_) => name == "object",
    }
}
