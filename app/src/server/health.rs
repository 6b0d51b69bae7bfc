//! The answer to `/healthz`, which a host both gives and asks of others.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Whether a host is serving.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Health {
    /// False once it has begun to shut down.
    pub serving: bool,
    /// The address that it publishes.
    pub address: String,
    /// The latest version of the database's schema that it knows. 0.1.0 does not say.
    #[serde(default)]
    pub schema_version: i64,
}
