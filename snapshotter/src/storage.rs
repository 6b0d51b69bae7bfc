//! The SQL of the snapshots table.

use roomlog_core::{At, Result, RoomKey};
use roomlog_event_store::db::{Db, IDLE_LIMIT, TableParameter, Transaction, sql};
use roomlog_event_store::{JoinedMark, RecordMark};

use crate::cache::{Bytes, aligned};
use crate::key::SnapshotKey;

/// The newest snapshots of a room and version that are always kept.
const KEEP_NEWEST: i64 = 3;

/// Of the older ones, the first in each stretch of the journal is kept, so that time travel stays
/// fast. A stretch is at least this many records, and doubles as the room grows, to leave at most
/// [`STRETCHES`].
const SHORTEST_STRETCH: u64 = 8192;
const STRETCHES: u64 = 32;

/// A stored snapshot, unread.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SnapshotInfo {
    pub key: SnapshotKey,
    /// The position of the record that it was taken at.
    pub position: u64,
    /// Of the record that the journal has there now, if it could be had without reading a segment.
    pub mark: Option<RecordMark>,
    pub size: u64,
}

/// A snapshot to store.
#[derive(Debug)]
pub(crate) struct EncodedSnapshot {
    pub key: SnapshotKey,
    pub position: u64,
    pub bytes: Bytes,
}

#[derive(sqlx::FromRow)]
struct InfoRow {
    room: i64,
    version: i64,
    branch: i64,
    seq: i64,
    position: i64,
    size: i64,
    #[sqlx(flatten)]
    record: JoinedMark,
}

/// The snapshots of rooms of one partition, each at the version given with it.
pub(crate) async fn list(db: &Db, rooms: &[(RoomKey, u32)]) -> Result<Vec<SnapshotInfo>> {
    let Some((RoomKey { part, .. }, _)) = rooms.first().copied() else {
        return Ok(Vec::new());
    };

    let query = sql(format!(
        "SELECT s.room, s.version, s.branch, s.seq, s.position,
            CAST(octet_length(s.bytes) AS BIGINT) AS size, {mark}
         FROM {{rows}} AS wanted
         {{each roomlog_snapshots s ON s.part = $1 AND s.room = wanted.room
            AND s.version = wanted.version}}
         {join_mark}",
        mark = JoinedMark::columns(db),
        join_mark = JoinedMark::join(db, "s"),
    ));
    let wanted = TableParameter::default()
        .integer("room", rooms.iter().map(|(room, _)| room.id))
        .integer("version", rooms.iter().map(|(_, version)| *version));
    let rows: Vec<InfoRow> = db.read(query.bind(part).rows(wanted)).await?;

    let mut snapshots = Vec::with_capacity(rows.len());
    for row in rows {
        let room = RoomKey { part, id: row.room };
        let at = At {
            branch: row.branch as u32,
            seq: row.seq as u64,
        };
        snapshots.push(SnapshotInfo {
            key: SnapshotKey::new(room, at, row.version as u32),
            position: row.position as u64,
            mark: row.record.get(),
            size: row.size as u64,
        });
    }
    Ok(snapshots)
}

