//! `audit keygen`: making a key to sign anchors with.

use std::path::PathBuf;

use roomlog_audit::proof::SigningKey;
use serde_json::json;

use crate::cli::context::Context;
use crate::cli::examples::example;

#[derive(Debug, clap::Args)]
#[command(after_help = example("audit keygen --out anchor.key"))]
pub(super) struct Keygen {
    /// The private file to make
    #[arg(long, value_name = "KEYFILE")]
    out: PathBuf,
}

impl Keygen {
    pub fn run(self, context: &Context, archives: &[PathBuf]) -> anyhow::Result<()> {
        anyhow::ensure!(archives.is_empty(), "this command reads no archive");

        let key = SigningKey::generate(&self.out)?.public();
        context.out.result(&json!({ "public_key": key }), key)?;
        Ok(())
    }
}
