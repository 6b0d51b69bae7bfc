//! Keeping writers away from the documents of a room that is archived or deleted.

use std::collections::{BTreeMap, BTreeSet};

use roomlog_core::{Result, RoomKey};

use crate::db::{TableParameter, Transaction, sql};

pub(super) const DOCUMENTS_OF_ROOMS: &str = "SELECT d.room, d.time
    FROM {rows} AS wanted
    {each roomlog_documents d ON d.part = $1 AND d.room = wanted.room}";

/// Deletes each document's own row, and not its updates. That waits for the writes that are under
/// way, so that deleting the updates next leaves none.
pub(crate) async fn delete_document_rows(
    transaction: &mut Transaction,
    part: i64,
    rooms: &TableParameter<'_>,
) -> Result<()> {
    let query = sql(DOCUMENTS_OF_ROOMS).bind(part).rows(rooms.clone());
    let documents: Vec<(i64, i64)> = transaction.fetch(query).await?;
    let with_documents: BTreeSet<i64> = documents.into_iter().map(|(room, _time)| room).collect();
    for room in with_documents {
        let query = sql("DELETE FROM roomlog_documents WHERE part = $1 AND room = $2");
        transaction.execute(query.bind(part).bind(room)).await?;
    }
    Ok(())
}

/// Stops the writers of a room that is being archived. Returns its documents'
/// [marks](super::DocumentLogs::marks) as they were.
pub(crate) async fn fence(
    transaction: &mut Transaction,
    room: RoomKey,
) -> Result<BTreeMap<String, i64>> {
    // A write that waits for one of these rows then finds another mark there.
    let query = sql("UPDATE roomlog_documents SET mark = -mark
         WHERE part = $1 AND room = $2
         RETURNING name, -mark");
    let query = query.bind(room.part).bind(room.id);
    let marks: Vec<(String, i64)> = transaction.fetch(query).await?;
    Ok(marks.into_iter().collect())
}
