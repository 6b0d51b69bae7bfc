//! What a client says of itself as it connects.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::server::protocol::PROTOCOL;

/// The query of a WebSocket's URL.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Greeting {
    /// The protocol that the client speaks; by default the host's own.
    protocol: Option<u32>,
    /// False for a client that connects from the background.
    visible: Option<bool>,
}

impl Greeting {
    pub fn protocol(&self) -> u32 {
        self.protocol.unwrap_or(PROTOCOL)
    }

    pub fn is_visible(&self) -> bool {
        self.visible.unwrap_or(true)
    }
}
