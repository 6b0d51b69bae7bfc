//! `privacy …`.

use roomlog_audit::privacy;

use super::context::{Access, Context};
use super::output::count;

#[derive(Debug, clap::Subcommand)]
pub(super) enum Command {
    /// List a subject's personal texts; `audit events --actor` lists what they did
    Export {
        /// The subject's id, usually an actor's
        #[arg(long)]
        subject: String,
        /// Read this archive in place of the database
        #[arg(long, value_name = "FILE")]
        archive: Option<std::path::PathBuf>,
    },
    /// Delete a subject's personal texts for good
    Erase {
        /// The subject's id, usually an actor's
        #[arg(long)]
        subject: String,
        /// Only say what it would erase, and what it cannot reach
        #[arg(long)]
        dry_run: bool,
        /// Who is erasing, for the record
        #[arg(long, default_value = "operator")]
        actor: String,
    },
}

impl Command {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        match self {
            Self::Export { subject, archive } => {
                context.read_archive(archive.as_deref()).await?;
                context
                    .warn_of_archived_rooms("give each one's file to --archive")
                    .await?;
                let (store, mut listing, mut last) = (
                    context.store(Access::Read).await?,
                    context.out.listing(),
                    None,
                );
                loop {
                    let mut texts = privacy::texts(store, &subject, last.as_ref()).await?;
                    listing.page(&texts)?;
                    let Some(end) = texts.pop() else {
                        return Ok(listing.finish("No personal text of that subject.")?);
                    };
                    last = Some(end);
                }
            }
            Self::Erase {
                subject,
                dry_run,
                actor,
            } => {
                let erasure = match dry_run {
                    true => privacy::preview(context.store(Access::Read).await?, &subject).await?,
                    false => {
                        let store = context.store(Access::Amend).await?;
                        let bar = context.progress("Erasing", "texts", None);
                        privacy::erase(store, &subject, &actor, &|texts| bar.inc(texts)).await?
                    }
                };
                let archives = erasure
                    .archived_rooms
                    .iter()
                    .map(|room| format!("the archive file of {room}; restoring it drops the text"));
                let beyond: String = archives
                    .chain(erasure.out_of_reach.iter().map(ToString::to_string))
                    .map(|it| format!("\n- {it}"))
                    .collect();
                let (texts, rooms) = (
                    count(erasure.texts, "text"),
                    count(erasure.rooms.len() as u64, "room"),
                );
                let text = format!(
                    "{} {texts} in {rooms}. Out of reach:{beyond}",
                    if dry_run { "Would erase" } else { "Erased" }
                );
                Ok(context.out.result(&erasure, text)?)
            }
        }
    }
}
