//! Who is connected. None of it is in a state or a journal.

use std::collections::BTreeSet;
use std::time::Duration;

use smol_str::SmolStr;

/// A room stays loaded while it waits. A timer is for anything longer.
const LONGEST_ABSENCE: Duration = Duration::from_secs(3600);

/// The actors who have a connection to a room, in the foreground or not.
pub type Connected = BTreeSet<SmolStr>;

/// A command that the host runs when someone is connected, or has been gone for a while.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OnPresence<C> {
    #[doc(hidden)]
    pub actor: SmolStr,
    /// None for one that waits for them to be there.
    #[doc(hidden)]
    pub gone_for: Option<Duration>,
    #[doc(hidden)]
    pub command: C,
}

impl<C> OnPresence<C> {
    /// Runs `command` once `actor` has had no connection for this long, which is cut to an hour.
    pub fn gone(actor: &str, gone_for: Duration, command: C) -> Self {
        Self {
            actor: actor.into(),
            gone_for: Some(gone_for.min(LONGEST_ABSENCE)),
            command,
        }
    }

    /// Runs `command` once `actor` has a connection.
    pub fn here(actor: &str, command: C) -> Self {
        Self {
            actor: actor.into(),
            gone_for: None,
            command,
        }
    }

    /// The same with the command in another form.
    #[doc(hidden)]
    pub fn try_map<D, E>(self, map: impl FnOnce(C) -> Result<D, E>) -> Result<OnPresence<D>, E> {
        Ok(OnPresence {
            actor: self.actor,
            gone_for: self.gone_for,
            command: map(self.command)?,
        })
    }
}
