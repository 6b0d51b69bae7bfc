//! Finding a database's schema version, and applying the migrations that it lacks.

use crate::citus;
use crate::connection::Connection;
use crate::dialect::Dialect;
use crate::versions::{APPEND_NAMES, LATEST, MIGRATIONS, Migration, OLDER_APPEND};

/// For the rest of a transaction on PostgreSQL. What is new would else go to the first schema of
/// the search path, which need not be the one that has the tables.
pub const CREATE_BESIDE_THE_TABLES: &str = "
    SELECT set_config('search_path', CAST(CAST(relnamespace AS regnamespace) AS TEXT), true)
    FROM pg_class
    WHERE oid = to_regclass('roomlog_migrations')";

/// The key that seals players' positions. Version 1 has no such column.
pub const SELECT_POSITION_KEY: &str =
    "SELECT position_key FROM roomlog_migrations WHERE position_key IS NOT NULL";

/// The database draws the key, so that no statement or log holds it. Citus takes a random value
/// only in an `INSERT`.
const NEW_POSITION_KEY: &str = "
    {postgres: uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid())}
    {sqlite: randomblob(32)}";

/// A query of the catalogue, unlike `to_regclass`, sees a table that was created while we waited
/// for the lock.
const COUNT_MIGRATIONS_TABLES: &str = "
    SELECT count(*)
    {postgres: FROM pg_tables
        WHERE schemaname = ANY (current_schemas(false)) AND tablename = 'roomlog_migrations'}
    {sqlite: FROM sqlite_schema
        WHERE name = 'roomlog_migrations'}";

const SELECT_VERSION: &str = "SELECT max(version) FROM roomlog_migrations";

const SELECT_OLDEST_READER: &str = "SELECT max(oldest_reader) FROM roomlog_migrations";

const LOCK_MIGRATIONS: &str = "SELECT pg_advisory_xact_lock(hashtext('roomlog_migrations'))";

const CREATE_MIGRATIONS_TABLE: &str =
    "CREATE TABLE roomlog_migrations (version BIGINT PRIMARY KEY, oldest_reader BIGINT NOT NULL)";

/// How a database's schema stands to this binary.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Schema {
    /// Older than [`LATEST`]. Version 0 has no roomlog tables.
    Behind(i64),
    /// Current, or newer in ways that this binary can ignore.
    Usable,
    /// Newer in a way that this binary cannot ignore.
    Ahead(i64),
}

/// Looks without writing.
pub async fn inspect<C: Connection>(connection: &mut C) -> Result<Schema, C::Error> {
    if connection.integer(COUNT_MIGRATIONS_TABLES).await? == 0 {
        return Ok(Schema::Behind(0));
    }

    let version = connection.integer(SELECT_VERSION).await?;
    let oldest_reader = connection.integer(SELECT_OLDEST_READER).await?;
    if version < LATEST {
        Ok(Schema::Behind(version))
    } else if oldest_reader > LATEST {
        Ok(Schema::Ahead(version))
    } else {
        Ok(Schema::Usable)
    }
}

/// Applies the missing steps. `transaction` is an open one, holding the write lock on SQLite. A new
/// database gets `partitions` partitions; an existing one keeps its own.
pub async fn migrate<C: Connection>(transaction: &mut C, partitions: u16) -> Result<(), C::Error> {
    let is_postgres = transaction.dialect() == Dialect::Postgres;
    if is_postgres {
        transaction.run(LOCK_MIGRATIONS).await?;
    }
    let Schema::Behind(applied) = inspect(transaction).await? else {
        return Ok(());
    };

    let is_new = applied == 0;
    if is_new {
        transaction.run(CREATE_MIGRATIONS_TABLE).await?;
    } else if is_postgres {
        transaction.run(CREATE_BESIDE_THE_TABLES).await?;
    }

    let is_distributed = citus::is_distributed(transaction).await?;
    if is_distributed {
        transaction.run(citus::BEFORE_MIGRATING).await?;
    }
    for (version, migration) in (1..).zip(MIGRATIONS) {
        if version > applied {
            if is_postgres && !is_new {
                lock(transaction, migration.altered_tables).await?;
            }
            apply(transaction, version, migration).await?;
        }
    }

    if is_new {
        create_partitions(transaction, partitions).await?;
        return refuse_older_binaries(transaction).await;
    }
    if is_postgres {
        transaction.run(OLDER_APPEND).await?;
    }
    if is_distributed {
        let added = &MIGRATIONS[applied as usize..];
        for table in added.iter().flat_map(|one| one.distributed_tables) {
            citus::distribute_table(transaction, table).await?;
        }
        citus::distribute_append(transaction).await?;
    }
    Ok(())
}

