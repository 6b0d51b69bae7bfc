//! `room …`.

use super::context::{Access, Context};

#[derive(Debug, clap::Subcommand)]
pub(super) enum Command {
    /// Show a room's latest transitions, loads and failures, with their reasons
    Diagnose {
        /// The room's name
        room: String,
    },
}

impl Command {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let (Self::Diagnose { room }, store) = (self, context.store(Access::Read).await?);
        let head = store.head(&room).await?;
        let owner = head
            .owner
            .as_ref()
            .map_or("no host".into(), |owner| format!("the host {owner}"));
        context.out.say(format_args!(
            "{room} is at {}, epoch {}, with {owner}.",
            head.at, head.epoch
        ))?;
        Ok(context.out.list(
            store.diagnostics().of_room(head.room.key).await?,
            "No host has had it.",
        )?)
    }
}
