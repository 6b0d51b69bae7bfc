//! `audit …`: searching and verifying history. Each command works with a read-only database role,
//! wakes no room and trusts no snapshot.

mod anchor;
mod branches;
mod diff;
mod events;
mod explain;
mod keygen;
mod source;
mod text;
mod verify;

use std::path::PathBuf;

use super::context::Context;
use super::examples::example;
use super::exit::Verdict;

#[derive(Debug, clap::Args)]
#[command(after_help = example("audit events --room friday --type Died --all-branches"))]
pub(super) struct Audit {
    #[command(subcommand)]
    command: Command,
    /// Read this archive in place of the database. `verify` takes several, with or without
    /// the database
    #[arg(long, global = true, value_name = "FILE")]
    archive: Vec<PathBuf>,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Search the events of one room or of all
    Events(events::Events),
    /// Draw a room's branches, with who checked out, when and why
    Branches(branches::Branches),
    /// Show an event's causes, its commit, and its entities before and after
    Explain(explain::Explain),
    /// Compare a room's state at two positions, on any branches
    Diff(diff::Diff),
    /// Check that history is unaltered, and name each room's first bad record
    Verify(verify::Verify),
    /// Verify, and then write what passed to a file, to keep outside the database
    Anchor(anchor::Anchor),
    /// Make an Ed25519 key for signing anchors, and print its public half
    Keygen(keygen::Keygen),
}

impl Audit {
    pub async fn run(self, context: &Context) -> anyhow::Result<Verdict> {
        let archives = &self.archive;
        match self.command {
            Command::Events(events) => events.run(context, archives).await?,
            Command::Branches(branches) => branches.run(context, archives).await?,
            Command::Explain(explain) => explain.run(context, archives).await?,
            Command::Diff(diff) => diff.run(context, archives).await?,
            Command::Verify(verify) => return verify.run(context, archives).await,
            Command::Anchor(anchor) => return anchor.run(context, archives).await,
            Command::Keygen(keygen) => keygen.run(context, archives)?,
        }
        Ok(Verdict::Yes)
    }
}
