//! `projections query`: printing a read model's rows.

use std::time::Duration;

use anyhow::Context as _;
use roomlog_core::Position;
use roomlog_projections::Query;

use super::target::Target;
use crate::cli::context::{Context, OpenMode};
use crate::cli::examples::example;
use crate::cli::flags::interval;
use crate::json_object::FlatRow;

/// Rows that are read at once.
const PAGE: usize = 2000;

#[derive(Debug, clap::Args)]
#[command(after_help = example("projections query activity --room friday"))]
pub(in crate::cli) struct QueryFlags {
    #[command(flatten)]
    target: Target,
    /// Only rows with this key
    #[arg(long)]
    key: Option<String>,
    /// Order by this declared index [default: by room and key]
    #[arg(long, value_name = "FIELD")]
    index: Option<String>,
    /// For an index of two fields: the value of the first
    #[arg(long, value_name = "VALUE", allow_negative_numbers = true)]
    within: Option<String>,
    /// Only rows whose indexed value, or else key, is this
    #[arg(long, value_name = "VALUE", allow_negative_numbers = true)]
    equals: Option<String>,
    /// Only rows where it is at least this
    #[arg(long, value_name = "VALUE", allow_negative_numbers = true)]
    from: Option<String>,
    /// Only rows where it is at most this
    #[arg(long, value_name = "VALUE", allow_negative_numbers = true)]
    to: Option<String>,
    /// Highest first
    #[arg(long)]
    descending: bool,
    /// With the rows of archived rooms too
    #[arg(long)]
    archived: bool,
    /// At most this many [default: all]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Go on from where an earlier --limit stopped, as it logged
    #[arg(long, value_name = "NEXT")]
    after: Option<String>,
    /// First wait until the rows reflect this position of the room, or a player's token
    #[arg(long, value_name = "B@S", requires = "room")]
    at: Option<Position>,
    /// For how long
    #[arg(long, default_value = "5s", value_parser = interval, value_name = "DURATION")]
    wait: Duration,
}

impl QueryFlags {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let Target { name, mut room } = self.target;
        let projections = context.projections(OpenMode::Read).await?;
        if let Some(at) = self.at
            && let Some(written_to) = &room
        {
            let at = projections.open_position(written_to, &at).await?;
            projections
                .wait_for(&name, written_to, at, self.wait)
                .await?;
            // Rows across rooms have no room to filter by: `--room` said only what to wait for.
            if projections.is_across_rooms(&name) {
                room = None;
            }
        }

        let mut query = Query {
            room,
            key: self.key,
            index: self.index,
            within: self.within,
            equals: self.equals,
            from: self.from,
            to: self.to,
            descending: Some(self.descending),
            archived: Some(self.archived),
            limit: None,
            after: self.after,
        };
        let mut left = self.limit.unwrap_or(usize::MAX);
        let mut listing = context.out.listing();
        loop {
            query.limit = Some(left.min(PAGE));
            let found = projections.query(&name, &query).await?;
            left -= found.rows.len();

            let mut rows = Vec::new();
            for row in found.rows {
                rows.push(FlatRow::try_from(row).context("a stored row is damaged")?);
            }
            listing.page(rows)?;

            let Some(next) = found.next else { break };
            if left == 0 {
                tracing::info!("there are more rows: go on with --after {next}");
                break;
            }
            query.after = Some(next);
        }

        listing
            .finish("No rows. `projections status` shows whether the read model has caught up.")?;
        Ok(())
    }
}
