//! An erasure's statements on the table of personal texts.

use std::collections::HashSet;

use roomlog_core::{Hash, Result, RoomKey};

use super::text_page::TextPage;
use crate::db::{Db, TableParameter, Transaction, sql};
use crate::rooms::by_partition;

/// Texts that one transaction erases: some tens of milliseconds' work.
pub(super) const TEXTS_AT_ONCE: usize = 1000;

#[derive(sqlx::FromRow)]
struct TextKeyRow {
    part: i64,
    room: i64,
    commitment: Vec<u8>,
}

impl TextKeyRow {
    fn room_key(&self) -> RoomKey {
        RoomKey {
            part: self.part,
            id: self.room,
        }
    }
}

/// Erases the subject's texts in a page, and returns the room of each.
pub(super) async fn set_to_null(
    transaction: &mut Transaction,
    subject: &str,
    page: TextPage,
) -> Result<Vec<RoomKey>> {
    let find = sql(format!(
        "SELECT part, room, commitment
         FROM roomlog_personal p
         WHERE {} AND value IS NOT NULL
         ORDER BY room, position",
        TextPage::CONDITION
    ));
    let found = transaction.fetch(page.bind(find, subject)).await?;

    let mut taken = Vec::new();
    for (part, texts) in by_partition(found, TextKeyRow::room_key) {
        // The insert always meets its conflict. Unlike an UPDATE with a join, that leaves the
        // planner no choice.
        let update = sql(
            "INSERT INTO roomlog_personal (part, room, commitment, subject, position)
             SELECT held.part, held.room, held.commitment, held.subject, held.position
             FROM {rows} AS wanted
             {each roomlog_personal held ON held.part = $1 AND held.room = wanted.room
                AND held.value IS NOT NULL
                AND held.commitment BETWEEN wanted.commitment AND wanted.commitment
                ORDER BY held.commitment FOR UPDATE}
             WHERE true
             ON CONFLICT (part, room, commitment) DO UPDATE SET salt = NULL, value = NULL
             RETURNING room",
        );
        let wanted = TableParameter::default()
            .integer("room", texts.iter().map(|text| text.room))
            .blob("commitment", texts.iter().map(|text| &text.commitment[..]));
        let rooms: Vec<(i64,)> = transaction.fetch(update.bind(part).rows(wanted)).await?;
        taken.extend(rooms.into_iter().map(|(id,)| RoomKey { part, id }));
    }
    Ok(taken)
}

/// Whether the page's last room has texts of the subject left to erase after it.
pub(super) async fn last_room_goes_on(
    transaction: &mut Transaction,
    subject: &str,
    page: TextPage,
) -> Result<bool> {
    let query = sql("SELECT room
         FROM roomlog_personal
         WHERE subject = $1 AND room = $2 AND position > $3 AND value IS NOT NULL
         ORDER BY position
         LIMIT 1");
    let query = query
        .bind(subject)
        .bind(page.last.room)
        .bind(page.last.position);
    let rest: Vec<(i64,)> = transaction.fetch(query).await?;
    Ok(!rest.is_empty())
}

pub(super) async fn erased_commitments(db: &Db, subject: &str) -> Result<HashSet<Hash>> {
    let mut commitments = HashSet::new();
    let mut previous = None;
    while let Some(page) = TextPage::following(db, subject, previous, TEXTS_AT_ONCE).await? {
        let query = sql(format!(
            "SELECT commitment
             FROM roomlog_personal p
             WHERE {} AND salt IS NULL
             ORDER BY room, position",
            TextPage::CONDITION
        ));
        let rows: Vec<(Vec<u8>,)> = db.read(page.bind(query, subject)).await?;
        for (commitment,) in rows {
            commitments.insert(Hash::from_stored(&commitment));
        }
        previous = Some(page);
    }
    Ok(commitments)
}
