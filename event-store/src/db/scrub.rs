//! Removing deleted values from a table's files.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::connection::Connection;
use super::{Db, Dialect, sql};
use crate::{Error, Refusal, Result};

/// PostgreSQL locks a table while it rewrites it. One of this size, some 150,000 texts, takes under a second.
const REWRITE_BYTES: i64 = 32 << 20;

/// How often the lock for a rewrite is asked for. It is never queued for, since every query would queue behind it.
const REWRITE_TRIES: u32 = 100;

/// Between two looks at whether other sessions have moved on.
const PAUSE: Duration = Duration::from_millis(20);

/// Who may vacuum a table. For anyone else, PostgreSQL only warns.
const MAY_VACUUM: &str = "SELECT count(*) FROM pg_class t, pg_database d
    WHERE t.oid = to_regclass($1) AND d.datname = current_database() AND (
        pg_has_role(t.relowner, 'USAGE') OR pg_has_role(d.datdba, 'USAGE')
        OR CASE WHEN CAST(current_setting('server_version_num') AS INTEGER) >= 170000
            THEN has_table_privilege(t.oid, 'MAINTAIN') ELSE false END)";

/// Whatever makes a vacuum keep the rows that transactions before `$1` deleted.
const HOLDERS: &str = "WITH horizon (age) AS (SELECT age(CAST(CAST($1 AS xid8) AS xid)))
    SELECT 'the open transaction of server process ' || pid FROM pg_stat_activity, horizon
    WHERE pid <> pg_backend_pid() AND pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum) AND (
        age(backend_xid) > horizon.age
        OR (age(backend_xmin) > horizon.age AND coalesce(datname = current_database(), true)))
    UNION ALL
    SELECT 'the replication slot ' || slot_name FROM pg_replication_slots s, horizon WHERE age(s.xmin) > horizon.age
    UNION ALL
    SELECT 'the prepared transaction ' || gid FROM pg_prepared_xacts, horizon WHERE age(transaction) > horizon.age
    UNION ALL
    SELECT 'the setting vacuum_defer_cleanup_age' FROM horizon
    WHERE CAST(current_setting('vacuum_defer_cleanup_age', true) AS INTEGER) > horizon.age";

/// How far a scrub went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scrubbed {
    /// The table's files hold no byte of the deleted values.
    Rewritten,
    /// No row holds them, dead or alive, but their space has not been written over.
    Vacuumed,
}

impl Db {
    /// Removes a table's deleted values from storage, or says why it could not.
    ///
    /// On SQLite that rewrites the whole file, and writers wait meanwhile. On PostgreSQL a table that is too large to
    /// rewrite unnoticed is only vacuumed.
    pub async fn scrub(&self, table: &'static str) -> Result<Scrubbed> {
        match self.dialect() {
            Dialect::Sqlite => self.scrub_file().await.map(|()| Scrubbed::Rewritten),
            Dialect::Postgres => self.scrub_table(table).await,
        }
    }

    async fn scrub_file(&self) -> Result<()> {
        // SQLite would else make its copy of the database in memory.
        self.maintain("PRAGMA temp_store = file; VACUUM; PRAGMA temp_store = memory".into())
            .await?;
        let deadline = Instant::now() + self.timeout;
        while !self.empty_log().await? {
            if Instant::now() >= deadline {
                let label = &self.label;
                return Err(Error::Unavailable(format!(
                    "{label}: a reader kept the write-ahead log from being emptied"
                )));
            }
            sleep(PAUSE).await;
        }
        Ok(())
    }

    /// Returns whether it could. It waits only briefly for readers, because it keeps writers out while it does.
    async fn empty_log(&self) -> Result<bool> {
        let mut connection = Connection::writer(&self.patient()).await?;
        connection
            .script(sql(format!("PRAGMA busy_timeout = {}", PAUSE.as_millis())))
            .await?;
        let outcome = connection
            .fetch::<(i64, i64, i64)>(sql("PRAGMA wal_checkpoint(TRUNCATE)"))
            .await?;
        let usual = self.timeout.as_millis().min(i32::MAX as u128);
        connection
            .script(sql(format!("PRAGMA busy_timeout = {usual}")))
            .await?;
        Ok(outcome.first().is_some_and(|(blocked, _, _)| *blocked == 0))
    }

    async fn scrub_table(&self, table: &'static str) -> Result<Scrubbed> {
        if self.ask_of_table(MAY_VACUUM, table).await? == 0 {
            let message = format!(
                "{}: only the owner of the table {table} or of the database may vacuum it",
                self.label
            );
            return Err(Refusal::new("NotPermitted", message).into());
        }
        self.wait_for_older_transactions().await?;
        // Without FREEZE, a page that someone is reading just then is skipped.
        self.maintain(format!("VACUUM (FREEZE) {table}"))
            .await
            .map_err(not_vacuumed)?;

        // A distributed table's size is its empty shell's.
        if self.is_distributed()
            || self
                .ask_of_table("SELECT pg_table_size(to_regclass($1))", table)
                .await?
                > REWRITE_BYTES
        {
            return Ok(Scrubbed::Vacuumed);
        }
        let file_number = "SELECT CAST(pg_relation_filenode(to_regclass($1)) AS BIGINT)";
        let old_file = self.ask_of_table(file_number, table).await?;
        for _ in 0..REWRITE_TRIES {
            self.maintain(format!("VACUUM (FULL, SKIP_LOCKED) {table}"))
                .await
                .map_err(not_vacuumed)?;
            if self.ask_of_table(file_number, table).await? != old_file {
                return Ok(Scrubbed::Rewritten);
            }
            sleep(PAUSE).await;
        }
        Ok(Scrubbed::Vacuumed)
    }

    /// A vacuum keeps, without a word, the rows that anyone might still see.
    async fn wait_for_older_transactions(&self) -> Result<()> {
        let next_id = sql("SELECT CAST(pg_snapshot_xmax(pg_current_snapshot()) AS TEXT)");
        let (horizon,): (String,) = self.read_first(next_id).await?.unwrap_or_default();
        let deadline = Instant::now() + self.timeout;
        while let Some((holder,)) = self
            .read_first::<(String,)>(sql(HOLDERS).bind(horizon.as_str()))
            .await?
        {
            if Instant::now() >= deadline {
                return Err(Error::Unavailable(format!(
                    "{}: {holder} keeps deleted rows in place",
                    self.label
                )));
            }
            sleep(PAUSE).await;
        }
        Ok(())
    }

    async fn ask_of_table(&self, query: &'static str, table: &str) -> Result<i64> {
        let (answer,) = self
            .read_first(sql(query).bind(table))
            .await?
            .unwrap_or_default();
        Ok(answer)
    }

    /// Runs a statement that may take long, and cannot be in a transaction.
    async fn maintain(&self, statement: String) -> Result<()> {
        Connection::writer(&self.patient())
            .await?
            .script(sql(statement))
            .await
    }
}

/// A vacuum can be in no transaction, and behind a pooler only a transaction has our settings.
fn not_vacuumed(cause: Error) -> Error {
    let cause = match cause {
        Error::OutcomeUnknown(cause) => cause,
        other => other.to_string(),
    };
    Error::Unavailable(format!(
        "the vacuum failed: {cause}. Behind a pooler it has the role's own timeouts: use a direct URL"
    ))
}
