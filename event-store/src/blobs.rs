//! What a room keeps beside its journal, such as the cells that its players have explored.

use roomlog_core::cartridge::Artefact;
use roomlog_core::{Cartridge, Head, Result, RoomKey};

use crate::db::{Db, IDLE_LIMIT, Statement, TableParameter, Transaction, sql};

/// Bytes that belong to a room but have no seq and ignore branches.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Blob {
    /// What sort of thing it is.
    pub kind: String,
    /// Which one.
    pub key: String,
    /// Its content.
    #[serde(with = "hex")]
    pub bytes: Vec<u8>,
}

/// The kind of the blobs that note which versions of which artefacts a room was played with. The
/// key is `name version`.
pub const ARTEFACT: &str = "roomlog.artefact";

#[derive(sqlx::FromRow)]
struct BlobRow {
    /// Which of the wanted rooms has it.
    nth: i64,
    kind: String,
    key: String,
    bytes: Vec<u8>,
}

impl From<BlobRow> for Blob {
    fn from(row: BlobRow) -> Self {
        Self {
            kind: row.kind,
            key: row.key,
            bytes: row.bytes,
        }
    }
}

/// The table of blobs.
#[derive(Clone, Debug)]
pub struct Blobs {
    db: Db,
}

impl Blobs {
    pub(crate) fn new(db: &Db) -> Self {
        Self { db: db.clone() }
    }

    /// For each of some rooms of one partition, its blobs, or those of one kind, by kind and key.
    pub async fn of_rooms(&self, rooms: &[RoomKey], kind: Option<&str>) -> Result<Vec<Vec<Blob>>> {
        let mut blobs = vec![Vec::new(); rooms.len()];
        if rooms.is_empty() {
            return Ok(blobs);
        }

        for row in self.db.read::<BlobRow>(select(rooms, kind)).await? {
            blobs[row.nth as usize].push(row.into());
        }
        Ok(blobs)
    }

    /// Sets blobs that all differ in kind or key, unless the room has been taken since `head`.
    pub async fn put(&self, head: &Head, blobs: &[Blob]) -> Result<()> {
        if blobs.is_empty() {
            return Ok(());
        }

        // A lone statement that was given up could still land, on top of a newer one. This one
        // counts only with its commit, and by then it holds the rows.
        let mut transaction = self.db.begin(IDLE_LIMIT).await?;
        transaction.execute(upsert(head, blobs)).await?;
        transaction.commit().await
    }

    /// Notes that the room is played with this cartridge's artefacts.
    pub async fn note_artefacts(&self, head: &Head, cartridge: &Cartridge) -> Result<()> {
        let blob = |Artefact { name, version }: &Artefact| Blob {
            kind: ARTEFACT.into(),
            key: format!("{name} {version}"),
            bytes: Vec::new(),
        };
        let blobs: Vec<_> = cartridge.manifest().artefacts.iter().map(blob).collect();
        // These never change, so a load is spared the transaction.
        if !blobs.is_empty() {
            self.db.execute(upsert(head, &blobs)).await?;
        }
        Ok(())
    }
}

/// All of a room's blobs, by kind and key.
pub(crate) async fn of_room(transaction: &mut Transaction, room: RoomKey) -> Result<Vec<Blob>> {
    let rows: Vec<BlobRow> = transaction.fetch(select(&[room], None)).await?;
    Ok(rows.into_iter().map(Blob::from).collect())
}

/// There is at least one room.
fn select<'a>(rooms: &[RoomKey], kind: Option<&'a str>) -> Statement<'a> {
    let query = sql("SELECT wanted.nth, b.kind, b.key, b.bytes
         FROM {rows} AS wanted
         {each roomlog_blobs b ON b.part = $1 AND b.room = wanted.room
            AND b.kind = coalesce($2, b.kind)}
         ORDER BY b.kind, b.key");
    let wanted = TableParameter::default()
        .integer("nth", 0..rooms.len())
        .integer("room", rooms.iter().map(|room| room.id));
    query.bind(rooms[0].part).bind(kind).rows(wanted)
}

/// The lock makes a deletion, an archiving or a new owner wait for the blobs, and so find them.
fn upsert<'a>(head: &Head, blobs: &'a [Blob]) -> Statement<'a> {
    let query = sql("INSERT INTO roomlog_blobs (part, room, kind, key, bytes)
         SELECT $1, $2, kind, key, bytes
         FROM {rows} AS new
         WHERE EXISTS (SELECT 1 FROM roomlog_rooms WHERE part = $1 AND room = $2 AND epoch = $3
            {postgres: FOR KEY SHARE})
         ON CONFLICT (part, room, kind, key) DO UPDATE SET bytes = excluded.bytes
         WHERE roomlog_blobs.bytes <> excluded.bytes");
    let new = TableParameter::default()
        .text("kind", blobs.iter().map(|blob| &*blob.kind))
        .text("key", blobs.iter().map(|blob| &*blob.key))
        .blob("bytes", blobs.iter().map(|blob| &blob.bytes[..]));
    let room = head.room.key;
    let query = query.bind(room.part).bind(room.id).bind(head.epoch);
    query.rows(new)
}