/// Those of the rooms of one partition that have a snapshot of a lower version than is given with
/// them.
pub(crate) async fn with_lower_versions(
    db: &Db,
    part: i64,
    rooms: &[(i64, u32)],
) -> Result<Vec<i64>> {
    let query = sql("SELECT k.room FROM {rows} AS k
         WHERE (SELECT min(s.version) FROM roomlog_snapshots s
            WHERE s.part = $1 AND s.room = k.room) < k.version");
    let wanted = TableParameter::default()
        .integer("room", rooms.iter().map(|(room, _)| *room))
        .integer("version", rooms.iter().map(|(_, version)| *version));
    let rooms: Vec<(i64,)> = db.read(query.bind(part).rows(wanted)).await?;
    Ok(rooms.into_iter().map(|(room,)| room).collect())
}

/// The bytes of snapshots of one partition, in the same order; none for one that has been pruned
/// since.
pub(crate) async fn fetch(db: &Db, keys: &[SnapshotKey]) -> Result<Vec<Option<Bytes>>> {
    let Some(first) = keys.first() else {
        return Ok(Vec::new());
    };
    let part = first.branch.room.part;

    let query = sql("SELECT k.nth, s.bytes
         FROM {rows} AS k
         {each roomlog_snapshots s ON s.part = $1 AND s.room = k.room
            AND s.version = k.version AND s.branch = k.branch AND s.seq = k.seq}");
    let wanted = TableParameter::default()
        .integer("nth", 0..keys.len())
        .integer("room", keys.iter().map(|key| key.branch.room.id))
        .integer("version", keys.iter().map(|key| key.schema_version))
        .integer("branch", keys.iter().map(|key| key.branch.number))
        .integer("seq", keys.iter().map(|key| key.seq));
    let rows: Vec<(i64, Vec<u8>)> = db.read(query.bind(part).rows(wanted)).await?;

    let mut found = vec![None; keys.len()];
    for (nth, bytes) in rows {
        found[nth as usize] = Some(aligned(&bytes));
    }
    Ok(found)
}

/// Stores a snapshot in place of any with its key, and thins out the room's earlier ones of the
/// same version.
pub(crate) async fn put(transaction: &mut Transaction, snapshot: &EncodedSnapshot) -> Result<()> {
    let key = snapshot.key;
    // `writer` tells this row from one of 0.1.0, which is refused once the upgrade is finished.
    let insert = sql(
        "INSERT INTO roomlog_snapshots (part, room, version, position, branch, seq, bytes, writer)
         VALUES ($1, $2, $3, $4, $5, $6, $7, 2)
         ON CONFLICT (part, room, version, branch, seq)
         DO UPDATE SET position = excluded.position, bytes = excluded.bytes",
    );
    let insert = insert
        .bind(key.branch.room.part)
        .bind(key.branch.room.id)
        .bind(key.schema_version)
        .bind(snapshot.position)
        .bind(key.branch.number)
        .bind(key.seq)
        .bind(&snapshot.bytes[..]);
    transaction.execute(insert).await?;

    prune(transaction, key, snapshot.position).await
}

/// Thins out the snapshots of the key's room and version, up to `position`.
async fn prune(transaction: &mut Transaction, key: SnapshotKey, position: u64) -> Result<()> {
    let stretch = (position / STRETCHES)
        .next_power_of_two()
        .max(SHORTEST_STRETCH);

    let query = sql("DELETE FROM roomlog_snapshots {by_key roomlog_snapshots}
         WHERE part = $1 AND room = $2 AND version = $3 AND position IN (
            SELECT position
            FROM (
                SELECT position,
                    row_number() OVER (ORDER BY position DESC) AS recency,
                    row_number() OVER (PARTITION BY position / $5 ORDER BY position)
                        AS nth_in_stretch
                FROM roomlog_snapshots {by_key roomlog_snapshots}
                WHERE part = $1 AND room = $2 AND version = $3 AND position <= $4
            ) AS ranked
            WHERE recency > $6 AND nth_in_stretch > 1
         )");
    let query = query
        .bind(key.branch.room.part)
        .bind(key.branch.room.id)
        .bind(key.schema_version)
        .bind(position)
        .bind(stretch)
        .bind(KEEP_NEWEST);
    transaction.execute(query).await?;
    Ok(())
}

pub(crate) async fn delete(db: &Db, key: SnapshotKey) -> Result<()> {
    let query = sql("DELETE FROM roomlog_snapshots {by_key roomlog_snapshots}
         WHERE part = $1 AND room = $2 AND version = $3 AND branch = $4 AND seq = $5");
    let query = query
        .bind(key.branch.room.part)
        .bind(key.branch.room.id)
        .bind(key.schema_version)
        .bind(key.branch.number)
        .bind(key.seq);
    db.execute(query).await?;
    Ok(())
}

/// The sizes of the snapshots of one version of some rooms of one partition.
pub(crate) async fn sizes(db: &Db, part: i64, rooms: &[i64], version: u32) -> Result<Vec<u64>> {
    let query = sql("SELECT CAST(octet_length(s.bytes) AS BIGINT)
         FROM {rows} AS k
         {each roomlog_snapshots s ON s.part = $1 AND s.room = k.room AND s.version = k.version}");
    let wanted = versions_of(rooms, version);
    let sizes: Vec<(i64,)> = db.read(query.bind(part).rows(wanted)).await?;
    Ok(sizes.into_iter().map(|(size,)| size as u64).collect())
}

/// Deletes the snapshots that [`sizes`] measures.
pub(crate) async fn delete_version(db: &Db, part: i64, rooms: &[i64], version: u32) -> Result<()> {
    let mut transaction = db.begin(IDLE_LIMIT).await?;
    transaction
        .delete("roomlog_snapshots", part, &versions_of(rooms, version))
        .await?;
    transaction.commit().await
}

fn versions_of(rooms: &[i64], version: u32) -> TableParameter<'static> {
    TableParameter::default()
        .integer("room", rooms.iter().copied())
        .integer("version", rooms.iter().map(|_| version))
}
