//! Erasing a subject's personal texts, and keeping them from coming back.
//!
//! An erasure is recorded first. From then on, every write drops the subject's texts that are older than it. Then the
//! stored texts are set to null a few at a time, so that no room waits long.

use std::collections::{BTreeSet, HashMap, HashSet};

use smol_str::SmolStr;
use tokio::time::Instant;

use crate::db::{Db, Dialect, IDLE_LIMIT, Query, Rows, Transaction, sql};
use crate::{Progress, by_partition};
use roomlog_core::{Append, Hash, PersonalText, Record, Result, RoomKey, Time, check_name};

/// Texts that one transaction erases: some tens of milliseconds' work.
const TEXTS_AT_ONCE: usize = 1000;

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

type ErasureRow = (String, i64, String, i64, i64);

impl RecordedErasure {
    fn from_row((subject, time, actor, texts, finished): ErasureRow) -> Self {
        Self {
            subject,
            time: Time::from_micros(time),
            actor,
            texts: texts.cast_unsigned(),
            finished: finished == 1,
        }
    }
}

/// A stretch of the index of texts by subject: a room's id and a position at each end. It splits no record's texts.
#[derive(Clone, Copy, Debug)]
pub struct TextPage {
    after: (i64, i64),
    last: (i64, i64),
}

impl TextPage {
    /// Selects the page's texts, from `roomlog_personal p`. It takes the first five parameters. Order them by room
    /// and position, which leaves the planner one index.
    pub const CONDITION: &str =
        "p.subject = $1 AND (p.room, p.position) > ($2, $3) AND (p.room, p.position) <= ($4, $5)";

    /// Past every text.
    const END: (i64, i64) = (i64::MAX, i64::MAX);

    /// Gives a query that has [`CONDITION`](Self::CONDITION) its parameters.
    pub fn bind<'a>(&self, query: Query<'a>, subject: &'a str) -> Query<'a> {
        query
            .bind(subject)
            .bind(self.after.0)
            .bind(self.after.1)
            .bind(self.last.0)
            .bind(self.last.1)
    }
}

/// Records erasures, and carries them out.
#[derive(Clone, Debug)]
pub struct Erasures {
    db: Db,
    partitions: u16,
}

impl Erasures {
    pub(crate) fn new(db: &Db, partitions: u16) -> Self {
        Self {
            db: db.clone(),
            partitions,
        }
    }

    /// Every recorded erasure, by subject and then time.
    pub async fn all(&self) -> Result<Vec<RecordedErasure>> {
        let columns = self.erasure_columns();
        let mut all = Vec::<RecordedErasure>::new();
        loop {
            let query = sql(format!(
                "SELECT {columns} FROM roomlog_erasures WHERE (subject, time) > ($1, $2) ORDER BY subject, time LIMIT $3"
            ));
            let query = match all.last() {
                Some(last) => query.bind(last.subject.as_str()).bind(last.time),
                None => query.bind("").bind(i64::MIN),
            };
            let page: Vec<ErasureRow> = self.db.read(query.bind(ERASURES_AT_ONCE)).await?;
            let is_last = page.len() < ERASURES_AT_ONCE;
            all.extend(page.into_iter().map(RecordedErasure::from_row));
            if is_last {
                return Ok(all);
            }
        }
    }

    /// The recorded erasures of one subject, oldest first.
    pub async fn of_subject(&self, subject: &str) -> Result<Vec<RecordedErasure>> {
        let columns = self.erasure_columns();
        let query = sql(format!(
            "SELECT {columns} FROM roomlog_erasures WHERE subject = $1 ORDER BY time"
        ));
        let rows: Vec<ErasureRow> = self.db.read(query.bind(subject)).await?;
        Ok(rows.into_iter().map(RecordedErasure::from_row).collect())
    }

