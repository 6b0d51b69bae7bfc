//! Taking a build's queue, and bringing its results up to date.
//!
//! It needs no lease. Any worker may run it: each transaction holds the build's lock, and takes its
//! changes out of the queue as it counts them.

use roomlog_core::Result;
use roomlog_event_store::db::Db;

use super::fold::Refold;
use super::parts::Replaced;
use super::queue::{self, Front};
use super::rule::{Rule, StartFold};
use super::state::{self, CombinerState, Phase};
use super::sums::Sums;
use super::{parts, totalling};
use crate::row_schema::RowSchema;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Combined {
    /// The results have all that was queued when the combiner began.
    All,
    /// The fold was put off, or has failed.
    NotAll,
}

pub(crate) struct Combiner<'a> {
    pub db: &'a Db,
    pub build: i64,
    pub schema: &'a RowSchema,
    /// Whether to take changes without folding them. While a build reads its rooms for the first
    /// time, each fold would start near the beginning.
    pub puts_off_fold: bool,
    /// Whether to try a fold that has failed, as new code should.
    pub retries: bool,
}

impl Combiner<'_> {
    pub async fn run(&self, rule: &Rule) -> Result<Combined> {
        match rule {
            Rule::Totals { sums, .. } => self.total(sums).await,
            Rule::Fold { start, .. } => self.fold(&*start.0).await,
        }
    }

    async fn total(&self, sums: &Sums) -> Result<Combined> {
        while let Some(front) = queue::front(self.db, self.build).await? {
            let (mut transaction, _) = state::lock(self.db, self.build).await?;
            let changes = queue::take(&mut transaction, self.build, &front).await?;
            let replaced = parts::replace(&mut transaction, self.build, &changes).await?;
            totalling::update(&mut transaction, self.build, sums, self.schema, replaced).await?;
            transaction.commit().await?;
            if front.is_all {
                break;
            }
        }
        Ok(Combined::All)
    }

    async fn fold(&self, start: &StartFold) -> Result<Combined> {
        if self.retries {
            state::retry(self.db, self.build).await?;
        }
        let mut has_taken_all = false;
        loop {
            // The queue is read before the state, so a change that another worker takes shows in one
            // of the two.
            let mut front = None;
            if !has_taken_all {
                front = queue::front(self.db, self.build).await?;
            }
            let state = state::read(self.db, self.build).await?;

            match (&state.phase, &front) {
                (Phase::Folding, _) => {
                    let refold = Refold::new(self.db, self.build, self.schema);
                    refold.run(start, state).await?;
                }
                (Phase::Settled, None) => return Ok(Combined::All),
                (Phase::Failed(_), None) => return Ok(Combined::NotAll),
                (Phase::Gathering, None) if self.puts_off_fold => return Ok(Combined::NotAll),
                _ => has_taken_all = self.gather(front).await?,
            }
        }
    }

    /// Takes changes, and notes where the next fold must begin. Returns whether none is left.
    async fn gather(&self, front: Option<Front>) -> Result<bool> {
        let (mut transaction, mut state) = state::lock(self.db, self.build).await?;
        if state.phase == Phase::Folding {
            transaction.rollback().await?;
            return Ok(false);
        }

        if let Some(front) = &front {
            let changes = queue::take(&mut transaction, self.build, front).await?;
            let replaced = parts::replace(&mut transaction, self.build, &changes).await?;
            note_changes(&mut state, replaced);
        }
        let is_all = front.is_none_or(|front| front.is_all);
        if state.phase == Phase::Gathering && is_all && !self.puts_off_fold {
            state.phase = Phase::Folding;
        }

        state::store(&mut transaction, self.build, &state).await?;
        transaction.commit().await?;
        Ok(is_all)
    }
}

fn note_changes(state: &mut CombinerState, replaced: Replaced) {
    let changed = replaced.left.into_iter().chain(replaced.joined);
    let Some(first) = changed.map(|part| part.place).min() else {
        return;
    };
    if state.phase == Phase::Settled || first < state.refold_from {
        state.refold_from = first;
    }
    state.phase = Phase::Gathering;
}
