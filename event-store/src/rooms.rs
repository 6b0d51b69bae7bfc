//! The rooms table: finding, listing, creating and taking rooms.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::db::{Db, Rows, sql};
use roomlog_core::text::excerpt;
use roomlog_core::{
    At, Code, Error, Hash, Head, Refusal, Result, Room, RoomKey, StoredTypes, Time, check_name,
    check_reachable,
};

pub(crate) const COLUMNS: &str =
    "part, room, name, cartridge, epoch, position, branch, seq, hash, time, next_due, types, owner";

type HeadRow = (
    i64,
    i64,
    String,
    String,
    i64,
    i64,
    i64,
    i64,
    Vec<u8>,
    i64,
    Option<i64>,
    String,
    Option<String>,
);

pub(crate) fn head(
    (part, id, name, cartridge, epoch, position, branch, seq, hash, time, next_due, types, owner): HeadRow,
) -> Head {
    Head {
        room: Arc::new(Room {
            key: RoomKey { part, id },
            name: name.into(),
            cartridge: cartridge.into(),
        }),
        epoch: epoch as u64,
        owner: owner.map(Into::into),
        position: position as u64,
        at: At {
            branch: branch as u32,
            seq: seq as u64,
        },
        hash: Hash::from_stored(&hash),
        time: Time::from_micros(time),
        next_due: next_due.map(Time::from_micros),
        types: StoredTypes::from_stored(&types),
        indexed_actors: Default::default(),
    }
}

