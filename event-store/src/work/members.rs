//! The table of workers, which says who shares a job.

use std::time::Duration;

use roomlog_core::Result;

use crate::db::{Db, sql};

/// Makes `owner` a member for one more term.
pub(super) async fn renew(db: &Db, job: &str, owner: &str, term: Duration) -> Result<()> {
    let query = sql("INSERT INTO roomlog_workers (job, owner, expires)
         VALUES ($1, $2, {now} + $3)
         ON CONFLICT (job, owner) DO UPDATE SET expires = excluded.expires");
    db.execute(query.bind(job).bind(owner).bind(term)).await?;
    Ok(())
}

/// The members apart from `owner`.
pub(super) async fn others(db: &Db, job: &str, owner: &str) -> Result<Vec<String>> {
    let query = sql("SELECT owner
         FROM roomlog_workers
         WHERE job = $1 AND owner <> $2 AND expires > {now}");
    let rows = db.read(query.bind(job).bind(owner)).await?;
    Ok(rows.into_iter().map(|(other,)| other).collect())
}

/// Removes `owner`, and those whose terms have ended.
pub(super) async fn leave(db: &Db, job: &str, owner: &str) -> Result<()> {
    let query = sql("DELETE FROM roomlog_workers
         WHERE job = $1 AND (owner = $2 OR expires <= {now})");
    db.execute(query.bind(job).bind(owner)).await?;
    Ok(())
}
