//! Where a build's combiner stands. Its row is also the lock that lets one work at a time.

use roomlog_core::{Error, Result};
use roomlog_event_store::db::{Db, IDLE_LIMIT, Transaction, sql};
use serde::{Deserialize, Serialize};

use crate::row_table::NO_ROOM;

#[derive(Clone, Debug, Default)]
pub(crate) struct CombinerState {
    /// Rises with each transaction.
    pub revision: i64,
    /// The number of folds that have been committed.
    pub folds: i64,
    pub phase: Phase,
    /// Unless it is settled: the first place that has changed since the last fold.
    pub refold_from: Vec<u8>,
}

/// Totals are always settled.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Phase {
    /// The results are those of the parts.
    #[default]
    Settled,
    /// More changes are to be taken before the next fold.
    Gathering,
    /// No change may be taken until the fold is committed, or a long fold might never finish.
    Folding,
    /// The last fold failed. Changes are taken again, since one may mend that.
    Failed(FoldFailure),
}

/// The row that a fold could not take.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FoldFailure {
    pub room: String,
    pub key: String,
    pub cause: String,
}

#[derive(sqlx::FromRow)]
struct StateRow {
    revision: i64,
    folds: i64,
    phase: String,
    refold_from: Vec<u8>,
    failure: String,
}

impl TryFrom<StateRow> for CombinerState {
    type Error = Error;

    fn try_from(row: StateRow) -> Result<Self> {
        let phase = match row.phase.as_str() {
            "settled" => Phase::Settled,
            "gathering" => Phase::Gathering,
            "folding" => Phase::Folding,
            _ => Phase::Failed(serde_json::from_str(&row.failure).map_err(Error::invalid)?),
        };
        Ok(Self {
            revision: row.revision,
            folds: row.folds,
            phase,
            refold_from: row.refold_from,
        })
    }
}

pub(crate) async fn read(db: &Db, build: i64) -> Result<CombinerState> {
    let query = sql("SELECT revision, folds, phase, refold_from, failure
         FROM roomlog_combiners WHERE part = $1 AND build = $2");
    let query = query.bind(NO_ROOM.part).bind(build);
    match db.read_first::<StateRow>(query).await? {
        Some(row) => row.try_into(),
        None => Ok(CombinerState::default()),
    }
}

/// Begins the combiner's next transaction. The state has that transaction's revision.
pub(super) async fn lock(db: &Db, build: i64) -> Result<(Transaction, CombinerState)> {
    const NOWHERE: &[u8] = &[];

    let query = sql("INSERT INTO roomlog_combiners AS c
            (part, build, revision, folds, phase, refold_from, failure)
         VALUES ($1, $2, 1, 0, 'settled', $3, '')
         ON CONFLICT (part, build) DO UPDATE SET revision = c.revision + 1
         RETURNING revision, folds, phase, refold_from, failure");
    let query = query.bind(NO_ROOM.part).bind(build).bind(NOWHERE);

    let mut transaction = db.begin(IDLE_LIMIT).await?;
    let row: StateRow = transaction.fetch(query).await?.remove(0);
    Ok((transaction, row.try_into()?))
}

pub(super) async fn store(
    transaction: &mut Transaction,
    build: i64,
    state: &CombinerState,
) -> Result<()> {
    let (phase, failure) = match &state.phase {
        Phase::Settled => ("settled", None),
        Phase::Gathering => ("gathering", None),
        Phase::Folding => ("folding", None),
        Phase::Failed(failure) => ("failed", Some(failure)),
    };
    let failure = serde_json::to_string(&failure).map_err(Error::invalid)?;
    let update = sql("UPDATE roomlog_combiners
         SET folds = $3, phase = $4, refold_from = $5, failure = $6
         WHERE part = $1 AND build = $2")
    .bind(NO_ROOM.part)
    .bind(build)
    .bind(state.folds)
    .bind(phase)
    .bind(&state.refold_from[..])
    .bind(failure.as_str());
    transaction.execute(update).await?;
    Ok(())
}

/// Makes a failed fold due for another try. Returns whether there was one.
pub(crate) async fn retry(db: &Db, build: i64) -> Result<bool> {
    let update = sql("UPDATE roomlog_combiners SET phase = 'gathering'
         WHERE part = $1 AND build = $2 AND phase = 'failed'");
    Ok(db.execute(update.bind(NO_ROOM.part).bind(build)).await? > 0)
}
