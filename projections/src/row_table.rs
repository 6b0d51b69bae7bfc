//! Reading and writing the table of rows.

use std::collections::HashMap;

use roomlog_core::{Result, RoomKey};
use roomlog_event_store::db::{Db, Statement, TableParameter, Transaction, sql};

use crate::model::{Overwritten, RowChange};
use crate::rows::Before;

/// Rows in one statement. A room may have millions, and a statement's parameters have a limit.
pub(crate) const AT_ONCE: usize = 20_000;

/// Where the rows of a read model across rooms are. No room's id is negative.
pub(crate) const NO_ROOM: RoomKey = RoomKey { part: 0, id: -1 };

/// One partition of one set of rows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RowTable {
    /// What the column `build` holds: see [`Build::room_rows`](crate::builds::catalog::Build).
    pub set: i64,
    pub part: i64,
}

impl RowTable {
    /// The results of a build across rooms.
    pub fn across_rooms(build: i64) -> Self {
        Self {
            set: build,
            part: NO_ROOM.part,
        }
    }

    /// The rows with these rooms and keys, in the same order.
    pub async fn read(self, db: &Db, wanted: &[(i64, &str)]) -> Result<Vec<Option<String>>> {
        let mut rows = Vec::with_capacity(wanted.len());
        for wanted in wanted.chunks(AT_ONCE) {
            let found = db.read(self.look_up(wanted)).await?;
            rows.extend(in_order(found, wanted.len()));
        }
        Ok(rows)
    }

    /// The same, as a transaction sees them.
    pub async fn read_in(
        self,
        transaction: &mut Transaction,
        wanted: &[(i64, &str)],
    ) -> Result<Vec<Option<String>>> {
        let mut rows = Vec::with_capacity(wanted.len());
        for wanted in wanted.chunks(AT_ONCE) {
            let found = transaction.fetch(self.look_up(wanted)).await?;
            rows.extend(in_order(found, wanted.len()));
        }
        Ok(rows)
    }

