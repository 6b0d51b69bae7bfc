//! Spreading the tables over a Citus cluster.

use roomlog_migrations::Connection as _;

use super::database::Db;
use roomlog_core::{Error, Result};

const COUNT_NODES_WITH_SHARDS: &str = "
    SELECT count(DISTINCT groupid)
    FROM pg_dist_shard
    JOIN pg_dist_placement USING (shardid)
    WHERE logicalrelid = to_regclass('roomlog_rooms')";

impl Db {
    /// Whether Citus had the tables when this was opened. A statement that names one partition then
    /// runs on one worker.
    pub fn is_distributed(&self) -> bool {
        self.distributed
    }

    /// Has Citus spread the tables over its workers, and returns how many of them hold shards.
    /// Stores that are open already, this one included, must be opened again.
    pub async fn distribute(&self) -> Result<u64> {
        let mut connection = self.maintenance_writer().await?;
        if !roomlog_migrations::has_citus(&mut connection).await? {
            return Err(Error::invalid(format_args!(
                "{} has no Citus: this needs PostgreSQL, with `CREATE EXTENSION citus` run on \
                 every node",
                self.label
            )));
        }

        roomlog_migrations::distribute(&mut connection).await?;
        let nodes = connection.integer(COUNT_NODES_WITH_SHARDS).await?;
        Ok(nodes as u64)
    }
}
