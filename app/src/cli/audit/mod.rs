//! `audit …`. Each works with a read-only role, wakes no room and trusts no snapshot.

mod history;
mod proof;
mod report;

use std::path::PathBuf;

use super::Verdict;
use super::context::Context;

#[derive(Debug, clap::Args)]
pub(super) struct Audit {
    #[command(subcommand)]
    command: Command,
    /// Read this archive in place of the database. `verify` takes several, with or without the database
    #[arg(long, global = true, value_name = "FILE")]
    archive: Vec<PathBuf>,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    #[command(flatten)]
    History(history::Command),
    #[command(flatten)]
    Proof(proof::Command),
}

impl Audit {
    pub async fn run(self, context: &Context) -> anyhow::Result<Verdict> {
        match self.command {
            Command::History(command) => {
                anyhow::ensure!(
                    self.archive.len() <= 1,
                    "this command reads one archive at a time"
                );
                context
                    .read_archive(self.archive.first().map(PathBuf::as_path))
                    .await?;
                command.run(context).await.map(Into::into)
            }
            Command::Proof(command) => command.run(context, &self.archive).await,
        }
    }
}
