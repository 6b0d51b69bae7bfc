//! The SQL of a group commit. PostgreSQL's is the function in the migrations, since it must be one statement.

use std::collections::BTreeSet;

use crate::db::{Db, Dialect, Rows, Transaction, sql};
use roomlog_core::{Append, PersonalText, Record, Result, RoomKey, Time};

/// Stores each append whose room is where it expects, and returns those rooms' ids. `appends` is sorted by room.
pub(super) async fn store(db: &Db, appends: &[&Append]) -> Result<BTreeSet<i64>> {
    if db.dialect() == Dialect::Sqlite {
        return store_in_sqlite(db, appends).await;
    }
    let records = Records::of(records_of(appends.iter().copied()));
    let part = |append: &&Append| append.head().room.key.part;
    let sole_part = appends
        .first()
        .map(part)
        .filter(|first| Some(*first) == appends.last().map(part));
    // Citus delegates a call only if it is the whole select list.
    let call = sql("SELECT roomlog_append($1, {columns}, {columns}, {columns})")
        .bind(sole_part)
        .rows(heads(appends))
        .rows(records.rows())
        .rows(text_rows(&texts_of(appends)));
    Ok(db
        .write::<(i64,)>(call)
        .await?
        .into_iter()
        .map(|(room,)| room)
        .collect())
}

/// Whether the database takes writes at all.
pub(super) async fn can_write(db: &Db) -> bool {
    db.execute(sql(
        "UPDATE roomlog_partitions SET feed = feed WHERE part < 0",
    ))
    .await
    .is_ok()
}

