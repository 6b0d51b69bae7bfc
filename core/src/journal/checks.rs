//! What text a record may hold. Both backends get only text that passed here, so they cannot
//! disagree about it.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use crate::limits::{self, Limits};
use crate::refusal::Refusal;
use crate::text::{excerpt, json_cause};

/// Checks a room name, an actor, a command id or the like. `what` names it in the message.
pub fn check_name(what: &str, name: &str) -> Result<(), Refusal> {
    let fault = if name.is_empty() {
        "is empty".to_owned()
    } else if name.len() > limits::NAME_BYTES {
        format!("is longer than {} bytes", limits::NAME_BYTES)
    } else if name.chars().any(char::is_control) {
        "holds a control character".to_owned()
    } else {
        return Ok(());
    };
    Err(Refusal::invalid(format_args!(
        "the {what} {} {fault}",
        excerpt(name)
    )))
}

/// Checks a new name that is to stand in a URL's path, such as a room's. Stored names need only
/// pass [`check_name`].
///
/// Browsers resolve `.` and `..` however they are escaped, and nginx resolves `..` between escaped
/// slashes too.
pub fn check_reachable(what: &str, name: &str) -> Result<(), Refusal> {
    check_name(what, name)?;
    if name == "." || name.split('/').any(|segment| segment == "..") {
        let name = excerpt(name);
        return Err(Refusal::invalid(format_args!(
            "the {what} {name} cannot be reached by a URL, \
             where `.` and `..` are steps in the path: choose another"
        )));
    }
    Ok(())
}

/// Checks that a payload is one JSON value on one line, within the limits, that any JSON reader can
/// read back.
pub fn check_payload(data: &str, limits: &Limits) -> Result<(), Refusal> {
    let size = data.len();
    let limit = limits.payload_bytes;
    if size > limit {
        return Err(Refusal::invalid(format_args!(
            "the payload has {size} bytes; the limit is {limit}"
        )));
    }

    let is_padded = data.trim_ascii().len() < size;
    let has_line_break = memchr::memchr2(b'\n', b'\r', data.as_bytes()).is_some();
    if is_padded || has_line_break {
        return Err(Refusal::invalid(
            "the payload has a line break, or white space around it",
        ));
    }

    check_json(data, limits.json_depth).map_err(|error| {
        Refusal::invalid(format_args!(
            "the payload is not acceptable JSON: {}",
            json_cause(&error)
        ))
    })
}

fn check_json(data: &str, limit: usize) -> serde_json::Result<()> {
    let mut parser = serde_json::Deserializer::from_str(data);
    let outermost = Nested { depth: 0, limit };
    outermost.deserialize(&mut parser)?;
    parser.end()
}

/// Reads a value at this depth and keeps nothing. Unlike `IgnoredAny`, it has strings and numbers
/// checked.
#[derive(Clone, Copy)]
struct Nested {
    depth: usize,
    limit: usize,
}

impl Nested {
    fn deeper<E: de::Error>(self) -> Result<Self, E> {
        if self.depth >= self.limit {
            return Err(E::custom(format_args!(
                "it is nested more than {} levels deep",
                self.limit
            )));
        }
        Ok(Self {
            depth: self.depth + 1,
            limit: self.limit,
        })
    }
}

impl<'de> DeserializeSeed<'de> for Nested {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Nested {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_bool<E>(self, _: bool) -> Result<(), E> {
        Ok(())
    }

    fn visit_i64<E>(self, _: i64) -> Result<(), E> {
        Ok(())
    }

    fn visit_u64<E>(self, _: u64) -> Result<(), E> {
        Ok(())
    }

    fn visit_f64<E>(self, _: f64) -> Result<(), E> {
        Ok(())
    }

    fn visit_str<E>(self, _: &str) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let inner = self.deeper()?;
        while items.next_element_seed(inner)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let inner = self.deeper()?;
        while entries.next_entry_seed(inner, inner)?.is_some() {}
        Ok(())
    }
}
