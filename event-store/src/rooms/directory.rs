//! Looking rooms up by name or key, listing them, and becoming a room's writer.

use std::slice;
use std::sync::Arc;

use roomlog_core::text::excerpt;
use roomlog_core::{
    Code, Error, Hash, Head, Refusal, Result, Room, RoomKey, check_name, check_reachable,
};

use super::partition::by_partition;
use super::row::{COLUMNS, head};
use super::status::RoomStatus;
use crate::db::{Db, Statement, TableParameter, sql};

/// Finds, lists, creates and takes rooms.
#[derive(Clone, Debug)]
pub struct Rooms {
    db: Db,
    partitions: u16,
}

impl Rooms {
    pub(crate) fn new(db: &Db, partitions: u16) -> Self {
        Self {
            db: db.clone(),
            partitions,
        }
    }

    /// The number of partitions.
    pub fn partitions(&self) -> u16 {
        self.partitions
    }

    /// Where the room with this name is, or would be.
    pub fn key(&self, name: &str) -> RoomKey {
        RoomKey::new(name, self.partitions)
    }

    /// Names a room, whether or not it exists yet.
    pub fn name(&self, name: &str, cartridge: &str) -> Result<Arc<Room>> {
        check_name("room name", name)?;
        check_name("cartridge name", cartridge)?;
        Ok(Arc::new(Room {
            key: self.key(name),
            name: name.into(),
            cartridge: cartridge.into(),
        }))
    }

    /// The room's head as it is now.
    pub async fn head(&self, name: &str) -> Result<Head> {
        check_name("room name", name)?;
        let key = self.key(name);
        if let Some(head) = self.live(key).await?
            && head.room.name == name
        {
            return Ok(head);
        }

        let name = excerpt(name);
        let message = if self.marker(key).await?.is_some() {
            format!("room {name} is archived")
        } else if self.is_deleted(key).await? {
            format!("room {name} was deleted")
        } else {
            format!("there is no room named {name}")
        };
        Err(Error::NotFound(message))
    }

    /// The head of a room, unless it is archived, deleted or unknown.
    pub async fn live(&self, room: RoomKey) -> Result<Option<Head>> {
        Ok(self.heads([room]).await?.pop())
    }

    /// Whether the room has been taken, archived or deleted since `seen`. Archiving and deletion
    /// remove records under a reader, so only if not does a missing record mean damage.
    pub async fn has_changed_hands(&self, seen: &Head) -> Result<bool> {
        let head = self.live(seen.room.key).await?;
        Ok(head.is_none_or(|head| head.epoch != seen.epoch))
    }

    /// The heads of those rooms that are live, in no particular order.
    pub async fn heads(&self, keys: impl IntoIterator<Item = RoomKey>) -> Result<Vec<Head>> {
        self.look_up(RoomStatus::Live, keys).await
    }

    /// The markers of those rooms that are archived, in no particular order.
    pub async fn markers_of(&self, keys: impl IntoIterator<Item = RoomKey>) -> Result<Vec<Head>> {
        self.look_up(RoomStatus::Archived, keys).await
    }

    /// Whether the room was deleted. Its name cannot be used again.
    pub async fn is_deleted(&self, room: RoomKey) -> Result<bool> {
        let deleted = self.look_up(RoomStatus::Deleted, [room]).await?;
        Ok(!deleted.is_empty())
    }

    async fn look_up(
        &self,
        status: RoomStatus,
        keys: impl IntoIterator<Item = RoomKey>,
    ) -> Result<Vec<Head>> {
        let archived = status.as_stored();
        let mut heads = Vec::new();
        for (part, keys) in by_partition(keys, |key| *key) {
            let query = sql(format!(
                "SELECT {COLUMNS}
                 FROM {{rows}} AS wanted
                 {{each roomlog_rooms r ON r.part = $1 AND r.room = wanted.id}}
                 WHERE r.archived = {archived}"
            ));
            let wanted = TableParameter::default().integer("id", keys.iter().map(|key| key.id));
            let found = self.read_heads(query.bind(part).rows(wanted)).await?;
            heads.extend(found);
        }
        Ok(heads)
    }

