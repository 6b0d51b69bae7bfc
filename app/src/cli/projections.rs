//! `projections …`.

use std::time::Duration;

use anyhow::Context as _;
use roomlog_core::At;
use roomlog_event_store::WorkerOptions;
use roomlog_projections::{BuildState, Projections, Projector, Query, Status};
use serde_json::json;

use super::Verdict;
use super::context::{Access, Context};
use super::output::{count, printable};
use super::settings::Pace;
use crate::fields::FlatRow;

/// Rows that `query` reads at once.
const PAGE: usize = 2000;

#[derive(Debug, clap::Subcommand)]
pub(super) enum Command {
    /// Keep every read model up to date, and feed the subscriptions
    Run {
        /// Exit once they have caught up
        #[arg(long)]
        until_idle: bool,
        #[command(flatten)]
        pace: Pace,
    },
    /// Show each build's lag, workers and parked rooms
    Status,
    /// Print a read model's rows
    Query(QueryFlags),
    /// Make a read model's rows again beside the ones in use, and then swap them
    Rebuild {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        pace: Pace,
    },
    /// Have parked rooms tried again at once
    Retry(Target),
    /// Make this binary's version the live one, as for a rollback
    Activate {
        /// The projection's name
        name: String,
        #[command(flatten)]
        pace: Pace,
    },
    /// Delete the rows of a version that no binary needs any more
    Retire {
        /// The projection's name
        name: String,
        /// The version
        #[arg(long, value_name = "N")]
        version: u32,
        /// Even if it is live, or this binary's own
        #[arg(long)]
        force: bool,
    },
}

#[derive(Debug, clap::Args)]
pub(super) struct Target {
    /// The projection's name
    name: String,
    /// Only this room
    #[arg(long)]
    room: Option<String>,
}

#[derive(Debug, clap::Args)]
pub(super) struct QueryFlags {
    #[command(flatten)]
    target: Target,
    /// Only rows with this key
    #[arg(long)]
    key: Option<String>,
    /// Order by this declared index [default: by room and key]
    #[arg(long, value_name = "FIELD")]
    index: Option<String>,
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
    /// At most this many [default: all]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Go on from where an earlier --limit stopped, as it logged
    #[arg(long, value_name = "NEXT")]
    after: Option<String>,
    /// First wait until the room's rows reflect this position
    #[arg(long, value_name = "B@S", requires = "room")]
    at: Option<At>,
    /// For how long
    #[arg(long, default_value = "5s", value_parser = super::settings::interval, value_name = "DURATION")]
    wait: Duration,
}

impl Command {
    pub async fn run(self, context: &Context) -> anyhow::Result<Verdict> {
        match self {
            Self::Run { until_idle, pace } => {
                let projections = context.projections(Access::Write).await?;
                let records = run(context, &projections, pace.into(), until_idle).await?;
                let parked: u64 = projections
                    .status()
                    .await?
                    .iter()
                    .map(|status| status.parked)
                    .sum();
                let text = format!(
                    "Projected {}; {} parked.",
                    count(records, "record"),
                    count(parked, "room")
                );
                context
                    .out
                    .result(&json!({ "records": records, "parked": parked }), text)?;
            }
            Self::Status => status(context).await?,
            Self::Query(flags) => flags.run(context).await?,
            Self::Rebuild {
                target: Target { name, room },
                pace,
            } => {
                let projections = context.projections(Access::Write).await?.only(&name)?;
                match &room {
                    Some(room) => projections.rebuild_room(&name, room).await?,
                    None => projections.rebuild(&name).await?,
                }
                let done = |own: &[Status]| match &room {
                    Some(room) => own
                        .iter()
                        .flat_map(|status| &status.parked_rooms)
                        .all(|parked| parked.room != *room),
                    None => own
                        .iter()
                        .all(|status| status.state != BuildState::Building),
                };
                return finish(context, &projections, pace.into(), done).await;
            }
            Self::Activate { name, pace } => {
                let projections = context.projections(Access::Amend).await?.only(&name)?;
                projections.activate(&name).await?;
                return finish(context, &projections, pace.into(), |own| {
                    own.iter().any(|status| status.state == BuildState::Live)
                })
                .await;
            }
            Self::Retry(Target { name, room }) => {
                let rooms = context
                    .projections(Access::Amend)
                    .await?
                    .retry(&name, room.as_deref())
                    .await?;
                context.out.result(
                    &json!({ "rooms": rooms }),
                    format_args!("Workers will try {} again at once.", count(rooms, "room")),
                )?;
            }
            Self::Retire {
                name,
                version,
                force,
            } => {
                let rows = context
                    .projections(Access::Amend)
                    .await?
                    .retire(&name, version, force)
                    .await?;
                context.out.result(
                    &json!({ "rows": rows }),
                    format_args!("Deleted {}.", count(rows, "row")),
                )?;
            }
        }
        Ok(Verdict::Yes)
    }
}

