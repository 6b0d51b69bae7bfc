//! The crate's front: each method checks what its caller may reach, and calls the part that does
//! the work.

use std::time::Duration;

use roomlog_core::{At, Cartridges, Error, Head, Position, Refusal, Result, Room, Time};
use roomlog_event_store::Store;
use serde::de::DeserializeOwned;

use crate::across::combiner::{Combined, Combiner};
use crate::across::{OrderedFold, Totals};
use crate::builds::catalog::{self, Build};
use crate::builds::lifecycle;
use crate::builds::purge;
use crate::commit_signals::CommitSignals;
use crate::definition::{Definition, version_across_rooms};
use crate::definitions::Definitions;
use crate::from_archive::ArchivedRoom;
use crate::projection::Projection;
use crate::query::types::{Found, Query, RankQuery};
use crate::query::{page, rank};
use crate::request::RequestScope;
use crate::status::{self, Status};
use crate::worker::one_room;
use crate::{revisit, trimming, wait};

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
        self.typed_page(P::NAME, P::VERSION, query).await
    }

    /// The same for totals.
    pub async fn totals<T: Totals>(&self, query: &Query) -> Result<Found<T::Row>> {
        let version = version_across_rooms(T::VERSION, T::Of::VERSION);
        self.typed_page(T::NAME, version, query).await
    }

    /// The same for the results of an ordered fold.
    pub async fn folded<F: OrderedFold>(&self, query: &Query) -> Result<Found<F::Row>> {
        let version = version_across_rooms(F::VERSION, F::Of::VERSION);
        self.typed_page(F::NAME, version, query).await
    }

    async fn typed_page<R: DeserializeOwned>(
        &self,
        name: &str,
        version: u32,
        query: &Query,
    ) -> Result<Found<R>> {
        let found = self.page(name, query).await?;
        if found.version.is_some_and(|found| found != version) {
            return Err(Error::Unavailable(format!(
                "version {version} of {name} is still being built"
            )));
        }

        self.scope.note_personal_rows(&self.store, &found.rows);
        page::decode(found)
    }

    /// A row's rank in a read model across rooms, from 1. Rows with the same value have the same
    /// rank. None if there is no such row, or it has no value in that index.
    pub async fn rank(&self, name: &str, query: &RankQuery) -> Result<Option<u64>> {
        let definition = self.definitions.read_model(name)?;
        if definition.across.is_none() {
            return Err(Error::invalid(format_args!(
                "{name} is not across rooms, and so has no ranks"
            )));
        }
        let db = self.store.db();
        let mut readable = catalog::readable(db, definition).await?;
        while let Some(build) = readable {
            let rank = rank::find(db, &build, query).await?;
            // A build that was replaced meanwhile may be half deleted.
            readable = catalog::readable(db, definition).await?;
            if readable.as_ref().is_some_and(|now| now.id == build.id) {
                return Ok(rank);
            }
        }
        Ok(None)
    }

    /// A page of rows as JSON objects, with their personal texts: of this binary's version, or
    /// until that is complete, of the live one.
    pub async fn query(&self, name: &str, query: &Query) -> Result<Found<String>> {
        let mut found = self.page(name, query).await?;
        page::resolve_personal_texts(&self.store, &mut found.rows).await?;
        Ok(found)
    }

    async fn page(&self, name: &str, query: &Query) -> Result<Found<String>> {
        let definition = self.definitions.read_model(name)?;
        // Results across rooms are no other room's rows.
        let query = match definition.across {
            Some(_) => query.clone(),
            None => self.scope.confine(query)?,
        };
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

    /// The same for all that the room holds now.
    pub async fn wait_for_room(&self, name: &str, room: &str, timeout: Duration) -> Result<()> {
        self.scope.check_room(room)?;
        let head = self.store.head(room).await?;
        self.wait_for(name, room, head.at, timeout).await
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
        let mut rooms = 0;
        for build in self.builds_named(name).await? {
            rooms += revisit::retry(self.store.db(), &build, room).await?;
        }
        Ok(rooms)
    }

    /// Has a subscription pass over the record that it has parked a room at, for good. Returns that
    /// record's position in the journal.
    pub async fn skip(&self, name: &str, room: &str) -> Result<u64> {
        self.scope.check_room(room)?;
        let head = self.store.head(room).await?;
        match self
            .builds_named(name)
            .await?
            .into_iter()
            .find(Build::is_subscription)
        {
            Some(build) => revisit::skip(self.store.db(), &build, &head).await,
            None => Err(Error::invalid(format_args!(
                "{name} is no subscription that has run, and a read model skips nothing"
            ))),
        }
    }

    /// This binary need not have them, as for a webhook whose flags it was not given.
    async fn builds_named(&self, name: &str) -> Result<Vec<Build>> {
        let mut builds = catalog::all(self.store.db()).await?;
        builds.retain(|build| build.name == name);
        if builds.is_empty() {
            self.definitions.get(name)?;
        }
        Ok(builds)
    }

    /// Has workers make one room's rows again, in this binary's version. They are replaced at once,
    /// and so is the room's part in the read models that are made of them.
    pub async fn rebuild_room(&self, name: &str, room: &str) -> Result<()> {
        self.scope.check_room(room)?;
        let definitions = self.definitions.with_dependants(name)?;
        let head = self.store.head(room).await?;
        for definition in definitions.iter() {
            revisit::rebuild_room(self.store.db(), definition, head.room.key).await?;
        }
        Ok(())
    }

    /// Starts a fresh build of this binary's version beside the one in use, unless one is under
    /// way. Workers fill it, and it then replaces the other at once. The read models across rooms
    /// that are made of it are rebuilt too.
    pub async fn rebuild(&self, name: &str) -> Result<()> {
        self.scope.check_all_rooms()?;
        for definition in self.definitions.with_dependants(name)?.iter() {
            lifecycle::rebuild(self.store.db(), definition).await?;
        }
        Ok(())
    }

    /// Lets this binary's version of a read model across rooms take over although it lacks archived
    /// rooms that the live one has.
    pub async fn do_without_archived(&self, name: &str) -> Result<()> {
        self.scope.check_all_rooms()?;
        for definition in self.definitions.with_dependants(name)?.iter() {
            lifecycle::do_without_archived(self.store.db(), definition).await?;
        }
        Ok(())
    }

    /// Has this binary's version become the live one once it has caught up, in place of any other
    /// that was to. So do those of the read models that are made of it.
    pub async fn activate(&self, name: &str) -> Result<()> {
        self.scope.check_all_rooms()?;
        for definition in self.definitions.with_dependants(name)?.iter() {
            lifecycle::activate(self.store.db(), definition).await?;
        }
        Ok(())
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

    /// Brings a room's rows up to date, so that archiving it keeps them whole.
    #[doc(hidden)]
    pub async fn catch_up(&self, cartridges: &Cartridges, room: &Room) -> Result<()> {
        one_room::catch_up(self, cartridges, room).await
    }

    /// Has this binary's read models across rooms count all that is queued for them, and clears
    /// what retired versions have left.
    #[doc(hidden)]
    pub async fn settle(&self) -> Result<()> {
        let db = self.store.db();
        for build in catalog::all(db).await? {
            let definition = self
                .definitions
                .iter()
                .find(|one| build.is_of(one) && build.has_source_of(one));
            if let Some(definition) = definition
                && let Some(across) = &definition.across
            {
                let combiner = Combiner {
                    db,
                    build: build.id,
                    schema: &definition.schema,
                    puts_off_fold: !build.is_complete(),
                    retries: true,
                };
                if combiner.run(&across.rule).await? == Combined::NotAll && build.is_complete() {
                    return Err(Error::Unavailable(format!(
                        "{} has failed, and still counts rooms that are gone: see `projections \
                         status`, put that right, and run this again",
                        build.name
                    )));
                }
            }
        }
        purge::purge(db, Duration::MAX).await?;
        Ok(())
    }

    /// What takes the records of an archived room; none if no read model lacks it.
    #[doc(hidden)]
    pub async fn archived_room(
        &self,
        cartridges: &Cartridges,
        marker: Head,
    ) -> Result<Option<ArchivedRoom>> {
        ArchivedRoom::open(&self.store, &self.definitions, cartridges, marker).await
    }

    /// Deletes the feed's entries that every build has read. Returns how many.
    #[doc(hidden)]
    pub async fn trim_feed(&self) -> Result<u64> {
        let keep_none = Time::from_micros(i64::MAX);
        Ok(trimming::trim(&self.store, keep_none, Duration::MAX)
            .await?
            .entries)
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
