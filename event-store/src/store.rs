//! Opening a store, and the handle through which other crates reach each of its parts.

use std::sync::Arc;

use roomlog_core::{Error, Head, Limits, PositionKey, Result, Room, RoomKey, Time, limits};
use roomlog_migrations::SELECT_POSITION_KEY;

use crate::blobs::Blobs;
use crate::db::{Db, sql};
use crate::deletions::Deletions;
use crate::diagnostics::Diagnostics;
use crate::documents::{DocumentHosts, DocumentLogs, Documents};
use crate::erasure::Erasures;
use crate::hosting::Hosting;
use crate::markers::Markers;
use crate::options::StoreOptions;
use crate::read::{Inspector, Journal, RecordSearch, Subjects};
use crate::rooms::Rooms;
use crate::sealing::Sealer;
use crate::texts::PersonalTexts;
use crate::work::{Feed, Leases};
use crate::write::Appender;

/// The journals of all rooms in one database. Cheap to clone; clones commit their appends in
/// groups.
#[derive(Clone, Debug)]
pub struct Store {
    parts: Arc<Parts>,
    /// Not shared, since [`Store::marking_erased`] replaces it.
    texts: PersonalTexts,
}

#[derive(Debug)]
struct Parts {
    db: Db,
    limits: Limits,
    position_key: PositionKey,
    rooms: Rooms,
    markers: Markers,
    deletions: Deletions,
    hosting: Hosting,
    journal: Journal,
    search: RecordSearch,
    inspector: Inspector,
    subjects: Subjects,
    appender: Appender,
    sealer: Sealer,
    erasures: Erasures,
    blobs: Blobs,
    diagnostics: Diagnostics,
    documents: Documents,
    document_logs: DocumentLogs,
    document_hosts: DocumentHosts,
    feed: Feed,
    leases: Leases,
}

impl Store {
    /// Opens a SQLite file or a `postgres://` URL, creating and migrating the tables as needed.
    pub async fn open(location: &str) -> Result<Self> {
        Self::open_with(location, &StoreOptions::default()).await
    }

    /// Opens a SQLite file or a `postgres://` URL.
    pub async fn open_with(location: &str, options: &StoreOptions) -> Result<Self> {
        if !(1..=limits::PARTITIONS).contains(&options.partitions) {
            return Err(Error::invalid(format_args!(
                "a database has 1 to {} partitions",
                limits::PARTITIONS
            )));
        }
        Self::on(Db::open(location, options).await?, options).await
    }

    /// Opens a store whose every statement goes through `medium`.
    #[cfg(feature = "simulation")]
    #[doc(hidden)]
    pub async fn over(medium: Arc<dyn crate::db::Medium>, options: &StoreOptions) -> Result<Self> {
        Self::on(Db::over(medium, options).await?, options).await
    }

    async fn on(db: Db, options: &StoreOptions) -> Result<Self> {
        let partitions = count_partitions(&db).await?;
        let position_key = read_position_key(&db).await?;
        let rooms = Rooms::new(&db, partitions);
        let journal = Journal::new(&db, &rooms);
        let feed = Feed::start(&db);
        let texts = PersonalTexts::new(&db);
        let markers = Markers::new(&db, &feed);
        let parts = Parts {
            deletions: Deletions::new(&db, &feed),
            limits: options.limits,
            hosting: Hosting::new(&db),
            search: RecordSearch::new(&db, partitions),
            inspector: Inspector::new(&db, partitions),
            subjects: Subjects::new(&db),
            appender: Appender::start(&db, &rooms, &journal, &feed),
            sealer: Sealer::new(&db, &rooms, &journal, &feed),
            erasures: Erasures::new(&db, partitions),
            blobs: Blobs::new(&db),
            diagnostics: Diagnostics::new(&db),
            documents: Documents::new(&db, &markers, partitions),
            document_logs: DocumentLogs::new(&db),
            document_hosts: DocumentHosts::new(&db),
            leases: Leases::new(&db, partitions),
            markers,
            position_key,
            rooms,
            journal,
            feed,
            db,
        };
        Ok(Self {
            parts: Arc::new(parts),
            texts,
        })
    }

    /// Waits for the connections to close, which leaves a SQLite database as one file.
    pub async fn close(&self) {
        self.parts.db.close().await;
    }

