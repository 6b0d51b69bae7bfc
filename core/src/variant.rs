//! An event enum's variant is stored as two columns, its name and its content. This goes between
//! them directly.

use serde::de::value::{self, StrDeserializer};
use serde::de::{
    self, DeserializeOwned, DeserializeSeed, EnumAccess, IgnoredAny, VariantAccess, Visitor,
};
use serde::{Deserialize, Deserializer, Serialize, forward_to_deserialize_any};
use serde_json::de::StrRead;
use serde_path_to_error::Segment;
use smol_str::SmolStr;

use crate::refusal::Refusal;
use crate::text::json_cause;

/// Steps of a path that a refusal shows. A recursive type could else make it long.
const SHOWN_STEPS: usize = 8;

/// The variant's name, and its content as JSON on one line.
pub fn encode(event: &impl Serialize) -> Result<(SmolStr, String), Refusal> {
    let json = serde_json::to_string(event).map_err(Refusal::invalid)?;
    // A unit variant is written as its name alone.
    if let Some(kind) = json.strip_prefix('"') {
        return Ok((kind.trim_end_matches('"').into(), "{}".into()));
    }

    let Some((kind, data)) = split_tagged(&json) else {
        return Err(Refusal::invalid("an event must be a variant of an enum"));
    };
    // Only a `RawValue` can bring line breaks, and in JSON they can only be white space.
    Ok((kind.into(), data.replace(['\n', '\r'], " ")))
}

/// Takes `{"NAME":CONTENT}` apart.
fn split_tagged(json: &str) -> Option<(&str, &str)> {
    let member = json.strip_prefix("{\"")?.strip_suffix('}')?;
    member.split_once("\":")
}

/// The variant with this name and content.
pub fn decode<E: DeserializeOwned>(kind: &str, data: &str) -> Result<E, Refusal> {
    let mut content = serde_json::Deserializer::from_str(data);
    let variant = Variant {
        kind,
        content: &mut content,
    };
    let event = E::deserialize(variant).map_err(|error| misfit(kind, &error))?;
    content.end().map_err(|error| misfit(kind, &error))?;
    Ok(event)
}

/// The same, but a refusal says which field does not fit. The path stops at a key that is not the
/// name of a field, since the key of a map may be personal.
pub fn decode_naming_field<E: DeserializeOwned>(
    kind: &str,
    data: &str,
    is_field: impl Fn(&str) -> bool,
) -> Result<E, Refusal> {
    // Keeping track of the path is slow, so only what has failed is read again for it.
    decode(kind, data).map_err(|refusal| {
        let path = misfit_path::<E>(kind, data, is_field);
        if path.is_empty() {
            return refusal;
        }
        Refusal::invalid(format_args!("{}, at {path}", refusal.message))
    })
}

fn misfit_path<E: DeserializeOwned>(
    kind: &str,
    data: &str,
    is_field: impl Fn(&str) -> bool,
) -> String {
    let mut content = serde_json::Deserializer::from_str(data);
    let variant = Variant {
        kind,
        content: &mut content,
    };
    let Err(error) = serde_path_to_error::deserialize::<_, E>(variant) else {
        return String::new();
    };

    let mut path = String::new();
    // The first step is the variant itself.
    for step in error.path().iter().skip(1).take(SHOWN_STEPS) {
        match step {
            Segment::Seq { index } => path += &format!("/{index}"),
            Segment::Map { key: name } | Segment::Enum { variant: name } if is_field(name) => {
                path += &format!("/{name}");
            }
            _ => break,
        }
    }
    path
}

/// The refusal of a payload that is not what this type holds.
pub fn misfit(kind: &str, error: &serde_json::Error) -> Refusal {
    Refusal::invalid(format_args!(
        "the payload does not fit {kind}: {}",
        json_cause(error)
    ))
}

/// The variants' names, or none if `E` is not an enum in serde's default representation.
pub fn names<E: DeserializeOwned>() -> Option<&'static [&'static str]> {
    let mut names = None;
    let _always_fails = E::deserialize(NameProbe(&mut names));
    names
}

struct Variant<'a, 'de> {
    kind: &'a str,
    content: &'a mut serde_json::Deserializer<StrRead<'de>>,
}

impl<'de> Deserializer<'de> for Variant<'_, 'de> {
    type Error = serde_json::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> serde_json::Result<V::Value> {
        visitor.visit_enum(self)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

impl<'de> EnumAccess<'de> for Variant<'_, 'de> {
    type Error = serde_json::Error;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(
        self,
        seed: S,
    ) -> serde_json::Result<(S::Value, Self)> {
        let name = StrDeserializer::<Self::Error>::new(self.kind);
        let variant = seed.deserialize(name)?;
        Ok((variant, self))
    }
}

impl<'de> VariantAccess<'de> for Variant<'_, 'de> {
    type Error = serde_json::Error;

    fn unit_variant(self) -> serde_json::Result<()> {
        IgnoredAny::deserialize(self.content)?;
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(
        self,
        seed: S,
    ) -> serde_json::Result<S::Value> {
        seed.deserialize(self.content)
    }

    fn tuple_variant<V: Visitor<'de>>(
        self,
        length: usize,
        visitor: V,
    ) -> serde_json::Result<V::Value> {
        self.content.deserialize_tuple(length, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        _: &[&str],
        visitor: V,
    ) -> serde_json::Result<V::Value> {
        self.content.deserialize_map(visitor)
    }
}

/// Notes the names that an enum passes to `deserialize_enum`, and reads nothing.
struct NameProbe<'a>(&'a mut Option<&'static [&'static str]>);

impl<'de> Deserializer<'de> for NameProbe<'_> {
    type Error = value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, value::Error> {
        Err(de::Error::custom("only probing"))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, value::Error> {
        *self.0 = Some(names);
        self.deserialize_any(visitor)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}
