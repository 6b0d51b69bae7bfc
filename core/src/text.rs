//! Text for messages and JSON.

/// Bytes of a user's text that a message quotes: enough to know it again.
const EXCERPT_BYTES: usize = 80;

/// Bytes of serde's message, which may quote input of any length.
const CAUSE_BYTES: usize = 400;

/// Bytes of a cartridge's message that are stored.
const STORED_BYTES: usize = 2000;

/// Gives a type with `Display` and `FromStr` the same form in JSON.
macro_rules! serde_as_text {
    ($type:ty, $schema:tt) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?
                    .parse()
                    .map_err(serde::de::Error::custom)
            }
        }

        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
    };
}

pub(crate) use serde_as_text;

/// The start of a user's text, quoted and escaped, for a message.
pub fn excerpt(text: &str) -> String {
    let shown = &text[..text.floor_char_boundary(EXCERPT_BYTES)];
    let ellipsis = if shown.len() < text.len() { "…" } else { "" };
    format!("{shown:?}{ellipsis}")
}

/// serde_json's message without its place, which counts from the start of a payload that the reader
/// cannot see.
pub fn json_cause(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let cause = match message.rsplit_once(" at line ") {
        Some((cause, _place)) => cause,
        None => &message,
    };

    // serde quotes an unknown field or variant as it stands, line breaks and terminal codes
    // included.
    let mut shown = String::new();
    for character in cause[..cause.floor_char_boundary(CAUSE_BYTES)].chars() {
        if character.is_control() {
            shown.extend(character.escape_debug());
        } else {
            shown.push(character);
        }
    }

    // serde_json words a lone surrogate in two ways, both about the escape.
    if error.is_syntax() && cause.contains("hex escape") {
        shown.push_str(" (a lone surrogate is no character)");
    }
    shown
}

/// A cartridge's message, cut to a sane length and without U+0000, which PostgreSQL cannot store.
pub fn storable(message: &str) -> String {
    message[..message.floor_char_boundary(STORED_BYTES)].replace('\0', "\\0")
}
