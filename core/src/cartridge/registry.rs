//! Finding a cartridge by its name.

use std::collections::BTreeMap;
use std::sync::Arc;

use smol_str::SmolStr;

use super::handle::Cartridge;
use crate::code::Code;
use crate::error::Result;
use crate::journal::{At, Room};
use crate::refusal::Refusal;
use crate::text::excerpt;

/// The cartridges that a binary has, by name. Cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct Cartridges(Arc<BTreeMap<SmolStr, Cartridge>>);

impl Cartridges {
    /// The same, with one more. Two cannot share a name.
    pub fn with(mut self, cartridge: Cartridge) -> Result<Self, Refusal> {
        let name = SmolStr::new(cartridge.name());
        if self.0.contains_key(&name) {
            let message = format!("two cartridges are named {name}");
            return Err(Refusal::new(Code::InvalidCartridge, message));
        }
        Arc::make_mut(&mut self.0).insert(name, cartridge);
        Ok(self)
    }

    /// The one with this name.
    pub fn get(&self, name: &str) -> Result<&Cartridge, Refusal> {
        if let Some(cartridge) = self.0.get(name) {
            return Ok(cartridge.latest());
        }
        let known: Vec<_> = self.iter().map(Cartridge::name).collect();
        let message = format!(
            "unknown cartridge {}: this binary has {}; a script needs --rules",
            excerpt(name),
            known.join(", ")
        );
        Err(Refusal::new(Code::UnknownCartridge, message))
    }

    /// The one that a stored room needs.
    pub fn of(&self, room: &Room) -> Result<&Cartridge> {
        self.get(&room.cartridge)
            .map_err(|unknown| room.unreadable(At::START, unknown))
    }

    /// All of them, by name.
    pub fn iter(&self) -> impl Iterator<Item = &Cartridge> {
        self.0.values().map(Cartridge::latest)
    }

    /// Each one [cross-checked](Cartridge::cross_checked).
    pub fn cross_checked(&self) -> Self {
        let checked = self
            .iter()
            .map(|one| (one.name().into(), one.cross_checked()));
        Self(Arc::new(checked.collect()))
    }

    /// Those that are not being edited.
    pub fn without_watched(&self) -> Self {
        let mut kept = (*self.0).clone();
        kept.retain(|_, cartridge| !cartridge.is_watched());
        Self(Arc::new(kept))
    }
}

/// A registry of just this one.
impl From<Cartridge> for Cartridges {
    fn from(cartridge: Cartridge) -> Self {
        Self(Arc::new([(cartridge.name().into(), cartridge)].into()))
    }
}
