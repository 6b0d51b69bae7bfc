//! `retention …`: archiving or deleting the rooms that have long been idle.

use std::path::PathBuf;
use std::time::Duration;

use roomlog_audit::deletion::{Deleter, check_can_delete};
use roomlog_audit::retention::{Retained, Retention};
use roomlog_core::{Room, Time};

use super::context::{Context, OpenMode};
use super::deleting::{self, ReceiptFile};
use super::examples::example;
use super::exit::Verdict;
use super::output::{count, printable};
use crate::room_data::OWNERS;

const EXAMPLE: &str = "retention run --idle-for 365d --archive-to archives --dry-run";

#[derive(Debug, clap::Subcommand)]
#[command(after_help = example(EXAMPLE))]
pub(super) enum Command {
    /// Archive or delete the rooms that have been idle for long
    Run(Run),
}

#[derive(Debug, clap::Args)]
#[command(after_help = example(EXAMPLE))]
#[command(group = clap::ArgGroup::new("action").required(true))]
pub(super) struct Run {
    /// Rooms whose last record, and last edit of a document, are older than this
    #[arg(long, value_name = "DURATION", value_parser = idle_time)]
    idle_for: Duration,
    /// Only rooms of this cartridge
    #[arg(long, value_name = "NAME")]
    cartridge: Option<String>,
    /// Archive each to a file in this folder
    #[arg(long, value_name = "DIR", group = "action")]
    archive_to: Option<PathBuf>,
    /// Delete them for good
    #[arg(long, group = "action")]
    delete: bool,
    /// Only say what it would do
    #[arg(long)]
    dry_run: bool,
    /// Who is deleting, for the record
    #[arg(long, env = "ROOMLOG_ACTOR", default_value = "retention")]
    actor: String,
    #[command(flatten)]
    file: ReceiptFile,
}

/// Someone who writes `6m` here may mean months, and would lose all but the last six minutes.
fn idle_time(text: &str) -> Result<Duration, &'static str> {
    let mut units = text.split(|character: char| !character.is_alphabetic());
    if units.any(|unit| unit == "m") {
        return Err("`m` could be minutes or months: write it out, as in 6months");
    }
    humantime::parse_duration(text).map_err(|_| "write a duration, such as 365d or 6months")
}

#[derive(serde::Serialize)]
struct Report {
    dry_run: bool,
    idle_since: Time,
    #[serde(flatten)]
    retained: Retained,
    only_vacuumed: Vec<&'static str>,
}

impl Command {
    pub async fn run(self, context: &Context) -> anyhow::Result<Verdict> {
        let Self::Run(run) = self;
        let report = run.carry_out(context).await?;
        context.out.result(&report, run.text(&report))?;
        Ok((report.retained.failed == 0).into())
    }
}

impl Run {
    async fn carry_out(&self, context: &Context) -> anyhow::Result<Report> {
        if let Some(cartridge) = &self.cartridge {
            context.cartridges().get(cartridge)?;
        }
        let mode = OpenMode::amend_if(!self.dry_run);
        let store = context.store(mode).await?;
        if self.delete {
            check_can_delete(store).await?;
        }
        store.db().give_way_to_play().await;

        let bar = context.progress("Looking at", "rooms", None);
        let retention = Retention {
            store,
            owners: OWNERS,
            idle_since: store.now() - self.idle_for,
            cartridge: self.cartridge.as_deref(),
            progress: &|rooms| bar.inc(rooms),
        };

        let mut only_vacuumed = Vec::new();
        let retained = if self.dry_run {
            retention.preview(self.archive_to.as_deref()).await?
        } else if let Some(folder) = &self.archive_to {
            let projections = context.projections(mode).await?;
            let catch_up =
                async |room: &Room| projections.catch_up(context.cartridges(), room).await;
            retention.archive(folder, catch_up).await?
        } else {
            let mut deleter = Deleter::new(store, OWNERS, &self.actor, &self.file.receipt).await?;
            let retained = retention.delete(&mut deleter).await?;
            bar.finish_and_clear();
            only_vacuumed = deleting::finish(context, deleter).await?;
            retained
        };
        Ok(Report {
            dry_run: self.dry_run,
            idle_since: retention.idle_since,
            retained,
            only_vacuumed,
        })
    }

    fn text(&self, report: &Report) -> String {
        let retained = &report.retained;
        let verb = match (self.dry_run, self.delete) {
            (true, true) => "Would delete",
            (true, false) => "Would archive",
            (false, true) => "Deleted",
            (false, false) => "Archived",
        };
        let mut text = format!(
            "{verb} {} with {}, idle since before {}.",
            count(retained.rooms, "room"),
            count(retained.records, "record"),
            report.idle_since
        );
        for name in &retained.names {
            text += &format!("\n  {}", printable(name));
        }
        if retained.rooms > retained.names.len() as u64 {
            text += "\n  …";
        }

        for (rooms, what) in [
            (retained.resumed, "Left half done by an earlier run:"),
            (retained.in_play, "Left in play:"),
            (retained.failed, "Could not archive"),
        ] {
            if rooms > 0 {
                text += &format!("\n{what} {}.", count(rooms, "room"));
            }
        }
        for reason in &retained.reasons {
            text += &format!("\n  {}", printable(reason));
        }
        if self.delete && !self.dry_run && retained.rooms > 0 {
            text += &format!("\nThe receipts are in {}.", self.file.receipt.display());
            text += &deleting::out_of_reach(&report.only_vacuumed);
        }
        text
    }
}