    /// Up to `limit` rooms whose names sort after `after`, by name.
    pub async fn by_name(&self, after: &str, limit: usize) -> Result<Vec<Head>> {
        self.page_by_name(RoomStatus::Live, after, limit).await
    }

    /// The same for the rooms that a host has taken, and not let go.
    pub async fn hosted(&self, after: &str, limit: usize) -> Result<Vec<Head>> {
        let query = sql(format!(
            "SELECT {COLUMNS}
             FROM roomlog_rooms
             WHERE name > $1 AND owner IS NOT NULL
             ORDER BY name
             LIMIT $2"
        ));
        self.read_heads(query.bind(after).bind(limit)).await
    }

    /// Up to `limit` rooms of one partition whose ids are above `after`, by id. No id is negative.
    pub async fn in_partition(&self, part: i64, after: i64, limit: usize) -> Result<Vec<Head>> {
        let query = sql(format!(
            "SELECT {COLUMNS}
             FROM roomlog_rooms
             WHERE part = $1 AND room > $2 AND archived = 0
             ORDER BY room
             LIMIT $3"
        ));
        let query = query.bind(part).bind(after).bind(limit);
        self.read_heads(query).await
    }

    /// The same for their keys, with those of markers too.
    pub async fn keys_in_partition(
        &self,
        part: i64,
        after: i64,
        limit: usize,
    ) -> Result<Vec<RoomKey>> {
        let query = sql(
            "SELECT room FROM roomlog_rooms WHERE part = $1 AND room > $2
             ORDER BY room LIMIT $3",
        );
        let query = query.bind(part).bind(after).bind(limit);
        let ids: Vec<(i64,)> = self.db.read(query).await?;
        Ok(ids.into_iter().map(|(id,)| RoomKey { part, id }).collect())
    }

    /// The marker of an archived room: its head as it was.
    pub async fn marker(&self, room: RoomKey) -> Result<Option<Head>> {
        Ok(self.markers_of([room]).await?.pop())
    }

    /// Up to `limit` markers whose names sort after `after`, by name.
    pub async fn markers(&self, after: &str, limit: usize) -> Result<Vec<Head>> {
        self.page_by_name(RoomStatus::Archived, after, limit).await
    }

    async fn page_by_name(
        &self,
        status: RoomStatus,
        after: &str,
        limit: usize,
    ) -> Result<Vec<Head>> {
        let archived = status.as_stored();
        let query = sql(format!(
            "SELECT {COLUMNS}
             FROM roomlog_rooms
             WHERE name > $1 AND archived = {archived}
             ORDER BY name
             LIMIT $2"
        ));
        self.read_heads(query.bind(after).bind(limit)).await
    }

    /// How many rooms are archived.
    pub async fn marker_count(&self) -> Result<u64> {
        let query = sql("SELECT count(*) FROM roomlog_rooms WHERE archived = 1");
        let (count,): (i64,) = self.db.read_first(query).await?.unwrap_or_default();
        Ok(count as u64)
    }

    async fn read_heads(&self, query: Statement<'_>) -> Result<Vec<Head>> {
        let rows = self.db.read(query).await?;
        Ok(rows.into_iter().map(head).collect())
    }

    /// Creates the room if it is not there, and fences nobody.
    pub async fn create(&self, room: &Arc<Room>) -> Result<Head> {
        self.check_stored_or_reachable(room).await?;
        let epoch_step = 0;
        let mut heads = self.upsert(slice::from_ref(room), epoch_step).await?;
        Ok(heads.remove(0))
    }

    /// Becomes the room's one writer, under a higher epoch that fences the last one. Creates the
    /// room if need be.
    pub async fn take(&self, room: &Arc<Room>) -> Result<Head> {
        self.check_stored_or_reachable(room).await?;
        let mut heads = self.take_all(slice::from_ref(room)).await?;
        Ok(heads.remove(0))
    }

