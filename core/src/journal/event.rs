//! The part of a record that a fold reads.

/// No cartridge may name an event type that starts with this.
pub const ENGINE_PREFIX: &str = "roomlog.";

/// An event as it is stored. A timer's command is read in the same form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event<'a> {
    /// Its type.
    pub kind: &'a str,
    /// The version of that type.
    pub version: u32,
    /// Its payload, as JSON.
    pub data: &'a str,
}

impl Event<'_> {
    /// Whether it is one of the engine's, which no cartridge sees.
    pub fn is_engines(&self) -> bool {
        self.kind.starts_with(ENGINE_PREFIX)
    }
}
