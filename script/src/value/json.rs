//! Values as JSON text.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};
use smol_str::SmolStr;

use super::{Array, Object, Value};

/// The one key of the object that stands for a savepoint.
pub(crate) const SAVEPOINT: &str = "$savepoint";

/// Up to here, a number holds every integer.
const SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;

/// How a value is written.
#[derive(Clone, Copy, Default)]
pub(crate) struct Style {
    /// Keys go by their text, and not in JavaScript's order.
    pub is_sorted: bool,
    /// A savepoint counts hidden events, so what a player gets has null in its place.
    pub hides_savepoints: bool,
}

impl Value {
    /// Refuses an integer that a number would round.
    pub fn parse(json: &str) -> serde_json::Result<Self> {
        let value = serde_json::from_str(json)?;
        if has_long_digits(json) {
            check_integers(serde_json::from_str(json)?)?;
        }
        Ok(value)
    }

    pub fn to_raw(&self, style: Style) -> Box<RawValue> {
        to_raw_value(&Styled(self, style)).expect("every value is JSON")
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("every value is JSON")
    }

    pub fn is_savepoint(&self) -> bool {
        let is_alone = self.as_object().is_some_and(|object| object.len() == 1);
        is_alone && matches!(self.get(SAVEPOINT), Some(Self::Number(_)))
    }
}

struct Styled<'a>(&'a Value, Style);

impl Serialize for Styled<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(value, style) = *self;
        match value {
            Value::Null => serializer.serialize_unit(),
            Value::Bool(truth) => serializer.serialize_bool(*truth),
            Value::Number(number) if number.fract() == 0.0 && number.abs() <= SAFE_INTEGER => {
                serializer.serialize_i64(*number as i64)
            }
            Value::Number(number) => serializer.serialize_f64(*number),
            Value::Text(text) => serializer.serialize_str(text),
            Value::Array(items) => {
                serializer.collect_seq(items.iter().map(|item| Styled(item, style)))
            }
            _ if style.hides_savepoints && value.is_savepoint() => serializer.serialize_unit(),
            Value::Object(object) => {
                let members = if style.is_sorted {
                    object.sorted_members()
                } else {
                    object.members()
                };
                let members = members.into_iter();
                serializer.collect_map(members.map(|(key, value)| (key, Styled(value, style))))
            }
        }
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Styled(self, Style::default()).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor)
    }
}

struct ValueVisitor;

/// Whether it may hold an integer past [`SAFE_INTEGER`], which has 16 digits.
fn has_long_digits(json: &str) -> bool {
    let mut runs = json.as_bytes().split(|byte| !byte.is_ascii_digit());
    runs.any(|run| run.len() >= 16)
}

/// It goes by the text, since serde_json itself rounds an integer of more than 64 bits.
fn check_integers(json: &RawValue) -> serde_json::Result<()> {
    let text = json.get();
    if text.starts_with('[') {
        let items: Vec<&RawValue> = serde_json::from_str(text)?;
        return items.into_iter().try_for_each(check_integers);
    }
    if text.starts_with('{') {
        let members: BTreeMap<String, &RawValue> = serde_json::from_str(text)?;
        return members.into_values().try_for_each(check_integers);
    }

    let digits = text.trim_start_matches('-');
    if !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return Ok(());
    }
    let number: f64 = serde_json::from_str(digits)?;
    // JavaScript writes a large number with the fewest digits that give it back.
    if format!("{number:.0}") == digits || number.to_string() == digits {
        return Ok(());
    }
    Err(Error::custom(
        "JavaScript would round an integer this large: send it as a string",
    ))
}

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, truth: bool) -> Result<Value, E> {
        Ok(truth.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(Value::Number(number as f64))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(Value::Number(number as f64))
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<Value, E> {
        Value::number(number).ok_or_else(|| E::custom("a number is out of range"))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let items = std::iter::from_fn(|| access.next_element::<Value>().transpose());
        Ok(items.collect::<Result<Array, _>>()?.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let members = std::iter::from_fn(|| access.next_entry::<SmolStr, Value>().transpose());
        Ok(members.collect::<Result<Object, _>>()?.into())
    }
}
