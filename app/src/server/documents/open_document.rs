//! Keeping a replica in step with its stored log.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use roomlog_core::RoomKey;
use roomlog_event_store::{DocumentEnd, DocumentUpdate, DocumentWrite};

use super::closing::Closing;
use super::context::Context;
use super::replica::{Replica, Row, on_own_thread};
use crate::server::fairness::allowance::Share;

pub(super) struct OpenDocument {
    context: Arc<Context>,
    room: RoomKey,
    name: String,
    end: DocumentEnd,
    replica: Arc<Mutex<Replica>>,
    loaded_bytes: Share,
}

/// What other hosts have stored.
#[derive(Default)]
pub(super) struct CaughtUp {
    pub updates: Vec<Bytes>,
    /// Whether the log was read from its start, because it no longer continues what was loaded. It
    /// may then have lost edits that clients still have.
    pub has_started_again: bool,
}

impl OpenDocument {
    /// The document is empty until it [catches up](Self::catch_up).
    pub fn new(context: &Arc<Context>, room: &str, name: &str) -> Result<Self, Closing> {
        Ok(Self {
            context: context.clone(),
            room: context.store.key(room),
            name: name.into(),
            end: DocumentEnd::default(),
            replica: Arc::new(Mutex::new(Replica::new())),
            loaded_bytes: context.loaded_bytes.take(&room.into(), 0)?,
        })
    }

    pub fn mark(&self) -> i64 {
        self.end.mark
    }

    pub async fn work<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Replica) -> Result<T, Closing> + Send + 'static,
    ) -> Result<T, Closing> {
        on_own_thread(&self.replica, work).await
    }

    /// Reads what other hosts have stored. Call it when the log's mark is not [this
    /// one](Self::mark).
    pub async fn catch_up(&mut self) -> Result<CaughtUp, Closing> {
        let logs = self.context.store.document_logs();
        let mut rows = logs.updates_after(self.room, &self.name, self.end).await?;
        let has_started_again = rows.first().is_none_or(|row| !row.follows(self.end));
        if has_started_again {
            self.end = DocumentEnd::default();
            rows = logs.updates_after(self.room, &self.name, self.end).await?;
        }
        self.end = rows.last().map_or(self.end, DocumentUpdate::end);

        let rows: Vec<Bytes> = rows.into_iter().map(|row| row.bytes.into()).collect();
        let following = self.work(move |replica| {
            let updates = follow(replica, &rows, has_started_again)?;
            Ok((updates, replica.log_bytes()))
        });
        let (updates, log_bytes) = following.await?;
        self.loaded_bytes.grow_to(log_bytes)?;
        Ok(CaughtUp {
            updates,
            has_started_again,
        })
    }

    /// With no writers, the document has been cleared. Returns false if another host was quicker.
    /// Unless it is stored, the replica must be rolled back.
    pub async fn store(&mut self, row: Row, writers: &BTreeSet<String>) -> Result<bool, Closing> {
        let write = DocumentWrite {
            room: self.room,
            name: &self.name,
            after: self.end,
            bytes: &row.bytes,
            is_whole: row.is_whole,
            writers,
            forgets_writers: writers.is_empty(),
        };
        let turn = self.context.writing.acquire().await;
        let Some(end) = self.context.store.document_logs().append(write).await? else {
            return Ok(false);
        };
        drop(turn);

        self.end = end;
        let noting = self.work(move |replica| {
            replica.note_stored(&row)?;
            Ok(replica.log_bytes())
        });
        self.loaded_bytes.grow_to(noting.await?)?;
        Ok(true)
    }
}

/// Applies stored rows. Returns the updates for the clients who were in step with the replica.
fn follow(replica: &mut Replica, rows: &[Bytes], start_again: bool) -> Result<Vec<Bytes>, Closing> {
    let before = replica.state_vector();
    if start_again {
        *replica = Replica::new();
    }

    let mut updates = Vec::new();
    for row in rows {
        updates.extend(replica.follow(row)?);
    }
    if start_again {
        return Ok(vec![replica.diff(&before)?.into()]);
    }
    Ok(updates)
}
