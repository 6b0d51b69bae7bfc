//! Stepping through a lineage by commits, and finding a record by its place in the journal.

use roomlog_core::{At, Cartridges, Error, Hash, Head, Result};
use roomlog_event_store::Store;
use schemars::JsonSchema;
use serde::Serialize;

use super::found::{Match, resolve_texts};
use super::lineage::Lineage;
use super::room_events::RoomEvents;

/// One commit of a lineage, and its neighbours there.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CommitStep {
    /// Where it ends.
    pub end: At,
    /// Where the one before ends; null at the room's start.
    pub previous: Option<At>,
    /// Where the next one ends; null at the end of the branch.
    pub next: Option<At>,
    /// Its events. The start has none.
    pub events: Vec<Match>,
}

/// The commit that holds the event `at`.
pub async fn commit(
    store: &Store,
    cartridges: &Cartridges,
    room: &str,
    at: At,
) -> Result<CommitStep> {
    let journal = store.journal();
    let tree = journal.tree(&store.head(room).await?).await?;
    let end = at.with_seq(journal.commit_end(&tree, at).await?.at.seq);

    let mut next = None;
    if end.seq < tree.tip(at.branch).seq {
        let following = journal.commit_end(&tree, end.with_seq(end.seq + 1)).await?;
        next = Some(at.with_seq(following.at.seq));
    }
    if at.seq == 0 {
        return Ok(CommitStep {
            end,
            previous: None,
            next,
            events: Vec::new(),
        });
    }

    let reader = RoomEvents::new(store, &tree, cartridges.of(tree.room())?);
    let events = reader.commit(&reader.record(at).await?).await?;
    // A checkout has the address of what it continues from.
    let first = &events[0];
    let is_checkout = first.kind == roomlog_core::CHECKOUT;
    let previous = if is_checkout {
        first.at.seq
    } else {
        first.at.seq.saturating_sub(1)
    };
    Ok(CommitStep {
        end,
        previous: Some(at.with_seq(previous)),
        next,
        events,
    })
}

/// What is stored at one place in a journal.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct StoredRecord {
    /// The record as it is stored, unless it cannot be read.
    pub record: Option<Match>,
    /// The hash that it has.
    pub hash: Option<Hash>,
    /// Why it cannot be read.
    pub cause: Option<String>,
}

/// The record at a position. A damaged or missing one is no error, since this is how an auditor
/// looks at a problem that verification has named.
pub async fn record(store: &Store, room: &str, position: u64) -> Result<StoredRecord> {
    let head = store.head(room).await?;
    let unreadable = |cause: String| StoredRecord {
        cause: Some(cause),
        ..StoredRecord::default()
    };
    if !(1..=head.position).contains(&position) {
        return Ok(unreadable(format!(
            "the journal has the positions 1 to {}",
            head.position
        )));
    }

    match read_record(store, &head, position).await {
        Err(Error::Unreadable { cause, .. }) => Ok(unreadable(cause)),
        outcome => outcome,
    }
}

async fn read_record(store: &Store, head: &Head, position: u64) -> Result<StoredRecord> {
    let record = store.journal().record(&head.room, position).await?;
    let tree = store.journal().tree(head).await;
    let abandoned = tree.is_ok_and(|tree| Lineage::of(&tree).abandons(&record));
    let stored = vec![Match::stored(&head.room, &record, abandoned)?];
    Ok(StoredRecord {
        record: resolve_texts(store, &head.room, stored).await?.pop(),
        hash: Some(record.hash),
        cause: None,
    })
}
