//! `token`: printing a signed token for the HTTP routes.

use std::time::Duration;

use roomlog_core::Time;
use serde_json::json;

use super::context::Context;
use super::examples::example;
use super::secret::Audience;
use crate::server::{Access, wall_clock};

#[derive(Debug, clap::Args)]
#[command(after_help = example("token --actor ann --role player --room friday --ttl 8h"))]
pub(super) struct Token {
    /// An opaque id. It is stored for good, so not a name or an address
    #[arg(long)]
    actor: String,
    /// What the token allows
    #[arg(long)]
    role: Access,
    /// Only in this room
    #[arg(long)]
    room: Option<String>,
    /// How long it is good for
    #[arg(long, value_name = "DURATION")]
    #[arg(default_value = "24h")]
    #[arg(value_parser = humantime::parse_duration)]
    ttl: Duration,
    #[command(flatten)]
    audience: Audience,
}

impl Token {
    pub fn run(self, context: &Context) -> anyhow::Result<()> {
        // A token holds whole seconds.
        let seconds = (wall_clock() + self.ttl).micros().div_euclid(1_000_000);
        let expires = Time::from_micros(seconds * 1_000_000);

        let tokens = self.audience.tokens(&context.settings.db)?;
        let token = tokens.issue(&self.actor, self.role, self.room.as_deref(), expires)?;

        let report = json!({ "token": token, "expires": expires });
        context.out.result(&report, &token)?;
        Ok(())
    }
}