    /// The time by the database's clock, which every stored instant goes by. It sends no statement.
    ///
    /// It steps when that clock is set, backwards too, so it is no measure of durations.
    pub fn now(&self) -> Time {
        self.parts.db.now()
    }

    /// The end of a room's journal as it is now.
    pub async fn head(&self, room: &str) -> Result<Head> {
        self.parts.rooms.head(room).await
    }

    /// The number of partitions.
    pub fn partitions(&self) -> u16 {
        self.parts.rooms.partitions()
    }

    /// What a new record may hold.
    pub fn limits(&self) -> Limits {
        self.parts.limits
    }
}

/// For roomlog's own crates. None of these types is part of the public API.
#[doc(hidden)]
impl Store {
    /// Where the room with this name is, or would be.
    pub fn key(&self, name: &str) -> RoomKey {
        self.parts.rooms.key(name)
    }

    /// Names a room, whether or not it exists yet.
    pub fn room(&self, name: &str, cartridge: &str) -> Result<Arc<Room>> {
        self.parts.rooms.name(name, cartridge)
    }

    /// The database, for crates that keep their own tables in it.
    pub fn db(&self) -> &Db {
        &self.parts.db
    }

    /// What seals and opens players' positions. It was read when the store was opened.
    pub fn position_key(&self) -> &PositionKey {
        &self.parts.position_key
    }

    pub fn rooms(&self) -> &Rooms {
        &self.parts.rooms
    }

    pub fn markers(&self) -> &Markers {
        &self.parts.markers
    }

    pub fn hosting(&self) -> &Hosting {
        &self.parts.hosting
    }

    pub fn journal(&self) -> &Journal {
        &self.parts.journal
    }

    pub fn search(&self) -> &RecordSearch {
        &self.parts.search
    }

    pub fn inspector(&self) -> &Inspector {
        &self.parts.inspector
    }

    pub fn subjects(&self) -> &Subjects {
        &self.parts.subjects
    }

    pub fn appender(&self) -> &Appender {
        &self.parts.appender
    }

    pub fn sealer(&self) -> &Sealer {
        &self.parts.sealer
    }

    pub fn texts(&self) -> &PersonalTexts {
        &self.texts
    }

    /// The same store, in which an erased text reads as `{"$erased":true}` in place of null. It is
    /// for showing only.
    pub fn marking_erased(&self) -> Self {
        Self {
            parts: self.parts.clone(),
            texts: self.texts.marking_erased(),
        }
    }

    pub fn deletions(&self) -> &Deletions {
        &self.parts.deletions
    }

    pub fn erasures(&self) -> &Erasures {
        &self.parts.erasures
    }

    pub fn blobs(&self) -> &Blobs {
        &self.parts.blobs
    }

    pub fn diagnostics(&self) -> &Diagnostics {
        &self.parts.diagnostics
    }

    pub fn documents(&self) -> &Documents {
        &self.parts.documents
    }

    pub fn document_logs(&self) -> &DocumentLogs {
        &self.parts.document_logs
    }

    pub fn document_hosts(&self) -> &DocumentHosts {
        &self.parts.document_hosts
    }

    pub fn feed(&self) -> &Feed {
        &self.parts.feed
    }

    pub fn leases(&self) -> &Leases {
        &self.parts.leases
    }
}

async fn read_position_key(db: &Db) -> Result<PositionKey> {
    // Version 1 has no key, and is only read. It has given out no position, so a random key does:
    // nothing will open with it.
    if db.schema_version() == 1 {
        return Ok(PositionKey::new(&rand::random::<[u8; 32]>()));
    }
    let row: Option<(Vec<u8>,)> = db.read_first(sql(SELECT_POSITION_KEY)).await?;
    match row {
        Some((bytes,)) => Ok(PositionKey::new(&bytes)),
        None => Err(Error::invalid(
            "the table roomlog_migrations has lost its position_key: set that of version 2 to 32 \
             random bytes",
        )),
    }
}

async fn count_partitions(db: &Db) -> Result<u16> {
    let query = sql("SELECT count(*) FROM roomlog_partitions");
    let (count,): (i64,) = db.read_first(query).await?.unwrap_or_default();
    match u16::try_from(count) {
        Ok(count) if count > 0 => Ok(count),
        _ => Err(Error::invalid(
            "the table roomlog_partitions has lost its rows",
        )),
    }
}
