//! A group commit on SQLite: one transaction that does what PostgreSQL's function does.

use std::collections::BTreeSet;

use roomlog_core::{Append, Result, RoomKey};

use super::insert::insert_texts;
use super::parameters::{NewRecords, NewTexts, UncheckedCommands, head_rows};
use crate::db::{Db, TableParameter, Transaction, sql};

pub(super) async fn store(db: &Db, appends: &[&Append]) -> Result<BTreeSet<i64>> {
    let mut transaction = db.begin_first().await?;

    let moved = move_heads(&mut transaction, appends).await?;
    let winners: Vec<_> = appends
        .iter()
        .copied()
        .filter(|append| moved.contains(&append.head().room.key.id))
        .collect();

    let records = NewRecords::of_appends(&winners);
    transaction
        .insert("roomlog_records", &records.rows())
        .await?;

    let texts = NewTexts::of_appends(&winners);
    for room in insert_texts(&mut transaction, &texts).await? {
        retake_if_hosted(&mut transaction, room).await?;
    }

    enter_feed(&mut transaction, &winners).await?;
    transaction.commit().await?;
    Ok(moved)
}

/// Moves the head of each room that is where its append expects, and surely has none of the
/// append's commands. Returns those rooms' ids.
async fn move_heads(transaction: &mut Transaction, appends: &[&Append]) -> Result<BTreeSet<i64>> {
    // The insert always meets its conflict. Unlike an UPDATE with a join, that leaves the planner
    // no choice.
    let query = sql(
        "INSERT INTO roomlog_rooms (position, branch, seq, hash, time, next_due, types,
            part, room, name, cartridge, epoch, writer)
         SELECT h.position, h.branch, h.seq, h.hash, h.time, h.next_due, h.types,
            r.part, r.room, r.name, r.cartridge, r.epoch, 2
         FROM {rows} AS h
         {each roomlog_rooms r ON r.part = h.part AND r.room = h.room AND r.epoch = h.epoch
            AND r.position = h.expected AND r.hash = h.expected_hash}
         WHERE h.room NOT IN (
            SELECT new.room
            FROM {rows} AS new
            {optional roomlog_records old BY roomlog_commands ON old.part = new.part
                AND old.room = new.room AND old.command = new.command AND old.commit_index = 0}
            WHERE old.room IS NOT NULL OR instr(
                (SELECT b.entries FROM roomlog_sealed_commands b
                    WHERE b.part = new.part AND b.room = new.room AND b.low <= new.number
                    ORDER BY b.low DESC LIMIT 1),
                new.fingerprint) > 0)
         ON CONFLICT (part, room) DO UPDATE
         SET position = excluded.position, branch = excluded.branch, seq = excluded.seq,
            hash = excluded.hash, time = excluded.time, next_due = excluded.next_due,
            types = excluded.types
         RETURNING room",
    );
    let commands = UncheckedCommands::of_appends(appends);
    let query = query
        .rows(head_rows(appends))
        .rows(commands.rows_with_ids());
    let moved: Vec<(i64,)> = transaction.fetch(query).await?;
    Ok(moved.into_iter().map(|(room,)| room).collect())
}

/// For a room whose new text was stored as erased. Its host still has the text in memory, and a new
/// epoch makes it load the room again.
async fn retake_if_hosted(transaction: &mut Transaction, room: RoomKey) -> Result<()> {
    let query = sql(
        "UPDATE roomlog_rooms {by_key roomlog_rooms} SET epoch = epoch + 1, claimed = claimed + 1
         WHERE part = $1 AND room = $2 AND owner IS NOT NULL",
    );
    transaction
        .execute(query.bind(room.part).bind(room.id))
        .await?;
    Ok(())
}

async fn enter_feed(transaction: &mut Transaction, appends: &[&Append]) -> Result<()> {
    let script = sql(
        "INSERT INTO roomlog_feed (part, feed, room, mark, time, writer)
         SELECT h.part, p.feed + row_number() OVER (PARTITION BY h.part), h.room, h.mark,
            {now}, 2
         FROM {rows} AS h
         {each roomlog_partitions p ON p.part = h.part};

         UPDATE roomlog_partitions AS p SET feed = feed + h.entries
         FROM (SELECT part, count(*) AS entries FROM {rows} GROUP BY part) AS h
         WHERE p.part = h.part",
    );
    let parts = appends.iter().map(|append| append.head().room.key.part);
    let script = script
        .rows(head_rows(appends))
        .rows(TableParameter::default().integer("part", parts));
    transaction.execute(script).await?;
    Ok(())
}
