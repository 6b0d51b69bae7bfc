//! What a batch leaves to write for each room, and writing it.

use std::collections::HashSet;

use roomlog_core::{Refusal, Result, Room};
use roomlog_event_store::db::Transaction;

use super::context::BuildContext;
use crate::across::parts::PartChange;
use crate::across::queue;
use crate::checkpoint::{self, NewCheckpoint};
use crate::model::{RowChange, in_row};
use crate::query::types::Row;
use crate::row_schema::IndexValues;
use crate::row_table::StoredRows;
use crate::undo::{self, UndoUpdate};

#[derive(Default)]
pub(super) struct RoomUpdate {
    pub room: i64,
    /// None to forget the room, with all of its rows.
    pub checkpoint: Option<NewCheckpoint>,
    pub changes: Vec<RowChange>,
    pub undo: UndoUpdate,
    pub parts: Vec<PartChange>,
}

impl RoomUpdate {
    /// An update that changes only the checkpoint.
    pub fn of_checkpoint(checkpoint: NewCheckpoint) -> Self {
        Self {
            room: checkpoint.head.room.key.id,
            checkpoint: Some(checkpoint),
            ..Self::default()
        }
    }

    pub fn parks(&self) -> bool {
        self.checkpoint
            .as_ref()
            .is_some_and(|new| new.parked.is_some())
    }
}

/// Given all the rows that a room is to have, adds the removal of its other stored ones.
pub(super) fn remove_the_rest(changes: &mut Vec<RowChange>, stored: &StoredRows) {
    let staying: HashSet<_> = changes.iter().map(|change| change.key.as_str()).collect();
    let leaving = stored.iter().filter(|(key, _)| !staying.contains(key));
    let removals: Vec<_> = leaving.map(|(key, _)| unindexed(key, None)).collect();
    changes.extend(removals);
}

pub(super) fn unindexed(key: &str, data: Option<&str>) -> RowChange {
    RowChange {
        key: key.into(),
        data: data.map(Into::into),
        indexed: IndexValues::default(),
    }
}

/// What these changes give a build across rooms. Nobody queries its own copy of the rows, so that
/// is left with no index.
pub(super) fn parts_of(
    context: &BuildContext,
    room: &Room,
    changes: &mut [RowChange],
) -> Result<Vec<PartChange>, Refusal> {
    let definition = &context.definition;
    let Some(across) = &definition.across else {
        return Ok(Vec::new());
    };

    let mut part_changes = Vec::new();
    for change in changes {
        change.indexed = IndexValues::default();
        let mut parts = Vec::new();
        if let Some(data) = &change.data {
            let row = Row {
                room: room.name.to_string(),
                key: change.key.clone(),
                data: data.as_str(),
            };
            let made = across.rule.parts(row, &definition.schema);
            parts = made.map_err(|fault| in_row(&change.key, fault))?;
        }
        part_changes.push(PartChange {
            room: room.key.id,
            key: change.key.clone(),
            parts,
        });
    }
    Ok(part_changes)
}

/// `transaction` is under the partition's lease.
pub(super) async fn write(
    context: &BuildContext,
    transaction: &mut Transaction,
    part: i64,
    updates: &[RoomUpdate],
) -> Result<()> {
    let table = context.table(part);
    let mut forgotten = Vec::new();
    let mut checkpoints = Vec::new();
    let mut changes = Vec::new();
    let mut undos = Vec::new();
    let mut parts = Vec::new();
    for update in updates {
        match &update.checkpoint {
            Some(checkpoint) => checkpoints.push(checkpoint),
            None => forgotten.push(update.room),
        }
        changes.extend(update.changes.iter().map(|change| (update.room, change)));
        undos.push((update.room, &update.undo));
        parts.extend(&update.parts);
    }

    table.forget(transaction, &forgotten).await?;
    table.write(transaction, &changes).await?;
    undo::write(transaction, table, &undos).await?;
    checkpoint::store(transaction, table.set, part, &checkpoints).await?;
    let now = context.store.now();
    queue::add(transaction, context.build, part, &parts, now).await
}
