//! Bringing stored events to their current versions.

use std::fmt;
use std::sync::Arc;

use roomlog_core::{Cartridge, Event, Refusal};
use roomlog_sdk::Chains;

use crate::projection::Source;

/// Where the upcasters come from.
#[derive(Clone)]
pub(crate) enum Upcasting {
    /// Events are read as they are stored.
    None,
    Registered(Cartridge),
    /// In a test, which has no registry.
    Unregistered(Arc<Chains>),
}

impl fmt::Debug for Upcasting {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Upcasting")
    }
}

impl Upcasting {
    /// Passes each event that a stored one stands for.
    pub fn each_event<S: Source>(
        &self,
        event: Event,
        mut each: impl FnMut(S::Event) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        let mut decode = |kind: &str, data: &str| match S::decode(kind, data)? {
            Some(event) => each(event),
            None => Ok(()),
        };
        match self {
            Self::Registered(cartridge) => cartridge.latest().upcast(event, decode),
            Self::Unregistered(chains) if !event.is_engines() => chains.upcast(event, &mut decode),
            Self::Unregistered(_) | Self::None => decode(event.kind, event.data),
        }
    }
}
