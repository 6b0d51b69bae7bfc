//! `snapshots gate`: whether enough rooms are ready for this binary to take over.

use roomlog_event_store::Store;
use roomlog_snapshotter::{self as snapshotter, GateOptions, Releases, Scope, Snapshots};

use super::report::problem_lines;
use super::scope::Readiness;
use crate::cli::context::{Context, OpenMode};
use crate::cli::examples::example;
use crate::cli::exit::Verdict;
use crate::cli::output::{count, number, printable};

#[derive(Debug, clap::Args)]
#[command(after_help = example("snapshots gate --all --min-ready 99"))]
pub(in crate::cli) struct Gate {
    #[command(flatten)]
    readiness: Readiness,
    /// The least share of rooms that must be ready
    #[arg(long, env = "ROOMLOG_MIN_READY", value_name = "PERCENT")]
    #[arg(default_value_t = GateOptions::default().min_ready)]
    #[arg(value_parser = percent)]
    min_ready: f64,
    /// Pass when no room is in scope
    #[arg(long)]
    allow_empty: bool,
    /// Random rooms whose snapshot and tail must equal a full replay
    #[arg(long, default_value_t = GateOptions::default().sample, value_name = "ROOMS")]
    sample: usize,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    match text.trim_end_matches('%').parse() {
        Ok(share) if (0.0..=100.0).contains(&share) => Ok(share),
        _ => Err("it must be from 0 to 100"),
    }
}

impl Gate {
    pub async fn run(self, context: &Context) -> anyhow::Result<Verdict> {
        let snapshots = context.snapshots(OpenMode::Read).await?;
        let options = GateOptions {
            scope: self.readiness.scope.at(snapshots.store().now()),
            max_tail: self.readiness.max_tail,
            min_ready: self.min_ready,
            allow_empty: self.allow_empty,
            sample: self.sample,
        };

        let bar = context.progress("Loading", "rooms", None);
        let gate = snapshotter::gate(&snapshots, &options, &|rooms| bar.inc(rooms)).await?;
        drop(bar);

        if let Err(error) = keep_verdict(context, &snapshots, &options.scope, &gate).await {
            tracing::warn!("the console will not show this verdict: {error}");
        }
        context.out.result(&gate, text(&gate))?;
        Ok(gate.go.into())
    }
}

/// Stores the verdict for the console. It opens the database again for that, since the gate itself
/// must work with a read-only role.
async fn keep_verdict(
    context: &Context,
    snapshots: &Snapshots,
    scope: &Scope,
    gate: &snapshotter::Gate,
) -> roomlog_core::Result<()> {
    let is_migrated = snapshots.store().db().is_migrated();
    if !is_migrated || Releases::of(snapshots).judged_by(scope).await?.is_empty() {
        return Ok(());
    }

    let settings = &context.settings;
    let store = Store::open_with(&settings.db, &settings.store_options()).await?;
    let writing = Snapshots::new(&store, context.cartridges().clone());
    let kept = Releases::of(&writing).note_verdict(scope, gate).await;
    store.close().await;
    kept
}

fn text(gate: &snapshotter::Gate) -> String {
    let decision = if gate.go { "GO" } else { "NO-GO" };
    let mut text = format!(
        "{decision}: of {}, {} ready, {} will replay, {} unloadable; {} compared with replay.",
        count(gate.rooms, "room"),
        number(gate.ready),
        number(gate.will_replay),
        number(gate.unloadable),
        number(gate.sampled),
    );
    for reason in &gate.reasons {
        text += &format!("\n- {}", printable(reason));
    }
    text += &problem_lines(&gate.problems);
    if !gate.slowest_rooms.is_empty() {
        text += &format!("\nThe longest replays: {}.", gate.slowest_rooms.join(", "));
    }

    match gate.one_way.as_deref() {
        None => {
            text += "\nWhether there is a way back is not known: `snapshots compare` finds out."
        }
        Some([]) => {}
        Some(unreadable) => {
            text += "\nONE-WAY: this binary can write what the one in production cannot read:";
            for what in unreadable {
                text += &format!("\n- {}", printable(what));
            }
        }
    }
    text
}
