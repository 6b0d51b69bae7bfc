//! JSON data as JavaScript has it. A copy shares all that neither side has changed since.

mod array;
mod compare;
mod json;
mod object;
mod snapshot;

use std::sync::Arc;

use smol_str::SmolStr;

pub(crate) use self::array::Array;
pub(crate) use self::compare::{blend, changed_keys, differs, has_same_keys, is_only_reordered};
pub(crate) use self::json::{SAVEPOINT, Style};
pub(crate) use self::object::{Object, array_index};
pub(crate) use self::snapshot::SNAPSHOT_SHAPE;

/// Levels of nesting. It is under serde_json's limit, so that a state can go in a message.
pub(crate) const MOST_DEPTH: usize = 100;

#[derive(Clone, Default)]
pub(crate) enum Value {
    #[default]
    Null,
    Bool(bool),
    /// Finite, and never -0.
    Number(f64),
    Text(SmolStr),
    Array(Arc<Array>),
    Object(Arc<Object>),
}

impl Value {
    /// None for NaN and the infinities.
    pub fn number(number: f64) -> Option<Self> {
        // Adding zero turns -0 into 0, as writing it in JSON would.
        number.is_finite().then_some(Self::Number(number + 0.0))
    }

    pub fn object<'a>(members: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        let members = members.into_iter();
        let object: Object = members.map(|(key, value)| (key.into(), value)).collect();
        object.into()
    }

    pub fn as_object(&self) -> Option<&Object> {
        match self {
            Self::Object(object) => Some(object),
            _ => None,
        }
    }

    pub fn as_array(&self) -> Option<&Array> {
        match self {
            Self::Array(array) => Some(array),
            _ => None,
        }
    }

    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_number(&self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            _ => None,
        }
    }

    /// A member, if this is an object that has it.
    pub fn get(&self, key: &str) -> Option<&Self> {
        self.as_object()?.get(key)
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn is_container(&self) -> bool {
        matches!(self, Self::Array(_) | Self::Object(_))
    }

    /// If so, they are equal. If not, two containers may still be.
    pub fn is_shared_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Bool(one), Self::Bool(other)) => one == other,
            (Self::Number(one), Self::Number(other)) => one == other,
            (Self::Text(one), Self::Text(other)) => one == other,
            (Self::Array(one), Self::Array(other)) => Arc::ptr_eq(one, other),
            (Self::Object(one), Self::Object(other)) => Arc::ptr_eq(one, other),
            _ => false,
        }
    }
}

impl From<bool> for Value {
    fn from(truth: bool) -> Self {
        Self::Bool(truth)
    }
}

impl From<u32> for Value {
    fn from(number: u32) -> Self {
        Self::Number(number.into())
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<Array> for Value {
    fn from(array: Array) -> Self {
        Self::Array(Arc::new(array))
    }
}

impl From<Object> for Value {
    fn from(object: Object) -> Self {
        Self::Object(Arc::new(object))
    }
}
