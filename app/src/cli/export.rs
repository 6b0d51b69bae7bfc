//! `export`: stored records as history lines or CloudEvents.

use std::io::{self, BufWriter, IsTerminal};

use anyhow::Context as _;
use indicatif::ProgressBar;
use roomlog_event_store::{export, export_as};

use super::context::{Context, OpenMode};
use super::examples::example;
use crate::cloudevents;

/// Larger than the default, since an export may have gigabytes.
const BUFFER_BYTES: usize = 64 << 10;

#[derive(Debug, clap::Args)]
#[command(after_help = example("export --room friday"))]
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
        let store = context.store(OpenMode::Read).await?;
        if self.room.is_none() {
            context
                .warn_of_archived_rooms("keep their files too")
                .await?;
        }

        let bar = if io::stdout().is_terminal() {
            ProgressBar::hidden()
        } else {
            context.progress("Exporting", "records", None)
        };
        let progress = |records| bar.inc(records);

        let room = self.room.as_deref();
        let mut output = BufWriter::with_capacity(BUFFER_BYTES, io::stdout());
        let written = match self.format {
            Format::Jsonl => export(store, room, &mut output, &progress).await,
            Format::Cloudevents => {
                export_as(store, room, cloudevents::FORMAT, &mut output, &progress).await
            }
        };

        // The outer error is the output's, and the inner one the database's.
        written.context("the export cannot be written")??;
        Ok(())
    }
}
