//! `projections …`: building, reading and managing read models and subscriptions.

mod archives;
mod query;
mod rank;
mod status;
mod target;
mod work;

use serde_json::json;

use self::archives::Archives;
pub(super) use self::status::feed_holder_lines;
use self::target::Target;
pub(super) use self::work::project;
use super::context::{Context, OpenMode};
use super::examples::example;
use super::exit::Verdict;
use super::flags::Pace;
use super::output::count;

#[derive(Debug, clap::Subcommand)]
#[command(after_help = example("projections status"))]
pub(super) enum Command {
    /// Keep every read model up to date
    Run(work::Run),
    /// Show each build's lag, workers and parked rooms
    #[command(after_help = example("projections status"))]
    Status,
    /// Print a read model's rows
    Query(query::QueryFlags),
    /// Print a row's rank in a read model across rooms
    Rank(rank::Rank),
    /// Make a read model's rows again beside the ones in use, and then swap them
    #[command(after_help = example("projections rebuild activity"))]
    Rebuild {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        archives: Archives,
        #[command(flatten)]
        pace: Pace,
    },
    /// Have parked rooms tried again at once
    #[command(after_help = example("projections retry activity --room friday"))]
    Retry(Target),
    /// Have a subscription pass over the record that it has parked a room at
    #[command(after_help = example("projections skip webhook --room friday"))]
    Skip {
        /// The subscription's name
        name: String,
        /// The room
        #[arg(long)]
        room: String,
    },
    /// Make this binary's version the live one, as for a rollback
    #[command(after_help = example("projections activate activity"))]
    Activate {
        /// The projection's name
        name: String,
        #[command(flatten)]
        archives: Archives,
        /// Even if it lacks archived rooms that the live one counts
        #[arg(long)]
        without_archived: bool,
        #[command(flatten)]
        pace: Pace,
    },
    /// Delete the rows of a version that no binary needs any more
    #[command(after_help = example("projections retire activity --version 1"))]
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

impl Command {
    pub async fn run(self, context: &Context) -> anyhow::Result<Verdict> {
        match self {
            Self::Run(run) => run.run(context).await?,
            Self::Status => status::run(context).await?,
            Self::Query(flags) => flags.run(context).await?,
            Self::Rank(rank) => return rank.run(context).await,
            Self::Rebuild {
                target,
                archives,
                pace,
            } => {
                return work::rebuild(context, &target, &archives, pace.into()).await;
            }
            Self::Retry(target) => retry(context, &target).await?,
            Self::Skip { name, room } => skip(context, &name, &room).await?,
            Self::Activate {
                name,
                archives,
                without_archived,
                pace,
            } => {
                return work::activate(context, &name, &archives, without_archived, pace.into())
                    .await;
            }
            Self::Retire {
                name,
                version,
                force,
            } => retire(context, &name, version, force).await?,
        }
        Ok(Verdict::Yes)
    }
}

async fn retry(context: &Context, Target { name, room }: &Target) -> anyhow::Result<()> {
    let projections = context.projections(OpenMode::Amend).await?;
    let rooms = projections.retry(name, room.as_deref()).await?;

    let text = format!("Workers will try {} again at once.", count(rooms, "room"));
    context.out.result(&json!({ "rooms": rooms }), text)?;
    Ok(())
}

async fn skip(context: &Context, name: &str, room: &str) -> anyhow::Result<()> {
    let projections = context.projections(OpenMode::Amend).await?;
    let position = projections.skip(name, room).await?;

    let text = format!("{name} will not get record {position} of {room}, and goes on after it.");
    context.out.result(&json!({ "position": position }), text)?;
    Ok(())
}

async fn retire(context: &Context, name: &str, version: u32, force: bool) -> anyhow::Result<()> {
    let projections = context.projections(OpenMode::Amend).await?;
    let rows = projections.retire(name, version, force).await?;

    let deleted = count(rows, "row");
    let text = format!("Retired version {version} of {name}, and deleted its {deleted}.");
    context.out.result(&json!({ "rows": rows }), text)?;
    Ok(())
}
