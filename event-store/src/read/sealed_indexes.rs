//! Holding the indexes of sealed commands and actors to the records that they lead to.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};
use std::num::Wrapping;

use roomlog_core::{Record, Result, RoomKey};
use smol_str::SmolStr;

use crate::db::{Db, TableParameter, sql};
use crate::segment::{Bucket, CommandEntry};

const BUCKETS_AT_ONCE: usize = 4096;

/// What the indexes should hold for a room, going by its records.
#[derive(Debug)]
pub struct SealedIndexes {
    room: RoomKey,
    /// Later records may be sealed meanwhile, and are left out.
    sealed: u64,
    actors: BTreeSet<SmolStr>,
    /// The sum of a hash of each entry, less those of the entries that have been found.
    commands: Wrapping<u64>,
    /// Its key is random, so that no other entries can be made to give the same sum.
    hasher: RandomState,
}

impl SealedIndexes {
    /// For a room that is sealed up to this position.
    pub fn new(room: RoomKey, sealed: u64) -> Self {
        Self {
            room,
            sealed,
            actors: BTreeSet::new(),
            commands: Wrapping(0),
            hasher: RandomState::new(),
        }
    }

    /// Takes each of the room's records.
    pub fn note(&mut self, record: &Record) {
        if record.position > self.sealed {
            return;
        }
        self.actors.insert(record.actor.clone());
        if let Some(entry) = CommandEntry::of(self.room, record) {
            self.commands += self.hasher.hash_one(entry);
        }
    }

    fn note_found(&mut self, entry: CommandEntry) {
        if entry.position <= self.sealed {
            self.commands -= self.hasher.hash_one(entry);
        }
    }
}

/// What is wrong, by the room's id. The rooms are of one partition.
pub(super) async fn faults(
    db: &Db,
    expected: Vec<SealedIndexes>,
) -> Result<BTreeMap<i64, &'static str>> {
    let mut by_room: BTreeMap<_, _> = expected
        .into_iter()
        .filter(|indexes| indexes.sealed > 0)
        .map(|indexes| (indexes.room.id, indexes))
        .collect();
    let Some(part) = by_room.values().next().map(|indexes| indexes.room.part) else {
        return Ok(BTreeMap::new());
    };

    let mut faults = BTreeMap::new();
    find_commands(db, part, &mut by_room).await?;
    for (room, indexes) in &by_room {
        if indexes.commands != Wrapping(0) {
            let fault = "the index of sealed command ids does not match the records";
            faults.insert(*room, fault);
        }
    }
    for room in lacking_actors(db, part, &by_room).await? {
        faults.insert(room, "sealed records are hidden from searches by actor");
    }
    Ok(faults)
}

#[derive(sqlx::FromRow)]
struct RoomBucket {
    room: i64,
    #[sqlx(flatten)]
    bucket: Bucket,
}

/// Notes each entry that a lookup would find.
async fn find_commands(
    db: &Db,
    part: i64,
    by_room: &mut BTreeMap<i64, SealedIndexes>,
) -> Result<()> {
    let first_room = by_room.keys().next().copied().unwrap_or_default();
    let last_room = by_room.keys().next_back().copied().unwrap_or_default();
    let mut from = (first_room, i64::MIN);
    loop {
        let query = sql("SELECT room, low, entries FROM roomlog_sealed_commands
             WHERE part = $1 AND (room, low) >= ($2, $3) AND room <= $4
             ORDER BY room, low LIMIT $5");
        let query = query.bind(part).bind(from.0).bind(from.1);
        let query = query.bind(last_room).bind(BUCKETS_AT_ONCE + 1);
        let page: Vec<RoomBucket> = db.read(query).await?;

        // The next page begins with this one's extra bucket. A sealer that splits any meanwhile
        // moves no entry across that line.
        for (index, RoomBucket { room, bucket }) in page.iter().enumerate().take(BUCKETS_AT_ONCE) {
            let Some(indexes) = by_room.get_mut(room) else {
                continue;
            };
            let next = page.get(index + 1).filter(|next| next.room == *room);
            let own = bucket.low..next.map_or(i64::MAX, |next| next.bucket.low);
            for entry in bucket.iter() {
                if own.contains(&entry.fingerprint.number()) {
                    indexes.note_found(entry);
                }
            }
        }
        match page.get(BUCKETS_AT_ONCE) {
            Some(next) => from = (next.room, next.bucket.low),
            None => return Ok(()),
        }
    }
}

async fn lacking_actors(
    db: &Db,
    part: i64,
    by_room: &BTreeMap<i64, SealedIndexes>,
) -> Result<Vec<i64>> {
    let each = || {
        by_room
            .iter()
            .flat_map(|(room, indexes)| indexes.actors.iter().map(|actor| (*room, actor.as_str())))
    };
    let wanted = TableParameter::default()
        .integer("room", each().map(|(room, _)| room))
        .text("actor", each().map(|(_, actor)| actor));
    let query = sql("SELECT wanted.room
         FROM {rows} AS wanted
         {optional roomlog_sealed_actors a ON a.part = $1 AND a.room = wanted.room
            AND a.actor BETWEEN wanted.actor AND wanted.actor ORDER BY a.actor}
         WHERE a.actor IS NULL");
    let rooms: Vec<(i64,)> = db.read(query.bind(part).rows(wanted)).await?;
    Ok(rooms.into_iter().map(|(room,)| room).collect())
}