async fn store_in_sqlite(db: &Db, appends: &[&Append]) -> Result<BTreeSet<i64>> {
    let mut transaction = db.begin_first().await?;
    let firsts = records_of(appends.iter().copied()).filter(|(_, record)| record.commit_index == 0);
    let commands = Rows::default()
        .integer("part", firsts.clone().map(|(key, _)| key.part))
        .integer("room", firsts.clone().map(|(key, _)| key.id))
        .text("command", firsts.map(|(_, record)| record.command.as_str()));
    // The insert always meets its conflict. Unlike an UPDATE with a join, that leaves the planner no choice.
    let moved = sql(
        "INSERT INTO roomlog_rooms (position, branch, seq, hash, time, next_due, types, part, room, name, cartridge, epoch)
         SELECT h.position, h.branch, h.seq, h.hash, h.time, h.next_due, h.types, r.part, r.room, r.name, r.cartridge, r.epoch
         FROM {rows} AS h {each roomlog_rooms r ON r.part = h.part AND r.room = h.room AND r.epoch = h.epoch
            AND r.position = h.expected AND r.hash = h.expected_hash}
         WHERE h.room NOT IN (
            SELECT new.room FROM {rows} AS new {each roomlog_records old BY roomlog_commands ON old.part = new.part
                AND old.room = new.room AND old.command = new.command AND old.commit_index = 0})
         ON CONFLICT (part, room) DO UPDATE SET position = excluded.position, branch = excluded.branch,
            seq = excluded.seq, hash = excluded.hash, time = excluded.time, next_due = excluded.next_due,
            types = excluded.types
         RETURNING room",
    );
    let moved = transaction
        .fetch::<(i64,)>(moved.rows(heads(appends)).rows(commands))
        .await?;
    let stored: BTreeSet<_> = moved.into_iter().map(|(room,)| room).collect();
    let winners: Vec<_> = appends
        .iter()
        .copied()
        .filter(|append| stored.contains(&append.head().room.key.id))
        .collect();

    transaction
        .insert(
            "roomlog_records",
            &Records::of(records_of(winners.iter().copied())).rows(),
        )
        .await?;
    for room in insert_texts(&mut transaction, &texts_of(&winners)).await? {
        // A host still holds the text that an erasure overtook. A new epoch has it load the room again.
        let retake = sql(
            "UPDATE roomlog_rooms {by_key roomlog_rooms} SET epoch = epoch + 1
             WHERE part = $1 AND room = $2 AND owner IS NOT NULL",
        );
        transaction
            .execute(retake.bind(room.part).bind(room.id))
            .await?;
    }
    let feed = sql("INSERT INTO roomlog_feed (part, feed, room, mark, time)
         SELECT h.part, p.feed + row_number() OVER (PARTITION BY h.part), h.room, h.mark, {now}
         FROM {rows} AS h {each roomlog_partitions p ON p.part = h.part};
         UPDATE roomlog_partitions AS p SET feed = feed + h.entries
         FROM (SELECT part, count(*) AS entries FROM {rows} GROUP BY part) AS h WHERE p.part = h.part");
    let parts = Rows::default().integer(
        "part",
        winners.iter().map(|append| append.head().room.key.part),
    );
    transaction
        .execute(feed.rows(heads(&winners)).rows(parts))
        .await?;
    transaction.commit().await?;
    Ok(stored)
}

/// Inserts records and their personal texts. A text is dropped if its subject was erased after its record, or after
/// `written_by`.
pub(crate) async fn insert(
    transaction: &mut Transaction,
    room: RoomKey,
    records: &[Record],
    written_by: Time,
) -> Result<()> {
    transaction
        .insert(
            "roomlog_records",
            &Records::of(records.iter().map(|record| (room, record))).rows(),
        )
        .await?;
    let texts: Vec<_> = records
        .iter()
        .flat_map(|record| NewText::of(room, record, written_by))
        .collect();
    insert_texts(transaction, &texts).await.map(drop)
}

/// Returns the rooms in which a text was stored as erased.
async fn insert_texts(
    transaction: &mut Transaction,
    texts: &[NewText<'_>],
) -> Result<BTreeSet<RoomKey>> {
    if texts.is_empty() {
        return Ok(BTreeSet::new());
    }
    let insert =
        sql("INSERT INTO roomlog_personal (part, room, commitment, subject, position, salt, value, first_erasure)
         SELECT part, room, commitment, subject, position,
            CASE WHEN kept THEN salt END,
            CASE WHEN kept THEN text END,
            CASE WHEN kept THEN finished_erasures + 1 ELSE 0 END
         FROM (
            SELECT *,
                length(salt) > 0
                    AND (SELECT count(*) FROM roomlog_erasures e WHERE e.subject = p.subject AND e.time >= p.time) = 0
                    AS kept,
                (SELECT count(*) FROM roomlog_erasures e WHERE e.subject = p.subject AND e.finished = 1)
                    AS finished_erasures
            FROM {rows} AS p
         ) AS new WHERE true ON CONFLICT DO NOTHING
         RETURNING part, room, first_erasure");
    let inserted = transaction
        .fetch::<(i64, i64, i64)>(insert.rows(text_rows(texts)))
        .await?;
    let erased = inserted
        .into_iter()
        .filter(|(_, _, first_erasure)| *first_erasure == 0);
    Ok(erased.map(|(part, id, _)| RoomKey { part, id }).collect())
}

/// A personal text on its way to the table.
struct NewText<'a> {
    room: RoomKey,
    position: u64,
    text: &'a PersonalText,
    /// An erasure of its subject at this time or later drops it.
    time: Time,
}

impl<'a> NewText<'a> {
    fn of(room: RoomKey, record: &'a Record, written_by: Time) -> impl Iterator<Item = Self> {
        let time = record.time.min(written_by);
        record.personal.iter().map(move |text| Self {
            room,
            position: record.position,
            text,
            time,
        })
    }
}

fn texts_of<'a>(appends: &[&'a Append]) -> Vec<NewText<'a>> {
    let mut texts = Vec::new();
    for append in appends {
        for record in append.records() {
            let is_undated = append.is_undated(record.position);
            let written_by = if is_undated {
                Time::from_micros(i64::MIN)
            } else {
                record.time
            };
            texts.extend(NewText::of(append.head().room.key, record, written_by));
        }
    }
    texts
}

