//! Choosing rooms by their cartridge, and by when they were last played.

use std::time::Duration;

use roomlog_core::{Cartridge, Cartridges, Head, Result, Time};

const DAY_SECONDS: u64 = 24 * 3600;

/// A scope is described a little after it was made, which must not round it up to another day.
const SLACK_SECONDS: u64 = 3600;

/// Which rooms a release, a plan or a gate is about.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scope {
    /// Only rooms whose last record is no older than this.
    pub active_since: Option<Time>,
    /// Only rooms of this cartridge.
    pub cartridge: Option<String>,
}

impl Scope {
    /// How long ago a room may have been played, unless a command is told otherwise.
    pub const DEFAULT_ACTIVE_WITHIN: Duration = Duration::from_secs(30 * DAY_SECONDS);

    /// Whether the room is in it.
    pub fn contains(&self, head: &Head) -> bool {
        let is_recent = self.active_since.is_none_or(|since| head.time >= since);
        is_recent && self.covers_cartridge_of(head)
    }

    /// Whether the room would be in it, but for its age.
    pub(crate) fn covers_cartridge_of(&self, head: &Head) -> bool {
        self.covers_cartridge(&head.room.cartridge)
    }

    fn covers_cartridge(&self, name: &str) -> bool {
        self.cartridge.as_ref().is_none_or(|only| only == name)
    }

    /// Those of a binary's cartridges that it is about.
    pub(crate) fn cartridges<'a>(&self, all: &'a Cartridges) -> Vec<&'a Cartridge> {
        all.iter()
            .filter(|one| self.covers_cartridge(one.name()))
            .collect()
    }

    /// The flags of a command whose scope covers this one's, now or later.
    pub(crate) fn as_flags(&self, now: Time) -> String {
        let mut flags = match self.active_since {
            None => "--all".to_owned(),
            Some(since) => {
                let seconds = now.since(since).as_secs().saturating_sub(SLACK_SECONDS);
                format!("--active-within {}d", seconds.div_ceil(DAY_SECONDS).max(1))
            }
        };
        if let Some(cartridge) = &self.cartridge {
            flags += &format!(" --cartridge {cartridge}");
        }
        flags
    }

    /// A mistyped cartridge would give an empty scope with no sign of why.
    pub(crate) fn check(&self, cartridges: &Cartridges) -> Result<()> {
        if let Some(cartridge) = &self.cartridge {
            cartridges.get(cartridge)?;
        }
        Ok(())
    }
}
