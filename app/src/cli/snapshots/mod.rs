//! `snapshots …`: getting rooms ready for a release of a game, and checking that they are.

mod compare;
mod gate;
mod old_binary;
mod plan;
mod release;
mod report;
mod retire;
mod scope;
mod states;
mod status;
mod verify;
mod work;

pub(super) use self::work::pregenerate;
use super::context::Context;
use super::examples::example;
use super::exit::Verdict;

#[derive(Debug, clap::Subcommand)]
#[command(after_help = example("snapshots plan --active-within 7d --rate 50000"))]
pub(super) enum Command {
    /// Show what deploying this binary would cost now, and what pre-generating would; writes
    /// nothing
    Plan(plan::Plan),
    #[command(flatten)]
    Release(release::Command),
    /// Show where this binary gives rooms other states than the one in production
    Compare(compare::Compare),
    /// Answer a later binary's `snapshots compare`
    #[command(hide = true)]
    States,
    /// Say whether this binary may take over; run with the old binary, whether it may come back
    Gate(gate::Gate),
    /// Compare every snapshot of this binary's versions with replay
    Verify(verify::Verify),
    /// Delete the snapshots of a version that no binary needs any more
    Retire(retire::Retire),
}

impl Command {
    pub async fn run(self, context: &Context) -> anyhow::Result<Verdict> {
        match self {
            Self::Plan(plan) => plan.run(context).await?,
            Self::Release(command) => command.run(context).await?,
            Self::Compare(compare) => return compare.run(context).await,
            Self::States => states::run(context).await?,
            Self::Gate(gate) => return gate.run(context).await,
            Self::Verify(verify) => return verify.run(context).await,
            Self::Retire(retire) => retire.run(context).await?,
        }
        Ok(Verdict::Yes)
    }
}
