//! The crate's front: each method checks what its caller may reach, and calls the part that does
//! the work.

use std::time::Duration;

use roomlog_core::{At, Cartridges, Error, Position, Refusal, Result};
use roomlog_event_store::Store;

use crate::builds::lifecycle;
use crate::commit_signals::CommitSignals;
use crate::definition::Definition;
use crate::definitions::Definitions;
use crate::projection::Projection;
use crate::query::page;
use crate::query::types::{Found, Query};
use crate::request::RequestScope;
use crate::status::{self, Status};
use crate::{revisit, wait};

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

    /// A page of `P`'s rows. Fails while this version is still being built beside another.
    pub async fn rows<P: Projection>(&self, query: &Query) -> Result<Found<P::Row>> {
        let found = self.page(P::NAME, query).await?;
        if found.version.is_some_and(|version| version != P::VERSION) {
            return Err(Error::Unavailable(format!(
                "version {} of {} is still being built",
                P::VERSION,
                P::NAME
            )));
        }

        self.scope.note_personal_rows(&self.store, &found.rows);
        page::decode(found)
    }

    /// A page of rows as JSON objects, with their personal texts: of this binary's version, or
    /// until that is complete, of the live one.
    pub async fn query(&self, name: &str, query: &Query) -> Result<Found<String>> {
        let mut found = self.page(name, query).await?;
        page::resolve_personal_texts(&self.store, &mut found.rows).await?;
        Ok(found)
    }

    async fn page(&self, name: &str, query: &Query) -> Result<Found<String>> {
        let query = self.scope.confine(query)?;
        let definition = self.definitions.read_model(name)?;
        page::read(&self.store, definition, &query).await
    }

    /// Read-your-writes: waits until a room's rows reflect `at`, as a command returned it, or
    /// something later.
    ///
    /// Refuses at once with `RoomParked` if the room is parked short of it, and with `NotCaughtUp`
    /// after `timeout`.
    pub async fn wait_for(&self, name: &str, room: &str, at: At, timeout: Duration) -> Result<()> {
        self.scope.check_room(room)?;
        let definition = self.definitions.read_model(name)?;
        let waiting =
            wait::until_reflected(&self.store, &self.commits, definition, room, at, timeout);
        match waiting.await {
            Err(Error::Refused(refusal))
                if self.scope.hides_positions(&self.store, room).await? =>
            {
                let message = format!("{name} does not reflect that position");
                Err(Refusal::new(refusal.code, message).into())
            }
            outcome => outcome,
        }
    }

    /// What to [wait for](Self::wait_for), given a client's `at`, which may be a token.
    ///
    /// In the lookup of a player who gets tokens, `B@S` is refused: they could else count the
    /// room's events by trying numbers.
    pub async fn open_position(&self, room: &str, position: &Position) -> Result<At> {
        self.scope.check_room(room)?;
        let is_plain = matches!(position, Position::Plain(_));
        if is_plain && self.scope.hides_positions(&self.store, room).await? {
            return Err(Error::invalid("send the `at` that the room gave you"));
        }
        Ok(self.store.position_key().open(room, position)?)
    }

    /// Every build in the database, and one for each of this binary's definitions that has none
    /// yet.
    pub async fn status(&self) -> Result<Vec<Status>> {
        self.scope.check_all_rooms()?;
        status::all(&self.store, &self.definitions).await
    }

    /// Ends the back-off of a projection's or subscription's parked rooms, or of one. Returns how
    /// many.
    pub async fn retry(&self, name: &str, room: Option<&str>) -> Result<u64> {
        self.scope.check(room)?;
        let room = match room {
            Some(room) => Some(self.store.head(room).await?.room.key),
            None => None,
        };
        let definition = self.definitions.get(name)?;
        revisit::retry(self.store.db(), definition, room).await
    }

    /// Has workers make one room's rows again, in this binary's version. They are replaced at once.
    pub async fn rebuild_room(&self, name: &str, room: &str) -> Result<()> {
        self.scope.check_room(room)?;
        let definition = self.definitions.read_model(name)?;
        let head = self.store.head(room).await?;
        revisit::rebuild_room(self.store.db(), definition, head.room.key).await
    }

    /// Starts a fresh build of this binary's version beside the one in use, unless one is under
    /// way. Workers fill it, and it then replaces the other at once.
    pub async fn rebuild(&self, name: &str) -> Result<()> {
        self.scope.check_all_rooms()?;
        let definition = self.definitions.read_model(name)?;
        lifecycle::rebuild(self.store.db(), definition).await
    }

    /// Has this binary's version become the live one once it has caught up, in place of any other
    /// that was to.
    pub async fn activate(&self, name: &str) -> Result<()> {
        self.scope.check_all_rooms()?;
        let definition = self.definitions.read_model(name)?;
        lifecycle::activate(self.store.db(), definition).await
    }

    /// Deletes the rows of a version that is not live. With `force`, even if it is live or this
    /// binary's own. Returns the number of rows.
    pub async fn retire(&self, name: &str, version: u32, force: bool) -> Result<u64> {
        self.scope.check_all_rooms()?;
        lifecycle::retire(self.store.db(), &self.definitions, name, version, force).await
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

    /// The same, with only this projection or subscription.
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
