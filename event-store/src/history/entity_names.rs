//! A line's `entities`, checked as they are read: in memory, a list of short names is many times
//! the size of its text.

use std::collections::HashSet;
use std::fmt;

use roomlog_core::limits::ENTITY_BYTES;
use roomlog_core::text::excerpt;
use serde::de::{Deserializer, Error, SeqAccess, Visitor};
use smol_str::SmolStr;

/// Bounds a list of very short names. No valid list is this long: its names all differ, so most
/// take three bytes or more.
const MOST_NAMES: usize = ENTITY_BYTES / 2;

pub(super) fn read<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Vec<SmolStr>>, D::Error> {
    deserializer.deserialize_option(Names)
}

struct Names;

impl<'de> Visitor<'de> for Names {
    type Value = Option<Vec<SmolStr>>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of entity names")
    }

    fn visit_none<E>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_seq(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let mut names = Vec::new();
        let mut bytes = 0;
        while let Some(name) = items.next_element::<SmolStr>()? {
            bytes += name.len();
            if bytes > ENTITY_BYTES || names.len() == MOST_NAMES {
                return Err(Error::custom(format_args!(
                    "the names of the entities that the event touches \
                     pass the limit of {ENTITY_BYTES} bytes"
                )));
            }
            names.push(name);
        }

        match repeated(&names) {
            Some(name) => Err(Error::custom(format_args!(
                "the entity {} is named twice",
                excerpt(name)
            ))),
            None => Ok(Some(names)),
        }
    }
}

fn repeated(names: &[SmolStr]) -> Option<&SmolStr> {
    // Those that the engine derived are in order.
    if names.is_sorted_by(|one, next| one < next) {
        return None;
    }
    let mut seen = HashSet::new();
    names.iter().find(|name| !seen.insert(*name))
}
