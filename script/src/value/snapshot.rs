//! A value in a snapshot: an rkyv list of its parts, each container before what it holds. Equal
//! values give equal bytes, and a flat list is checked without recursion.

use rkyv::rancor;
use roomlog_core::Refusal;
use roomlog_core::cartridge::SnapshotBytes;
use smol_str::SmolStr;

use super::{Array, MOST_DEPTH, Object, Value};

/// It is part of every script's fingerprint. Change it with the layout.
pub(crate) const SNAPSHOT_SHAPE: &str = "state: a script's JSON data, as a list of parts";

#[derive(rkyv::Archive, rkyv::Serialize)]
enum Part {
    Null,
    Bool(bool),
    Number(f64),
    Text(SmolStr),
    /// This many items follow.
    Array(u32),
    /// This many keys follow, each before its value.
    Object(u32),
}

type Parts<'a> = std::slice::Iter<'a, ArchivedPart>;

impl Value {
    pub fn to_snapshot(&self) -> Result<SnapshotBytes, Refusal> {
        let mut parts = Vec::new();
        self.write_parts(&mut parts);
        rkyv::to_bytes::<rancor::Error>(&parts).map_err(Refusal::invalid)
    }

    pub fn from_snapshot(bytes: &[u8]) -> Result<Self, Refusal> {
        let parts = rkyv::access::<rkyv::Archived<Vec<Part>>, rancor::Error>(bytes);
        let mut parts = parts.map_err(Refusal::invalid)?.iter();
        match read(&mut parts, 0) {
            Some(state @ Self::Object(_)) if parts.len() == 0 => Ok(state),
            _ => Err(Refusal::invalid("its parts do not make one state")),
        }
    }

    fn write_parts(&self, parts: &mut Vec<Part>) {
        match self {
            Self::Null => parts.push(Part::Null),
            Self::Bool(truth) => parts.push(Part::Bool(*truth)),
            Self::Number(number) => parts.push(Part::Number(*number)),
            Self::Text(text) => parts.push(Part::Text(text.clone())),
            Self::Array(items) => {
                parts.push(Part::Array(items.len() as u32));
                for item in items.iter() {
                    item.write_parts(parts);
                }
            }
            Self::Object(object) => {
                parts.push(Part::Object(object.len() as u32));
                for (key, value) in object.members() {
                    parts.push(Part::Text(key.clone()));
                    value.write_parts(parts);
                }
            }
        }
    }
}

fn read(parts: &mut Parts, depth: usize) -> Option<Value> {
    match parts.next()? {
        ArchivedPart::Null => Some(Value::Null),
        ArchivedPart::Bool(truth) => Some(Value::Bool(*truth)),
        ArchivedPart::Number(number) => Value::number(number.to_native()),
        ArchivedPart::Text(text) => Some(text.as_str().into()),
        _ if depth == MOST_DEPTH => None,
        ArchivedPart::Array(length) => {
            let items = (0..length.to_native()).map(|_| read(parts, depth + 1));
            items.collect::<Option<Array>>().map(Value::from)
        }
        ArchivedPart::Object(length) => {
            let members = (0..length.to_native()).map(|_| {
                let ArchivedPart::Text(key) = parts.next()? else {
                    return None;
                };
                Some((SmolStr::new(key), read(parts, depth + 1)?))
            });
            members.collect::<Option<Object>>().map(Value::from)
        }
    }
}
