//! `import`: storing the records of history files.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::Context as _;
use roomlog_event_store::{Imported, import};

use super::context::{Context, OpenMode};
use super::examples::example;
use super::output::count;
use super::progress;

#[derive(Debug, clap::Args)]
#[command(after_help = example("import friday.jsonl"))]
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

        let text = format!(
            "Added {} and {}; skipped {} stored already.",
            count(total.events, "event"),
            count(total.checkouts, "checkout"),
            count(total.skipped, "record")
        );
        context.out.result(&total, text)?;
        Ok(())
    }
}

pub(super) async fn import_file(context: &Context, path: &Path) -> anyhow::Result<Imported> {
    let name = if is_standard_input(path) {
        "standard input".into()
    } else {
        path.display().to_string()
    };
    let input: Box<dyn Read + Send> = if is_standard_input(path) {
        Box::new(io::stdin())
    } else {
        let file = File::open(path).with_context(|| format!("{name} cannot be read"))?;
        Box::new(file)
    };

    let store = context.store(OpenMode::Write).await?;
    let bar = progress::of_bytes(&context.settings, "Importing", size(path)?);
    let imported = import(store, context.cartridges(), bar.wrap_read(input)).await;
    bar.finish_and_clear();
    imported.context(name)
}

fn is_standard_input(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// None for a pipe.
fn size(path: &Path) -> io::Result<Option<u64>> {
    if is_standard_input(path) {
        return Ok(None);
    }

    let metadata = path.metadata()?;
    if metadata.is_dir() {
        Err(io::ErrorKind::IsADirectory.into())
    } else if metadata.is_file() {
        Ok(Some(metadata.len()))
    } else {
        Ok(None)
    }
}
