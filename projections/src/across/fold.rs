//! Folding the parts again, from the stretch that holds the first change to the end.
//!
//! Each stretch keeps the results that it overwrote, like [a room's stretches](crate::undo). The
//! fold itself holds no lock, and its results are written in one transaction.

use std::collections::{BTreeMap, BTreeSet};

use roomlog_core::text::storable;
use roomlog_core::{Error, Refusal, Result};
use roomlog_event_store::db::{Db, TableParameter, Transaction, sql};

use super::fold_model::{FoldInput, FoldModel};
use super::parts::{self, Part};
use super::rule::StartFold;
use super::state::{self, CombinerState, FoldFailure, Phase};
use crate::model::{Overwritten, RowChange, RunOutcome};
use crate::row_schema::RowSchema;
use crate::row_table::{NO_ROOM, RowTable, StoredRows};

/// The rows in a stretch. A new row is folded along with up to this many before it.
const STRETCH: usize = 32;

/// The stretches that one statement reads or writes.
const STRETCHES_AT_ONCE: usize = 256;

/// Each key with its earlier row, or none.
type EarlierRows = BTreeMap<String, Option<String>>;

pub(super) struct Refold<'a> {
    db: &'a Db,
    build: i64,
    schema: &'a RowSchema,
    stored: StoredRows,
    /// The stretches that have been folded, each with its start.
    stretches: Vec<(Vec<u8>, Overwritten)>,
}

