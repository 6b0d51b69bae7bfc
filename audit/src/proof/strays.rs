//! Rows that belong to no partition.

use roomlog_core::Result;
use roomlog_event_store::{Store, StrayRoom};

use super::Problem;
use super::report::PROBLEMS_LISTED;

/// Rooms and records in partitions that the database does not have. A search might find them.
pub(super) async fn strays(store: &Store) -> Result<Vec<Problem>> {
    let strays = store.inspector().strays(PROBLEMS_LISTED).await?;
    let problem = |StrayRoom { name, part }| {
        Problem::new(
            name.as_deref(),
            None,
            format_args!("there are rows in partition {part}, which does not exist"),
        )
    };
    Ok(strays.into_iter().map(problem).collect())
}
