//! What text a record may hold. Both backends get only text that passed here, so they cannot disagree about it.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use crate::text::{excerpt, json_cause};
use crate::{Limits, Refusal, limits};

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

/// Checks a new name that is to stand in a URL's path, such as a room's. Stored names need only pass [`check_name`].
///
/// Browsers resolve `.` and `..` however they are escaped, and nginx resolves `..` between escaped slashes too.
pub fn check_reachable(what: &str, name: &str) -> Result<(), Refusal> {
    check_name(what, name)?;
    if name == "." || name.split('/').any(|segment| segment == "..") {
        let name = excerpt(name);
        return Err(Refusal::invalid(format_args!(
            "the {what} {name} cannot be reached by a URL, where `.` and `..` are steps in the path: choose another"
        )));
    }
    Ok(())
}

/// Checks that a payload is one JSON value on one line, within the limits, that any JSON reader can read back.
pub fn check_payload(data: &str, limits: &Limits) -> Result<(), Refusal> {
    if data.len() > limits.payload_bytes {
        let (size, limit) = (data.len(), limits.payload_bytes);
        return Err(Refusal::invalid(format_args!(
            "the payload has {size} bytes; the limit is {limit}"
        )));
    }
    if data.trim_ascii().len() < data.len()
        || memchr::memchr2(b'\n', b'\r', data.as_bytes()).is_some()
    {
        return Err(Refusal::invalid(
            "the payload has a line break, or white space around it",
        ));
    }
    let mut parser = serde_json::Deserializer::from_str(data);
    Nested {
        depth: 0,
        limit: limits.json_depth,
    }
    .deserialize(&mut parser)
    .and_then(|()| parser.end())
    .map_err(|error| {
        Refusal::invalid(format_args!(
            "the payload is not acceptable JSON: {}",
            json_cause(&error)
        ))
    })
}

/// Reads a value at this depth and keeps nothing. Unlike `IgnoredAny`, it has strings and numbers checked.
#[derive(Clone, Copy)]
struct Nested {
    depth: usize,
    limit: usize,
}

impl Nested {
    fn deeper<E: de::Error>(self) -> Result<Self, E> {
        match self.depth < self.limit {
            true => Ok(Self {
                depth: self.depth + 1,
                ..self
            }),
            false => Err(E::custom(format_args!(
                "it is nested more than {} levels deep",
                self.limit
            ))),
        }
    }
}

impl<'de> DeserializeSeed<'de> for Nested {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! accept {
    ($($visit:ident($($type:ty)?)),*) => {$(
        fn $visit<E>(self $(, _: $type)?) -> Result<(), E> {
            Ok(())
        }
    )*};
}

impl<'de> Visitor<'de> for Nested {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    accept!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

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
