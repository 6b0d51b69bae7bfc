//! Reading a text column that may not hold valid text.

use sqlx::error::BoxDynError;
use sqlx::{Database, Decode, Type};

/// A text column's bytes, so that one record that is not UTF-8 can be named, and does not fail the
/// whole query.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct TextBytes(pub Vec<u8>);

impl<D: Database> Type<D> for TextBytes
where
    String: Type<D>,
{
    fn type_info() -> D::TypeInfo {
        String::type_info()
    }
}

impl<'r, D: Database> Decode<'r, D> for TextBytes
where
    Vec<u8>: Decode<'r, D>,
{
    fn decode(value: D::ValueRef<'r>) -> Result<Self, BoxDynError> {
        Vec::decode(value).map(Self)
    }
}
