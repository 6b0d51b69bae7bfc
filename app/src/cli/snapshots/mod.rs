//! `snapshots …`.

mod inspect;
mod release;

use super::Verdict;
use super::context::Context;

pub(super) use release::work;

#[derive(Debug, clap::Subcommand)]
pub(super) enum Command {
    /// Show what deploying this binary would cost now, and what pre-generating would; writes nothing
    Plan(inspect::Plan),
    #[command(flatten)]
    Release(release::Command),
    /// Say whether this binary may take over; run with the old binary, whether it may come back
    Gate(inspect::Gate),
    /// Compare every snapshot of this binary's versions with replay
    Verify(inspect::Verify),
    /// Delete the snapshots of a version that no binary needs any more
    Retire(inspect::Retire),
}

impl Command {
    pub async fn run(self, context: &Context) -> anyhow::Result<Verdict> {
        match self {
            Self::Plan(plan) => plan.run(context).await.map(Into::into),
            Self::Release(command) => command.run(context).await.map(Into::into),
            Self::Gate(gate) => gate.run(context).await,
            Self::Verify(verify) => verify.run(context).await,
            Self::Retire(retire) => retire.run(context).await.map(Into::into),
        }
    }
}
