//! One partition's turn: a batch of its rooms is projected, and committed under its lease.

use std::collections::{BTreeSet, VecDeque};

use roomlog_core::{Error, Result, RoomKey};
use roomlog_event_store::db::Transaction;
use roomlog_event_store::{Cursor, Lease, Progress, Store};

use super::context::BuildContext;
use super::{batch, stale, write};
use crate::cursors;

/// Appends that one pass looks at. A room is read once a pass, up to its head, however often it
/// appears.
const PASS_APPENDS: u32 = 65_536;

/// The rooms of one partition that stand between its cursor and the next. It may take many turns.
#[derive(Debug)]
pub(super) struct FeedPass {
    pub lease: Lease,
    rooms: VecDeque<RoomKey>,
    next: Cursor,
}

pub(super) enum TurnStart {
    Resume(FeedPass),
    /// A new pass, from this cursor.
    Begin(Lease, Cursor),
}

pub(super) enum TurnOutcome {
    /// The feed is dealt with up to here.
    Reached(Cursor),
    Unfinished(FeedPass),
    /// The feed must be read again from its start.
    Rewound,
    LeaseLost,
}

/// `due` are the partition's parked rooms whose back-off has run out.
pub(super) async fn take(
    context: &BuildContext,
    start: TurnStart,
    due: Vec<RoomKey>,
    progress: Progress<'_>,
) -> Result<TurnOutcome> {
    let pass = match start {
        TurnStart::Begin(lease, cursor) => {
            match FeedPass::begin(&context.store, &lease, cursor, due).await? {
                Some(pass) => pass,
                None => return rewind(context, &lease).await,
            }
        }
        TurnStart::Resume(mut pass) => {
            // A room may outrun a slow subscription for ever, and the others must get their turns
            // meanwhile.
            if context.definition.is_subscription() {
                pass.extend(&context.store, due).await?;
            }
            pass
        }
    };
    commit_batch(context, pass, progress).await
}

impl FeedPass {
    /// None if the cursor is from another history.
    async fn begin(
        store: &Store,
        lease: &Lease,
        cursor: Cursor,
        due: Vec<RoomKey>,
    ) -> Result<Option<Self>> {
        let changes = store
            .feed()
            .changes(lease.part, cursor, PASS_APPENDS)
            .await?;
        let Some(changes) = changes else {
            return Ok(None);
        };

        let mut rooms = due;
        rooms.extend(changes.rooms);
        rooms.sort_unstable();
        rooms.dedup();
        Ok(Some(Self {
            lease: lease.clone(),
            rooms: rooms.into(),
            next: changes.next,
        }))
    }

    /// Queues the rooms that are due, and those that have changed since the pass began.
    async fn extend(&mut self, store: &Store, due: Vec<RoomKey>) -> Result<()> {
        let mut rooms = due;
        let part = self.lease.part;
        if let Some(changes) = store.feed().changes(part, self.next, PASS_APPENDS).await? {
            rooms.extend(changes.rooms);
            self.next = changes.next;
        }

        let mut queued: BTreeSet<_> = self.rooms.iter().copied().collect();
        for room in rooms {
            if queued.insert(room) {
                self.rooms.push_back(room);
            }
        }
        Ok(())
    }
}

async fn commit_batch(
    context: &BuildContext,
    mut pass: FeedPass,
    progress: Progress<'_>,
) -> Result<TurnOutcome> {
    let build = context.build;
    let part = pass.lease.part;
    let batch = batch::run(context, part, &mut pass.rooms, progress).await?;
    let ends_pass = pass.rooms.is_empty();

    let Some(mut transaction) = guarded(&context.store, &pass.lease).await? else {
        return Ok(TurnOutcome::LeaseLost);
    };
    write::rows_and_checkpoints(&mut transaction, build, part, &batch.updates).await?;
    write::forget(&mut transaction, build, part, &batch.gone).await?;
    if ends_pass {
        cursors::store(&mut transaction, build, part, pass.next).await?;
    }
    transaction.commit().await?;
    context.commits.notify(part);

    if ends_pass {
        Ok(TurnOutcome::Reached(pass.next))
    } else {
        Ok(TurnOutcome::Unfinished(pass))
    }
}

/// Starts a partition's feed again, and forgets the rooms from another history.
async fn rewind(context: &BuildContext, lease: &Lease) -> Result<TurnOutcome> {
    let build = context.build;
    let part = lease.part;
    tracing::warn!(
        projection = context.definition.name,
        part,
        "the journal was restored: checking every room"
    );

    // Read first, so as not to wait for a second connection while holding one. If another worker
    // writes checkpoints meanwhile, it has the lease, and the guard fails.
    let stale = stale::rooms_from_another_history(&context.store, build, part).await?;

    let Some(mut transaction) = guarded(&context.store, lease).await? else {
        return Ok(TurnOutcome::LeaseLost);
    };
    write::forget(&mut transaction, build, part, &stale).await?;
    cursors::store(&mut transaction, build, part, Cursor::default()).await?;
    transaction.commit().await?;
    Ok(TurnOutcome::Rewound)
}

/// A transaction under the lease; none if the lease is lost.
async fn guarded(store: &Store, lease: &Lease) -> Result<Option<Transaction>> {
    match store.leases().guarded(lease).await {
        Ok(transaction) => Ok(Some(transaction)),
        Err(Error::Fenced(_)) => Ok(None),
        Err(error) => Err(error),
    }
}
