//! Shapes and fingerprints: what a snapshot's bytes mean. Knows nothing of databases or folds.

mod layout;
mod std_shapes;

pub use layout::{Layout, Shape};
pub use roomlog_derive::Shape;

#[cfg(test)]
extern crate self as roomlog_schemas;
