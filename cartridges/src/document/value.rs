//! An entry's value, and how it is written in JSON and in a snapshot.

use std::borrow::Cow;

use roomlog::rkyv::rancor::{Fallible, Source};
use roomlog::rkyv::string::{ArchivedString, StringResolver};
use roomlog::schemas::{Layout, Shape};
use roomlog::serde_json::value::RawValue;
use roomlog::{Refusal, Visible, rkyv, schemars, serde, serde_json};
use ropey::Rope;

/// Any JSON value, kept as it was written: parsing it would round large numbers and reorder keys.
#[derive(Clone, Debug)]
pub struct Value(Form);

#[derive(Clone, Debug)]
enum Form {
    Json(Box<RawValue>),
    /// A string that has been spliced. As a rope, an edit does not cost the length of the text.
    Text(Rope),
}

impl Value {
    pub(super) fn empty_text() -> Self {
        Self(Form::Text(Rope::new()))
    }

    pub(super) fn splice(&mut self, at: u64, delete: u64, insert: &str) -> Result<(), Refusal> {
        let text = self.text_mut()?;

        let length = text.len_chars();
        let end = at.saturating_add(delete);
        if end > length as u64 {
            return Err(Refusal::new(
                "OutOfRange",
                format_args!(
                    "deleting {delete} at {at} is out of range: it has {length} code points"
                ),
            ));
        }

        if delete > 0 {
            text.remove(at as usize..end as usize);
        }
        text.insert(at as usize, insert);
        Ok(())
    }

    /// A JSON string becomes a rope the first time that it is edited.
    fn text_mut(&mut self) -> Result<&mut Rope, Refusal> {
        if let Form::Json(json) = &self.0
            && let Ok(text) = serde_json::from_str::<String>(json.get())
        {
            self.0 = Form::Text(text.into());
        }

        match &mut self.0 {
            Form::Text(text) => Ok(text),
            Form::Json(_) => Err(Refusal::new("NotText", "only a string can be spliced")),
        }
    }

    /// The value as JSON text.
    pub fn json(&self) -> Cow<'_, str> {
        match &self.0 {
            Form::Json(json) => Cow::Borrowed(json.get()),
            Form::Text(text) => {
                let string = serde_json::Value::String(text.to_string());
                Cow::Owned(string.to_string())
            }
        }
    }
}

impl From<serde_json::Value> for Value {
    fn from(value: serde_json::Value) -> Self {
        let json = serde_json::value::to_raw_value(&value).expect("a JSON value serialises");
        Self(Form::Json(json))
    }
}

impl serde::Serialize for Value {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Form::Json(json) => json.serialize(serializer),
            Form::Text(text) => serializer.collect_str(text),
        }
    }
}

impl<'de> serde::Deserialize<'de> for Value {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Box::<RawValue>::deserialize(deserializer)?;
        Ok(Self(Form::Json(json)))
    }
}

impl schemars::JsonSchema for Value {
    fn schema_name() -> Cow<'static, str> {
        "AnyJson".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        // The schema `true` allows any value.
        true.into()
    }
}

impl Visible for Value {}

// A snapshot holds the JSON text, so its bytes do not depend on which form the value happens to
// be in.

impl Shape for Value {
    fn describe(layout: &mut Layout) {
        layout.is("string of JSON");
    }
}

impl rkyv::Archive for Value {
    type Archived = ArchivedString;
    type Resolver = StringResolver;

    fn resolve(&self, resolver: StringResolver, out: rkyv::Place<ArchivedString>) {
        ArchivedString::resolve_from_str(&self.json(), resolver, out);
    }
}

impl<S: Fallible<Error: Source> + rkyv::ser::Writer + ?Sized> rkyv::Serialize<S> for Value {
    fn serialize(&self, serializer: &mut S) -> Result<StringResolver, S::Error> {
        ArchivedString::serialize_from_str(&self.json(), serializer)
    }
}

impl<D: Fallible<Error: Source> + ?Sized> rkyv::Deserialize<Value, D> for ArchivedString {
    fn deserialize(&self, _: &mut D) -> Result<Value, D::Error> {
        let json = RawValue::from_string(self.to_string()).map_err(D::Error::new)?;
        Ok(Value(Form::Json(json)))
    }
}
