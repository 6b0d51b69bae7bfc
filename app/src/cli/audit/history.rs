use crate::cli::context::Context;

#[derive(Debug, clap::Subcommand)]
pub(super) enum Command {}

impl Command {
    pub async fn run(self, _context: &Context) -> anyhow::Result<()> {
        match self {}
    }
}
