//! Archiving or deleting the rooms that have been idle for long, a page at a time.

use std::path::{Path, PathBuf};

use roomlog_core::{Error, Head, Result, Room, Time};
use roomlog_event_store::{Progress, RawRoom, RecordedDeletion, RoomData, RoomStatus, Store};
use serde::Serialize;

use crate::archive::{PARTIAL_FOLDER, create_with_partial_folder, remove_partial_files};
use crate::deletion::{Deleter, ROOMS_AT_ONCE};
use crate::in_play::reason_to_stay;
use crate::new_file::unwritable;

/// Rooms that a report names. Its counts include the rest.
const ROOMS_NAMED: usize = 100;

/// Characters of a room's name that its file's name keeps.
const NAME_LENGTH: usize = 64;

/// Which rooms are past keeping.
#[derive(Clone, Copy)]
pub struct Retention<'a> {
    /// The database.
    pub store: &'a Store,
    /// The crates that keep rows for rooms.
    pub owners: &'a [&'a dyn RoomData],
    /// Those whose last record, and last edit of a document, are older than this.
    pub idle_since: Time,
    /// Only those of this cartridge.
    pub cartridge: Option<&'a str>,
    /// Told of the rooms that have been looked at.
    pub progress: Progress<'a>,
}

/// What a run did, or would do.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Retained {
    /// Rooms that it archived or deleted.
    pub rooms: u64,
    /// Their records.
    pub records: u64,
    /// The first of them.
    pub names: Vec<String>,
    /// Rooms that an earlier run had begun with, and this one finished.
    pub resumed: u64,
    /// Idle rooms that it left, because they are in play.
    pub in_play: u64,
    /// Rooms that it could not archive.
    pub failed: u64,
    /// Why the first of those rooms were left, or failed.
    pub reasons: Vec<String>,
}

impl Retained {
    fn count(&mut self, room: &str, records: u64) {
        self.rooms += 1;
        self.records += records;
        if self.names.len() < ROOMS_NAMED {
            self.names.push(room.into());
        }
    }

    fn explain(&mut self, reason: String) {
        if self.reasons.len() < ROOMS_NAMED {
            self.reasons.push(reason);
        }
    }
}

