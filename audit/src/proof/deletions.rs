//! Holding recorded deletions to an anchor and to receipts. No I/O.

use std::collections::HashSet;

use roomlog_core::text::excerpt;
use roomlog_event_store::{Deletion, RecordedDeletion};

use super::prefix::{DeletedBy, Prefix};
use super::report::{FoundDeletion, Problem};

pub(super) const BACK_AGAIN: &str = "the anchor has the room as deleted, but the database has \
    it, or another record of its deletion";

/// Whether the anchor has this very deletion.
pub(super) fn is_anchored(deletion: &Deletion, anchored: &Prefix) -> bool {
    anchored.deleted.as_ref() == Some(&DeletedBy::of(deletion))
        && anchored.head.position == deletion.position
        && anchored.head.hash == deletion.hash
}

/// `unanchored` are those that no anchor covers. With an anchor each needs its receipt, since
/// whoever can write the database can record a deletion.
pub(super) fn account_for(
    mut unanchored: Vec<RecordedDeletion>,
    receipts: &HashSet<Deletion>,
    has_anchor: bool,
) -> (Vec<FoundDeletion>, Vec<Problem>) {
    unanchored.sort_by(|one, other| {
        (one.deletion.time, &one.deletion.room).cmp(&(other.deletion.time, &other.deletion.room))
    });

    let mut found = Vec::new();
    let mut problems = Vec::new();
    for recorded in unanchored {
        let Deletion {
            room, actor, time, ..
        } = &recorded.deletion;
        let has_receipt = receipts.contains(&recorded.deletion);
        if has_anchor && !has_receipt {
            let cause = format!(
                "it was deleted by {} at {time}, and no receipt for that was given",
                excerpt(actor)
            );
            problems.push(Problem::new(Some(room), None, cause));
        }
        found.push(FoundDeletion {
            recorded,
            has_receipt,
        });
    }
    (found, problems)
}