/// Why a fold did not reach the end.
enum Stop {
    /// The author's code or rows are at fault, which is stored for the status.
    Failed(FoldFailure),
    Error(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

/// No one row is to blame.
impl From<Refusal> for Stop {
    fn from(cause: Refusal) -> Self {
        Self::Failed(FoldFailure {
            room: String::new(),
            key: String::new(),
            cause: storable(&cause.message),
        })
    }
}

impl<'a> Refold<'a> {
    pub fn new(db: &'a Db, build: i64, schema: &'a RowSchema) -> Self {
        Self {
            db,
            build,
            schema,
            stored: StoredRows::default(),
            stretches: Vec::new(),
        }
    }

    /// Folds, and stores the results or the failure. Nothing is stored if another worker has moved
    /// the combiner on since `seen` was read.
    pub async fn run(mut self, start: &StartFold, seen: CombinerState) -> Result<()> {
        let from = self.stretch_holding(&seen.refold_from).await?;
        if from.is_none() {
            self.stored = StoredRows::none();
        }
        let mut model = start(from.is_none());
        let from = from.unwrap_or_default();
        let folded = match self.fold(&mut *model, &from).await {
            Ok(changes) => Ok((changes, self.take_stretches()?)),
            Err(Stop::Failed(failure)) => Err(failure),
            Err(Stop::Error(error)) => return Err(error),
        };

        let (mut transaction, mut state) = state::lock(self.db, self.build).await?;
        if state.revision != seen.revision + 1 {
            return transaction.rollback().await;
        }
        match folded {
            Ok((changes, stretches)) => {
                self.write(&mut transaction, &from, &changes, &stretches)
                    .await?;
                state.folds += 1;
                state.phase = Phase::Settled;
            }
            Err(failure) => {
                let FoldFailure { room, key, cause } = &failure;
                tracing::warn!(room, key, cause, "an ordered fold has stopped");
                state.phase = Phase::Failed(failure);
            }
        }
        state::store(&mut transaction, self.build, &state).await?;
        transaction.commit().await
    }

    /// The start of the stretch that holds a place; none if nothing has been folded.
    async fn stretch_holding(&self, place: &[u8]) -> Result<Option<Vec<u8>>> {
        let query = sql("SELECT start FROM roomlog_fold_undo
             WHERE part = $1 AND build = $2 AND start <= $3 ORDER BY start DESC LIMIT 1");
        let query = query.bind(NO_ROOM.part).bind(self.build).bind(place);
        let found: Option<(Vec<u8>,)> = self.db.read_first(query).await?;
        Ok(found.map(|(start,)| start))
    }

    async fn fold(
        &mut self,
        model: &mut dyn FoldModel,
        from: &[u8],
    ) -> Result<Vec<RowChange>, Stop> {
        self.rewind(model, from).await?;

        let page_size = STRETCH * STRETCHES_AT_ONCE;
        let mut next = from.to_vec();
        loop {
            let page = parts::starting_at(self.db, self.build, &next, page_size).await?;
            for stretch in page.chunks(STRETCH) {
                self.fold_stretch(model, stretch).await?;
            }
            match page.last() {
                Some(last) if page.len() == page_size => next = just_after(&last.place),
                _ => break,
            }
        }
        // Every place must lie in a stretch, so the first keeps its start, even with no row.
        match self.stretches.first_mut() {
            Some((start, _)) => *start = from.to_vec(),
            None => self.stretches.push((from.to_vec(), Vec::new())),
        }

        let mut changes = model.changes(self.schema)?;
        let keys = changes.iter().map(|change| change.key.clone());
        self.read_stored(keys.collect()).await?;
        self.stored.keep_differences(&mut changes);
        Ok(changes)
    }

    /// Puts the results back as they were before the stretch with this start.
    async fn rewind(&self, model: &mut dyn FoldModel, from: &[u8]) -> Result<(), Stop> {
        let mut earliest = EarlierRows::new();
        let mut next = from.to_vec();
        loop {
            let query = sql("SELECT start, data FROM roomlog_fold_undo
                 WHERE part = $1 AND build = $2 AND start >= $3 ORDER BY start LIMIT $4");
            let query = query.bind(NO_ROOM.part).bind(self.build);
            let query = query.bind(&next[..]).bind(STRETCHES_AT_ONCE);
            let page: Vec<(Vec<u8>, String)> = self.db.read(query).await?;

            for (_, json) in &page {
                let rows: EarlierRows = serde_json::from_str(json).map_err(Error::invalid)?;
                for (key, data) in rows {
                    earliest.entry(key).or_insert(data);
                }
            }
            match page.last() {
                Some((start, _)) if page.len() == STRETCHES_AT_ONCE => next = just_after(start),
                _ => break,
            }
        }

        for (key, data) in earliest {
            model.rows().rewind(key, data.as_deref())?;
        }
        Ok(())
    }

    async fn fold_stretch(
        &mut self,
        model: &mut dyn FoldModel,
        parts: &[Part],
    ) -> Result<(), Stop> {
        let inputs = parts.iter().map(|part| FoldInput::of(&part.data));
        let mut inputs = inputs.collect::<Result<Vec<_>, _>>()?;
        loop {
            match model.run(&inputs) {
                RunOutcome::Done => break,
                RunOutcome::Missed(keys) => {
                    self.read_stored(keys.clone()).await?;
                    for key in keys {
                        let data = self.stored.get(&key);
                        model.rows().load(key, data)?;
                    }
                }
                RunOutcome::Failed { index, cause } => {
                    let FoldInput { room, key, .. } = inputs.swap_remove(index);
                    let cause = storable(&cause.message);
                    return Err(Stop::Failed(FoldFailure { room, key, cause }));
                }
            }
        }

        let overwritten = model.rows().take_overwritten()?;
        self.stretches.push((parts[0].place.clone(), overwritten));
        Ok(())
    }

    async fn read_stored(&mut self, mut keys: BTreeSet<String>) -> Result<()> {
        keys.retain(|key| !self.stored.has_read(key));
        let wanted: Vec<_> = keys.iter().map(|key| (NO_ROOM.id, key.as_str())).collect();
        let table = RowTable::across_rooms(self.build);
        let found = table.read(self.db, &wanted).await?;
        for (key, data) in keys.into_iter().zip(found) {
            self.stored.add(key, data);
        }
        Ok(())
    }

    /// Each stretch's start, and its earlier rows as JSON.
    fn take_stretches(&mut self) -> Result<Vec<(Vec<u8>, String)>> {
        let mut stretches = Vec::new();
        for (start, overwritten) in std::mem::take(&mut self.stretches) {
            let rows: EarlierRows = self.stored.resolve(overwritten).collect();
            let json = serde_json::to_string(&rows).map_err(Error::invalid)?;
            stretches.push((start, json));
        }
        Ok(stretches)
    }

    async fn write(
        &self,
        transaction: &mut Transaction,
        from: &[u8],
        changes: &[RowChange],
        stretches: &[(Vec<u8>, String)],
    ) -> Result<()> {
        let table = RowTable::across_rooms(self.build);
        table.write_room(transaction, NO_ROOM.id, changes).await?;

        let delete =
            sql("DELETE FROM roomlog_fold_undo WHERE part = $1 AND build = $2 AND start >= $3");
        let delete = delete.bind(NO_ROOM.part).bind(self.build).bind(from);
        transaction.execute(delete).await?;

        for stretches in stretches.chunks(STRETCHES_AT_ONCE) {
            let rows = TableParameter::default()
                .blob("start", stretches.iter().map(|(start, _)| &start[..]))
                .text("data", stretches.iter().map(|(_, json)| json.as_str()));
            let insert = sql("INSERT INTO roomlog_fold_undo (part, build, start, data)
                 SELECT $1, $2, start, data FROM {rows} AS stretch");
            let insert = insert.bind(NO_ROOM.part).bind(self.build).rows(rows);
            transaction.execute(insert).await?;
        }
        Ok(())
    }
}

/// The least bytes that sort after these.
fn just_after(place: &[u8]) -> Vec<u8> {
    [place, &[0]].concat()
}
