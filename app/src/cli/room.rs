//! `room …`: diagnosing or deleting one room.

use roomlog_audit::deletion::{self, Deleter, Target};
use roomlog_event_store::Deletion;

use super::context::{Context, OpenMode};
use super::deleting::{self, ReceiptFile};
use super::examples::example;
use super::output::count;
use crate::room_data::OWNERS;

#[derive(Debug, clap::Subcommand)]
#[command(after_help = example("room diagnose friday"))]
pub(super) enum Command {
    /// Show a room's latest transitions, loads and failures, with their reasons
    #[command(after_help = example("room diagnose friday"))]
    Diagnose {
        /// The room's name
        room: String,
    },
    /// Delete a room for good, and record that
    Delete(Delete),
}

#[derive(Debug, clap::Args)]
#[command(after_help = example("room delete friday --actor dpo --receipt receipts.jsonl"))]
pub(super) struct Delete {
    /// The room's name
    room: String,
    /// Who is deleting, for the record
    #[arg(long, env = "ROOMLOG_ACTOR")]
    actor: String,
    /// Even if it is in play, or a subscription has not had all of it
    #[arg(long)]
    force: bool,
    /// Only say what it would delete
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    file: ReceiptFile,
}

#[derive(serde::Serialize)]
struct Report {
    #[serde(flatten)]
    deletion: Deletion,
    /// False for a dry run, and if there was nothing left to do.
    deleted: bool,
    only_vacuumed: Vec<&'static str>,
}

impl Command {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        match self {
            Self::Diagnose { room } => diagnose(context, &room).await,
            Self::Delete(delete) => delete.run(context).await,
        }
    }
}

async fn diagnose(context: &Context, room: &str) -> anyhow::Result<()> {
    let store = context.store(OpenMode::Read).await?;

    let head = store.head(room).await?;
    let owner = match &head.owner {
        Some(owner) => format!("the host {owner}"),
        None => "no host".into(),
    };
    context.out.say(format_args!(
        "{room} is at {}, epoch {}, with {owner}.",
        head.at, head.epoch
    ))?;

    let diagnostics = store.diagnostics().of_room(head.room.key).await?;
    context.out.list(diagnostics, "No host has had it.")?;
    Ok(())
}

impl Delete {
    async fn run(self, context: &Context) -> anyhow::Result<()> {
        let mode = OpenMode::amend_if(!self.dry_run);
        let store = context.store(mode).await?;
        let mut deleter = Deleter::new(store, OWNERS, &self.actor, &self.file.receipt).await?;
        let target = deletion::target(store, OWNERS, &self.room, self.force).await?;

        let deletion = match &target {
            Target::Live(head) | Target::Archived(head) => {
                Deletion::of(head, &self.actor, store.now())
            }
            Target::Deleted(recorded) => recorded.deletion.clone(),
        };
        let mut report = Report {
            deletion,
            deleted: false,
            only_vacuumed: Vec::new(),
        };
        let is_done = matches!(&target, Target::Deleted(recorded) if recorded.finished);
        if !self.dry_run && !is_done {
            let bar = context.progress("Deleting", "records", None);
            match &target {
                Target::Live(head) | Target::Archived(head) => {
                    let mut receipts = deleter.delete(std::slice::from_ref(head)).await?;
                    let Some(receipt) = receipts.pop() else {
                        anyhow::bail!("{} is in use, and was not deleted", head.room);
                    };
                    report.deletion = receipt;
                }
                Target::Deleted(recorded) => deleter.resume(std::slice::from_ref(recorded)).await?,
            }
            drop(bar);
            report.only_vacuumed = deleting::finish(context, deleter).await?;
            report.deleted = true;
        }
        Ok(context.out.result(&report, self.text(&target, &report))?)
    }

    fn text(&self, target: &Target, report: &Report) -> String {
        let Deletion {
            room,
            actor,
            time,
            position,
            ..
        } = &report.deletion;
        let records = count(*position, "record");
        let mut text = match target {
            Target::Deleted(recorded) if recorded.finished => {
                return format!("{room} was deleted by {actor} at {time}.");
            }
            Target::Deleted(_) if self.dry_run => {
                format!("Would finish the deletion of {room} that {actor} began at {time}.")
            }
            Target::Deleted(_) => {
                format!("Finished the deletion of {room} that {actor} began at {time}.")
            }
            _ if self.dry_run => format!("Would delete {room}: {records}."),
            _ => format!(
                "Deleted {room}: {records}. The receipt is in {}.",
                self.file.receipt.display()
            ),
        };
        if matches!(target, Target::Archived(_)) {
            text += "\nIt is archived: delete its file too.";
        }
        text + &deleting::out_of_reach(&report.only_vacuumed)
    }
}
