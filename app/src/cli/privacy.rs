//! `privacy …`: listing or erasing one person's texts.

use std::path::{Path, PathBuf};

use roomlog_audit::{archive, privacy, proof};
use roomlog_event_store::DocumentName;

use super::context::{Context, OpenMode};
use super::examples::example;
use super::output::count;

#[derive(Debug, clap::Subcommand)]
#[command(after_help = example("privacy export --subject ann"))]
pub(super) enum Command {
    /// List a subject's personal texts; `audit events --actor` lists what they did
    #[command(after_help = example("privacy export --subject ann"))]
    Export {
        /// The subject's id, usually an actor's
        #[arg(long)]
        subject: String,
        /// Read this archive in place of the database
        #[arg(long, value_name = "FILE")]
        archive: Option<PathBuf>,
    },
    /// Delete a subject's personal texts for good
    #[command(after_help = example("privacy erase --subject ann --dry-run"))]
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
        /// Erase them from the archives in this folder too
        #[arg(long = "archives", value_name = "DIR")]
        folders: Vec<PathBuf>,
    },
}

impl Command {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        match self {
            Self::Export { subject, archive } => {
                export(context, &subject, archive.as_deref()).await
            }
            Self::Erase {
                subject,
                dry_run,
                actor,
                folders,
            } => erase(context, &subject, &actor, &folders, dry_run).await,
        }
    }
}

async fn export(context: &Context, subject: &str, archive: Option<&Path>) -> anyhow::Result<()> {
    context.read_archive(archive).await?;
    context
        .warn_of_archived_rooms("give each one's file to --archive")
        .await?;
    let store = context.store(OpenMode::Read).await?;

    let mut listing = context.out.listing();
    let mut last = None;
    loop {
        let mut texts = privacy::texts(store, subject, last.as_ref()).await?;
        if texts.is_empty() {
            break;
        }
        listing.page(&texts)?;
        last = texts.pop();
    }
    listing.finish("No personal text of that subject.")?;
    Ok(())
}

async fn erase(
    context: &Context,
    subject: &str,
    actor: &str,
    folders: &[PathBuf],
    dry_run: bool,
) -> anyhow::Result<()> {
    // A wrong folder is refused before anything is erased.
    archives_in(folders)?;

    let mode = OpenMode::amend_if(!dry_run);
    let store = context.store(mode).await?;
    let mut erasure = if dry_run {
        privacy::preview(store, subject).await?
    } else {
        let bar = context.progress("Erasing", "texts", None);
        privacy::erase(store, subject, actor, &|texts| bar.inc(texts)).await?
    };

    if !dry_run {
        for folder in folders {
            archive::remove_partial_files(folder)?;
        }
    }
    // Only now, since an archiving may have finished a file during the erasure.
    let archives = archives_in(folders)?;
    let bar = context.progress("Reading archives", "files", Some(archives.len() as u64));
    erasure
        .reach_archives(store, &archives, &|files| bar.inc(files))
        .await?;
    drop(bar);

    if !erasure.is_of_known_subject(store).await? {
        let advice = if dry_run {
            "Without --dry-run, it would be recorded for good"
        } else {
            "It is now recorded for good, so try --dry-run first next time"
        };
        tracing::warn!("no text of {subject:?} was found: check the id. {advice}");
    }

    let text = erasure_text(&erasure, dry_run, folders);
    context.out.result(&erasure, text)?;
    Ok(())
}

fn archives_in(folders: &[PathBuf]) -> anyhow::Result<Vec<PathBuf>> {
    let mut archives = Vec::new();
    for folder in folders {
        archives.extend(proof::archives_in(folder, None)?);
    }
    Ok(archives)
}

fn erasure_text(erasure: &privacy::Erasure, dry_run: bool, folders: &[PathBuf]) -> String {
    let verb = if dry_run { "Would erase" } else { "Erased" };
    let texts = count(erasure.texts, "text");
    let rooms = count(erasure.rooms.len() as u64, "room");
    let mut text = format!("{verb} {texts} in {rooms}");
    if !folders.is_empty() {
        let files = count(erasure.files.len() as u64, "archive");
        text += &format!(", and {} in {files}", count(erasure.archived_texts, "text"));
    }
    text += ". Out of reach:";
    for room in &erasure.archived_rooms {
        text += &format!("\n- the archive file of {room}: give its folder to --archives");
    }
    for DocumentName { room, name } in &erasure.documents {
        text += &format!(
            "\n- what they wrote in the document {name:?} of {room:?}: clear it, and erase again"
        );
    }
    for privacy::ArchivedDocument { file, name, .. } in &erasure.archived_documents {
        text += &format!(
            "\n- what they wrote in the document {name:?} in {}: restore the room if it is archived, \
             clear the document, and delete that file",
            file.display()
        );
    }
    for place in &erasure.out_of_reach {
        text += &format!("\n- {place}");
    }
    text
}
