//! `projections …`.

use roomlog_projections::{Projector, Query, StoredRow};

use super::context::{Access, Context};
use super::output::{Fields, count};
use super::settings::Pace;

/// Rows that `query` reads at once.
const PAGE: usize = 2000;

#[derive(Debug, clap::Subcommand)]
pub(super) enum Command {
    /// Keep every read model up to date
    Run {
        /// Exit once they have caught up
        #[arg(long)]
        until_idle: bool,
        #[command(flatten)]
        pace: Pace,
    },
    /// Show how far behind each read model is
    Status,
    /// Print a read model's rows
    Query {
        /// The projection's name
        name: String,
        /// Only this room's rows
        #[arg(long)]
        room: Option<String>,
    },
}

#[derive(serde::Serialize)]
struct Listed<'a> {
    room: &'a str,
    key: &'a str,
    #[serde(flatten)]
    fields: Fields,
}

impl Command {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        match self {
            Self::Run { until_idle, pace } => {
                let records = run(context, pace.into(), until_idle).await?;
                let status = context.projections(Access::Write).await?.status().await?;
                let parked: u64 = status.iter().map(|status| status.parked).sum();
                let text = format!("Projected {}; {} parked.", count(records, "record"), count(parked, "room"));
                context.out.result(&serde_json::json!({ "records": records, "parked": parked }), text)?;
            }
            Self::Status => {
                context.out.list(context.projections(Access::Read).await?.status().await?, "No projections.")?
            }
            Self::Query { name, room } => query(context, &name, room).await?,
        }
        Ok(())
    }
}

/// Returns the number of records projected.
pub(super) async fn run(
    context: &Context,
    options: roomlog_event_store::WorkerOptions,
    until_idle: bool,
) -> anyhow::Result<u64> {
    let projections = context.projections(Access::Write).await?;
    let lag = projections.status().await?.iter().map(|status| status.lag).sum();
    let bar = context.progress("Projecting", "records", until_idle.then_some(lag));
    context.work(&mut Projector::new(&projections, options), options, until_idle, &bar).await
}

async fn query(context: &Context, name: &str, room: Option<String>) -> anyhow::Result<()> {
    let projections = context.projections(Access::Read).await?;
    let (mut query, mut listing) = (Query { room, after: None, limit: PAGE }, context.out.listing());
    loop {
        let mut rows = projections.query(name, &query).await?;
        let listed = rows
            .iter()
            .map(|StoredRow { room, key, data }| Ok(Listed { room, key, fields: serde_json::from_str(data)? }));
        listing.page(listed.collect::<serde_json::Result<Vec<_>>>()?)?;
        match rows.pop() {
            Some(last) => query.after = Some((last.room, last.key)),
            None => {
                return Ok(listing.finish("No rows. `projections status` shows whether the read model has caught up.")?);
            }
        }
    }
}
