//! The arithmetic of totals, on their JSON. No I/O.

use std::collections::BTreeMap;

use roomlog_core::Refusal;
use serde_json::value::RawValue;

use super::totals::Total;
use crate::row_schema::{FieldKind, RowSchema, unquoted};
use crate::rows::check_key;

/// How each field of a total is made.
#[derive(Clone, Debug)]
pub(crate) struct Sums(Vec<Field>);

#[derive(Clone, Copy, Debug)]
struct Field {
    name: &'static str,
    total: Total,
    kind: FieldKind,
}

/// A total or a part: a value for each field, in their order.
#[derive(Clone, Debug)]
pub(crate) struct Values(Vec<Value>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Value {
    Null,
    Sum(i128),
    Other { order: Vec<u8>, json: String },
}

impl Sums {
    pub fn new(declared: &[(&'static str, Total)], schema: &RowSchema) -> Result<Self, String> {
        let mut unlisted = schema.fields.clone();
        let mut fields = Vec::new();
        for &(name, total) in declared {
            let kind = unlisted.remove(name).ok_or(format!(
                "FIELDS lists {name:?} twice, or its row has no such field"
            ))?;
            // A sum of fractions would depend on the order in which rooms were read.
            if total == Total::Sum && kind != FieldKind::Integer {
                return Err(format!(
                    "the sum {name:?} must be an integer: count fractions in thousandths, say"
                ));
            }
            if kind == FieldKind::Json {
                return Err(format!(
                    "the field {name:?} must hold text, a number, a time or a boolean"
                ));
            }
            fields.push(Field { name, total, kind });
        }

        match unlisted.keys().next() {
            Some(name) => Err(format!("FIELDS must say how {name:?} is totalled")),
            None => Ok(Self(fields)),
        }
    }

    /// The key of the total that a part belongs to. Fails if the part could not be added.
    pub fn key_of(&self, part: &str) -> Result<String, Refusal> {
        let values = self.read(part)?;
        let mut pieces = Vec::new();
        for (field, value) in self.0.iter().zip(&values.0) {
            match (field.total, value) {
                (Total::Key, Value::Other { json, .. }) => pieces.push(unquoted(json)),
                (Total::Key, _) => return Err(format!("the key {} is null", field.name).into()),
                _ => {}
            }
        }

        // Only the last piece can hold a slash as it is, so that no two totals have one key.
        let last = pieces.pop().unwrap_or_default();
        let mut key = String::new();
        for piece in pieces {
            key += &piece.replace('%', "%25").replace('/', "%2F");
            key.push('/');
        }
        key += &last;
        check_key(&key)?;
        Ok(key)
    }

    pub fn read(&self, json: &str) -> Result<Values, Refusal> {
        let members: BTreeMap<&str, &RawValue> =
            serde_json::from_str(json).map_err(Refusal::invalid)?;
        let mut values = Vec::with_capacity(self.0.len());
        for field in &self.0 {
            let json = members.get(field.name).map_or("null", |json| json.get());
            let value = field.read(json).map_err(|fault| fault.at(field.name))?;
            values.push(value);
        }
        Ok(Values(values))
    }

    pub fn write(&self, total: &Values) -> String {
        let member = |(field, value): (&Field, &Value)| match value {
            Value::Null => format!("\"{}\":null", field.name),
            Value::Sum(sum) => format!("\"{}\":{sum}", field.name),
            Value::Other { json, .. } => format!("\"{}\":{json}", field.name),
        };
        let members: Vec<_> = self.0.iter().zip(&total.0).map(member).collect();
        format!("{{{}}}", members.join(","))
    }

    /// None if there are no parts.
    pub fn total(&self, parts: impl IntoIterator<Item = Values>) -> Option<Values> {
        parts.into_iter().reduce(|mut total, part| {
            for ((field, value), added) in self.0.iter().zip(&mut total.0).zip(part.0) {
                field.add(value, added);
            }
            total
        })
    }

    /// A total after some parts have left it and others have joined. None if that cannot be told
    /// without the rest: a least or greatest value has left, and nothing as good has joined.
    pub fn update(&self, total: Values, left: Values, joined: Option<Values>) -> Option<Values> {
        let mut rest = total;
        for (nth, (field, value)) in self.0.iter().zip(&mut rest.0).enumerate() {
            let has_left = &left.0[nth];
            match (field.total, value, has_left) {
                (_, Value::Sum(sum), Value::Sum(less)) => *sum = sum.wrapping_sub(*less),
                (Total::Min | Total::Max, best @ Value::Other { .. }, _) if best == has_left => {
                    let rival = &joined.as_ref()?.0[nth];
                    if field.is_better(best, rival) {
                        return None;
                    }
                }
                _ => {}
            }
        }
        self.total([rest].into_iter().chain(joined))
    }
}

impl Field {
    fn read(self, json: &str) -> Result<Value, Refusal> {
        Ok(match (self.total, json) {
            (Total::Sum, "null") => Value::Sum(0),
            (Total::Sum, _) => Value::Sum(json.parse().map_err(Refusal::invalid)?),
            (_, "null") => Value::Null,
            _ => Value::Other {
                order: self.kind.sortable(&unquoted(json))?,
                json: json.into(),
            },
        })
    }

    /// A sum wraps on overflow, so that it does not depend on the order of its parts.
    fn add(self, total: &mut Value, part: Value) {
        if let (Value::Sum(sum), Value::Sum(more)) = (&mut *total, &part) {
            *sum = sum.wrapping_add(*more);
        } else if self.is_better(&part, total) {
            *total = part;
        }
    }

    fn is_better(self, one: &Value, other: &Value) -> bool {
        match (one, other) {
            (Value::Null, _) => false,
            (_, Value::Null) => true,
            _ if self.total == Total::Max => one > other,
            _ => one < other,
        }
    }
}
