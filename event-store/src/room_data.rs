//! How archiving and deleting ask each crate about the rows that it keeps for a room.

use futures_util::future::BoxFuture;
use roomlog_core::{Head, Result, RoomKey, Time};

use crate::db::Transaction;
use crate::store::Store;

/// What archiving a room does with its rows in a table. An archive's manifest stores it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ArchivePolicy {
    /// They go into the file, and come back with a restore.
    Archived,
    /// They are deleted, and workers make them again after a restore.
    Derived,
    /// They stay, and hold none of the room's records.
    Kept,
}

/// The owner of tables that hold rooms' rows. No other crate writes SQL on those tables.
pub trait RoomData: Sync {
    /// Each of its tables that has a `room` column. A test compares these with the database's
    /// catalogue.
    fn tables(&self) -> &'static [(&'static str, ArchivePolicy)];

    /// Why the room should not be archived or deleted yet, as a clause for a message.
    fn objection<'a>(
        &'a self,
        _store: &'a Store,
        _head: &'a Head,
    ) -> BoxFuture<'a, Result<Option<String>>> {
        Box::pin(async { Ok(None) })
    }

    /// Sets aside what is to outlast the room's archiving. `transaction` makes the room a marker.
    fn keep<'a>(
        &'a self,
        _transaction: &'a mut Transaction,
        _head: &'a Head,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async { Ok(()) })
    }

    /// Deletes the room's rows from the tables that are not [`Kept`](ArchivePolicy::Kept).
    /// `transaction` holds the room's marker, so no restore can race it.
    fn delete<'a>(
        &'a self,
        transaction: &'a mut Transaction,
        room: RoomKey,
    ) -> BoxFuture<'a, Result<()>>;

    /// Keeps its workers from storing what they have made from the room's rows so far. A restore
    /// calls it just before [`delete`](Self::delete), in the same transaction.
    fn fence_workers<'a>(
        &'a self,
        _transaction: &'a mut Transaction,
        _room: RoomKey,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async { Ok(()) })
    }

    /// Deletes the rows that deleted rooms of one partition have in any of its tables, kept ones
    /// too.
    fn purge<'a>(
        &'a self,
        transaction: &'a mut Transaction,
        part: i64,
        rooms: &'a [i64],
        now: Time,
    ) -> BoxFuture<'a, Result<()>>;

    /// Its other tables that may hold what came from a room.
    fn shared_tables(&self) -> &'static [&'static str] {
        &[]
    }
}
