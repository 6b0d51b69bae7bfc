//! `snapshots retire`: deleting the snapshots of an old version.

use anyhow::Context as _;
use indicatif::HumanBytes;
use roomlog_snapshotter::{check_retirable, retire};

use crate::cli::context::{Context, OpenMode};
use crate::cli::examples::example;
use crate::cli::output::count;

#[derive(Debug, clap::Args)]
#[command(after_help = example(
    "snapshots retire --cartridge tabletop --version 1 --dry-run"
))]
pub(in crate::cli) struct Retire {
    /// The cartridge
    #[arg(long, value_name = "NAME")]
    cartridge: String,
    /// Its snapshot schema version
    #[arg(long, value_name = "N")]
    version: u32,
    /// Only show what it would free
    #[arg(long)]
    dry_run: bool,
    /// Even if this binary or an open release uses that version, or this binary lacks the
    /// cartridge
    #[arg(long)]
    force: bool,
}

impl Retire {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let Self {
            cartridge,
            version,
            dry_run,
            force,
        } = self;
        let mode = OpenMode::amend_if(!dry_run);
        let snapshots = context.snapshots(mode).await?;

        if !force && !dry_run {
            check_retirable(&snapshots, &cartridge, version)
                .await
                .context("not retiring it without --force")?;
        }
        let retired = retire(&snapshots, &cartridge, version, !dry_run).await?;

        let verb = if dry_run { "Would free" } else { "Freed" };
        let text = format!(
            "{verb} {} in {}.",
            HumanBytes(retired.bytes),
            count(retired.snapshots, "snapshot")
        );
        Ok(context.out.result(&retired, text)?)
    }
}