impl Retention<'_> {
    /// Says what a run would do that archives to this folder, or with none, deletes. Writes
    /// nothing.
    pub async fn preview(&self, folder: Option<&Path>) -> Result<Retained> {
        let resumed = match folder {
            Some(folder) => self.half_archived(folder).await?.len() as u64,
            None => self.each_unfinished(async |_| Ok(())).await?,
        };
        let report = self
            .each_page(async |heads, report| {
                for head in heads {
                    report.count(&head.room.name, head.position);
                }
                Ok(())
            })
            .await?;
        Ok(Retained { resumed, ..report })
    }

    /// Deletes the idle rooms. The caller must then [finish](Deleter::finish) the deleter.
    pub async fn delete(&self, deleter: &mut Deleter<'_>) -> Result<Retained> {
        let resumed = self
            .each_unfinished(async |page| deleter.resume(page).await)
            .await?;
        let report = self
            .each_page(async |heads, report| {
                let deleted = deleter.delete(heads).await?;
                report.in_play += (heads.len() - deleted.len()) as u64;
                for deletion in deleted {
                    report.count(&deletion.room, deletion.position);
                }
                Ok(())
            })
            .await?;
        Ok(Retained { resumed, ..report })
    }

    /// Gives `resume` the deletions that were cut short, and returns how many they are.
    async fn each_unfinished(
        &self,
        mut resume: impl AsyncFnMut(&[RecordedDeletion]) -> Result<()>,
    ) -> Result<u64> {
        let mut resumed = 0;
        for part in 0..self.store.partitions().into() {
            let mut after = -1;
            loop {
                let mut page = self
                    .store
                    .deletions()
                    .in_partition(part, after, ROOMS_AT_ONCE)
                    .await?;
                let Some(last) = page.last() else { break };
                after = last.key.id;
                page.retain(|recorded| !recorded.finished);
                resume(&page).await?;
                resumed += page.len() as u64;
            }
        }
        Ok(resumed)
    }

    /// Archives the idle rooms to a folder. `prepare` is awaited for each before it is archived.
    pub async fn archive(
        &self,
        folder: &Path,
        prepare: impl AsyncFn(&Room) -> Result<()>,
    ) -> Result<Retained> {
        let partial_in = folder.join(PARTIAL_FOLDER);
        remove_partial_files(folder)?;
        std::fs::create_dir_all(&partial_in).map_err(|error| unwritable(folder, error))?;

        let mut resumed = 0;
        for (marker, path) in self.half_archived(folder).await? {
            self.create_archive(&marker, &path, &partial_in).await?;
            resumed += 1;
        }

        let report = self
            .each_page(async |heads, report| {
                for head in heads {
                    prepare(&head.room).await?;
                    self.archive_if_still_idle(head, folder, &partial_in, report)
                        .await?;
                }
                Ok(())
            })
            .await?;
        // It stays if another run has a file in it.
        let _ = std::fs::remove_dir(&partial_in);
        Ok(Retained { resumed, ..report })
    }

    /// `seen` is from a page that may be minutes old by now.
    async fn archive_if_still_idle(
        &self,
        seen: &Head,
        folder: &Path,
        partial_in: &Path,
        report: &mut Retained,
    ) -> Result<()> {
        let room = seen.room.key;
        let head = self.store.rooms().live(room).await?;
        let written = self.store.documents().last_written_in(room).await?;
        let has_moved =
            head.is_none_or(|head| head.epoch != seen.epoch || head.position != seen.position);
        if has_moved || self.is_recent_edit(written) {
            report.in_play += 1;
            return Ok(());
        }

        let path = file_of(folder, seen, written);
        match self.create_archive(seen, &path, partial_in).await {
            Ok(()) => report.count(&seen.room.name, seen.position),
            Err(outage) if outage.is_transient() => return Err(outage),
            Err(fault) => {
                report.failed += 1;
                report.explain(fault.to_string());
            }
        }
        Ok(())
    }

    async fn create_archive(&self, head: &Head, path: &Path, partial_in: &Path) -> Result<()> {
        let Self { store, owners, .. } = *self;
        let room = &head.room.name;
        let force = false;
        // Another run removes it when it ends.
        std::fs::create_dir_all(partial_in).map_err(|error| unwritable(partial_in, error))?;
        create_with_partial_folder(store, owners, room, path, partial_in, force, &|_| {}).await?;
        Ok(())
    }

    /// The markers that still have records, and a file in this folder. A run that is cut short
    /// leaves one at most.
    async fn half_archived(&self, folder: &Path) -> Result<Vec<(Head, PathBuf)>> {
        let mut markers = Vec::new();
        for part in 0..self.store.partitions().into() {
            let mut first = 0;
            loop {
                let rows = self
                    .store
                    .inspector()
                    .rooms(part, first..=i64::MAX, ROOMS_AT_ONCE)
                    .await?;
                let unfinished = rows.iter().filter(|row| is_marker_with_records(row));
                let keys: Vec<_> = unfinished.map(|row| self.store.key(&row.name)).collect();
                markers.extend(self.store.rooms().markers_of(keys).await?);

                let Some(next) = rows.last().and_then(|last| last.id.checked_add(1)) else {
                    break;
                };
                first = next;
            }
        }

        let mut with_files = Vec::new();
        for marker in markers {
            let written = self
                .store
                .markers()
                .documents_written(marker.room.key)
                .await?;
            let path = file_of(folder, &marker, written);
            if path.exists() {
                with_files.push((marker, path));
            }
        }
        Ok(with_files)
    }

    /// Gives `remove` the idle rooms that are not in play, some of one partition at a time.
    async fn each_page(
        &self,
        mut remove: impl AsyncFnMut(&[Head], &mut Retained) -> Result<(), Error>,
    ) -> Result<Retained> {
        let mut report = Retained::default();
        for part in 0..self.store.partitions().into() {
            let mut after = -1;
            loop {
                let page = self
                    .store
                    .rooms()
                    .in_partition(part, after, ROOMS_AT_ONCE)
                    .await?;
                let Some(last) = page.last() else { break };
                after = last.room.key.id;

                let mut removable = Vec::new();
                for head in page.iter().filter(|head| self.is_idle(head)) {
                    match reason_to_stay(self.store, self.owners, head).await? {
                        Some(reason) => {
                            report.in_play += 1;
                            report.explain(reason);
                        }
                        None => removable.push(head.clone()),
                    }
                }
                self.leave_out_edited(&mut removable).await?;
                remove(&removable, &mut report).await?;
                (self.progress)(page.len() as u64);
            }
        }
        Ok(report)
    }

    /// A room in whose documents someone writes is not idle.
    async fn leave_out_edited(&self, heads: &mut Vec<Head>) -> Result<()> {
        let rooms: Vec<_> = heads.iter().map(|head| head.room.key).collect();
        let written = self.store.documents().last_written(&rooms).await?;
        heads.retain(|head| !self.is_recent_edit(written.get(&head.room.key.id).copied()));
        Ok(())
    }

    /// `written` is when a room's documents were last written; none if it has none.
    fn is_recent_edit(&self, written: Option<Time>) -> bool {
        written.is_some_and(|time| time >= self.idle_since)
    }

    fn is_idle(&self, head: &Head) -> bool {
        let is_in_scope = self
            .cartridge
            .is_none_or(|name| head.room.cartridge == name);
        is_in_scope && head.time < self.idle_since
    }
}

impl std::fmt::Debug for Retention<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Retention({})", self.idle_since)
    }
}

fn is_marker_with_records(row: &RawRoom) -> bool {
    let has_records = row.least_position.is_some() || row.sealed.is_some();
    row.status() == Some(RoomStatus::Archived) && has_records
}

/// The start of the room's name is for people. Its id tells it from every other on any file system,
/// and the rest from an earlier archive of it.
fn file_of(folder: &Path, head: &Head, documents_written: Option<Time>) -> PathBuf {
    let safe = |character: char| {
        if character.is_ascii_alphanumeric() {
            character
        } else {
            '_'
        }
    };
    let name: String = head.room.name.chars().take(NAME_LENGTH).map(safe).collect();
    let edition = documents_written.map_or(String::new(), |time| format!("-{}", time.micros()));
    folder.join(format!(
        "{name}-{:016x}-{}{edition}.archive",
        head.room.key.id, head.position
    ))
}
