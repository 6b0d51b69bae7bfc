//! The secret and the audience that `token` signs with, and `serve` checks by.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::Context as _;
use clap::builder::NonEmptyStringValueParser;
use roomlog_event_store::db::identify;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use crate::server::Tokens;

#[derive(Debug, clap::Args)]
pub(super) struct Audience {
    /// The name of these hosts in a token's `aud`
    #[arg(long, env = "ROOMLOG_AUDIENCE", value_name = "NAME")]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    audience: Option<String>,
}

impl Audience {
    pub fn name(&self) -> Option<&str> {
        self.audience.as_deref()
    }

    pub fn tokens(&self, database: &str) -> anyhow::Result<Tokens> {
        let tokens = tokens_from_secret(database)?;
        match &self.audience {
            Some(audience) => Ok(tokens.with_audience(audience)),
            None => Ok(tokens),
        }
    }
}

/// The secret is never a flag, since other users can see a process's arguments.
fn tokens_from_secret(database: &str) -> anyhow::Result<Tokens> {
    if let Some(secret) = env::var_os("ROOMLOG_SECRET") {
        return Tokens::new(secret.as_encoded_bytes()).context("ROOMLOG_SECRET");
    }

    let path = secret_path(database)?;
    let secret = read_or_make(&path)
        .with_context(|| format!("the secret {} cannot be used", path.display()))?;
    Tokens::new(secret.trim().as_bytes()).with_context(|| path.display().to_string())
}

/// Each database has its own, so that a token for a test database opens no other.
fn secret_path(database: &str) -> anyhow::Result<PathBuf> {
    let (sqlite_file, label) = identify(database)?;
    if let Some(file) = sqlite_file {
        return Ok(file.with_added_extension("secret"));
    }

    let state_folder = match env::var_os("XDG_STATE_HOME") {
        Some(folder) => PathBuf::from(folder),
        None => env::home_dir()
            .context("there is no home folder for a secret: set ROOMLOG_SECRET")?
            .join(".local/state"),
    };
    let name = hex::encode(&Sha256::digest(label)[..8]);
    Ok(state_folder.join("roomlog").join(format!("{name}.secret")))
}

fn read_or_make(path: &Path) -> io::Result<String> {
    if !path.exists()
        && let Some(folder) = path.parent()
    {
        fs::create_dir_all(folder)?;

        // A temporary file is private to its owner, and appears whole.
        let mut file = NamedTempFile::new_in(folder)?;
        writeln!(file, "{}", hex::encode(rand::random::<[u8; 32]>()))?;
        file.as_file().sync_all()?;

        // If another process got there first, its secret stays.
        let _ = file.persist_noclobber(path);
    }
    fs::read_to_string(path)
}
