//! `upgrade`: what an upgrade of roomlog has left to do, and finishing it.

use serde::Serialize;

use super::context::{Context, OpenMode};
use super::examples::example;

#[derive(Debug, clap::Args)]
#[command(after_help = example("upgrade --finish"))]
pub(super) struct Upgrade {
    /// Shut out older binaries for good, and turn on what they would misread
    #[arg(long)]
    finish: bool,
}

#[derive(Serialize)]
struct Report {
    finished: bool,
    pending: Vec<Pending>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum Pending {
    Migration,
    Finish,
}

impl Pending {
    fn describe(self) -> &'static str {
        match self {
            Self::Migration => {
                "The tables are an older roomlog's. The first command that writes migrates them, \
                 and the older one goes on working."
            }
            Self::Finish => {
                "An older roomlog can still use this database, so nothing is sealed and the feed \
                 is not trimmed. Once you will not roll back, run `upgrade --finish`."
            }
        }
    }
}

impl Upgrade {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let mode = OpenMode::amend_if(self.finish);
        let db = context.store(mode).await?.db();
        if self.finish {
            db.finish_upgrade().await?;
        }

        let finished = db.is_upgrade_finished().await?;
        let mut pending = Vec::new();
        if !db.is_migrated() {
            pending.push(Pending::Migration);
        }
        if !finished {
            pending.push(Pending::Finish);
        }

        let mut lines: Vec<_> = pending.iter().map(|one| one.describe()).collect();
        if finished {
            lines.push("The upgrade is finished: no older roomlog can use this database.");
        }
        let report = Report { finished, pending };
        Ok(context.out.result(&report, lines.join("\n"))?)
    }
}
