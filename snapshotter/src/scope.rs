use roomlog_core::{Cartridges, Head, Result, Time};

/// Which rooms a release, a plan or a gate is about.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scope {
    /// Only rooms whose last record is no older than this.
    pub active_since: Option<Time>,
    /// Only rooms of this cartridge.
    pub cartridge: Option<String>,
}

impl Scope {
    /// Whether the room is in it.
    pub fn contains(&self, head: &Head) -> bool {
        let is_recent = self.active_since.is_none_or(|since| head.time >= since);
        is_recent && self.covers_cartridge_of(head)
    }

    /// Whether the room would be in it, but for its age.
    pub(crate) fn covers_cartridge_of(&self, head: &Head) -> bool {
        match &self.cartridge {
            Some(cartridge) => head.room.cartridge == cartridge,
            None => true,
        }
    }

    /// A mistyped cartridge would give an empty scope with no sign of why.
    pub(crate) fn check(&self, cartridges: &Cartridges) -> Result<()> {
        if let Some(cartridge) = &self.cartridge {
            cartridges.get(cartridge)?;
        }
        Ok(())
    }
}
