//! The steps of an erasure, from recording it to having hosts reload their rooms.

use roomlog_core::{Result, Time, check_name};
use tokio::time::Instant;

use super::log::{self, RecordedErasure};
use super::text_page::TextPage;
use super::texts::{self, TEXTS_AT_ONCE};
use crate::db::{Db, Dialect, IDLE_LIMIT, sql};
use crate::read::Progress;
use crate::rooms::{by_partition, epochs};

/// Records erasures, and carries them out.
#[derive(Clone, Debug)]
pub struct Erasures {
    db: Db,
    partitions: u16,
}

impl Erasures {
    pub(crate) fn new(db: &Db, partitions: u16) -> Self {
        Self {
            db: db.clone(),
            partitions,
        }
    }

    pub(super) fn db(&self) -> &Db {
        &self.db
    }

    /// Every recorded erasure, by subject and then time.
    pub async fn all(&self) -> Result<Vec<RecordedErasure>> {
        log::all(&self.db).await
    }

    /// The recorded erasures of one subject, oldest first.
    pub async fn of_subject(&self, subject: &str) -> Result<Vec<RecordedErasure>> {
        log::of_subject(&self.db, subject).await
    }

    /// Records that `actor` erased a subject, and sets the subject's texts and salts to null.
    /// Returns how many.
    ///
    /// Their bytes stay in storage until it is [scrubbed](crate::scrub_erased_texts). If this is cut
    /// short, erase again.
    pub async fn erase(&self, subject: &str, actor: &str, progress: Progress<'_>) -> Result<u64> {
        check_name("subject", subject)?;
        check_name("actor", actor)?;
        let time = log::begin(&self.db, subject, actor).await?;
        self.wait_for_earlier_writes().await?;

        let mut erased = 0;
        let mut previous = None;
        while let Some(page) = self.text_page(subject, previous, TEXTS_AT_ONCE).await? {
            let started = Instant::now();
            let Some(taken) = self.erase_page(subject, time, page).await? else {
                break;
            };
            erased += taken;
            progress(taken);

            if self.db.dialect() == Dialect::Sqlite {
                // SQLite has one writer and no queue for it: other processes get in only if they
                // find it free.
                tokio::time::sleep(started.elapsed()).await;
            }
            previous = Some(page);
        }

        log::finish(&self.db, subject, time).await?;
        Ok(erased)
    }

    /// Waits for each write that may have missed an erasure just recorded. Before it looks for
    /// erasures, an append has locked its partition, and a restore its marker. On SQLite no write
    /// overlaps another.
    async fn wait_for_earlier_writes(&self) -> Result<()> {
        if self.db.dialect() == Dialect::Sqlite {
            return Ok(());
        }
        for part in 0..i64::from(self.partitions) {
            let appends = sql("SELECT 1 FROM roomlog_partitions WHERE part = $1 FOR SHARE");
            self.db.execute(appends.bind(part)).await?;

            let restores =
                sql("SELECT 1 FROM roomlog_rooms WHERE part = $1 AND archived = 1 FOR SHARE");
            self.db.execute(restores.bind(part)).await?;
        }
        Ok(())
    }

    /// The page of about `size` of a subject's texts that follows `previous`, or the first. The
    /// last may be empty.
    pub async fn text_page(
        &self,
        subject: &str,
        previous: Option<TextPage>,
        size: usize,
    ) -> Result<Option<TextPage>> {
        TextPage::following(&self.db, subject, previous, size).await
    }

    /// Returns how many texts it took; none if a later erasure has finished this one's work.
    async fn erase_page(&self, subject: &str, time: Time, page: TextPage) -> Result<Option<u64>> {
        let mut transaction = self.db.begin(IDLE_LIMIT).await?;
        if self.db.is_distributed() {
            // Citus writes a reference table after distributed ones only over one connection to
            // each worker.
            let sequential = sql("SET LOCAL citus.multi_shard_modify_mode = 'sequential'");
            transaction.execute(sequential).await?;
        }

        let mut rooms = texts::set_to_null(&mut transaction, subject, page).await?;
        let taken = rooms.len();
        let is_running = log::count_texts(&mut transaction, subject, time, taken).await?;
        if !is_running {
            transaction.rollback().await?;
            return Ok(None);
        }

        // A room that the next page goes on with is left until then, or its host would load it once
        // for each page.
        if texts::last_room_goes_on(&mut transaction, subject, page).await? {
            rooms.retain(|room| room.id != page.last.room);
        }
        // Rooms come last, so that their appends wait for little more than the commit.
        for (part, rooms) in by_partition(rooms, |room| *room) {
            let ids = rooms.iter().map(|room| room.id).collect();
            epochs::retake(&mut transaction, part, ids).await?;
        }

        transaction.commit().await?;
        Ok(Some(taken as u64))
    }
}
