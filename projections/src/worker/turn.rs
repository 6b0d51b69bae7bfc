//! One partition's turn: a batch of its rooms is projected, and committed under its lease.

use std::sync::Arc;

use roomlog_core::{Error, Result, RoomKey};
use roomlog_event_store::{Cursor, Lease, Progress};

use super::context::BuildContext;
use super::pass::FeedPass;
use super::update::{self, RoomUpdate};
use super::{absent, batch, stale};
use crate::cursors;

pub(super) enum TurnStart {
    Resume(Box<FeedPass>),
    /// A new pass, from this cursor.
    Begin(Lease, Cursor),
}

pub(super) enum TurnOutcome {
    /// The feed is dealt with up to here.
    Reached(Cursor),
    /// The same, but it has parked a room. Only the next step can tell when that is due.
    Parked,
    Unfinished(Box<FeedPass>),
    /// Every room must be looked at again.
    Rewound,
    LeaseLost,
}

pub(super) struct Turn<'a> {
    pub context: &'a Arc<BuildContext>,
    /// The end of the partition's feed, a moment ago.
    pub end: Cursor,
    /// The partition's parked rooms whose back-off has run out.
    pub due: Vec<RoomKey>,
    /// Whether anyone reads the build yet, and so wants changes before its pass has ended.
    pub is_read: bool,
    pub progress: Progress<'a>,
    pub has_parked: bool,
}

impl Turn<'_> {
    pub async fn take(mut self, start: TurnStart) -> Result<TurnOutcome> {
        match self.take_under_lease(start).await {
            Err(Error::Fenced(_)) => Ok(TurnOutcome::LeaseLost),
            outcome => outcome,
        }
    }

    async fn take_under_lease(&mut self, start: TurnStart) -> Result<TurnOutcome> {
        let context = self.context;
        let store = &context.store;
        let mut pass = match start {
            TurnStart::Begin(lease, cursor) => {
                match FeedPass::begin(store, &lease, cursor, self.end, self.due.clone()).await? {
                    Some(pass) => Box::new(pass),
                    None => return self.rewind(&lease).await,
                }
            }
            TurnStart::Resume(mut pass) => {
                self.commit_background(&mut pass).await?;
                if self.is_read && pass.takes_newcomers() {
                    self.serve_newcomers(&mut pass).await?;
                } else {
                    pass.newcomers.clear();
                }
                pass
            }
        };

        pass.list_rooms(store).await?;
        let updates = self.run_batch(&mut pass, Queue::Own).await?;
        if pass.has_ended() {
            self.commit(&pass.lease, &updates, Some(pass.next)).await?;
            if self.has_parked {
                return Ok(TurnOutcome::Parked);
            }
            return Ok(TurnOutcome::Reached(pass.next));
        }
        self.commit(&pass.lease, &updates, None).await?;

        // Work in the background wakes the worker at its end only if it has been polled, as here.
        self.commit_background(&mut pass).await?;
        Ok(TurnOutcome::Unfinished(pass))
    }

    async fn commit_background(&mut self, pass: &mut FeedPass) -> Result<()> {
        for room in pass.take_finished()? {
            self.commit(&pass.lease, &[room.update], None).await?;
            (self.progress)(room.records);
        }
        Ok(())
    }

    async fn serve_newcomers(&mut self, pass: &mut FeedPass) -> Result<()> {
        let store = &self.context.store;
        pass.admit_newcomers(store, self.end, self.due.clone())
            .await?;
        let updates = self.run_batch(pass, Queue::Newcomers).await?;
        self.commit(&pass.lease, &updates, None).await
    }

    async fn run_batch(&self, pass: &mut FeedPass, queue: Queue) -> Result<Vec<RoomUpdate>> {
        pass.leave_out_background();
        let queue = match queue {
            Queue::Own => &mut pass.rooms,
            Queue::Newcomers => &mut pass.newcomers,
        };
        if queue.is_empty() {
            return Ok(Vec::new());
        }

        let batch = batch::run(self.context, pass.lease.part, queue, self.progress).await?;
        pass.background.extend(batch.background);
        Ok(batch.updates)
    }

    /// Forgets the partition's cursor, and the rooms from another history.
    async fn rewind(&mut self, lease: &Lease) -> Result<TurnOutcome> {
        let context = self.context;
        let part = lease.part;
        tracing::warn!(
            projection = context.definition.name,
            part,
            "its place in the feed is gone, as after a restore: checking every room"
        );

        // If another worker writes checkpoints meanwhile, it has the lease, and the commit fails.
        let stale = stale::rooms_from_another_history(&context.store, context.room_rows, part);
        let updates = absent::forget(context, part, &stale.await?).await?;
        self.commit(lease, &updates, Some(Cursor::default()))
            .await?;
        Ok(TurnOutcome::Rewound)
    }

    /// Fails as fenced if the lease is lost.
    async fn commit(
        &mut self,
        lease: &Lease,
        updates: &[RoomUpdate],
        cursor: Option<Cursor>,
    ) -> Result<()> {
        if updates.is_empty() && cursor.is_none() {
            return Ok(());
        }
        self.has_parked |= updates.iter().any(RoomUpdate::parks);

        let context = self.context;
        let mut transaction = context.store.leases().guarded(lease).await?;
        update::write(context, &mut transaction, lease.part, updates).await?;
        if let Some(cursor) = cursor {
            cursors::store(&mut transaction, context.room_rows, lease.part, cursor).await?;
        }
        transaction.commit().await?;
        context.commits.notify(lease.part);
        Ok(())
    }
}

#[derive(Clone, Copy)]
enum Queue {
    Own,
    Newcomers,
}