    fn look_up<'a>(self, wanted: &[(i64, &'a str)]) -> Statement<'a> {
        let keys = TableParameter::default()
            .integer("nth", 0..wanted.len())
            .integer("room", wanted.iter().map(|(room, _)| *room))
            .text("key", wanted.iter().map(|(_, key)| *key));
        sql("SELECT k.nth, w.data
             FROM {rows} AS k
             {each roomlog_rows w ON w.part = $1 AND w.build = $2 AND w.room = k.room
                AND w.key = k.key}")
        .bind(self.part)
        .bind(self.set)
        .rows(keys)
    }

    /// All of each room's rows, in the same order.
    pub async fn read_rooms(self, db: &Db, rooms: &[i64]) -> Result<Vec<StoredRows>> {
        let mut by_room: Vec<_> = rooms.iter().map(|_| StoredRows::none()).collect();
        if rooms.is_empty() {
            return Ok(by_room);
        }

        let wanted = TableParameter::default()
            .integer("nth", 0..rooms.len())
            .integer("room", rooms.iter().copied());
        let query = sql("SELECT k.nth, w.key, w.data
             FROM {rows} AS k
             {each roomlog_rows w ON w.part = $1 AND w.build = $2 AND w.room = k.room}");
        let query = query.bind(self.part).bind(self.set).rows(wanted);
        for (nth, key, data) in db.read::<(i64, String, String)>(query).await? {
            by_room[nth as usize].add(key, Some(data));
        }
        Ok(by_room)
    }

    pub async fn write_room(
        self,
        transaction: &mut Transaction,
        room: i64,
        changes: &[RowChange],
    ) -> Result<()> {
        let changes: Vec<_> = changes.iter().map(|change| (room, change)).collect();
        self.write(transaction, &changes).await
    }

    /// Each change comes with its room's id.
    pub async fn write(
        self,
        transaction: &mut Transaction,
        changes: &[(i64, &RowChange)],
    ) -> Result<()> {
        let (written, removed): (Vec<_>, Vec<_>) = changes
            .iter()
            .copied()
            .partition(|(_, change)| change.data.is_some());
        for removed in removed.chunks(AT_ONCE) {
            let keys = self.keys_of(removed);
            transaction.delete("roomlog_rows", self.part, &keys).await?;
        }
        for written in written.chunks(AT_ONCE) {
            transaction.execute(self.upsert(written)).await?;
        }
        Ok(())
    }

    fn upsert<'a>(self, changes: &[(i64, &'a RowChange)]) -> Statement<'a> {
        const NO_VALUE: &[u8] = &[];

        let data = changes
            .iter()
            .filter_map(|(_, change)| change.data.as_deref());
        let mut rows = self.keys_of(changes).text("data", data);
        for (slot, name) in ["i0", "i1", "i2", "i3"].into_iter().enumerate() {
            let values = changes.iter().map(|(_, change)| &change.indexed[slot][..]);
            rows = rows.blob(name, values);
        }

        sql("INSERT INTO roomlog_rows
                (part, build, room, key, data, index_0, index_1, index_2, index_3)
             SELECT $1, build, room, key, data,
                nullif(i0, $2), nullif(i1, $2), nullif(i2, $2), nullif(i3, $2)
             FROM {rows} AS r WHERE true
             ON CONFLICT (part, build, room, key) DO UPDATE
             SET data = excluded.data,
                index_0 = excluded.index_0, index_1 = excluded.index_1,
                index_2 = excluded.index_2, index_3 = excluded.index_3")
        .bind(self.part)
        .bind(NO_VALUE)
        .rows(rows)
    }

    /// Deletes the rooms' rows, with their checkpoints and what undoes them.
    pub async fn forget(self, transaction: &mut Transaction, rooms: &[i64]) -> Result<()> {
        let keys = TableParameter::default()
            .integer("build", rooms.iter().map(|_| self.set))
            .integer("room", rooms.iter().copied());
        for table in ROOM_TABLES {
            transaction.delete(table, self.part, &keys).await?;
        }
        Ok(())
    }

    fn keys_of<'a>(self, changes: &[(i64, &'a RowChange)]) -> TableParameter<'a> {
        TableParameter::default()
            .integer("build", changes.iter().map(|_| self.set))
            .integer("room", changes.iter().map(|(room, _)| *room))
            .text("key", changes.iter().map(|(_, change)| change.key.as_str()))
    }
}

/// In each, the primary key begins with the partition, the set and the room.
pub(crate) const ROOM_TABLES: [&str; 3] = ["roomlog_rows", "roomlog_undo", "roomlog_checkpoints"];

fn in_order(found: Vec<(i64, String)>, count: usize) -> Vec<Option<String>> {
    let mut rows = vec![None; count];
    for (nth, data) in found {
        rows[nth as usize] = Some(data);
    }
    rows
}

/// Those of one room's stored rows that have been read.
#[derive(Debug, Default)]
pub(crate) struct StoredRows {
    /// None for a row that does not exist.
    rows: HashMap<String, Option<String>>,
    are_all: bool,
}

impl StoredRows {
    /// Those of a room that is known to have none.
    pub fn none() -> Self {
        Self {
            rows: HashMap::new(),
            are_all: true,
        }
    }

    pub fn add(&mut self, key: String, data: Option<String>) {
        self.rows.insert(key, data);
    }

    pub fn has_read(&self, key: &str) -> bool {
        self.are_all || self.rows.contains_key(key)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.rows.get(key)?.as_deref()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        let rows = self.rows.iter();
        rows.filter_map(|(key, data)| Some((key.as_str(), data.as_deref()?)))
    }

    /// Leaves out the changes that would change nothing. Each change's row must have been read.
    pub fn keep_differences(&self, changes: &mut Vec<RowChange>) {
        changes.retain(|change| change.data.as_deref() != self.get(&change.key));
    }

    /// What each row was before. Any that is [`Before::Stored`] must have been read.
    pub fn resolve(&self, rows: Overwritten) -> impl Iterator<Item = (String, Option<String>)> {
        rows.into_iter().map(|(key, before)| {
            let data = match before {
                Before::Known(data) => data,
                Before::Stored => self.get(&key).map(str::to_owned),
            };
            (key, data)
        })
    }
}
