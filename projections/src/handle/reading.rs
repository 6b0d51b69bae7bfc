//! Reading rows and ranks, and waiting until they reflect a write.

use std::time::Duration;

use roomlog_core::{At, Error, Position, Refusal, Result};
use serde::de::DeserializeOwned;

use super::Projections;
use crate::across::{OrderedFold, Totals};
use crate::definition::version_across_rooms;
use crate::projection::Projection;
use crate::query::types::{Found, Query, RankQuery};
use crate::query::{page, rank};
use crate::wait;

impl Projections {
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
        rank::read(self.store.db(), definition, query).await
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
        // Results across rooms belong to no room, so a token for one room may read them.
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
}
