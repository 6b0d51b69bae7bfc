//! Inserting records and their personal texts inside a transaction.

use std::collections::BTreeSet;
use std::sync::Arc;

use roomlog_core::{Head, Record, Result, Room, RoomKey, Time};

use super::parameters::{NewRecords, NewTexts};
use super::segments::{SealedRecords, WORTH_SEALING, sealed_end};
use crate::db::{Transaction, sql};
use crate::segment::SEGMENT_RECORDS;

/// Puts the next of a marker's records back. A text is dropped if its subject was erased after its
/// record, or after `written_by`.
pub(crate) async fn refill(
    transaction: &mut Transaction,
    marker: &Head,
    records: &[Record],
    written_by: Time,
) -> Result<()> {
    let room = marker.room.key;
    let is_long = marker.position >= WORTH_SEALING;
    let is_sealed = is_long && insert_sealed(transaction, &marker.room, records).await?;
    if !is_sealed {
        let new_records = NewRecords::of_room(room, records);
        transaction
            .insert("roomlog_records", &new_records.rows())
            .await?;
    }

    let texts = NewTexts::of_room(room, records, written_by);
    insert_texts(transaction, &texts).await?;
    Ok(())
}

/// Stores the records as segments, and returns whether it could. It cannot once the room has rows,
/// since a room's segments come before all of those.
async fn insert_sealed(
    transaction: &mut Transaction,
    room: &Arc<Room>,
    records: &[Record],
) -> Result<bool> {
    if !transaction.is_upgrade_finished().await? {
        return Ok(false);
    }
    let end = sealed_end(transaction, room.key).await?;
    if records.first().map(|first| first.position) != Some(end.position() + 1) {
        return Ok(false);
    }
    let previous = end.hash();
    let sealed = SealedRecords::new(room, end, previous, records, SEGMENT_RECORDS)?;
    sealed.insert(transaction).await
}

#[derive(sqlx::FromRow)]
struct InsertedText {
    part: i64,
    room: i64,
    /// 0 for a text that was stored as erased.
    first_erasure: i64,
}

/// Returns the rooms in which a text was stored as erased.
pub(super) async fn insert_texts(
    transaction: &mut Transaction,
    texts: &NewTexts<'_>,
) -> Result<BTreeSet<RoomKey>> {
    if texts.is_empty() {
        return Ok(BTreeSet::new());
    }

    let query = sql("INSERT INTO roomlog_personal
            (part, room, commitment, subject, position, salt, value, first_erasure)
         SELECT part, room, commitment, subject, position,
            CASE WHEN kept THEN salt END,
            CASE WHEN kept THEN text END,
            CASE WHEN kept THEN finished_erasures + 1 ELSE 0 END
         FROM (
            SELECT *,
                length(salt) > 0
                    AND (SELECT count(*)
                        FROM roomlog_erasures e
                        WHERE e.subject = p.subject AND e.time >= p.time) = 0
                    AS kept,
                (SELECT count(*)
                    FROM roomlog_erasures e
                    WHERE e.subject = p.subject AND e.finished = 1)
                    AS finished_erasures
            FROM {rows} AS p
         ) AS new
         WHERE true
         ON CONFLICT DO NOTHING
         RETURNING part, room, first_erasure");
    let inserted: Vec<InsertedText> = transaction.fetch(query.rows(texts.rows())).await?;

    let rooms = inserted
        .into_iter()
        .filter(|text| text.first_erasure == 0)
        .map(|text| RoomKey {
            part: text.part,
            id: text.room,
        });
    Ok(rooms.collect())
}
