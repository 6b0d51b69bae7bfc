//! What `ci/fuzz-targets` needs of this crate's private parsers.

pub use crate::cli::fuzzing::*;
pub use crate::server::fuzzing::*;

/// Reads a webhook's secret.
pub fn webhook_secret(text: &str) -> Result<(), &'static str> {
    text.parse::<crate::webhook::Secret>().map(drop)
}
