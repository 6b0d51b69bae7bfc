//! The schema's migrations, in order. The first makes version 1.

/// One step of the schema.
pub(crate) struct Migration {
    /// The oldest schema version whose binaries still work after this step.
    pub oldest_reader: i64,
    /// On PostgreSQL, a semicolon ends a line only where it ends a statement.
    pub both_backends: &'static str,
    /// One statement.
    pub postgres_only: &'static str,
    /// Whether its row in `roomlog_migrations` holds the key for players' positions.
    pub has_position_key: bool,
}

pub(crate) const MIGRATIONS: &[Migration] = &[
    Migration {
        oldest_reader: 1,
        both_backends: concat!(
            include_str!("../sql/0001_tables.sql"),
            include_str!("../sql/0001_snapshots.sql"),
            include_str!("../sql/0001_projections.sql"),
            include_str!("../sql/0001_hosting.sql"),
            include_str!("../sql/0001_privacy.sql"),
        ),
        postgres_only: include_str!("../sql/0001_append.postgres.sql"),
        has_position_key: false,
    },
    Migration {
        oldest_reader: 1,
        both_backends: concat!(
            include_str!("../sql/0002_erasures.sql"),
            include_str!("../sql/0002_position_key.sql"),
        ),
        postgres_only: include_str!("../sql/0002_append.postgres.sql"),
        has_position_key: true,
    },
];

/// The schema version that this binary creates.
pub const LATEST: i64 = MIGRATIONS.len() as i64;
