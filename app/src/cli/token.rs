//! `token`, and the secret that it shares with `serve`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context as _;
use clap::builder::NonEmptyStringValueParser;
use roomlog_core::Time;

use super::context::Context;
use crate::server::{Access, Tokens, wall_clock};

#[derive(Debug, clap::Args)]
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
    #[arg(long, default_value = "24h", value_parser = humantime::parse_duration, value_name = "DURATION")]
    ttl: Duration,
    #[command(flatten)]
    audience: Audience,
}

#[derive(Debug, clap::Args)]
pub(super) struct Audience {
    /// The name of these hosts in a token's `aud`
    #[arg(long, env = "ROOMLOG_AUDIENCE", value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    audience: Option<String>,
}

impl Audience {
    pub fn tokens(&self, context: &Context) -> anyhow::Result<Tokens> {
        let tokens = under_secret(context)?;
        Ok(match &self.audience {
            Some(audience) => tokens.with_audience(audience),
            None => tokens,
        })
    }
}

impl Token {
    pub fn run(self, context: &Context) -> anyhow::Result<()> {
        // A token holds whole seconds.
        let seconds = (wall_clock() + self.ttl).micros().div_euclid(1_000_000);
        let expires = Time::from_micros(seconds * 1_000_000);
        let token = self.audience.tokens(context)?.issue(
            &self.actor,
            self.role,
            self.room.as_deref(),
            expires,
        )?;
        Ok(context.out.result(
            &serde_json::json!({ "token": token, "expires": expires }),
            &token,
        )?)
    }
}

/// The secret is never a flag, since other users can see a process's arguments.
fn under_secret(context: &Context) -> anyhow::Result<Tokens> {
    if let Some(secret) = std::env::var_os("ROOMLOG_SECRET") {
        return Tokens::new(secret.as_encoded_bytes()).context("ROOMLOG_SECRET");
    }
    let path = secret_path(&context.settings.db)?;
    let secret = read_or_make(&path)
        .with_context(|| format!("the secret {} cannot be used", path.display()))?;
    Tokens::new(secret.trim().as_bytes()).with_context(|| path.display().to_string())
}

/// Each database has its own, so that a token for a test database opens no other.
fn secret_path(database: &str) -> anyhow::Result<PathBuf> {
    let (file, name) = roomlog_event_store::db::identify(database)?;
    if let Some(file) = file {
        return Ok(file.with_added_extension("secret"));
    }
    let state = std::env::var_os("XDG_STATE_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".local/state")));
    let name = hex::encode(&<sha2::Sha256 as sha2::Digest>::digest(name)[..8]);
    Ok(state
        .context("there is no home folder for a secret: set ROOMLOG_SECRET")?
        .join("roomlog")
        .join(format!("{name}.secret")))
}

fn read_or_make(path: &Path) -> std::io::Result<String> {
    if let Some(folder) = path.parent().filter(|_| !path.exists()) {
        std::fs::create_dir_all(folder)?;
        // A temporary file is private to its owner, and appears whole. If another process got there first, its stays.
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(file, "{}", hex::encode(rand::random::<[u8; 32]>()))?;
        file.as_file().sync_all()?;
        let _ = file.persist_noclobber(path);
    }
    std::fs::read_to_string(path)
}