    /// Takes many different rooms. The heads come in no particular order.
    ///
    /// It serves imports, which may copy a room that is stored elsewhere, so it leaves
    /// [`check_reachable`] to the caller.
    pub async fn take_all(&self, rooms: &[Arc<Room>]) -> Result<Vec<Head>> {
        let epoch_step = 1;
        self.upsert(rooms, epoch_step).await
    }

    async fn check_stored_or_reachable(&self, room: &Room) -> Result<()> {
        let Err(unreachable) = check_reachable("room name", &room.name) else {
            return Ok(());
        };
        let is_live = self.live(room.key).await?.is_some();
        if is_live || self.marker(room.key).await?.is_some() {
            return Ok(());
        }
        Err(unreachable.into())
    }

    async fn upsert(&self, rooms: &[Arc<Room>], epoch_step: i64) -> Result<Vec<Head>> {
        let no_hash = Hash::default();
        let mut heads = Vec::new();
        for (part, mut rooms) in by_partition(rooms, |room| room.key) {
            // Appends lock rooms in this order too.
            rooms.sort_by_key(|room| room.key);
            let wanted = TableParameter::default()
                .integer("id", rooms.iter().map(|room| room.key.id))
                .text("name", rooms.iter().map(|room| &*room.name))
                .text("cartridge", rooms.iter().map(|room| &*room.cartridge));

            // Citus takes no parameter in the conflict clause of an INSERT … SELECT.
            let query = sql(format!(
                "INSERT INTO roomlog_rooms AS r
                    (part, room, name, cartridge, epoch, position, branch, seq, hash, time, writer)
                 SELECT $1, id, name, cartridge, $2, 0, 1, 0, $3, {{now}}, 2
                 FROM {{rows}} AS wanted
                 WHERE true
                 ON CONFLICT (part, room) DO UPDATE
                 SET epoch = r.epoch + excluded.epoch,
                    owner = CASE WHEN excluded.epoch = 0 THEN r.owner END
                 WHERE r.name = excluded.name AND r.cartridge = excluded.cartridge
                    AND r.archived = 0
                 RETURNING {COLUMNS}"
            ));
            let query = query
                .bind(part)
                .bind(epoch_step)
                .bind(&no_hash.0[..])
                .rows(wanted);
            let taken = self.db.write(query).await?;

            if taken.len() < rooms.len() {
                let refusal = self.explain_untaken(&rooms).await?;
                return Err(refusal.into());
            }
            heads.extend(taken.into_iter().map(head));
        }
        Ok(heads)
    }

    async fn explain_untaken(&self, rooms: &[&Arc<Room>]) -> Result<Refusal> {
        for room in rooms {
            if self.marker(room.key).await?.is_some() {
                let message = format!("{room} is archived: restore it first");
                return Ok(Refusal::new(Code::RoomExists, message));
            }
            if self.is_deleted(room.key).await? {
                let message = format!("{room} was deleted, and its name cannot be used again");
                return Ok(Refusal::new(Code::RoomExists, message));
            }
        }

        for stored in self.heads(rooms.iter().map(|room| room.key)).await? {
            if let Some(wanted) = rooms.iter().find(|room| room.key == stored.room.key)
                && let Err(refusal) = check_same_room(&stored.room, wanted)
            {
                return Ok(refusal);
            }
        }
        Err(Error::Unavailable(
            "a room changed while it was being taken".into(),
        ))
    }
}

/// Refuses to use a stored room as one with another name or cartridge.
pub(crate) fn check_same_room(stored: &Room, wanted: &Room) -> Result<(), Refusal> {
    let message = if stored.name != wanted.name {
        format!("the name of {wanted} hashes to the same id as another room's: choose another")
    } else if stored.cartridge != wanted.cartridge {
        format!(
            "{stored} is played with {}, not {}",
            stored.cartridge,
            excerpt(&wanted.cartridge)
        )
    } else {
        return Ok(());
    };
    Err(Refusal::new(Code::RoomExists, message))
}
