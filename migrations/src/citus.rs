//! Handing the tables to Citus, which does all the sharding.

use crate::connection::Connection;
use crate::dialect::Dialect;
use crate::runner::is_finished;
use crate::versions::{APPEND_NAMES, MIGRATIONS};

/// The tables that are spread over the workers by `part`, so that one partition's rows are all on
/// one worker.
pub fn distributed_tables() -> impl Iterator<Item = &'static str> {
    let tables = MIGRATIONS.iter().flat_map(|one| one.distributed_tables);
    tables.copied()
}

/// The others are put beside this one.
const FIRST_TABLE: &str = "roomlog_partitions";

/// The small tables, of which every node has a copy.
pub const REFERENCE_TABLES: &[&str] = &[
    "roomlog_migrations",
    "roomlog_workers",
    "roomlog_releases",
    "roomlog_builds",
    "roomlog_erasures",
];

/// Citus changes tables and functions in one transaction only over one connection to each worker.
pub(crate) const BEFORE_MIGRATING: &str = "SET LOCAL citus.multi_shard_modify_mode = 'sequential'";

const COUNT_CITUS_EXTENSIONS: &str = "SELECT count(*) FROM pg_extension WHERE extname = 'citus'";

const COUNT_DISTRIBUTED_ROOMS_TABLES: &str = "
    SELECT count(*)
    FROM pg_dist_partition
    WHERE logicalrelid = to_regclass('roomlog_rooms') AND partmethod = 'h'";

/// Whether the database has the extension.
pub async fn has_citus<C: Connection>(connection: &mut C) -> Result<bool, C::Error> {
    if connection.dialect() != Dialect::Postgres {
        return Ok(false);
    }
    Ok(connection.integer(COUNT_CITUS_EXTENSIONS).await? > 0)
}

/// Whether [`distribute`] has been run.
pub async fn is_distributed<C: Connection>(connection: &mut C) -> Result<bool, C::Error> {
    if !has_citus(connection).await? {
        return Ok(false);
    }
    Ok(connection.integer(COUNT_DISTRIBUTED_ROOMS_TABLES).await? > 0)
}

/// Moves the tables, with their rows, to the workers. If it is cut short, running it again finishes
/// it.
///
/// `connection` is in no transaction: Citus cannot copy rows and distribute a function in the same
/// one.
pub async fn distribute<C: Connection>(connection: &mut C) -> Result<(), C::Error> {
    for table in REFERENCE_TABLES {
        let call = format!("create_reference_table('{table}')");
        connection.run(&move_table_script(table, &call)).await?;
    }

    for table in distributed_tables() {
        distribute_table(connection, table).await?;
    }
    distribute_append(connection).await
}

pub(crate) async fn distribute_table<C: Connection>(
    connection: &mut C,
    table: &str,
) -> Result<(), C::Error> {
    let beside = if table == FIRST_TABLE {
        "none"
    } else {
        FIRST_TABLE
    };
    let call = format!("create_distributed_table('{table}', 'part', colocate_with => '{beside}')");
    connection.run(&move_table_script(table, &call)).await
}

pub(crate) async fn distribute_append<C: Connection>(connection: &mut C) -> Result<(), C::Error> {
    let in_use = if is_finished(connection).await? {
        &APPEND_NAMES[..1]
    } else {
        &APPEND_NAMES[..]
    };
    for name in in_use {
        // Citus finds a statement's shard from the values of its parameters, which a generic plan
        // does not have.
        let plan = format!("ALTER FUNCTION {name} SET plan_cache_mode = force_custom_plan");
        connection.run(&plan).await?;

        let distribute = format!(
            "SELECT create_distributed_function(
                 CAST(to_regproc('{name}') AS oid), 'sole_part', colocate_with => '{FIRST_TABLE}')"
        );
        connection.run(&distribute).await?;
    }
    Ok(())
}

/// Makes `call`, unless Citus has the table already. It then truncates, because Citus leaves the
/// old rows on the coordinator, where no erasure would reach them.
fn move_table_script(table: &str, call: &str) -> String {
    format!(
        "SELECT {call}
         WHERE NOT EXISTS (
             SELECT FROM pg_dist_partition
             WHERE logicalrelid = to_regclass('{table}') AND (partmethod = 'h' OR repmodel = 't'));
         SELECT truncate_local_data_after_distributing_table('{table}')"
    )
}
