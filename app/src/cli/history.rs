//! `import` and `export`.

use std::fs::File;
use std::io::{self, BufWriter, Read};
use std::path::{Path, PathBuf};

use anyhow::Context as _;
use roomlog_event_store::{Imported, export, export_as};

use super::context::{Access, Context};
use super::output::count;

#[derive(Debug, clap::Args)]
pub(super) struct Import {
    /// History files in JSON Lines; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

impl Import {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        // A mistyped name should not leave a new database behind, or half of the files imported.
        for path in &self.files {
            size(path).with_context(|| format!("{} cannot be read", path.display()))?;
        }
        let mut total = Imported::default();
        for path in &self.files {
            total += import_file(context, path).await?;
        }
        let Imported {
            events,
            checkouts,
            skipped,
        } = total;
        let (events, checkouts, skipped) = (
            count(events, "event"),
            count(checkouts, "checkout"),
            count(skipped, "record"),
        );
        Ok(context.out.result(
            &total,
            format_args!("Added {events} and {checkouts}; skipped {skipped} stored already."),
        )?)
    }
}

fn is_standard_input(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// None for a pipe.
fn size(path: &Path) -> io::Result<Option<u64>> {
    match (!is_standard_input(path))
        .then(|| path.metadata())
        .transpose()?
    {
        Some(about) if about.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
        about => Ok(about
            .filter(|about| about.is_file())
            .map(|about| about.len())),
    }
}

pub(super) async fn import_file(context: &Context, path: &Path) -> anyhow::Result<Imported> {
    let name = if is_standard_input(path) {
        "standard input".into()
    } else {
        path.display().to_string()
    };
    let input: Box<dyn Read + Send> = match is_standard_input(path) {
        true => Box::new(io::stdin()),
        false => Box::new(File::open(path).with_context(|| format!("{name} cannot be read"))?),
    };
    let store = context.store(Access::Write).await?;
    let bar = context.progress("Importing", "bytes", size(path)?);
    let imported =
        roomlog_event_store::import(store, &context.parts.cartridges, bar.wrap_read(input)).await;
    bar.finish_and_clear();
    imported.context(name)
}

#[derive(Debug, clap::Args)]
pub(super) struct Export {
    /// Only this room
    #[arg(long)]
    room: Option<String>,
    /// The format to write
    #[arg(long, default_value = "jsonl")]
    format: Format,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Format {
    /// History lines, which `import` reads back with the same hashes
    Jsonl,
    /// CloudEvents 1.0 in JSON, one a line, for other systems
    Cloudevents,
}

impl Export {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let store = context.store(Access::Read).await?;
        if self.room.is_none() {
            context
                .warn_of_archived_rooms("keep their files too")
                .await?;
        }
        let bar = match io::IsTerminal::is_terminal(&io::stdout()) {
            true => indicatif::ProgressBar::hidden(),
            false => context.progress("Exporting", "records", None),
        };
        let mut output = BufWriter::with_capacity(1 << 16, io::stdout());
        let (room, progress) = (self.room.as_deref(), |records| bar.inc(records));
        let exported = match self.format {
            Format::Jsonl => export(store, room, &mut output, &progress).await,
            Format::Cloudevents => {
                export_as(
                    store,
                    room,
                    crate::cloudevents::FORMAT,
                    &mut output,
                    &progress,
                )
                .await
            }
        };
        Ok(exported.context("the export cannot be written")??)
    }
}
