//! The rooms that a search goes through.

use roomlog_core::{Head, Result};
use roomlog_event_store::Store;

const ROOMS_AT_ONCE: usize = 128;

/// Gives rooms by name; for an actor, only that actor's, by id.
pub(super) struct RoomScan<'a> {
    store: &'a Store,
    actor: Option<&'a str>,
    after_name: String,
    after_id: i64,
}

impl<'a> RoomScan<'a> {
    pub fn after(store: &'a Store, actor: Option<&'a str>, room: Option<&str>) -> Self {
        Self {
            store,
            actor,
            after_name: room.unwrap_or("").into(),
            after_id: room.map_or(-1, |room| store.key(room).id),
        }
    }

    /// Some more rooms, or none after the last.
    pub async fn next(&mut self) -> Result<Option<Vec<Head>>> {
        match self.actor {
            Some(actor) => self.next_of_actor(actor).await,
            None => self.next_by_name().await,
        }
    }

    async fn next_by_name(&mut self) -> Result<Option<Vec<Head>>> {
        let rooms = self.store.rooms();
        let heads = rooms.by_name(&self.after_name, ROOMS_AT_ONCE).await?;
        let Some(last) = heads.last() else {
            return Ok(None);
        };
        self.after_name = last.room.name.to_string();
        Ok(Some(heads))
    }

    async fn next_of_actor(&mut self, actor: &str) -> Result<Option<Vec<Head>>> {
        let keys = self
            .store
            .search()
            .rooms_of_actor(actor, self.after_id, ROOMS_AT_ONCE)
            .await?;
        let Some(last) = keys.last() else {
            return Ok(None);
        };
        self.after_id = last.id;

        let mut heads = self.store.rooms().heads(keys).await?;
        heads.sort_by_key(|head| head.room.key.id);
        Ok(Some(heads))
    }
}
