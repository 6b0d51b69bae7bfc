//! The condition `dotted.path=value` on a payload.

use roomlog_event_store::text::excerpt;
use roomlog_event_store::{Error, Result};
use serde_json::Value;
use serde_json::value::RawValue;

pub(super) struct Field {
    pointer: String,
    text: String,
    json: Option<Value>,
}

impl Field {
    pub fn parse(condition: &str) -> Result<Self> {
        let (path, text) = condition.split_once('=').filter(|(path, _)| !path.is_empty()).ok_or_else(|| {
            Error::invalid(format_args!("{} is no condition: write PATH=VALUE, such as to.x=3", excerpt(condition)))
        })?;
        let pointer = format!("/{}", path.replace('~', "~0").replace('/', "~1").replace('.', "/"));
        Ok(Self { pointer, text: text.into(), json: serde_json::from_str(text).ok() })
    }

    /// Text that a matching payload must hold, unless it has an escape or a commitment.
    pub fn needle(&self) -> Option<&str> {
        self.json.as_ref().map_or(Some(&*self.text), Value::as_str).filter(|needle| !needle.contains('\0'))
    }

    pub fn holds(&self, payload: &RawValue) -> bool {
        let payload: Value = serde_json::from_str(payload.get()).unwrap_or_default();
        match (payload.pointer(&self.pointer), &self.json) {
            (Some(Value::String(found)), _) if *found == self.text => true,
            (Some(Value::Number(found)), Some(Value::Number(wanted))) if found.is_f64() || wanted.is_f64() => {
                found.as_f64() == wanted.as_f64()
            }
            (Some(found), Some(wanted)) => found == wanted,
            _ => false,
        }
    }
}
