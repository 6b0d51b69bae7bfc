//! The condition `dotted.path=value` on a payload.

use roomlog_core::text::excerpt;
use roomlog_core::{Error, Result};
use serde_json::value::RawValue;
use serde_json::{Number, Value};

/// From here on, several integers are the same float.
const EXACT_BELOW: u64 = 1 << 53;

pub(super) struct Field {
    /// The path, as a JSON Pointer.
    pointer: String,
    /// The value, as it was written.
    text: String,
    /// The value, if it is JSON.
    json: Option<Value>,
}

impl Field {
    pub fn parse(condition: &str) -> Result<Self> {
        let (path, text) = match condition.split_once('=') {
            Some((path, text)) if !path.is_empty() => (path, text),
            _ => {
                return Err(Error::invalid(format_args!(
                    "{} is no condition: write PATH=VALUE, such as to.x=3",
                    excerpt(condition)
                )));
            }
        };

        // Someone who writes `by = ogre` means no space in either.
        let text = if path.ends_with(' ') {
            text.trim()
        } else {
            text
        };
        let escaped = path.trim().replace('~', "~0").replace('/', "~1");
        Ok(Self {
            pointer: format!("/{}", escaped.replace('.', "/")),
            text: text.into(),
            json: serde_json::from_str(text).ok(),
        })
    }

    /// Text that a matching payload holds, unless it has an escape or is personal as a whole. Empty
    /// if there is none.
    pub fn key_needle(&self) -> &str {
        let first = self.pointer.split('/').nth(1).unwrap_or("");
        if first.contains(['~', '\0']) || first.parse::<usize>().is_ok() {
            ""
        } else {
            first
        }
    }

    /// Likewise, unless it has an escape, a commitment, or a number with a fraction or an exponent.
    pub fn value_needle(&self) -> &str {
        let needle = match &self.json {
            None => &self.text,
            Some(Value::String(text)) => text,
            Some(Value::Number(number)) if is_exact_integer(number) => {
                self.text.trim().trim_start_matches('-')
            }
            Some(_) => "",
        };
        if needle.contains('\0') { "" } else { needle }
    }

    pub fn is_number(&self) -> bool {
        self.json.as_ref().is_some_and(Value::is_number)
    }

    pub fn holds(&self, payload: &RawValue) -> bool {
        let payload: Value = serde_json::from_str(payload.get()).unwrap_or_default();
        match (payload.pointer(&self.pointer), &self.json) {
            (Some(Value::String(found)), _) if *found == self.text => true,
            (Some(Value::Number(found)), Some(Value::Number(wanted)))
                if found.is_f64() || wanted.is_f64() =>
            {
                found.as_f64() == wanted.as_f64()
            }
            (Some(found), Some(wanted)) => found == wanted,
            _ => false,
        }
    }
}

fn is_exact_integer(number: &Number) -> bool {
    number
        .as_i64()
        .is_some_and(|integer| integer.unsigned_abs() < EXACT_BELOW)
}
