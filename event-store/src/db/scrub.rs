//! Removing deleted values from a table's files.

use std::time::Duration;

use roomlog_migrations::Dialect;
use tokio::time::{Instant, sleep};

use super::database::Db;
use super::failure::not_permitted;
use super::statement::sql;
use roomlog_core::{Error, Result};

/// PostgreSQL locks a table while it rewrites it. One of this size, some 150,000 texts, takes under
/// a second.
const MAX_REWRITE_BYTES: i64 = 32 << 20;

/// How often the lock for a rewrite is asked for. It is never queued for, since every query would
/// queue behind it.
const REWRITE_TRIES: u32 = 100;

/// Between two looks at whether other sessions have moved on.
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Who may vacuum a table. For anyone else, PostgreSQL only warns.
const MAY_VACUUM: &str = "
    SELECT count(*)
    FROM pg_class t, pg_database d
    WHERE t.oid = to_regclass($1) AND d.datname = current_database() AND (
        pg_has_role(t.relowner, 'USAGE')
        OR pg_has_role(d.datdba, 'USAGE')
        OR CASE WHEN CAST(current_setting('server_version_num') AS INTEGER) >= 170000
            THEN has_table_privilege(t.oid, 'MAINTAIN') ELSE false END)";

const TABLE_SIZE: &str = "SELECT pg_table_size(to_regclass($1))";

/// It changes when the table is rewritten.
const TABLE_FILE_NUMBER: &str = "SELECT CAST(pg_relation_filenode(to_regclass($1)) AS BIGINT)";

const NEXT_TRANSACTION_ID: &str = "SELECT CAST(pg_snapshot_xmax(pg_current_snapshot()) AS TEXT)";

/// Whatever makes a vacuum keep the rows that transactions before `$1` deleted.
const VACUUM_BLOCKERS: &str = "
    WITH horizon (age) AS (SELECT age(CAST(CAST($1 AS xid8) AS xid)))

    SELECT 'the open transaction of server process ' || pid
    FROM pg_stat_activity, horizon
    WHERE pid <> pg_backend_pid() AND pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum) AND (
        age(backend_xid) > horizon.age
        OR (age(backend_xmin) > horizon.age AND coalesce(datname = current_database(), true)))

    UNION ALL
    SELECT 'the replication slot ' || slot_name
    FROM pg_replication_slots s, horizon
    WHERE age(s.xmin) > horizon.age

    UNION ALL
    SELECT 'the prepared transaction ' || gid
    FROM pg_prepared_xacts, horizon
    WHERE age(transaction) > horizon.age

    UNION ALL
    SELECT 'the setting vacuum_defer_cleanup_age'
    FROM horizon
    WHERE CAST(current_setting('vacuum_defer_cleanup_age', true) AS INTEGER) > horizon.age";

/// How far a scrub went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scrubbed {
    /// The table's files hold no byte of the deleted values.
    Rewritten,
    /// No row holds them, dead or alive, but their space has not been written over.
    Vacuumed,
}

impl Db {
    /// Removes a table's deleted values from storage, or says why it could not.
    ///
    /// On SQLite that rewrites the whole file, and writers wait meanwhile. On PostgreSQL a table
    /// that is too large to rewrite unnoticed is only vacuumed.
    pub(crate) async fn scrub(&self, table: &'static str) -> Result<Scrubbed> {
        match self.dialect() {
            Dialect::Sqlite => scrub_sqlite_file(self).await,
            Dialect::Postgres => scrub_postgres_table(self, table).await,
        }
    }

    /// Writes these tables again with no free space, however large they are; on SQLite, the whole
    /// file. Each is locked meanwhile.
    pub(crate) async fn rewrite(&self, tables: &[&str]) -> Result<()> {
        if self.dialect() == Dialect::Sqlite {
            scrub_sqlite_file(self).await?;
            return Ok(());
        }
        for table in tables {
            check_may_vacuum(self, table).await?;
        }
        wait_for_older_transactions(self).await?;
        for table in tables {
            // This one locks nobody out, and leaves the next less to read.
            vacuum(self, "FREEZE", table).await?;
            vacuum(self, "FULL", table).await?;
        }
        Ok(())
    }
}

async fn scrub_sqlite_file(db: &Db) -> Result<Scrubbed> {
    // SQLite would else make its copy of the database in memory.
    let vacuum = "PRAGMA temp_store = file; VACUUM; PRAGMA temp_store = memory";
    run_maintenance(db, vacuum.into()).await?;

    let deadline = Instant::now() + db.timeout;
    while !try_truncate_wal(db).await? {
        if Instant::now() >= deadline {
            return Err(Error::Unavailable(format!(
                "{}: a reader kept the write-ahead log from being emptied",
                db.label
            )));
        }
        sleep(POLL_INTERVAL).await;
    }
    Ok(Scrubbed::Rewritten)
}

