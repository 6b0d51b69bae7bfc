//! Declaring, carrying out and steering releases.

use std::num::NonZeroU32;

use roomlog_core::Time;
use roomlog_snapshotter::{Release, ReleaseState};

use super::report::release_line;
use super::scope::ScopeFlags;
use super::{status, work};
use crate::cli::context::{Context, OpenMode};
use crate::cli::examples::example;
use crate::cli::flags::Pace;

#[derive(Debug, clap::Subcommand)]
pub(in crate::cli) enum Command {
    /// Declare a release of this binary's snapshot versions
    #[command(after_help = example(
        "snapshots schedule --release v2 --rate 50000 --not-before 2027-01-05T02:00:00Z"
    ))]
    Schedule {
        #[command(flatten)]
        name: Name,
        #[command(flatten)]
        scope: ScopeFlags,
        /// The most that all workers together may fold [default: no limit]
        #[arg(long, value_name = "EVENTS_A_SECOND")]
        rate: Option<NonZeroU32>,
        /// When work may start [default: now]
        #[arg(long, value_name = "TIME")]
        not_before: Option<Time>,
    },
    /// Pre-generate snapshots for the releases that want this binary's versions
    #[command(after_help = example("snapshots work --until-idle"))]
    Work {
        /// Exit once there is nothing to do
        #[arg(long)]
        until_idle: bool,
        #[command(flatten)]
        pace: Pace,
    },
    /// Show a release's progress and time left
    #[command(after_help = example("snapshots status --release v2"))]
    Status {
        /// The release [default: each that is running or paused]
        #[arg(long, value_name = "NAME")]
        release: Option<String>,
    },
    /// Stop work on a release until it is resumed
    #[command(after_help = example("snapshots pause --release v2"))]
    Pause(Name),
    /// Let work on a paused release go on, and try its failed rooms again
    #[command(after_help = example("snapshots resume --release v2"))]
    Resume(Name),
    /// Change a release's rate
    #[command(after_help = example("snapshots throttle --release v2 --rate 10000"))]
    Throttle {
        #[command(flatten)]
        name: Name,
        /// The most that all workers together may fold
        #[arg(
            long,
            value_name = "EVENTS_A_SECOND",
            required_unless_present = "unlimited"
        )]
        rate: Option<NonZeroU32>,
        /// Lift the limit
        #[arg(long, conflicts_with = "rate")]
        unlimited: bool,
    },
    /// End a release; the snapshots that it made stay
    #[command(after_help = example("snapshots cancel --release v2"))]
    Cancel(Name),
}

#[derive(Debug, clap::Args)]
pub(in crate::cli) struct Name {
    /// The release's name
    #[arg(long, value_name = "NAME")]
    release: String,
}

impl Command {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let release = match self {
            Self::Work { until_idle, pace } => {
                return work::run(context, pace.into(), until_idle).await;
            }
            Self::Status { release } => return status::run(context, release.as_deref()).await,
            Self::Schedule {
                name,
                scope,
                rate,
                not_before,
            } => {
                let store = context.store(OpenMode::Write).await?;
                let scope = scope.at(store.now());
                let releases = context.releases(OpenMode::Write).await?;
                releases
                    .schedule(&name.release, &scope, rate, not_before)
                    .await?
            }
            Self::Pause(name) => set_state(context, &name, ReleaseState::Paused).await?,
            Self::Resume(name) => set_state(context, &name, ReleaseState::Running).await?,
            Self::Cancel(name) => set_state(context, &name, ReleaseState::Cancelled).await?,
            Self::Throttle { name, rate, .. } => {
                let releases = context.releases(OpenMode::Amend).await?;
                releases.throttle(&name.release, rate).await?
            }
        };
        context.out.result(&release, release_line(&release))?;
        Ok(())
    }
}

async fn set_state(context: &Context, name: &Name, state: ReleaseState) -> anyhow::Result<Release> {
    let releases = context.releases(OpenMode::Amend).await?;
    Ok(releases.set_state(&name.release, state).await?)
}
