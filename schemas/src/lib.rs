//! Shapes, fingerprints and the schema lock: what stored bytes mean. Knows nothing of databases or
//! folds.

mod advice;
mod check;
mod check_base;
mod finding;
mod json_shape;
mod layout;
mod lock;
mod std_shapes;
mod widening;

pub use finding::{Finding, Remedy};
pub use json_shape::variant_shapes;
pub use layout::{Layout, Shape};
pub use lock::{Description, Fixture, Lock, PathDigests, SnapshotVersion, TypeVersion};
pub use roomlog_derive::Shape;

#[cfg(test)]
extern crate self as roomlog_schemas;