/// Splits work by partition, since a statement that names one partition can run on one shard.
pub fn by_partition<T>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> RoomKey,
) -> BTreeMap<i64, Vec<T>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for item in items {
        groups.entry(key(&item).part).or_default().push(item);
    }
    groups
}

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
        let found = self
            .heads([self.key(name)])
            .await?
            .pop()
            .filter(|head| head.room.name == name);
        match found {
            Some(head) => Ok(head),
            None if self.marker(self.key(name)).await?.is_some() => Err(Error::NotFound(format!(
                "room {} is archived",
                excerpt(name)
            ))),
            None => Err(Error::NotFound(format!(
                "there is no room named {}",
                excerpt(name)
            ))),
        }
    }

    /// The heads of those rooms that exist, in no particular order.
    pub async fn heads(&self, keys: impl IntoIterator<Item = RoomKey>) -> Result<Vec<Head>> {
        let mut heads = Vec::new();
        for (part, keys) in by_partition(keys, |key| *key) {
            let query = sql(format!(
                "SELECT {COLUMNS} FROM {{rows}} AS wanted {{each roomlog_rooms r ON r.part = $1 AND r.room = wanted.id}}
                 WHERE r.archived = 0"
            ));
            let wanted = Rows::default().integer("id", keys.iter().map(|key| key.id));
            heads.extend(
                self.db
                    .read(query.bind(part).rows(wanted))
                    .await?
                    .into_iter()
                    .map(head),
            );
        }
        Ok(heads)
    }

    /// Up to `limit` rooms whose names sort after `after`, by name.
    pub async fn by_name(&self, after: &str, limit: usize) -> Result<Vec<Head>> {
        let query = sql(format!(
            "SELECT {COLUMNS} FROM roomlog_rooms WHERE name > $1 AND archived = 0 ORDER BY name LIMIT $2"
        ));
        Ok(self
            .db
            .read(query.bind(after).bind(limit))
            .await?
            .into_iter()
            .map(head)
            .collect())
    }

    /// Up to `limit` rooms of one partition whose ids are above `after`, by id. No id is negative.
    pub async fn in_partition(&self, part: i64, after: i64, limit: usize) -> Result<Vec<Head>> {
        let query = sql(format!(
            "SELECT {COLUMNS} FROM roomlog_rooms WHERE part = $1 AND room > $2 AND archived = 0 ORDER BY room LIMIT $3"
        ));
        Ok(self
            .db
            .read(query.bind(part).bind(after).bind(limit))
            .await?
            .into_iter()
            .map(head)
            .collect())
    }

    /// The marker of an archived room: its head as it was.
    pub async fn marker(&self, room: RoomKey) -> Result<Option<Head>> {
        let query = sql(format!(
            "SELECT {COLUMNS} FROM roomlog_rooms WHERE part = $1 AND room = $2 AND archived = 1"
        ));
        Ok(self
            .db
            .read_first(query.bind(room.part).bind(room.id))
            .await?
            .map(head))
    }

    /// Up to `limit` markers whose names sort after `after`, by name.
    pub async fn markers(&self, after: &str, limit: usize) -> Result<Vec<Head>> {
        let query = sql(format!(
            "SELECT {COLUMNS} FROM roomlog_rooms WHERE name > $1 AND archived = 1 ORDER BY name LIMIT $2"
        ));
        Ok(self
            .db
            .read(query.bind(after).bind(limit))
            .await?
            .into_iter()
            .map(head)
            .collect())
    }

    /// How many rooms are archived.
    pub async fn marker_count(&self) -> Result<u64> {
        let counted = self
            .db
            .read_first(sql("SELECT count(*) FROM roomlog_rooms WHERE archived = 1"))
            .await?;
        Ok(counted.map_or(0, |(count,): (i64,)| count as u64))
    }

    /// Creates the room if it is not there, and fences nobody.
    pub async fn create(&self, room: &Arc<Room>) -> Result<Head> {
        self.check_stored_or_reachable(room).await?;
        Ok(self.upsert(std::slice::from_ref(room), 0).await?.remove(0))
    }

    /// Becomes the room's one writer, under a higher epoch that fences the last one. Creates the room if need be.
    pub async fn take(&self, room: &Arc<Room>) -> Result<Head> {
        self.check_stored_or_reachable(room).await?;
        Ok(self.take_all(std::slice::from_ref(room)).await?.remove(0))
    }

    /// Takes many different rooms. The heads come in no particular order.
    ///
    /// It serves imports, which may copy a room that is stored elsewhere, so it leaves [`check_reachable`] to the caller.
    pub async fn take_all(&self, rooms: &[Arc<Room>]) -> Result<Vec<Head>> {
        self.upsert(rooms, 1).await
    }

    async fn check_stored_or_reachable(&self, room: &Room) -> Result<()> {
        let Err(unreachable) = check_reachable("room name", &room.name) else {
            return Ok(());
        };
        let stored =
            !self.heads([room.key]).await?.is_empty() || self.marker(room.key).await?.is_some();
        if stored {
            Ok(())
        } else {
            Err(unreachable.into())
        }
    }

    async fn upsert(&self, rooms: &[Arc<Room>], epoch_step: i64) -> Result<Vec<Head>> {
        let mut heads = Vec::new();
        for (part, mut rooms) in by_partition(rooms, |room| room.key) {
            // Appends lock rooms in this order too.
            rooms.sort_by_key(|room| room.key);
            // Citus takes no parameter in the conflict clause of an INSERT … SELECT.
            let query = sql(format!(
                "INSERT INTO roomlog_rooms AS r (part, room, name, cartridge, epoch, position, branch, seq, hash, time)
                 SELECT $1, id, name, cartridge, $2, 0, 1, 0, $3, {{now}} FROM {{rows}} AS wanted WHERE true
                 ON CONFLICT (part, room) DO UPDATE
                 SET epoch = r.epoch + excluded.epoch, owner = CASE WHEN excluded.epoch = 0 THEN r.owner END
                 WHERE r.name = excluded.name AND r.cartridge = excluded.cartridge AND r.archived = 0
                 RETURNING {COLUMNS}"
            ));
            let wanted = Rows::default()
                .integer("id", rooms.iter().map(|room| room.key.id))
                .text("name", rooms.iter().map(|room| &*room.name))
                .text("cartridge", rooms.iter().map(|room| &*room.cartridge));
            let query = query
                .bind(part)
                .bind(epoch_step)
                .bind(&[0_u8; 32][..])
                .rows(wanted);
            let taken: Vec<_> = self.db.write(query).await?.into_iter().map(head).collect();
            if taken.len() < rooms.len() {
                return Err(self.mismatch(&rooms).await?.into());
            }
            heads.extend(taken);
        }
        Ok(heads)
    }

    async fn mismatch(&self, rooms: &[&Arc<Room>]) -> Result<Refusal> {
        for room in rooms {
            if self.marker(room.key).await?.is_some() {
                return Ok(Refusal::new(
                    Code::RoomExists,
                    format_args!("{room} is archived: restore it first"),
                ));
            }
        }
        let stored = self.heads(rooms.iter().map(|room| room.key)).await?;
        let same_key = |head: &Head| rooms.iter().find(|room| room.key == head.room.key);
        let mismatch = stored
            .iter()
            .find_map(|head| check_same_room(&head.room, same_key(head)?).err());
        mismatch.ok_or_else(|| Error::Unavailable("a room changed while it was being taken".into()))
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
