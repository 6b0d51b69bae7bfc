//! States and views as JSON, whatever their maps are keyed by.

use serde::Serialize;
use serde::ser::Error as _;
use serde_content::{Data, Value};
use serde_json::value::{RawValue, to_raw_value};

/// JSON's keys are text. A key that serde_json cannot make text, such as a cell `(2, 3)`, is
/// written as its own JSON: `"[2,3]"`.
pub(crate) fn write(value: &impl Serialize) -> serde_json::Result<Box<RawValue>> {
    to_raw_value(value).or_else(|_| {
        let serializer = serde_content::Serializer::new().human_readable();
        let mut tree = serializer
            .serialize(value)
            .map_err(serde_json::Error::custom)?;
        spell_keys(&mut tree)?;
        to_raw_value(&tree)
    })
}

/// A map's key, as [`write`] spells it.
pub(crate) fn key(key: &impl Serialize) -> serde_json::Result<String> {
    Ok(as_key(write(key)?.get()))
}

/// A string is a key as it is, and any other value as its JSON.
fn as_key(json: &str) -> String {
    serde_json::from_str(json).unwrap_or_else(|_| json.into())
}

fn spell_keys(value: &mut Value) -> serde_json::Result<()> {
    match value {
        Value::Map(entries) => {
            for (key, value) in entries {
                *key = Value::String(spell_key(key)?.into());
                spell_keys(value)?;
            }
            Ok(())
        }
        Value::Seq(items) | Value::Tuple(items) => items.iter_mut().try_for_each(spell_keys),
        Value::Option(Some(inner)) => spell_keys(inner),
        Value::Struct(inner) => spell_keys_in_data(&mut inner.data),
        Value::Enum(inner) => spell_keys_in_data(&mut inner.data),
        _ => Ok(()),
    }
}

fn spell_keys_in_data(data: &mut Data) -> serde_json::Result<()> {
    match data {
        Data::Unit => Ok(()),
        Data::NewType { value } => spell_keys(value),
        Data::Tuple { values } => values.iter_mut().try_for_each(spell_keys),
        Data::Struct { fields } => fields
            .iter_mut()
            .try_for_each(|(_, value)| spell_keys(value)),
    }
}

fn spell_key(key: &mut Value) -> serde_json::Result<String> {
    spell_keys(key)?;
    Ok(as_key(&serde_json::to_string(key)?))
}
