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

    pub(crate) async fn finish(&self, pending: PendingAppend) -> Result<Appended> {
        let Ok(verdict) = pending.verdict.await else {
            return Err(Error::OutcomeUnknown("the store was shut down".into()));
        };
        let is_stored = verdict?;
        if is_stored {
            return Ok(Appended::Stored);
        }
        self.explain_loss(&pending.append).await
    }

    /// The common path asks nothing but "stored or not". Only an append that lost pays to learn
    /// why.
    async fn explain_loss(&self, append: &Append) -> Result<Appended> {
        let room = &append.head().room;
        let commands = append.commands().map(|(command, _)| (room.key, command));
        let known = self.journal.receipts(commands.collect()).await?;
        if let Some(stored) = known.into_iter().next() {
            let (_, request) = append
                .commands()
                .find(|(own, _)| *own == stored.id)
                .expect("only its own commands were asked for");
            let receipt = stored.receipt.repeated_by(&stored.id, request)?;
            return Ok(Appended::Repeated(stored.id, receipt));
        }

        if self.rooms.head(&room.name).await?.epoch != append.head().epoch {
            return Err(Error::Fenced(room.to_string()));
        }
        Err(Error::Conflict {
            room: room.name.clone(),
            expected: append.previous_position(),
        })
    }
}