    fn erasure_columns(&self) -> &'static str {
        match self.db.schema_version() {
            1 => "subject, time, actor, texts, CAST(1 AS BIGINT) AS finished",
            _ => "subject, time, actor, texts, finished",
        }
    }

    /// Records that `actor` erased a subject, and sets the subject's texts and salts to null. Returns how many.
    ///
    /// Their bytes stay in storage until it is [scrubbed](crate::db::Db::scrub). If this is cut short, erase again.
    pub async fn erase(&self, subject: &str, actor: &str, progress: Progress<'_>) -> Result<u64> {
        check_name("subject", subject)?;
        check_name("actor", actor)?;
        let time = self.record_erasure(subject, actor).await?;
        self.wait_for_earlier_writes().await?;

        let mut erased = 0;
        let mut page = None;
        while let Some(next) = self.text_page(subject, page, TEXTS_AT_ONCE).await? {
            let started = Instant::now();
            let Some(texts) = self.erase_page(subject, time, next).await? else {
                break;
            };
            erased += texts;
            progress(texts);
            if self.db.dialect() == Dialect::Sqlite {
                // SQLite has one writer and no queue for it: other processes get in only if they find it free.
                tokio::time::sleep(started.elapsed()).await;
            }
            page = Some(next);
        }

        // This has also done the work of any earlier erasure that was cut short.
        let finish = sql(
            "UPDATE roomlog_erasures SET finished = 1 WHERE subject = $1 AND time <= $2 AND finished = 0",
        );
        let mut transaction = self.db.begin(IDLE_LIMIT).await?;
        transaction.execute(finish.bind(subject).bind(time)).await?;
        transaction.commit().await?;
        Ok(erased)
    }

    /// Returns its time.
    async fn record_erasure(&self, subject: &str, actor: &str) -> Result<Time> {
        let time = self.db.now();
        let record = sql(
            "INSERT INTO roomlog_erasures (subject, time, actor, texts, finished) VALUES ($1, $2, $3, 0, 0)",
        );
        let mut transaction = self.db.begin(IDLE_LIMIT).await?;
        transaction
            .execute(record.bind(subject).bind(time).bind(actor))
            .await?;
        transaction.commit().await?;
        Ok(time)
    }

    /// Waits for each write that may have missed an erasure just recorded. Before it looks for erasures, an append has
    /// locked its partition, and a restore its marker. On SQLite no write overlaps another.
    async fn wait_for_earlier_writes(&self) -> Result<()> {
        if self.db.dialect() == Dialect::Sqlite {
            return Ok(());
        }
        for part in 0..i64::from(self.partitions) {
            for lock in [
                "SELECT 1 FROM roomlog_partitions WHERE part = $1 FOR SHARE",
                "SELECT 1 FROM roomlog_rooms WHERE part = $1 AND archived = 1 FOR SHARE",
            ] {
                self.db.execute(sql(lock).bind(part)).await?;
            }
        }
        Ok(())
    }

    /// The page of about `size` of a subject's texts that follows `previous`, or the first. The last may be empty.
    pub async fn text_page(
        &self,
        subject: &str,
        previous: Option<TextPage>,
        size: usize,
    ) -> Result<Option<TextPage>> {
        let after = previous.map_or((i64::MIN, 0), |previous| previous.last);
        if after == TextPage::END {
            return Ok(None);
        }
        let query =
            sql("SELECT room, position FROM roomlog_personal WHERE subject = $1 AND (room, position) > ($2, $3)
             ORDER BY room, position LIMIT 1 OFFSET $4");
        let last = self
            .db
            .read_first(
                query
                    .bind(subject)
                    .bind(after.0)
                    .bind(after.1)
                    .bind(size - 1),
            )
            .await?;
        Ok(Some(TextPage {
            after,
            last: last.unwrap_or(TextPage::END),
        }))
    }

    /// Returns how many texts it took; none if a later erasure has finished this one's work.
    async fn erase_page(&self, subject: &str, time: Time, page: TextPage) -> Result<Option<u64>> {
        let mut transaction = self.db.begin(IDLE_LIMIT).await?;
        if self.db.is_distributed() {
            // Citus writes a reference table after distributed ones only over one connection to each worker.
            transaction
                .execute(sql(
                    "SET LOCAL citus.multi_shard_modify_mode = 'sequential'",
                ))
                .await?;
        }
        let taken = set_to_null(&mut transaction, subject, page).await?;
        let count = sql(
            "UPDATE roomlog_erasures SET texts = texts + $3 WHERE subject = $1 AND time = $2 AND finished = 0",
        );
        if transaction
            .execute(count.bind(subject).bind(time).bind(taken.len()))
            .await?
            == 0
        {
            return transaction.rollback().await.map(|()| None);
        }

        // A room that the next page goes on with is left until then, or its host would load it once for each page.
        let (last_room, last_position) = page.last;
        let rest = sql("SELECT room FROM roomlog_personal
             WHERE subject = $1 AND room = $2 AND position > $3 AND value IS NOT NULL ORDER BY position LIMIT 1");
        let goes_on = !transaction
            .fetch::<(i64,)>(rest.bind(subject).bind(last_room).bind(last_position))
            .await?
            .is_empty();
        let finished_rooms = taken
            .iter()
            .copied()
            .filter(|room| !(goes_on && room.id == last_room));
        // Rooms come last, so that their appends wait for little more than the commit.
        for (part, rooms) in by_partition(finished_rooms, |room| *room) {
            retake(
                &mut transaction,
                part,
                rooms.iter().map(|room| room.id).collect(),
            )
            .await?;
        }
        transaction
            .commit()
            .await
            .map(|()| Some(taken.len() as u64))
    }

    async fn erased_commitments(&self, subject: &str) -> Result<HashSet<Hash>> {
        let mut commitments = HashSet::new();
        let mut page = None;
        while let Some(next) = self.text_page(subject, page, TEXTS_AT_ONCE).await? {
            let query = sql(format!(
                "SELECT commitment FROM roomlog_personal p WHERE {} AND salt IS NULL ORDER BY room, position",
                TextPage::CONDITION
            ));
            let rows: Vec<(Vec<u8>,)> = self.db.read(next.bind(query, subject)).await?;
            commitments.extend(
                rows.iter()
                    .map(|(commitment,)| Hash::from_stored(commitment)),
            );
            page = Some(next);
        }
        Ok(commitments)
    }
}

/// Returns the room of each text that it took.
async fn set_to_null(
    transaction: &mut Transaction,
    subject: &str,
    page: TextPage,
) -> Result<Vec<RoomKey>> {
    let find = sql(format!(
        "SELECT part, room, commitment FROM roomlog_personal p WHERE {} AND value IS NOT NULL ORDER BY room, position",
        TextPage::CONDITION
    ));
    let found: Vec<(i64, i64, Vec<u8>)> = transaction.fetch(page.bind(find, subject)).await?;
    let mut taken = Vec::new();
    for (part, texts) in by_partition(found, |&(part, id, _)| RoomKey { part, id }) {
        // The insert always meets its conflict, as in `retake`.
        let update = sql("INSERT INTO roomlog_personal (part, room, commitment, subject, position)
             SELECT held.part, held.room, held.commitment, held.subject, held.position FROM {rows} AS wanted
             {each roomlog_personal held ON held.part = $1 AND held.room = wanted.room AND held.value IS NOT NULL
                AND held.commitment BETWEEN wanted.commitment AND wanted.commitment ORDER BY held.commitment FOR UPDATE}
             WHERE true ON CONFLICT (part, room, commitment) DO UPDATE SET salt = NULL, value = NULL
             RETURNING room");
        let wanted = Rows::default()
            .integer("room", texts.iter().map(|(_, room, _)| *room))
            .blob(
                "commitment",
                texts.iter().map(|(.., commitment)| &commitment[..]),
            );
        let rooms: Vec<(i64,)> = transaction.fetch(update.bind(part).rows(wanted)).await?;
        taken.extend(rooms.into_iter().map(|(id,)| RoomKey { part, id }));
    }
    Ok(taken)
}

/// A host notices the new epoch, and loads the room and its texts again. Appends lock rooms in this order too.
async fn retake(transaction: &mut Transaction, part: i64, rooms: BTreeSet<i64>) -> Result<()> {
    // The insert always meets its conflict. Unlike an UPDATE with a join, that leaves the planner no choice.
    let update =
        sql("INSERT INTO roomlog_rooms AS r (part, room, name, cartridge, epoch, position, branch, seq, hash, time)
         SELECT held.part, held.room, held.name, held.cartridge, held.epoch, 0, 1, 0, held.hash, 0 FROM {rows} AS wanted
         {each roomlog_rooms held ON held.part = $1 AND held.room = wanted.room AND held.archived = 0 FOR UPDATE}
         WHERE true ON CONFLICT (part, room) DO UPDATE SET epoch = r.epoch + 1");
    transaction
        .execute(
            update
                .bind(part)
                .rows(Rows::default().integer("room", rooms)),
        )
        .await
        .map(drop)
}

/// Knows an erased text by its commitment, so that an import or a restore drops it whatever time it comes with.
#[derive(Debug, Default)]
pub struct ErasedTexts {
    /// The subjects that have been looked up. None for one who was never erased.
    by_subject: HashMap<SmolStr, Option<ErasedSubject>>,
}

#[derive(Debug)]
struct ErasedSubject {
    last_erased: Time,
    commitments: HashSet<Hash>,
}

impl ErasedTexts {
    /// Finds the erased texts of these records' subjects. It asks the database only about subjects that are new to it.
    pub async fn look_up(&mut self, erasures: &Erasures, records: &[&Record]) -> Result<()> {
        let subjects = records
            .iter()
            .flat_map(|record| &record.personal)
            .map(|text| &text.subject);
        let unknown: BTreeSet<_> = subjects
            .filter(|subject| !self.by_subject.contains_key(*subject))
            .collect();
        if unknown.is_empty() {
            return Ok(());
        }
        let query = sql("SELECT e.subject, max(e.time) FROM {rows} AS wanted
             {each roomlog_erasures e ON e.subject = wanted.subject} GROUP BY e.subject");
        let wanted =
            Rows::default().text("subject", unknown.iter().map(|subject| subject.as_str()));
        let erased_subjects: Vec<(String, i64)> = erasures.db.read(query.rows(wanted)).await?;
        self.by_subject
            .extend(unknown.into_iter().map(|subject| (subject.clone(), None)));
        for (subject, time) in erased_subjects {
            let commitments = erasures.erased_commitments(&subject).await?;
            let erased = ErasedSubject {
                last_erased: Time::from_micros(time),
                commitments,
            };
            self.by_subject.insert(subject.into(), Some(erased));
        }
        Ok(())
    }

    /// Drops the erased texts from records that have been [looked up](Self::look_up).
    pub fn drop_from<'a>(&self, texts: impl Iterator<Item = &'a mut PersonalText>) {
        for text in texts {
            if self
                .subject_of(text)
                .is_some_and(|erased| erased.commitments.contains(&text.commitment))
            {
                text.salt = None;
                text.value = None;
            }
        }
    }

    /// How many of an append's texts will not be stored: those that [`drop_from`](Self::drop_from) drops, and those that
    /// the write itself does.
    pub(crate) fn count_in(&self, append: &Append) -> usize {
        let dropped_from = |record: &Record| {
            let is_undated = append.is_undated(record.position);
            let is_dropped = |text: &&PersonalText| {
                self.subject_of(text).is_some_and(|erased| {
                    is_undated
                        || record.time <= erased.last_erased
                        || erased.commitments.contains(&text.commitment)
                })
            };
            record
                .personal
                .iter()
                .filter(|text| text.salt.is_some())
                .filter(is_dropped)
                .count()
        };
        append.records().iter().map(dropped_from).sum()
    }

    fn subject_of(&self, text: &PersonalText) -> Option<&ErasedSubject> {
        self.by_subject.get(&text.subject)?.as_ref()
    }
}
