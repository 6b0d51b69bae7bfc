//! `snapshots …`.

use std::num::NonZeroU32;

use roomlog_event_store::{Time, WorkerOptions};
use roomlog_snapshotter::Pregenerator;

use super::context::{Access, Context};
use super::output::count;
use super::settings::{Pace, ScopeFlags};

#[derive(Debug, clap::Subcommand)]
pub(super) enum Command {
    /// Declare a release of this binary's snapshot versions
    Schedule {
        /// A name for the release; scheduling it again replaces it
        #[arg(long, value_name = "NAME")]
        release: String,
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
    Work {
        /// Exit once there is nothing to do
        #[arg(long)]
        until_idle: bool,
        #[command(flatten)]
        pace: Pace,
    },
}

impl Command {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        match self {
            Self::Schedule { release, scope, rate, not_before } => {
                let snapshots = context.snapshots(Access::Write).await?;
                let release = snapshots.schedule(&release, &scope.into(), rate, not_before).await?;
                let text =
                    format!("Scheduled {}. `snapshots work` carries it out from {}.", release.name, release.not_before);
                context.out.result(&release, text)?;
            }
            Self::Work { until_idle, pace } => {
                let (snapshots, events) = work(context, pace.into(), until_idle).await?;
                let text = format!("Wrote {} from {}.", count(snapshots, "snapshot"), count(events, "event"));
                context.out.result(&serde_json::json!({ "snapshots": snapshots, "events": events }), text)?;
            }
        }
        Ok(())
    }
}

/// Returns the number of snapshots written and of events folded.
pub(super) async fn work(context: &Context, options: WorkerOptions, until_idle: bool) -> anyhow::Result<(u64, u64)> {
    let mut worker = Pregenerator::new(&context.snapshots(Access::Write).await?, options);
    let events =
        context.work(&mut worker, options, until_idle, &context.progress("Pre-generating", "events", None)).await?;
    Ok((worker.written(), events))
}
