use std::sync::Arc;
use std::time::Duration;

use crate::db::{Db, sql};
use crate::work::Hints;
use crate::write::GroupCommit;
use crate::{Error, Limits, Result, Room, RoomKey, check_name, limits};

/// How to open a [`Store`].
#[derive(Clone, Debug)]
pub struct StoreOptions {
    /// Never create, migrate or lock anything, so that a read-only role is enough. Every write is refused.
    pub read_only: bool,
    /// The number of partitions for a new database. An existing one keeps its own.
    pub partitions: u16,
    /// The most connections to hold.
    pub connections: u32,
    /// How long to wait for a connection, and for the answer to a statement.
    pub timeout: Duration,
    /// What a new record may hold.
    pub limits: Limits,
}

impl Default for StoreOptions {
    fn default() -> Self {
        Self {
            read_only: false,
            partitions: 16,
            connections: 8,
            timeout: Duration::from_secs(30),
            limits: Limits::default(),
        }
    }
}

/// The journals of all rooms in one database. Cheap to clone; clones commit their appends in groups.
#[derive(Clone, Debug)]
pub struct Store {
    db: Db,
    partitions: u16,
    limits: Limits,
    pub(crate) group: GroupCommit,
    pub(crate) hints: Hints,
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
    pub async fn over(medium: Arc<dyn crate::db::Medium>, options: &StoreOptions) -> Result<Self> {
        Self::on(Db::over(medium, options).await?, options).await
    }

    async fn on(db: Db, options: &StoreOptions) -> Result<Self> {
        let counted = db
            .read_first::<(i64,)>(sql("SELECT count(*) FROM roomlog_partitions"))
            .await?;
        let partitions = counted
            .and_then(|(count,)| u16::try_from(count).ok())
            .filter(|count| *count > 0);
        let partitions = partitions
            .ok_or_else(|| Error::invalid("the table roomlog_partitions has lost its rows"))?;
        let hints = Hints::start(&db);
        Ok(Self {
            group: GroupCommit::start(db.clone(), hints.clone()),
            db,
            partitions,
            limits: options.limits,
            hints,
        })
    }

    /// Waits for the connections to close, which leaves a SQLite database as one file.
    pub async fn close(&self) {
        self.db.close().await;
    }

    /// The database, for crates that keep their own tables in it.
    pub fn db(&self) -> &Db {
        &self.db
    }

    /// The time by the database's clock, which every stored instant goes by. It sends no statement.
    ///
    /// It steps when that clock is set, backwards too, so it is no measure of durations.
    pub fn now(&self) -> crate::Time {
        self.db.now()
    }

    /// The number of partitions.
    pub fn partitions(&self) -> u16 {
        self.partitions
    }

    /// What a new record may hold.
    pub fn limits(&self) -> Limits {
        self.limits
    }

    /// Where the room with this name is, or would be.
    pub fn key(&self, name: &str) -> RoomKey {
        RoomKey::new(name, self.partitions)
    }

    /// Names a room, whether or not it exists yet.
    pub fn room(&self, name: &str, cartridge: &str) -> Result<Arc<Room>> {
        check_name("room name", name)?;
        check_name("cartridge name", cartridge)?;
        Ok(Arc::new(Room {
            key: self.key(name),
            name: name.into(),
            cartridge: cartridge.into(),
        }))
    }
}