/// Whether no older binary can use the database any more. What they would misread waits for that.
pub async fn is_finished<C: Connection>(connection: &mut C) -> Result<bool, C::Error> {
    Ok(connection.integer(SELECT_OLDEST_READER).await? >= LATEST)
}

/// Shuts out older binaries, running ones too. `transaction` is as for [`migrate`], which has been
/// run.
pub async fn finish<C: Connection>(transaction: &mut C) -> Result<(), C::Error> {
    if transaction.dialect() == Dialect::Postgres {
        transaction.run(LOCK_MIGRATIONS).await?;
    }
    if is_finished(transaction).await? {
        return Ok(());
    }
    if citus::is_distributed(transaction).await? {
        transaction.run(citus::BEFORE_MIGRATING).await?;
    }
    if transaction.dialect() == Dialect::Postgres {
        let latest = MIGRATIONS.last().expect("there is a migration");
        lock(transaction, latest.altered_tables).await?;
    }
    run_script(transaction, include_str!("../sql/0002_finish.sql")).await?;
    refuse_older_binaries(transaction).await
}

/// Keeps older binaries from starting, and on PostgreSQL from appending.
async fn refuse_older_binaries<C: Connection>(transaction: &mut C) -> Result<(), C::Error> {
    if transaction.dialect() == Dialect::Postgres {
        let [_, name_in_version_1] = APPEND_NAMES;
        let drop = format!("DROP FUNCTION {name_in_version_1}");
        transaction.run(&drop).await?;
    }
    let raise =
        format!("UPDATE roomlog_migrations SET oldest_reader = {LATEST} WHERE version = {LATEST}");
    transaction.run(&raise).await
}

async fn lock<C: Connection>(transaction: &mut C, tables: &[&str]) -> Result<(), C::Error> {
    let script = include_str!("../sql/lock_tables.postgres.sql");
    let script = script.replace("ALTERED_TABLES", &tables.join(", "));
    transaction.run(&script).await
}

async fn run_script<C: Connection>(transaction: &mut C, script: &str) -> Result<(), C::Error> {
    if transaction.dialect() == Dialect::Sqlite {
        return transaction.run(script).await;
    }
    // Citus passes a change of a table on to its workers with all else that was sent beside it.
    for statement in Dialect::Postgres.expand(script).split(";\n") {
        transaction.run(statement).await?;
    }
    Ok(())
}

async fn apply<C: Connection>(
    transaction: &mut C,
    version: i64,
    migration: &Migration,
) -> Result<(), C::Error> {
    run_script(transaction, migration.both_backends).await?;
    if transaction.dialect() == Dialect::Postgres {
        for statement in migration.postgres_only {
            transaction.run(statement).await?;
        }
    }

    let oldest_reader = migration.oldest_reader;
    let mut columns = String::from("version, oldest_reader");
    let mut values = format!("{version}, {oldest_reader}");
    if migration.has_position_key {
        columns += ", position_key";
        values += &format!(", {NEW_POSITION_KEY}");
    }
    let insert = format!("INSERT INTO roomlog_migrations ({columns}) VALUES ({values})");
    transaction.run(&insert).await
}

async fn create_partitions<C: Connection>(transaction: &mut C, count: u16) -> Result<(), C::Error> {
    let rows: Vec<_> = (0..count).map(|part| format!("({part}, 0)")).collect();
    let rows = rows.join(", ");
    let insert = format!("INSERT INTO roomlog_partitions (part, feed) VALUES {rows}");
    transaction.run(&insert).await
}
