//! The rooms that a search goes through.

use roomlog_core::{Head, Result};
use roomlog_event_store::Store;

use super::Search;

const ROOMS_AT_ONCE: usize = 128;

/// Gives rooms by name; for an actor, only that actor's, by id.
pub(super) struct Rooms<'a> {
    store: &'a Store,
    search: &'a Search,
    /// The name and the id after which the next rooms come.
    name: String,
    id: i64,
}

impl<'a> Rooms<'a> {
    pub fn after(store: &'a Store, search: &'a Search, room: Option<&str>) -> Self {
        Self {
            store,
            search,
            name: room.unwrap_or("").into(),
            id: room.map_or(-1, |room| store.key(room).id),
        }
    }

    /// Some more rooms, or none after the last.
    pub async fn next(&mut self) -> Result<Option<Vec<Head>>> {
        let Some(actor) = &self.search.actor else {
            let heads = self
                .store
                .rooms()
                .by_name(&self.name, ROOMS_AT_ONCE)
                .await?;
            let Some(last) = heads.last() else {
                return Ok(None);
            };
            self.name = last.room.name.to_string();
            return Ok(Some(heads));
        };
        let keys = self
            .store
            .search()
            .rooms_of_actor(actor, self.id, ROOMS_AT_ONCE)
            .await?;
        let Some(last) = keys.last() else {
            return Ok(None);
        };
        self.id = last.id;
        let mut heads = self.store.rooms().heads(keys).await?;
        heads.sort_by_key(|head| head.room.key.id);
        Ok(Some(heads))
    }
}
