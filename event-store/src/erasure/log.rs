//! The table of erasures.

use roomlog_core::{Result, Time};

use crate::db::{Db, IDLE_LIMIT, TableParameter, Transaction, sql};

/// Erasures that one query lists.
const ERASURES_AT_ONCE: usize = 5000;

/// An erasure, as the database remembers it.
#[derive(
    Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema,
)]
pub struct RecordedErasure {
    /// Whose texts.
    pub subject: String,
    /// When it began.
    pub time: Time,
    /// Who asked.
    pub actor: String,
    /// How many texts it took.
    pub texts: u64,
    /// False while it runs, and if it was cut short.
    pub finished: bool,
}

#[derive(sqlx::FromRow)]
struct ErasureRow {
    subject: String,
    time: i64,
    actor: String,
    texts: i64,
    finished: i64,
}

impl ErasureRow {
    fn columns(db: &Db) -> &'static str {
        match db.schema_version() {
            1 => "subject, time, actor, texts, CAST(1 AS BIGINT) AS finished",
            _ => "subject, time, actor, texts, finished",
        }
    }

    fn into_erasure(self) -> RecordedErasure {
        RecordedErasure {
            subject: self.subject,
            time: Time::from_micros(self.time),
            actor: self.actor,
            texts: self.texts.cast_unsigned(),
            finished: self.finished == 1,
        }
    }
}

pub(super) async fn all(db: &Db) -> Result<Vec<RecordedErasure>> {
    let columns = ErasureRow::columns(db);
    let mut all = Vec::<RecordedErasure>::new();
    loop {
        let query = sql(format!(
            "SELECT {columns}
             FROM roomlog_erasures
             WHERE (subject, time) > ($1, $2)
             ORDER BY subject, time
             LIMIT $3"
        ));
        let query = match all.last() {
            Some(last) => query.bind(last.subject.as_str()).bind(last.time),
            None => query.bind("").bind(i64::MIN),
        };
        let page = db.read(query.bind(ERASURES_AT_ONCE)).await?;

        let is_last = page.len() < ERASURES_AT_ONCE;
        all.extend(page.into_iter().map(ErasureRow::into_erasure));
        if is_last {
            return Ok(all);
        }
    }
}

pub(super) async fn of_subject(db: &Db, subject: &str) -> Result<Vec<RecordedErasure>> {
    let columns = ErasureRow::columns(db);
    let query = sql(format!(
        "SELECT {columns}
         FROM roomlog_erasures
         WHERE subject = $1
         ORDER BY time"
    ));
    let rows = db.read(query.bind(subject)).await?;
    Ok(rows.into_iter().map(ErasureRow::into_erasure).collect())
}

/// Those of the subjects that were ever erased, each with the time of its last erasure.
pub(super) async fn last_erased(db: &Db, subjects: Vec<&str>) -> Result<Vec<(String, Time)>> {
    let query = sql("SELECT e.subject, max(e.time)
         FROM {rows} AS wanted
         {each roomlog_erasures e ON e.subject = wanted.subject}
         GROUP BY e.subject");
    let wanted = TableParameter::default().text("subject", subjects);
    let rows: Vec<(String, i64)> = db.read(query.rows(wanted)).await?;

    let erased = rows
        .into_iter()
        .map(|(subject, time)| (subject, Time::from_micros(time)));
    Ok(erased.collect())
}

/// Records a new erasure, and returns its time.
pub(super) async fn begin(db: &Db, subject: &str, actor: &str) -> Result<Time> {
    // It must not seem to come before an archive that has been made already. SQLite's own answer
    // is in whole milliseconds.
    let time = db.ask_time().await?.max(db.now());
    let query = sql(
        "INSERT INTO roomlog_erasures (subject, time, actor, texts, finished)
         VALUES ($1, $2, $3, 0, 0)",
    );
    let query = query.bind(subject).bind(time).bind(actor);

    let mut transaction = db.begin(IDLE_LIMIT).await?;
    transaction.execute(query).await?;
    transaction.commit().await?;
    Ok(time)
}

/// Adds to an erasure's count of texts, if it is still running. Returns whether it is.
pub(super) async fn count_texts(
    transaction: &mut Transaction,
    subject: &str,
    time: Time,
    texts: usize,
) -> Result<bool> {
    let query = sql("UPDATE roomlog_erasures SET texts = texts + $3
         WHERE subject = $1 AND time = $2 AND finished = 0");
    let query = query.bind(subject).bind(time).bind(texts);
    let changed = transaction.execute(query).await?;
    Ok(changed > 0)
}

/// Marks an erasure as finished, and any earlier one that was cut short, whose work it has done.
pub(super) async fn finish(db: &Db, subject: &str, time: Time) -> Result<()> {
    let query = sql("UPDATE roomlog_erasures SET finished = 1
         WHERE subject = $1 AND time <= $2 AND finished = 0");
    let mut transaction = db.begin(IDLE_LIMIT).await?;
    transaction.execute(query.bind(subject).bind(time)).await?;
    transaction.commit().await
}
