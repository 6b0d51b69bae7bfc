//! The schema's migrations, in order. The first makes version 1.

/// One step of the schema.
pub(crate) struct Migration {
    /// The oldest schema version whose binaries still work after this step.
    pub oldest_reader: i64,
    /// On PostgreSQL, a semicolon ends a line only where it ends a statement.
    pub both_backends: &'static str,
    /// The tables of earlier versions that it alters, in the order in which writers lock them.
    pub altered_tables: &'static [&'static str],
    /// One statement each.
    pub postgres_only: &'static [&'static str],
    /// The tables that it adds. A database that Citus has already must hand it these too.
    pub distributed_tables: &'static [&'static str],
    /// Whether its row in `roomlog_migrations` holds the key for players' positions.
    pub has_position_key: bool,
}

/// The function that stores a group of appends on PostgreSQL.
const APPEND: &str = include_str!("../sql/0002_append.postgres.sql");

/// The function that binaries of version 1 call.
pub(crate) const OLDER_APPEND: &str = include_str!("../sql/0002_older_append.postgres.sql");

/// The two functions' names, the newer first.
pub(crate) const APPEND_NAMES: [&str; 2] = ["roomlog_append_2", "roomlog_append"];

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
        altered_tables: &[],
        postgres_only: &[include_str!("../sql/0001_append.postgres.sql")],
        distributed_tables: &[
            "roomlog_partitions",
            "roomlog_rooms",
            "roomlog_records",
            "roomlog_feed",
            "roomlog_leases",
            "roomlog_snapshots",
            "roomlog_release_rooms",
            "roomlog_rows",
            "roomlog_checkpoints",
            "roomlog_cursors",
            "roomlog_diagnostics",
            "roomlog_personal",
            "roomlog_blobs",
        ],
        has_position_key: false,
    },
    Migration {
        oldest_reader: 1,
        both_backends: concat!(
            include_str!("../sql/0002_deletions.sql"),
            include_str!("../sql/0002_documents.sql"),
            include_str!("../sql/0002_erasures.sql"),
            include_str!("../sql/0002_findings.sql"),
            include_str!("../sql/0002_position_key.sql"),
            include_str!("../sql/0002_read_models.sql"),
            include_str!("../sql/0002_segments.sql"),
            include_str!("../sql/0002_workers.sql"),
        ),
        altered_tables: &[
            "roomlog_leases",
            "roomlog_builds",
            "roomlog_releases",
            "roomlog_checkpoints",
            "roomlog_snapshots",
            "roomlog_workers",
            "roomlog_diagnostics",
            "roomlog_rooms",
            "roomlog_feed",
            "roomlog_personal",
            "roomlog_erasures",
            "roomlog_migrations",
        ],
        postgres_only: &[APPEND, include_str!("../sql/0002_grants.postgres.sql")],
        distributed_tables: &[
            "roomlog_undo",
            "roomlog_part_changes",
            "roomlog_parts",
            "roomlog_combiners",
            "roomlog_fold_undo",
            "roomlog_segments",
            "roomlog_sealed_commands",
            "roomlog_sealed_actors",
            "roomlog_findings",
            "roomlog_documents",
            "roomlog_document_updates",
            "roomlog_document_hosts",
        ],
        has_position_key: true,
    },
];

/// The schema version that this binary creates.
pub const LATEST: i64 = MIGRATIONS.len() as i64;