#[derive(sqlx::FromRow)]
struct WalCheckpoint {
    /// 1 if another connection kept it from finishing.
    busy: i64,
}

/// Returns whether it could. It waits only briefly for readers, because it keeps writers out while
/// it does.
async fn try_truncate_wal(db: &Db) -> Result<bool> {
    let set_busy_timeout = |timeout: Duration| {
        let milliseconds = timeout.as_millis().min(i32::MAX as u128);
        sql(format!("PRAGMA busy_timeout = {milliseconds}"))
    };
    let truncate = sql("PRAGMA wal_checkpoint(TRUNCATE)");

    let mut connection = db.maintenance_writer().await?;
    connection
        .run_script(set_busy_timeout(POLL_INTERVAL))
        .await?;
    let checkpoints: Vec<WalCheckpoint> = connection.fetch(truncate).await?;
    connection.run_script(set_busy_timeout(db.timeout)).await?;

    Ok(checkpoints.first().is_some_and(|row| row.busy == 0))
}

async fn check_may_vacuum(db: &Db, table: &str) -> Result<()> {
    if read_table_integer(db, MAY_VACUUM, table).await? == 0 {
        return Err(not_permitted(format!(
            "{}: only the owner of the table {table} or of the database may vacuum it",
            db.label
        )));
    }
    Ok(())
}

async fn scrub_postgres_table(db: &Db, table: &str) -> Result<Scrubbed> {
    check_may_vacuum(db, table).await?;
    wait_for_older_transactions(db).await?;
    // Without FREEZE, a page that someone is reading just then is skipped.
    vacuum(db, "FREEZE", table).await?;

    // A distributed table's size is its empty shell's.
    if db.distributed {
        return Ok(Scrubbed::Vacuumed);
    }
    if read_table_integer(db, TABLE_SIZE, table).await? > MAX_REWRITE_BYTES {
        return Ok(Scrubbed::Vacuumed);
    }

    let old_file = read_table_integer(db, TABLE_FILE_NUMBER, table).await?;
    for _ in 0..REWRITE_TRIES {
        vacuum(db, "FULL, SKIP_LOCKED", table).await?;
        if read_table_integer(db, TABLE_FILE_NUMBER, table).await? != old_file {
            return Ok(Scrubbed::Rewritten);
        }
        sleep(POLL_INTERVAL).await;
    }
    Ok(Scrubbed::Vacuumed)
}

/// A vacuum keeps, without a word, the rows that anyone might still see.
async fn wait_for_older_transactions(db: &Db) -> Result<()> {
    let next_id = db.read_first(sql(NEXT_TRANSACTION_ID)).await?;
    let (horizon,): (String,) = next_id.unwrap_or_default();

    let deadline = Instant::now() + db.timeout;
    loop {
        let blockers = sql(VACUUM_BLOCKERS).bind(horizon.as_str());
        let Some((blocker,)) = db.read_first::<(String,)>(blockers).await? else {
            return Ok(());
        };
        if Instant::now() >= deadline {
            return Err(Error::Unavailable(format!(
                "{}: {blocker} keeps deleted rows in place",
                db.label
            )));
        }
        sleep(POLL_INTERVAL).await;
    }
}

async fn vacuum(db: &Db, options: &str, table: &str) -> Result<()> {
    let cause = match run_maintenance(db, format!("VACUUM ({options}) {table}")).await {
        Ok(()) => return Ok(()),
        Err(Error::OutcomeUnknown(cause)) => cause,
        Err(other) => other.to_string(),
    };
    // A vacuum can be in no transaction, and behind a pooler only a transaction has our settings.
    Err(Error::Unavailable(format!(
        "the vacuum failed: {cause}. Behind a pooler it has the role's own timeouts: use a direct \
         URL"
    )))
}

async fn read_table_integer(db: &Db, query: &'static str, table: &str) -> Result<i64> {
    let row = db.read_first(sql(query).bind(table)).await?;
    let (integer,) = row.unwrap_or_default();
    Ok(integer)
}

/// Runs statements that may take long, and cannot be in a transaction.
async fn run_maintenance(db: &Db, script: String) -> Result<()> {
    let mut connection = db.maintenance_writer().await?;
    connection.run_script(sql(script)).await
}
