//! The SQL schema of both backends, and its runner. Knows nothing of events.
//!
//! sqlx's own migrator takes no lock on SQLite and a connection-level one on PostgreSQL, and rejects a newer schema.
//! This one runs inside the caller's transaction and lets an older binary start on a newer, additive schema.

mod citus;
mod dialect;

pub use citus::{DISTRIBUTED_TABLES, REFERENCE_TABLES, distribute, has_citus, is_distributed};
pub use dialect::Dialect;

/// One step of the schema.
struct Migration {
    /// The oldest schema version whose binaries still work after this step.
    oldest_reader: i64,
    /// On PostgreSQL, a semicolon ends a line only where it ends a statement.
    both: &'static str,
    /// One statement.
    postgres: &'static str,
}

impl Migration {
    async fn apply<C: Connection>(&self, transaction: &mut C) -> Result<(), C::Error> {
        if transaction.dialect() == Dialect::Sqlite {
            return transaction.run(self.both).await;
        }
        // Citus passes a change of a table on to its workers with all else that was sent beside it.
        for statement in Dialect::Postgres.expand(self.both).split(";\n") {
            transaction.run(statement).await?;
        }
        transaction.run(self.postgres).await
    }
}

const MIGRATIONS: &[Migration] = &[
    Migration {
        oldest_reader: 1,
        both: concat!(
            include_str!("../sql/0001_tables.sql"),
            include_str!("../sql/0001_snapshots.sql"),
            include_str!("../sql/0001_projections.sql"),
            include_str!("../sql/0001_hosting.sql"),
            include_str!("../sql/0001_privacy.sql"),
        ),
        postgres: include_str!("../sql/0001_append.postgres.sql"),
    },
    Migration {
        oldest_reader: 1,
        both: include_str!("../sql/0002_erasures.sql"),
        postgres: include_str!("../sql/0002_append.postgres.sql"),
    },
];

/// For the rest of a transaction on PostgreSQL. What is new would else go to the first schema of the search path, which
/// need not be the one that has the tables.
pub const CREATE_BESIDE_THE_TABLES: &str =
    "SELECT set_config('search_path', CAST(CAST(relnamespace AS regnamespace) AS TEXT), true)
    FROM pg_class WHERE oid = to_regclass('roomlog_migrations')";

/// The schema version that this binary creates.
pub const LATEST: i64 = MIGRATIONS.len() as i64;

/// What the runner needs of a database.
pub trait Connection: Send {
    /// How a statement fails.
    type Error;

    /// The backend.
    fn dialect(&self) -> Dialect;

    /// Runs statements, which may hold [`Dialect::expand`]'s marks.
    fn run(&mut self, script: &str) -> impl Future<Output = Result<(), Self::Error>> + Send;

    /// Runs a query for one integer.
    fn integer(
        &mut self,
        query: &'static str,
    ) -> impl Future<Output = Result<i64, Self::Error>> + Send;
}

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
    // A query of the catalogue, unlike `to_regclass`, sees a table that was created while we waited for the lock.
    let tables = "SELECT count(*) FROM
        {postgres: pg_tables WHERE schemaname = ANY (current_schemas(false)) AND tablename}
        {sqlite: sqlite_schema WHERE name} = 'roomlog_migrations'";
    if connection.integer(tables).await? == 0 {
        return Ok(Schema::Behind(0));
    }
    let version = connection
        .integer("SELECT max(version) FROM roomlog_migrations")
        .await?;
    let oldest_reader = connection
        .integer("SELECT max(oldest_reader) FROM roomlog_migrations")
        .await?;
    Ok(match version {
        ..LATEST => Schema::Behind(version),
        _ if oldest_reader > LATEST => Schema::Ahead(version),
        _ => Schema::Usable,
    })
}

/// Applies the missing steps. `transaction` is an open one, holding the write lock on SQLite. A new database gets
/// `partitions` partitions; an existing one keeps its own.
pub async fn migrate<C: Connection>(transaction: &mut C, partitions: u16) -> Result<(), C::Error> {
    if transaction.dialect() == Dialect::Postgres {
        transaction
            .run("SELECT pg_advisory_xact_lock(hashtext('roomlog_migrations'))")
            .await?;
    }
    let Schema::Behind(applied) = inspect(transaction).await? else {
        return Ok(());
    };
    if applied == 0 {
        transaction
            .run("CREATE TABLE roomlog_migrations (version BIGINT PRIMARY KEY, oldest_reader BIGINT NOT NULL)")
            .await?;
    } else if transaction.dialect() == Dialect::Postgres {
        transaction.run(CREATE_BESIDE_THE_TABLES).await?;
    }
    let distributed = is_distributed(transaction).await?;
    if distributed {
        transaction.run(citus::BEFORE_MIGRATING).await?;
    }
    for (version, migration) in (1..)
        .zip(MIGRATIONS)
        .filter(|(version, _)| *version > applied)
    {
        migration.apply(transaction).await?;
        transaction
            .run(&format!(
                "INSERT INTO roomlog_migrations VALUES ({version}, {})",
                migration.oldest_reader
            ))
            .await?;
    }
    if distributed {
        // Replacing the function has reset its settings.
        transaction.run(citus::PLAN_EACH_APPEND).await?;
    }
    if applied == 0 {
        let rows: Vec<_> = (0..partitions).map(|part| format!("({part}, 0)")).collect();
        transaction
            .run(&format!(
                "INSERT INTO roomlog_partitions (part, feed) VALUES {}",
                rows.join(", ")
            ))
            .await?;
    }
    Ok(())
}
