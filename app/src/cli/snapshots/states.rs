//! `snapshots states`: this binary's side of a later one's `snapshots compare`.
//!
//! `docs/formats.md` has the lines. Every later release reads them, so they only ever gain fields.

use std::collections::BTreeMap;
use std::io::{self, Write};

use futures_util::{StreamExt, TryStreamExt, stream};
use roomlog_core::{At, Error};
use roomlog_snapshotter::{Abilities, OldState, Snapshots};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use crate::cli::context::{Context, OpenMode};

const ROOMS_AT_ONCE: usize = 8;

/// The first line that the command prints. `schema export` has the same.
#[derive(Serialize, Deserialize)]
pub(super) struct Greeting {
    pub cartridges: BTreeMap<String, Abilities>,
}

/// Each line that the command reads.
#[derive(Serialize, Deserialize)]
pub(super) struct Question {
    pub room: String,
    pub at: At,
}

pub(super) async fn run(context: &Context) -> anyhow::Result<()> {
    let snapshots = context.snapshots(OpenMode::Read).await?;
    let cartridges = context
        .cartridges()
        .iter()
        .map(|one| (one.name().into(), Abilities::of(one)));
    print(&Greeting {
        cartridges: cartridges.collect(),
    })?;

    let (sender, mut lines) = mpsc::channel(ROOMS_AT_ONCE);
    std::thread::spawn(move || {
        io::stdin()
            .lines()
            .try_for_each(|line| sender.blocking_send(line))
    });

    let mut answers = stream::poll_fn(|task| lines.poll_recv(task))
        .map(async |line| answer(&snapshots, &serde_json::from_str(&line?)?).await)
        .buffered(ROOMS_AT_ONCE);
    while let Some(answer) = answers.try_next().await? {
        print(&answer)?;
    }
    Ok(())
}

async fn answer(snapshots: &Snapshots, question: &Question) -> anyhow::Result<OldState> {
    let replay = async {
        let head = snapshots.store().head(&question.room).await?;
        let replayed = snapshots.replay(&head, question.at, &|_| {}).await?;
        Ok::<_, Error>(replayed.state.to_json()?)
    };
    match replay.await {
        Ok(state) => Ok(OldState::State(state)),
        Err(outage) if outage.is_transient() => Err(outage.into()),
        Err(error) => Ok(OldState::Failed(error.to_string())),
    }
}

fn print(line: &impl Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string(line)?)
}
