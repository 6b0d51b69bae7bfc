//! Deleting rooms for good: first the receipt, then the record, the rows, and last their bytes.

use std::path::Path;

use roomlog_core::{Error, Head, Result, RoomKey, check_name};
use roomlog_event_store::{
    Deletion, RecordedDeletion, RoomData, Store, by_partition, purge_rooms, scrub_deleted_rooms,
};

use crate::in_play::reason_to_stay;
use crate::receipts;

/// Rooms that one transaction records or finishes. Appends to their partition wait for it.
pub(crate) const ROOMS_AT_ONCE: usize = 128;

/// A room that is named for deletion.
#[derive(Clone, Debug)]
pub enum Target {
    /// It is in the database.
    Live(Head),
    /// Its records are in a file, which deleting does not reach.
    Archived(Head),
    /// An earlier run has recorded its deletion.
    Deleted(RecordedDeletion),
}

/// Finds a room. Unless `force`, it refuses one that is in play. Writes nothing.
pub async fn target(
    store: &Store,
    owners: &[&dyn RoomData],
    room: &str,
    force: bool,
) -> Result<Target> {
    check_name("room name", room)?;
    let key = store.key(room);
    if let Some(recorded) = store.deletions().of(key).await? {
        return Ok(Target::Deleted(recorded));
    }
    if let Some(marker) = store.rooms().marker(key).await? {
        return Ok(Target::Archived(marker));
    }

    let head = store.head(room).await?;
    if !force && let Some(reason) = reason_to_stay(store, owners, &head).await? {
        return Err(Error::invalid(format_args!(
            "{reason}. To delete it anyway, use --force"
        )));
    }
    Ok(Target::Live(head))
}

/// Refuses while older binaries may use the database: they would misread a deleted room's row.
pub async fn check_can_delete(store: &Store) -> Result<()> {
    if store.db().is_migrated() && store.db().is_upgrade_finished().await? {
        return Ok(());
    }
    Err(Error::invalid(
        "rooms can be deleted only once older binaries are shut out: run `upgrade --finish`",
    ))
}

/// One run's deletions. Cut short at any point, it is finished by another.
pub struct Deleter<'a> {
    store: &'a Store,
    owners: &'a [&'a dyn RoomData],
    actor: &'a str,
    receipts: &'a Path,
    /// The rooms whose rows are gone, and whose bytes are not yet.
    purged: Vec<RoomKey>,
}

impl<'a> Deleter<'a> {
    /// `receipts` is the file that they are added to.
    pub async fn new(
        store: &'a Store,
        owners: &'a [&'a dyn RoomData],
        actor: &'a str,
        receipts: &'a Path,
    ) -> Result<Self> {
        check_name("actor", actor)?;
        check_can_delete(store).await?;
        Ok(Self {
            store,
            owners,
            actor,
            receipts,
            purged: Vec::new(),
        })
    }

    /// Deletes those rooms that have not changed since they were seen, and returns their receipts.
    /// They are of one partition, and sorted by id.
    pub async fn delete(&mut self, seen: &[Head]) -> Result<Vec<Deletion>> {
        if seen.is_empty() {
            return Ok(Vec::new());
        }
        let time = self.store.now();
        let receipts: Vec<_> = seen
            .iter()
            .map(|head| Deletion::of(head, self.actor, time))
            .collect();
        receipts::append(self.receipts, &receipts)?;

        let recorded = self.store.deletions().record(seen, &receipts).await?;
        self.resume(&recorded).await?;
        Ok(recorded.into_iter().map(|one| one.deletion).collect())
    }

    /// Goes on with deletions of one partition that are recorded already.
    pub async fn resume(&mut self, recorded: &[RecordedDeletion]) -> Result<()> {
        purge_rooms(self.store, self.owners, recorded).await?;
        self.purged.extend(recorded.iter().map(|one| one.key));
        Ok(())
    }

    /// Removes the rooms' bytes from the database's files, once `settle` has taken them out of
    /// totals. Returns the tables in whose free space some may be left.
    pub async fn finish(
        self,
        settle: impl Future<Output = Result<()>>,
    ) -> Result<Vec<&'static str>> {
        if self.purged.is_empty() {
            return Ok(Vec::new());
        }
        settle.await?;
        let scrubbed = scrub_deleted_rooms(self.store.db(), self.owners).await;
        let only_vacuumed = scrubbed.map_err(not_scrubbed)?;

        for (_, rooms) in by_partition(self.purged, |room| *room) {
            for rooms in rooms.chunks(ROOMS_AT_ONCE) {
                self.store.deletions().finish(rooms).await?;
            }
        }
        Ok(only_vacuumed)
    }
}

impl std::fmt::Debug for Deleter<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Deleter({})", self.actor)
    }
}

fn not_scrubbed(cause: Error) -> Error {
    Error::Unavailable(format!(
        "the rows are deleted, but their bytes are still in the database's files: {cause}. Put \
         that right, and run this again"
    ))
}
