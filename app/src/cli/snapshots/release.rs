//! Declaring, carrying out and steering releases.

use std::num::NonZeroU32;

use roomlog_core::Time;
use roomlog_event_store::WorkerOptions;
use roomlog_snapshotter::{Pregenerator, Release, ReleaseState, ReleaseStatus};

use super::inspect::problem_lines;
use crate::cli::context::{Access, Context};
use crate::cli::output::{count, number, seconds};
use crate::cli::settings::{Pace, ScopeFlags};

#[derive(Debug, clap::Subcommand)]
pub(in crate::cli) enum Command {
    /// Declare a release of this binary's snapshot versions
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
    Work {
        /// Exit once there is nothing to do
        #[arg(long)]
        until_idle: bool,
        #[command(flatten)]
        pace: Pace,
    },
    /// Show a release's progress and time left
    Status {
        /// The release [default: each that is running or paused]
        #[arg(long, value_name = "NAME")]
        release: Option<String>,
    },
    /// Stop work on a release until it is resumed
    Pause(Name),
    /// Let work on a paused release go on, and try its failed rooms again
    Resume(Name),
    /// Change a release's rate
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
        let snapshots = || context.snapshots(Access::Amend);
        let release = match self {
            Self::Work { until_idle, pace } => {
                return work_and_report(context, pace.into(), until_idle).await;
            }
            Self::Status { release } => return status(context, release).await,
            Self::Schedule {
                name,
                scope,
                rate,
                not_before,
            } => {
                let scope = scope.at(context.store(Access::Write).await?.now());
                roomlog_snapshotter::Releases::of(&context.snapshots(Access::Write).await?)
                    .schedule(&name.release, &scope, rate, not_before)
                    .await?
            }
            Self::Pause(name) => {
                roomlog_snapshotter::Releases::of(&snapshots().await?)
                    .set_state(&name.release, ReleaseState::Paused)
                    .await?
            }
            Self::Resume(name) => {
                roomlog_snapshotter::Releases::of(&snapshots().await?)
                    .set_state(&name.release, ReleaseState::Running)
                    .await?
            }
            Self::Cancel(name) => {
                roomlog_snapshotter::Releases::of(&snapshots().await?)
                    .set_state(&name.release, ReleaseState::Cancelled)
                    .await?
            }
            Self::Throttle { name, rate, .. } => {
                roomlog_snapshotter::Releases::of(&snapshots().await?)
                    .throttle(&name.release, rate)
                    .await?
            }
        };
        Ok(context.out.result(&release, describe(&release))?)
    }
}

fn describe(release: &Release) -> String {
    let targets: Vec<_> = release
        .targets
        .iter()
        .map(|(name, target)| format!("{name} version {}", target.version))
        .collect();
    let scope = release.active_since.map_or("all rooms".into(), |since| {
        format!("rooms active since {since}")
    });
    let rate = release.rate.map_or("no rate limit".into(), |rate| {
        format!("{} a second", count(rate.get().into(), "event"))
    });
    let (name, state, start) = (&release.name, release.state.name(), release.not_before);
    format!(
        "Release {name} is {state}: {}; {scope}; from {start}; {rate}.",
        targets.join(", ")
    )
}

/// Returns the number of snapshots written and of events folded.
pub(in crate::cli) async fn work(
    context: &Context,
    options: WorkerOptions,
    until_idle: bool,
) -> anyhow::Result<(u64, u64)> {
    let left = open_releases(context, Access::Write)
        .await?
        .iter()
        .map(|status| status.total.events_left)
        .sum();
    let bar = context.progress("Pre-generating", "events", until_idle.then_some(left));
    let mut worker = Pregenerator::new(&context.snapshots(Access::Write).await?, options);
    let events = context
        .work(std::slice::from_mut(&mut worker), options, until_idle, &bar)
        .await?;
    Ok((worker.written(), events))
}

async fn work_and_report(
    context: &Context,
    options: WorkerOptions,
    until_idle: bool,
) -> anyhow::Result<()> {
    let (snapshots, events) = work(context, options, until_idle).await?;
    let mut open = open_releases(context, Access::Write).await?;
    open.retain(|status| status.release.suits(&context.parts.cartridges));
    let (failed, pending) = open.iter().fold((0, 0), |sum, status| {
        (sum.0 + status.total.failed, sum.1 + status.total.pending)
    });
    let left = match open.is_empty() {
        true => "No open release wants this binary's snapshots.".to_owned(),
        false => {
            let releases: String = open
                .iter()
                .map(|status| format!("\n{}", describe(&status.release)))
                .collect();
            format!(
                "{} pending, {} failed.{releases}",
                count(pending, "room"),
                number(failed)
            )
        }
    };
    let text = format!(
        "Wrote {} from {}. {left}",
        count(snapshots, "snapshot"),
        count(events, "event")
    );
    let report = serde_json::json!({ "snapshots": snapshots, "events": events, "pending": pending, "failed": failed });
    Ok(context.out.result(&report, text)?)
}

async fn open_releases(context: &Context, access: Access) -> anyhow::Result<Vec<ReleaseStatus>> {
    let (snapshots, mut open) = (context.snapshots(access).await?, Vec::new());
    for release in roomlog_snapshotter::Releases::of(&snapshots).all().await? {
        if release.state.is_open() {
            open.push(
                roomlog_snapshotter::Releases::of(&snapshots)
                    .status(&release.name)
                    .await?,
            );
        }
    }
    Ok(open)
}

async fn status(context: &Context, release: Option<String>) -> anyhow::Result<()> {
    let all = match release {
        Some(name) => vec![
            roomlog_snapshotter::Releases::of(&context.snapshots(Access::Read).await?)
                .status(&name)
                .await?,
        ],
        None => open_releases(context, Access::Read).await?,
    };
    if all.is_empty() {
        context.out.say("No release is running or paused.")?;
    }
    for status in &all {
        let (total, workers) = (status.total, count(status.workers as u64, "worker"));
        let (done, rooms, pending, failed) = (
            number(total.done),
            count(total.rooms, "room"),
            number(total.pending),
            number(total.failed),
        );
        let left = status
            .seconds_left
            .map_or("an unknown time".into(), seconds);
        let text = format!(
            "{}\n  {done} of {rooms} done, {pending} pending, {failed} failed\n  {} and {left} left, with {workers}{}",
            describe(&status.release),
            count(total.events_left, "event"),
            problem_lines(&status.failures),
        );
        context.out.result(status, text)?;
    }
    Ok(())
}
