//! `plan`, `gate`, `verify` and `retire`.

use std::num::NonZeroU32;

use anyhow::Context as _;
use indicatif::HumanBytes;
use roomlog_snapshotter::{GateOptions, PlanOptions, RoomProblem, Scope};

use crate::cli::Verdict;
use crate::cli::context::{Access, Context};
use crate::cli::output::{count, number, printable, seconds};
use crate::cli::settings::ScopeFlags;

#[derive(Debug, clap::Args)]
struct Readiness {
    #[command(flatten)]
    scope: ScopeFlags,
    /// A room is ready if loading it folds at most this many events
    #[arg(long, env = "ROOMLOG_MAX_TAIL", default_value_t = GateOptions::default().max_tail, value_name = "N")]
    max_tail: u64,
}

#[derive(Debug, clap::Args)]
pub(in crate::cli) struct Plan {
    #[command(flatten)]
    readiness: Readiness,
    /// Estimate the lead time at this rate
    #[arg(long, value_name = "EVENTS_A_SECOND")]
    rate: Option<NonZeroU32>,
}

impl Plan {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let scope = self
            .readiness
            .scope
            .at(context.store(Access::Read).await?.now());
        let options = PlanOptions {
            scope,
            max_tail: self.readiness.max_tail,
            rate: self.rate,
        };
        let bar = context.progress("Planning", "rooms", None);
        let plan = roomlog_snapshotter::plan(
            &context.snapshots(Access::Read).await?,
            &options,
            &|rooms| bar.inc(rooms),
        )
        .await?;
        drop(bar);
        let longest: String = plan
            .longest
            .iter()
            .map(|long| format!("\n  {}: {}", long.room, count(long.events, "event")))
            .collect();
        let text = format!(
            "{} in scope: {} ready, {} will replay, {} unloadable.\n\
             {} outside it: {} will replay.\n\
             Pre-generating folds {} into {}: about {} and {}, going by {}.{}{longest}",
            count(plan.rooms, "room"),
            number(plan.ready),
            number(plan.will_replay),
            number(plan.unloadable),
            count(plan.outside_scope, "room"),
            number(plan.will_replay_outside_scope),
            count(plan.events_to_replay, "event"),
            count(plan.snapshots_to_write, "snapshot"),
            HumanBytes(plan.estimated_bytes),
            seconds(plan.estimated_seconds),
            count(plan.sampled_rooms, "sampled room"),
            if longest.is_empty() {
                ""
            } else {
                "\nThe longest replays:"
            },
        );
        Ok(context.out.result(&plan, text)?)
    }
}

#[derive(Debug, clap::Args)]
pub(in crate::cli) struct Gate {
    #[command(flatten)]
    readiness: Readiness,
    /// The least share of rooms that must be ready
    #[arg(long, env = "ROOMLOG_MIN_READY", default_value_t = GateOptions::default().min_ready, value_name = "PERCENT")]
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
    text.trim_end_matches('%')
        .parse()
        .ok()
        .filter(|share| (0.0..=100.0).contains(share))
        .ok_or("it must be from 0 to 100")
}

impl Gate {
    pub async fn run(self, context: &Context) -> anyhow::Result<Verdict> {
        let Self {
            readiness: Readiness { scope, max_tail },
            min_ready,
            allow_empty,
            sample,
        } = self;
        let scope = scope.at(context.store(Access::Read).await?.now());
        let options = GateOptions {
            scope,
            max_tail,
            min_ready,
            allow_empty,
            sample,
        };
        let bar = context.progress("Loading", "rooms", None);
        let gate = roomlog_snapshotter::gate(
            &context.snapshots(Access::Read).await?,
            &options,
            &|rooms| bar.inc(rooms),
        )
        .await?;
        drop(bar);
        let reasons: String = gate
            .reasons
            .iter()
            .map(|reason| format!("\n- {}", printable(reason)))
            .collect();
        let text = format!(
            "{}: of {}, {} ready, {} will replay, {} unloadable; {} compared with replay.{reasons}{}",
            if gate.go { "GO" } else { "NO-GO" },
            count(gate.rooms, "room"),
            number(gate.ready),
            number(gate.will_replay),
            number(gate.unloadable),
            number(gate.sampled),
            problem_lines(&gate.problems),
        );
        context.out.result(&gate, text)?;
        Ok(gate.go.into())
    }
}

#[derive(Debug, clap::Args)]
pub(in crate::cli) struct Verify {
    /// Only rooms of this cartridge
    #[arg(long, value_name = "NAME")]
    cartridge: Option<String>,
    /// Delete the bad snapshots
    #[arg(long)]
    repair: bool,
}

impl Verify {
    pub async fn run(self, context: &Context) -> anyhow::Result<Verdict> {
        let snapshots = context
            .snapshots(if self.repair {
                Access::Amend
            } else {
                Access::Read
            })
            .await?;
        let (scope, bar) = (
            Scope {
                active_since: None,
                cartridge: self.cartridge,
            },
            context.progress("Replaying", "events", None),
        );
        let found =
            roomlog_snapshotter::verify(&snapshots, &scope, self.repair, &|events| bar.inc(events))
                .await?;
        drop(bar);
        let text = format!(
            "Compared {} with replay: {} bad, {} deleted; {} could not be loaded.{}",
            count(found.snapshots, "snapshot"),
            number(found.bad),
            number(found.deleted),
            count(found.unloadable, "room"),
            problem_lines(&found.problems),
        );
        context.out.result(&found, text)?;
        Ok(found.intact.into())
    }
}

#[derive(Debug, clap::Args)]
pub(in crate::cli) struct Retire {
    /// The cartridge
    #[arg(long, value_name = "NAME")]
    cartridge: String,
    /// Its snapshot schema version
    #[arg(long, value_name = "N")]
    version: u32,
    /// Only show what it would free
    #[arg(long)]
    dry_run: bool,
    /// Even if this binary or an open release uses that version, or this binary lacks the cartridge
    #[arg(long)]
    force: bool,
}

impl Retire {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let Self {
            cartridge,
            version,
            dry_run,
            force,
        } = self;
        let snapshots = context
            .snapshots(if dry_run { Access::Read } else { Access::Amend })
            .await?;
        if !force && !dry_run {
            roomlog_snapshotter::check_retirable(&snapshots, &cartridge, version)
                .await
                .context("not retiring it without --force")?;
        }
        let retired =
            roomlog_snapshotter::retire(&snapshots, &cartridge, version, !dry_run).await?;
        let verb = if dry_run { "Would free" } else { "Freed" };
        let text = format!(
            "{verb} {} in {}.",
            HumanBytes(retired.bytes),
            count(retired.snapshots, "snapshot")
        );
        Ok(context.out.result(&retired, text)?)
    }
}

pub(super) fn problem_lines(problems: &[RoomProblem]) -> String {
    problems
        .iter()
        .map(|RoomProblem { room, place, cause }| {
            format!("\n  {room} at {place}: {}", printable(cause))
        })
        .collect()
}
