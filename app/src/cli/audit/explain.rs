//! `audit explain`: one event's causes, its commit, and what it changed.

use std::path::PathBuf;

use roomlog_audit::history::{self, Explanation, Match};
use roomlog_core::Position;

use super::source;
use super::text::{address, change_line, printable_lines, value_or_absent};
use crate::cli::context::Context;
use crate::cli::examples::example;
use crate::cli::output::count;

#[derive(Debug, clap::Args)]
#[command(after_help = example("audit explain friday 1@16"))]
pub(super) struct Explain {
    /// The room's name
    room: String,
    /// The event, or a player's token for it
    #[arg(value_name = "B@S")]
    at: Position,
}

impl Explain {
    pub async fn run(self, context: &Context, archives: &[PathBuf]) -> anyhow::Result<()> {
        let store = source::open(context, archives).await?;
        let at = store.position_key().open(&self.room, &self.at)?;
        let explanation = history::explain(store, context.cartridges(), &self.room, at).await?;
        context.out.result(&explanation, text(&explanation))?;
        Ok(())
    }
}

fn text(explanation: &Explanation) -> String {
    let Explanation {
        event,
        commit,
        cartridge_version,
        stored_version,
        hash,
        causes,
        entities,
        changes,
    } = explanation;

    let mut lines = vec![
        event_line(event),
        format!("In {}, by {} at {}.", event.room, event.actor, event.time),
        format!(
            "Stored as version {stored_version} by rules {cartridge_version}, with hash {hash}."
        ),
    ];

    lines.push(String::new());
    lines.push("Cause:".into());
    if causes.is_empty() {
        lines.push(format!(
            "  {}'s own command {}.",
            event.actor, event.command
        ));
    }
    for cause in causes {
        lines.push(format!("  {}: {}", cause.cause, cause.summary));
        if let Some(earlier) = &cause.event {
            lines.push(format!("    {}", event_line(earlier)));
        }
    }

    let size = count(commit.len() as u64, "event");
    lines.push(String::new());
    lines.push(format!("Commit {}, of {size}:", event.command));
    for member in commit {
        let is_explained = member.position == event.position;
        let mark = if is_explained { '>' } else { ' ' };
        lines.push(format!("{mark} {}", event_line(member)));
    }

    lines.push(String::new());
    lines.push("Changes:".into());
    if changes.is_empty() {
        lines.push("  None.".into());
    }
    for change in changes {
        lines.push(format!("  {}", change_line(change)));
    }

    for (name, entity) in entities {
        let before = value_or_absent(entity.before.as_deref());
        let after = value_or_absent(entity.after.as_deref());
        lines.push(String::new());
        lines.push(format!("Entity {name}:"));
        lines.push(format!("  before {before}"));
        lines.push(format!("  after  {after}"));
    }

    printable_lines(&lines)
}

fn event_line(event: &Match) -> String {
    format!("{} {} {}", address(event), event.kind, event.data)
}
