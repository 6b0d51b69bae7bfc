//! The table of workers, which says who shares a job.

use std::time::Duration;

use roomlog_core::Result;

use super::process::Process;
use crate::db::{Db, sql};

/// Makes `owner` a member for one more term.
pub(super) async fn renew(
    db: &Db,
    job: &str,
    owner: &str,
    process: &Process,
    term: Duration,
) -> Result<()> {
    let query = sql("INSERT INTO roomlog_workers (job, owner, expires, process)
         VALUES ($1, $2, {now} + $3, $4)
         ON CONFLICT (job, owner) DO UPDATE SET expires = excluded.expires");
    let process = serde_json::to_string(process).expect("a process is JSON");
    let query = query
        .bind(job)
        .bind(owner)
        .bind(term)
        .bind(process.as_str());
    db.execute(query).await?;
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

/// The members whose processes `this` knows to have ended.
pub(super) async fn outlived_by(db: &Db, job: &str, this: &Process) -> Result<Vec<String>> {
    let query = sql("SELECT owner, process FROM roomlog_workers WHERE job = $1");
    let members: Vec<(String, String)> = db.read(query.bind(job)).await?;

    let mut gone = Vec::new();
    for (owner, process) in members {
        // A worker of 0.1.0 names no process.
        if serde_json::from_str(&process).is_ok_and(|other| this.has_outlived(&other)) {
            gone.push(owner);
        }
    }
    Ok(gone)
}

/// Removes `owner`, and those whose terms have ended.
pub(super) async fn leave(db: &Db, job: &str, owner: &str) -> Result<()> {
    let query = sql("DELETE FROM roomlog_workers
         WHERE job = $1 AND (owner = $2 OR expires <= {now})");
    db.execute(query.bind(job).bind(owner)).await?;
    Ok(())
}
