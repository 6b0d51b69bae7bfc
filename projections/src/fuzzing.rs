//! What `ci/fuzz-targets` needs of this crate's private parsers.

use roomlog_core::Refusal;

use crate::builds::catalog::Shape;
pub use crate::query::fuzzing::*;

/// The column and the bytes that a query's bound stands for, in a build with this stored shape.
/// None if the shape has no such index.
pub fn index_bound(
    shape: &str,
    index: &str,
    within: Option<&str>,
    value: &str,
) -> Option<Result<(usize, Vec<u8>), Refusal>> {
    let shape: Shape = serde_json::from_str(shape).ok()?;
    let (column, index) = shape.schema.index(index)?;
    let bytes = index
        .prefix(within)
        .and_then(|prefix| index.bytes(&prefix, value));
    Some(bytes.map(|bytes| (column, bytes)))
}
