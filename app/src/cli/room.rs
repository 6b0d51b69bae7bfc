//! `room …`.

use super::context::{Context, OpenMode};
use super::examples::example;

#[derive(Debug, clap::Subcommand)]
#[command(after_help = example("room diagnose friday"))]
pub(super) enum Command {
    /// Show a room's latest transitions, loads and failures, with their reasons
    #[command(after_help = example("room diagnose friday"))]
    Diagnose {
        /// The room's name
        room: String,
    },
}

impl Command {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let Self::Diagnose { room } = self;
        let store = context.store(OpenMode::Read).await?;

        let head = store.head(&room).await?;
        let owner = match &head.owner {
            Some(owner) => format!("the host {owner}"),
            None => "no host".into(),
        };
        context.out.say(format_args!(
            "{room} is at {}, epoch {}, with {owner}.",
            head.at, head.epoch
        ))?;

        let diagnostics = store.diagnostics().of_room(head.room.key).await?;
        context.out.list(diagnostics, "No host has had it.")?;
        Ok(())
    }
}
