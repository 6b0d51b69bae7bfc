//! `snapshots verify`: comparing every snapshot with a replay.

use roomlog_snapshotter::{Scope, verify};

use super::report::problem_lines;
use crate::cli::context::{Context, OpenMode};
use crate::cli::examples::example;
use crate::cli::exit::Verdict;
use crate::cli::output::{count, number};

#[derive(Debug, clap::Args)]
#[command(after_help = example("snapshots verify --cartridge tabletop"))]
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
        let mode = OpenMode::amend_if(self.repair);
        let snapshots = context.snapshots(mode).await?;
        let scope = Scope {
            active_since: None,
            cartridge: self.cartridge,
        };

        let bar = context.progress("Replaying", "events", None);
        let found = verify(&snapshots, &scope, self.repair, &|events| bar.inc(events)).await?;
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
