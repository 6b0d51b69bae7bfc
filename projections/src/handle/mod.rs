//! [`Projections`], the crate's front. Each method checks what its caller may reach, and calls the
//! module that does the work.
//!
//! This file makes one, and narrows it to a request or to some of its definitions.

mod operating;
mod reading;
mod upkeep;

use roomlog_core::{Cartridges, Refusal, Result};
use roomlog_event_store::Store;

use crate::commit_signals::CommitSignals;
use crate::definition::Definition;
use crate::definitions::Definitions;
use crate::request::RequestScope;
use crate::status::Status;

/// A store's read models, as this binary defines them. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Projections {
    pub(crate) store: Store,
    pub(crate) definitions: Definitions,
    pub(crate) commits: CommitSignals,
    scope: RequestScope,
}

impl Projections {
    /// Fails if two definitions share a name.
    pub fn new(
        store: &Store,
        definitions: impl IntoIterator<Item = Definition>,
    ) -> Result<Self, Refusal> {
        Ok(Self {
            store: store.clone(),
            definitions: Definitions::new(definitions)?,
            commits: CommitSignals::new(store.partitions()),
            scope: RequestScope::default(),
        })
    }

    /// The only room whose rows can be read, as in a lookup whose caller has a token for one room.
    pub fn confined_to(&self) -> Option<&str> {
        self.scope.room()
    }

    /// The same read models for one request, whose answer then goes through
    /// [`resolve`](Self::resolve).
    ///
    /// With a room, a query that names none is about that one, and whatever is about other rooms is
    /// `Forbidden`.
    #[doc(hidden)]
    pub fn for_request(&self, room: Option<&str>) -> Self {
        Self {
            scope: self.scope.for_request(room),
            ..self.clone()
        }
    }

    /// In a lookup that was asked at `/v1/rooms/ROOM/lookups/NAME`: that room. For a public lookup,
    /// nobody has checked that it exists, or that the caller may be in it.
    pub fn asked_in(&self) -> Option<&str> {
        self.scope.asked_in.as_deref()
    }

    /// The same for a request about a room.
    #[doc(hidden)]
    pub fn in_room(mut self, room: Option<&str>) -> Self {
        self.scope.asked_in = room.map(Into::into);
        self
    }

    /// The same for a player's request, which is told no position of a room that hides anything.
    #[doc(hidden)]
    pub fn for_player(mut self, cartridges: &Cartridges) -> Self {
        self.scope = self.scope.for_player(cartridges);
        self
    }

    /// `json` with personal text, or null once erased, in place of each commitment from a row that
    /// this request read.
    ///
    /// Other commitments stay as they are, so a caller cannot get at a text by naming it.
    #[doc(hidden)]
    pub async fn resolve(&self, json: String) -> Result<String> {
        self.scope.resolve(&self.store, json).await
    }

    /// Whether this binary's read model with this name is across rooms.
    #[doc(hidden)]
    pub fn is_across_rooms(&self, name: &str) -> bool {
        self.definitions
            .get(name)
            .is_ok_and(|definition| definition.across.is_some())
    }

    #[doc(hidden)]
    pub fn has_subscriptions(&self) -> bool {
        self.definitions.iter().any(Definition::is_subscription)
    }

    /// The same, with no subscription.
    #[doc(hidden)]
    pub fn read_models(&self) -> Self {
        self.with(self.definitions.filter(|one| !one.is_subscription()))
    }

    /// The same, with only this projection or subscription, and what is made of it.
    #[doc(hidden)]
    pub fn only(&self, name: &str) -> Result<Self> {
        Ok(self.with(self.definitions.only(name)?))
    }

    /// What to run a worker each for: the projections together, and each subscription alone, since
    /// one may be slow.
    #[doc(hidden)]
    pub fn lanes(&self) -> Vec<Self> {
        let lanes = self.definitions.lanes();
        lanes.into_iter().map(|lane| self.with(lane)).collect()
    }

    /// Whether a status is of a version that this binary has.
    #[doc(hidden)]
    pub fn has(&self, status: &Status) -> bool {
        self.definitions.has(&status.name, status.version)
    }

    fn with(&self, definitions: Definitions) -> Self {
        Self {
            definitions,
            ..self.clone()
        }
    }
}
