//! Appending to a room, and finding out why an append was not stored.

use std::sync::Arc;

use roomlog_core::{Append, Error, Receipt, Result};
use smol_str::SmolStr;

use super::group::{GroupCommit, Verdict};
use crate::db::Db;
use crate::read::Journal;
use crate::rooms::Rooms;
use crate::work::Feed;

/// How an append succeeded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Appended {
    /// It is durable, and the room's head is the append's.
    Stored,
    /// Nothing was stored, because this command of the append already is, with this result.
    Repeated(SmolStr, Receipt),
}

/// An append that is on its way.
pub(crate) struct PendingAppend {
    append: Arc<Append>,
    verdict: Verdict,
}

/// Stores appends, in groups.
#[derive(Clone, Debug)]
pub struct Appender {
    group: GroupCommit,
    rooms: Rooms,
    journal: Journal,
}

impl Appender {
    pub(crate) fn start(db: &Db, rooms: &Rooms, journal: &Journal, feed: &Feed) -> Self {
        Self {
            group: GroupCommit::start(db.clone(), feed.clone()),
            rooms: rooms.clone(),
            journal: journal.clone(),
        }
    }

    /// Stores the append if its room is still at the head that it was placed after, under the same
    /// epoch.
    ///
    /// Dropping the future does not withdraw the append.
    pub async fn append(&self, append: impl Into<Arc<Append>>) -> Result<Appended> {
        let pending = self.submit(append.into()).await;
        self.finish(pending).await
    }

    pub(crate) async fn submit(&self, append: Arc<Append>) -> PendingAppend {
        let verdict = self.group.submit(append.clone()).await;
        PendingAppend { append, verdict }
    }

    pub(crate) async fn finish(&self, mut pending: PendingAppend) -> Result<Appended> {
        loop {
            let Ok(verdict) = pending.verdict.await else {
                return Err(Error::OutcomeUnknown("the store was shut down".into()));
            };
            let is_stored = verdict?;
            if is_stored {
                return Ok(Appended::Stored);
            }
            if let Some(repeated) = self.explain_loss(&pending.append).await? {
                return Ok(repeated);
            }

            let mut append = Arc::unwrap_or_clone(pending.append);
            append.mark_known_new();
            pending = self.submit(Arc::new(append)).await;
        }
    }

    /// The common path asks nothing but "stored or not". Only an append that lost pays to learn
    /// why. None if a sealed command only has the same fingerprint as one of its own.
    async fn explain_loss(&self, append: &Append) -> Result<Option<Appended>> {
        // The head comes first, so that the lookup covers every record up to it.
        let room = &append.head().room;
        let head = self.rooms.head(&room.name).await;

        let commands = append.commands().map(|(command, _)| (room.key, command));
        let known = self.journal.receipts(commands.collect()).await?;
        if let Some(stored) = known.into_iter().next() {
            let (_, request) = append
                .commands()
                .find(|(own, _)| *own == stored.id)
                .expect("only its own commands were asked for");
            let receipt = stored.receipt.repeated_by(&stored.id, request)?;
            return Ok(Some(Appended::Repeated(stored.id, receipt)));
        }

        let head = head?;
        if head.epoch != append.head().epoch {
            return Err(Error::Fenced(room.to_string()));
        }
        let expected = append.previous_position();
        let is_in_place = head.position == expected && head.hash == *append.previous_hash();
        if is_in_place && !append.is_known_new() {
            return Ok(None);
        }
        Err(Error::Conflict {
            room: room.name.clone(),
            expected,
        })
    }
}