fn text_rows<'a>(texts: &[NewText<'a>]) -> Rows<'a> {
    Rows::default()
        .integer("part", texts.iter().map(|new| new.room.part))
        .integer("room", texts.iter().map(|new| new.room.id))
        .blob(
            "commitment",
            texts.iter().map(|new| &new.text.commitment.0[..]),
        )
        .text("subject", texts.iter().map(|new| new.text.subject.as_str()))
        .integer("position", texts.iter().map(|new| new.position))
        .blob(
            "salt",
            texts
                .iter()
                .map(|new| new.text.salt.as_ref().map_or(&[][..], |salt| &salt.0)),
        )
        .text("text", texts.iter().map(|new| new.text.json()))
        .integer("time", texts.iter().map(|new| new.time))
}

fn heads<'a>(appends: &'a [&Append]) -> Rows<'a> {
    let heads = || appends.iter().map(|append| append.head());
    Rows::default()
        .integer("part", heads().map(|head| head.room.key.part))
        .integer("room", heads().map(|head| head.room.key.id))
        .integer("epoch", heads().map(|head| head.epoch))
        .integer(
            "expected",
            appends.iter().map(|append| append.previous_position()),
        )
        .blob(
            "expected_hash",
            appends.iter().map(|append| &append.previous_hash().0[..]),
        )
        .integer("position", heads().map(|head| head.position))
        .integer("branch", heads().map(|head| head.at.branch))
        .integer("seq", heads().map(|head| head.at.seq))
        .blob("hash", heads().map(|head| &head.hash.0[..]))
        .integer("time", heads().map(|head| head.time))
        .integer(
            "next_due",
            heads().map(|head| head.next_due.map(Time::micros)),
        )
        .integer("mark", heads().map(|head| head.hash.mark()))
        .text("types", heads().map(|head| head.types.as_stored()))
}

fn records_of<'a>(
    appends: impl Iterator<Item = &'a Append> + Clone,
) -> impl Iterator<Item = (RoomKey, &'a Record)> + Clone {
    appends.flat_map(|append| {
        append
            .records()
            .iter()
            .map(|record| (append.head().room.key, record))
    })
}

/// Records on their way to the table, each with its entities as JSON.
struct Records<'a>(Vec<(RoomKey, &'a Record, String)>);

impl<'a> Records<'a> {
    fn of(records: impl Iterator<Item = (RoomKey, &'a Record)>) -> Self {
        let entities =
            |record: &Record| serde_json::to_string(&record.entities).expect("strings serialise");
        Self(
            records
                .map(|(key, record)| (key, record, entities(record)))
                .collect(),
        )
    }

    fn rows(&self) -> Rows<'_> {
        let records = || self.0.iter().map(|(_, record, _)| *record);
        Rows::default()
            .integer("part", self.0.iter().map(|(key, ..)| key.part))
            .integer("room", self.0.iter().map(|(key, ..)| key.id))
            .integer("position", records().map(|record| record.position))
            .integer("branch", records().map(|record| record.at.branch))
            .integer("seq", records().map(|record| record.at.seq))
            .integer("time", records().map(|record| record.time))
            .integer("commit_index", records().map(|record| record.commit_index))
            .integer("commit_size", records().map(|record| record.commit_size))
            .integer("version", records().map(|record| record.version))
            .integer(
                "signpost",
                records().map(|record| i64::from(record.signpost)),
            )
            .text("type", records().map(|record| &*record.kind))
            .text("data", records().map(|record| &*record.data))
            .text("actor", records().map(|record| &*record.actor))
            .text("command", records().map(|record| &*record.command))
            .text(
                "cause",
                records().map(|record| record.cause.as_deref().unwrap_or("")),
            )
            .text(
                "cartridge_version",
                records().map(|record| &*record.cartridge_version),
            )
            .text(
                "entities",
                self.0.iter().map(|(.., entities)| entities.as_str()),
            )
            .blob("request", records().map(|record| &record.request.0[..]))
            .blob("hash", records().map(|record| &record.hash.0[..]))
    }
}
