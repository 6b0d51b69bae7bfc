//! `snapshots plan`: what pre-generating snapshots for this binary would cost.

use std::num::NonZeroU32;

use indicatif::HumanBytes;
use roomlog_snapshotter::{self as snapshotter, PlanOptions};

use super::scope::Readiness;
use crate::cli::context::{Context, OpenMode};
use crate::cli::examples::example;
use crate::cli::output::{count, number, seconds};

#[derive(Debug, clap::Args)]
#[command(after_help = example("snapshots plan --active-within 7d --rate 50000"))]
pub(in crate::cli) struct Plan {
    #[command(flatten)]
    readiness: Readiness,
    /// Estimate the lead time at this rate
    #[arg(long, value_name = "EVENTS_A_SECOND")]
    rate: Option<NonZeroU32>,
}

impl Plan {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let snapshots = context.snapshots(OpenMode::Read).await?;
        let options = PlanOptions {
            scope: self.readiness.scope.at(snapshots.store().now()),
            max_tail: self.readiness.max_tail,
            rate: self.rate,
        };

        let bar = context.progress("Planning", "rooms", None);
        let plan = snapshotter::plan(&snapshots, &options, &|rooms| bar.inc(rooms)).await?;
        drop(bar);

        context.out.result(&plan, text(&plan))?;
        Ok(())
    }
}

fn text(plan: &snapshotter::Plan) -> String {
    let mut lines = vec![
        format!(
            "{} in scope: {} ready, {} will replay, {} unloadable.",
            count(plan.rooms, "room"),
            number(plan.ready),
            number(plan.will_replay),
            number(plan.unloadable),
        ),
        format!(
            "{} outside it: {} will replay.",
            count(plan.outside_scope, "room"),
            number(plan.will_replay_outside_scope),
        ),
        format!(
            "Pre-generating folds {} into {}: about {} and {}, going by {}.",
            count(plan.events_to_replay, "event"),
            count(plan.snapshots_to_write, "snapshot"),
            HumanBytes(plan.estimated_bytes),
            seconds(plan.estimated_seconds),
            count(plan.sampled_rooms, "sampled room"),
        ),
    ];

    if !plan.longest.is_empty() {
        lines.push("The longest replays:".into());
    }
    for replay in &plan.longest {
        let events = count(replay.events, "event");
        lines.push(format!("  {}: {events}", replay.room));
    }
    lines.join("\n")
}