/// Returns the number of records projected.
pub(super) async fn run(
    context: &Context,
    projections: &Projections,
    options: WorkerOptions,
    until_idle: bool,
) -> anyhow::Result<u64> {
    let lag = projections
        .status()
        .await?
        .iter()
        .filter(|status| projections.has(status))
        .map(|status| status.lag)
        .sum();
    let bar = context.progress("Projecting", "records", until_idle.then_some(lag));
    let mut workers: Vec<_> = projections
        .lanes()
        .iter()
        .map(|lane| Projector::new(lane, &context.parts.cartridges, options))
        .collect();
    context.work(&mut workers, options, until_idle, &bar).await
}

/// Works until idle, and says no unless this binary's builds are then `done`.
async fn finish(
    context: &Context,
    projections: &Projections,
    options: WorkerOptions,
    done: impl Fn(&[Status]) -> bool,
) -> anyhow::Result<Verdict> {
    let records = run(context, projections, options, true).await?;
    let mut own = projections.status().await?;
    own.retain(|status| projections.has(status));
    let (done, parked) = (done(&own), own.last().map_or(0, |status| status.parked));
    let text = match done {
        true => format!("Done, after {}.", count(records, "record")),
        false => format!(
            "Not done: it parks {}.{}",
            count(parked, "room"),
            parked_lines(&own)
        ),
    };
    context.out.result(
        &json!({ "done": done, "records": records, "parked": parked }),
        text,
    )?;
    Ok(done.into())
}

async fn status(context: &Context) -> anyhow::Result<()> {
    #[derive(serde::Serialize)]
    struct Brief<'a> {
        name: &'a str,
        version: u32,
        state: BuildState,
        lag: u64,
        seconds: u64,
        parked: u64,
        holders: String,
    }
    let all = context.projections(Access::Read).await?.status().await?;
    if context.out.json {
        return Ok(context.out.list(all, "")?);
    }
    let brief = all.iter().map(
        |Status {
             name,
             version,
             state,
             lag,
             lag_seconds,
             parked,
             holders,
             ..
         }| {
            let holders = holders
                .iter()
                .map(|(worker, partitions)| format!("{worker} ({partitions})"))
                .collect::<Vec<_>>()
                .join(", ");
            Brief {
                name,
                version: *version,
                state: *state,
                lag: *lag,
                seconds: *lag_seconds as u64,
                parked: *parked,
                holders,
            }
        },
    );
    context.out.list(brief, "No projections.")?;
    Ok(Some(parked_lines(&all))
        .filter(|lines| !lines.is_empty())
        .map_or(Ok(()), |lines| context.out.say(lines))?)
}

fn parked_lines(all: &[Status]) -> String {
    let lines = all.iter().flat_map(|Status { name, version, parked_rooms, .. }| {
        parked_rooms.iter().map(move |it| {
            let (cause, wait) = (printable(&it.cause), super::output::seconds(it.retry_in_seconds));
            format!("\n{name} version {version} has parked {} at {}, until {wait} from now: {cause}", it.room, it.place)
        })
    });
    lines.collect()
}

impl QueryFlags {
    async fn run(self, context: &Context) -> anyhow::Result<()> {
        let Self {
            target: Target { name, room },
            key,
            index,
            equals,
            from,
            to,
            descending,
            limit,
            after,
            at,
            wait,
        } = self;
        let projections = context.projections(Access::Read).await?;
        if let (Some(at), Some(room)) = (at, &room) {
            projections.wait_for(&name, room, at, wait).await?;
        }
        let mut query = Query {
            room,
            key,
            index,
            equals,
            from,
            to,
            descending: Some(descending),
            limit: None,
            after,
        };
        let (mut left, mut listing) = (limit.unwrap_or(usize::MAX), context.out.listing());
        loop {
            query.limit = Some(left.min(PAGE));
            let found = projections.query(&name, &query).await?;
            (left, query.after) = (left - found.rows.len(), found.next);
            listing.page(
                found
                    .rows
                    .into_iter()
                    .map(FlatRow::try_from)
                    .collect::<Result<Vec<_>, _>>()
                    .context("a stored row is damaged")?,
            )?;
            match &query.after {
                Some(next) if left == 0 => {
                    tracing::info!("there are more rows: go on with --after {next}")
                }
                Some(_) => continue,
                None => {}
            }
            return Ok(listing.finish(
                "No rows. `projections status` shows whether the read model has caught up.",
            )?);
        }
    }
}
