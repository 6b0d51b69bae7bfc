//! `state`: printing a room's state, or one actor's view, at any position.

use std::fmt::{self, Display};
use std::path::PathBuf;

use roomlog_audit::history::{self, Search};
use roomlog_core::{At, Position, Role, RoomState};
use roomlog_room_host::HostOptions;
use roomlog_snapshotter::Ignored;
use serde_json::value::RawValue;

use super::context::{Context, OpenMode};
use super::examples::example;
use super::output::{count, outline};
use crate::viewing::{self, ViewerRole};

#[derive(Debug, clap::Args)]
#[command(after_help = example("state friday --at 1@40"))]
pub(super) struct State {
    /// The room's name
    room: String,
    /// A position on any branch, or a player's token [default: the head]
    #[arg(long, value_name = "B@S")]
    at: Option<Position>,
    /// Show this actor's view in place of the state
    #[arg(long = "as", value_name = "ACTOR")]
    actor: Option<String>,
    /// The role that they see it in [default: player]
    #[arg(long, requires = "actor")]
    role: Option<ViewerRole>,
    /// Ignore snapshots, and fold from the start
    #[arg(long)]
    replay: bool,
    /// Read this archive in place of the database
    #[arg(long, value_name = "FILE")]
    archive: Option<PathBuf>,
}

#[derive(serde::Serialize)]
struct Report<'a> {
    room: &'a str,
    cartridge: &'a str,
    at: At,
    #[serde(flatten)]
    shown: Shown,
    hydration: Hydration,
}

#[derive(serde::Serialize)]
#[serde(untagged)]
enum Shown {
    State {
        state: Box<RawValue>,
    },
    View {
        actor: String,
        role: Role,
        view: Box<RawValue>,
    },
}

#[derive(serde::Serialize)]
struct Hydration {
    snapshot: Option<At>,
    replayed: u64,
    ignored: Vec<Ignored>,
}

impl State {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let viewer = viewing::viewer(self.actor.as_deref(), self.role)?;
        context.read_archive(self.archive.as_deref()).await?;
        let snapshots = context.snapshots(OpenMode::Read).await?;
        let store = snapshots.store();
        let head = store.head(&self.room).await?;
        let at = match &self.at {
            Some(position) => store.position_key().open(&self.room, position)?,
            None => head.at,
        };

        let bar = context.progress("Loading", "events", Some(at.seq));
        let progress = |events| bar.inc(events);
        let loaded = if self.replay {
            snapshots.replay(&head, at, &progress).await?
        } else {
            snapshots.hydrate(&head, at, &progress).await?
        };
        drop(bar);

        let shown = match viewer {
            Some(viewer) => {
                let actor = viewer.actor.as_str();
                if !viewer.is_gm() && !appears_in(context, &self.room, &loaded.state, actor).await?
                {
                    tracing::warn!(
                        "{actor:?} has done nothing in this room and is not in its state, \
                         so this is an outsider's view: check the id"
                    );
                }

                let budget = HostOptions::default().visibility_budget_bytes;
                Shown::View {
                    view: viewing::view(store, &head, at, &loaded.state, &viewer, budget).await?,
                    actor: viewer.actor.into(),
                    role: viewer.role,
                }
            }
            None => {
                let state = loaded.state.to_json()?;
                drop(loaded.state);
                let state = store.texts().resolve(head.room.key, state).await?;
                Shown::State { state }
            }
        };

        let report = Report {
            room: &self.room,
            cartridge: &head.room.cartridge,
            at,
            shown,
            hydration: Hydration {
                snapshot: loaded.snapshot,
                replayed: loaded.replayed,
                ignored: loaded.ignored,
            },
        };
        context.out.result(&report, &report)?;
        Ok(())
    }
}

/// Whether someone is the actor of any of a room's events, or is named in this state of it.
async fn appears_in(
    context: &Context,
    room: &str,
    state: &RoomState,
    actor: &str,
) -> anyhow::Result<bool> {
    let store = context.store(OpenMode::Read).await?;
    let search = Search {
        room: Some(room.into()),
        actor: Some(actor.into()),
        all_branches: Some(true),
        raw: Some(true),
        limit: Some(1),
        ..Search::default()
    };
    let found = history::search(store, context.cartridges(), &search).await?;
    if !found.matches.is_empty() {
        return Ok(true);
    }

    let quoted = serde_json::to_string(actor)?;
    Ok(state.to_json()?.get().contains(&quoted))
}

impl Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { room, at, .. } = self;
        let source = match self.hydration.snapshot {
            Some(snapshot) => format!("the snapshot at {snapshot}"),
            None => "no snapshot".into(),
        };
        let events = count(self.hydration.replayed, "event");

        writeln!(f, "{room} at {at}, from {source} and {events} replayed")?;
        match &self.shown {
            Shown::State { state } => outline(f, state, 0),
            Shown::View { actor, role, view } => {
                let role = match role {
                    Role::Player => "player",
                    Role::Gm => "GM",
                };
                writeln!(f, "As the {role} {actor:?} sees it:")?;
                outline(f, view, 0)
            }
        }
    }
}
