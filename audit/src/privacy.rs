//! One subject's data: exporting it, and erasing their personal texts.

use roomlog_core::{At, Error, Refusal, Result, Time, check_name};
use roomlog_event_store::db::{Scrubbed, sql};
use roomlog_event_store::{Progress, RecordedErasure, Store, TextPage};
use serde_json::value::RawValue;

/// Texts that one query reads.
const PAGE: usize = 64;

/// What no erasure can reach, apart from archive files.
const BEYOND_REACH: [&str; 4] = [
    "exports made earlier",
    "backups and replicas of the database, and on PostgreSQL its write-ahead log",
    "what subscriptions, event streams and players' screens were sent",
    "the subject's id, which records keep as their actor",
];

/// What is left when the table was too large, or too busy, to lock for a rewrite.
const FREE_SPACE: &str = "free space in the table's files, until it is used again or `VACUUM FULL roomlog_personal` is run";

/// One of a subject's personal texts.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Text {
    /// Its room.
    pub room: String,
    /// The event that brought it.
    pub at: At,
    /// That event's time.
    pub time: Time,
    /// That event's type, as stored.
    #[serde(rename = "type")]
    pub kind: String,
    /// The text; null once erased.
    pub value: Option<Box<RawValue>>,
    #[serde(skip)]
    page: TextPage,
}

/// A page of a subject's texts, on all branches, after the last one of the page before.
pub async fn texts(store: &Store, subject: &str, after: Option<&Text>) -> Result<Vec<Text>> {
    check_name("subject", subject)?;
    let mut previous = after.map(|after| after.page);
    while let Some(page) = store.erasures().text_page(subject, previous, PAGE).await? {
        // A room that is half archived has texts left, which may fill a page.
        let texts = texts_in(store, subject, page).await?;
        if !texts.is_empty() {
            return Ok(texts);
        }
        previous = Some(page);
    }
    Ok(Vec::new())
}

async fn texts_in(store: &Store, subject: &str, page: TextPage) -> Result<Vec<Text>> {
    let query = sql(format!(
        "SELECT m.name, r.branch, r.seq, r.time, r.type, p.value
         FROM (SELECT * FROM roomlog_personal p WHERE {} ORDER BY room, position) AS p
         {{each roomlog_records r ON r.part = p.part AND r.room = p.room AND r.position = p.position}}
         {{each roomlog_rooms m ON m.part = p.part AND m.room = p.room AND m.archived = 0}}
         ORDER BY p.room, p.position, p.commitment",
        TextPage::CONDITION
    ));
    let rows: Vec<(String, i64, i64, i64, String, Option<String>)> =
        store.db().read(page.bind(query, subject)).await?;
    let texts = rows
        .into_iter()
        .map(|(room, branch, seq, time, kind, value)| Text {
            room,
            at: At {
                branch: branch as u32,
                seq: seq as u64,
            },
            time: Time::from_micros(time),
            kind,
            value: value.and_then(|value| RawValue::from_string(value).ok()),
            page,
        });
    Ok(texts.collect())
}

/// What an erasure did, or would do.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Erasure {
    /// The subject.
    pub subject: String,
    /// False for a dry run.
    pub erased: bool,
    /// The texts that were not erased already.
    pub texts: u64,
    /// The rooms that they are in.
    pub rooms: Vec<String>,
    /// Rooms whose archive files may hold the subject's text. Restoring one drops it.
    pub archived_rooms: Vec<String>,
    /// Whatever else it cannot reach.
    pub out_of_reach: Vec<&'static str>,
    /// Every erasure of the subject so far.
    pub history: Vec<RecordedErasure>,
}

/// Says what erasing a subject would do. Writes nothing.
pub async fn preview(store: &Store, subject: &str) -> Result<Erasure> {
    check_name("subject", subject)?;
    let db = store.db();
    let rooms = sql("SELECT m.name, p.texts FROM (
            SELECT part, room, count(*) AS texts FROM (
                SELECT part, room FROM roomlog_personal {sqlite: INDEXED BY roomlog_personal_by_subject}
                WHERE subject = $1 AND value IS NOT NULL ORDER BY room, position
            ) AS kept GROUP BY part, room
         ) AS p {each roomlog_rooms m ON m.part = p.part AND m.room = p.room} ORDER BY m.name");
    let (rooms, counts): (Vec<String>, Vec<i64>) = db
        .read::<(String, i64)>(rooms.bind(subject))
        .await?
        .into_iter()
        .unzip();
    Ok(Erasure {
        subject: subject.into(),
        erased: false,
        texts: counts.iter().sum::<i64>() as u64,
        rooms,
        archived_rooms: archived_rooms(store).await?,
        out_of_reach: BEYOND_REACH.into(),
        history: store.erasures().of_subject(subject).await?,
    })
}

async fn archived_rooms(store: &Store) -> Result<Vec<String>> {
    let query = sql(
        "SELECT name FROM roomlog_rooms {sqlite: INDEXED BY roomlog_rooms_by_name}
         WHERE archived = 1 ORDER BY name",
    );
    let names = store.db().read(query).await?;
    Ok(names.into_iter().map(|(name,)| name).collect())
}

/// Deletes a subject's texts and salts, records that `actor` did, and scrubs the storage. No hash or state changes.
pub async fn erase(
    store: &Store,
    subject: &str,
    actor: &str,
    progress: Progress<'_>,
) -> Result<Erasure> {
    let mut erasure = preview(store, subject).await?;
    erasure.texts = store.erasures().erase(subject, actor, progress).await?;
    erasure.erased = true;
    if store
        .db()
        .scrub("roomlog_personal")
        .await
        .map_err(not_scrubbed)?
        == Scrubbed::Vacuumed
    {
        erasure.out_of_reach.push(FREE_SPACE);
    }
    // A room may have been archived meanwhile.
    erasure.archived_rooms = archived_rooms(store).await?;
    erasure.history = store.erasures().of_subject(subject).await?;
    Ok(erasure)
}

fn not_scrubbed(cause: Error) -> Error {
    let message = format!(
        "the texts now read as erased, but their bytes are still in the database's files: {cause}. \
         Put that right, and erase again"
    );
    match cause {
        Error::Refused(refusal) => Refusal { message, ..refusal }.into(),
        _ => Error::Unavailable(message),
    }
}
