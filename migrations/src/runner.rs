//! Finding a database's schema version, and applying the migrations that it lacks.

use crate::citus;
use crate::connection::Connection;
use crate::dialect::Dialect;
use crate::versions::{LATEST, MIGRATIONS, Migration};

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
            apply(transaction, version, migration).await?;
        }
    }
    if is_distributed {
        // Replacing the function has reset its settings.
        transaction.run(citus::PLAN_EACH_APPEND).await?;
    }

    if is_new {
        create_partitions(transaction, partitions).await?;
    }
    Ok(())
}

async fn apply<C: Connection>(
    transaction: &mut C,
    version: i64,
    migration: &Migration,
) -> Result<(), C::Error> {
    match transaction.dialect() {
        Dialect::Sqlite => transaction.run(migration.both_backends).await?,
        Dialect::Postgres => {
            // Citus passes a change of a table on to its workers with all else that was sent beside
            // it.
            let script = Dialect::Postgres.expand(migration.both_backends);
            for statement in script.split(";\n") {
                transaction.run(statement).await?;
            }
            transaction.run(migration.postgres_only).await?;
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
