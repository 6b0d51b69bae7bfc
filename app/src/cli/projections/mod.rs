//! `projections …`.

mod query;
mod status;
mod target;
mod work;

use serde_json::json;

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
    /// Keep every read model up to date, and feed the subscriptions
    #[command(after_help = example("projections run --until-idle"))]
    Run {
        /// Exit once they have caught up
        #[arg(long)]
        until_idle: bool,
        #[command(flatten)]
        pace: Pace,
    },
    /// Show each build's lag, workers and parked rooms
    #[command(after_help = example("projections status"))]
    Status,
    /// Print a read model's rows
    Query(query::QueryFlags),
    /// Make a read model's rows again beside the ones in use, and then swap them
    #[command(after_help = example("projections rebuild activity"))]
    Rebuild {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        pace: Pace,
    },
    /// Have parked rooms tried again at once
    #[command(after_help = example("projections retry activity --room friday"))]
    Retry(Target),
    /// Make this binary's version the live one, as for a rollback
    #[command(after_help = example("projections activate activity"))]
    Activate {
        /// The projection's name
        name: String,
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
            Self::Run { until_idle, pace } => work::run(context, pace.into(), until_idle).await?,
            Self::Status => status::run(context).await?,
            Self::Query(flags) => flags.run(context).await?,
            Self::Rebuild { target, pace } => {
                return work::rebuild(context, &target, pace.into()).await;
            }
            Self::Retry(target) => retry(context, &target).await?,
            Self::Activate { name, pace } => {
                return work::activate(context, &name, pace.into()).await;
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

async fn retire(context: &Context, name: &str, version: u32, force: bool) -> anyhow::Result<()> {
    let projections = context.projections(OpenMode::Amend).await?;
    let rows = projections.retire(name, version, force).await?;

    let text = format!("Deleted {}.", count(rows, "row"));
    context.out.result(&json!({ "rows": rows }), text)?;
    Ok(())
}
