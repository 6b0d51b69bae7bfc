//! `audit diff`: how a room's state differs between two positions.

use std::path::PathBuf;

use roomlog_audit::history;
use roomlog_core::{At, Change, Position};

use super::source;
use super::text::{change_line, printable_lines};
use crate::cli::context::Context;
use crate::cli::examples::example;

#[derive(Debug, clap::Args)]
#[command(after_help = example("audit diff friday 1@10 2@14"))]
pub(super) struct Diff {
    /// The room's name
    room: String,
    /// The position to compare from, as B@S or a player's token
    from: Position,
    /// The position to compare with, as B@S or a player's token
    to: Position,
}

#[derive(serde::Serialize)]
struct Report {
    room: String,
    from: At,
    to: At,
    changes: Vec<Change>,
}

impl Diff {
    pub async fn run(self, context: &Context, archives: &[PathBuf]) -> anyhow::Result<()> {
        let store = source::open(context, archives).await?;
        let Self { room, from, to } = self;
        let from = store.position_key().open(&room, &from)?;
        let to = store.position_key().open(&room, &to)?;
        let changes = history::diff(
            store,
            context.cartridges(),
            &room,
            from,
            to,
            history::Stops::BetweenCommits,
        )
        .await?;

        let text = if changes.is_empty() {
            format!("The state is the same at {from} and {to}.")
        } else {
            let lines: Vec<_> = changes.iter().map(change_line).collect();
            printable_lines(&lines)
        };
        let report = Report {
            room,
            from,
            to,
            changes,
        };
        context.out.result(&report, text)?;
        Ok(())
    }
}
