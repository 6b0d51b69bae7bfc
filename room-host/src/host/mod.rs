//! The host: one task for each room, and the handle that reaches them.

mod adoption;
mod backlog;
mod batcher;
mod connection;
mod diagnostics;
mod directory;
mod editing;
mod load;
mod mailbox;
mod metrics;
mod onlooker;
mod operations;
mod peers;
mod reporter;
mod routing;
mod shared;
mod slots;
mod stepper;
mod task;
mod upkeep;
mod visitors;
mod wakefulness;

use std::fmt;
use std::sync::Arc;

use roomlog_core::{
    At, Batch, Caller, Cartridge, Code, Entrance, Refusal, RoomState, Time, check_name,
};
use roomlog_sdk::{Rules, game_of, read_game};
use roomlog_snapshotter::Snapshots;
use serde_json::value::RawValue;

pub use self::connection::{Connection, Update};
pub use self::onlooker::Onlooker;
pub use self::peers::{NoPeers, Peers};
pub use self::routing::Hold;
pub use self::wakefulness::Wakefulness;

use self::routing::answered;
use self::shared::Shared;
use crate::access::AccessControl;
use crate::frame::Frame;
use crate::machine::{Answer, Request};
use crate::messages::{Acknowledged, Destination, Preview, Rejection};
use crate::options::HostOptions;
use crate::premise::Premise;

/// Hosts rooms as they are asked for. Cheap to clone. Call [`drain`](Self::drain) to stop it.
#[derive(Clone)]
pub struct Host {
    shared: Arc<Shared>,
    is_for_visitors: bool,
}

impl Host {
    /// Starts a host that publishes `address` as the way to reach its rooms.
    #[doc(hidden)]
    pub fn start(
        snapshots: &Snapshots,
        options: HostOptions,
        address: &str,
        peers: impl Peers,
    ) -> Self {
        let shared = Arc::new(Shared::new(snapshots, options, address, Box::new(peers)));
        shared.tasks.spawn(upkeep::run(shared.clone()));
        shared.tasks.spawn(store_diagnostics(shared.clone()));
        Self {
            shared,
            is_for_visitors: false,
        }
    }

    /// The same host, for callers whom each room's rules must [admit](Rules::admit).
    pub fn for_visitors(&self) -> Self {
        Self {
            shared: self.shared.clone(),
            is_for_visitors: true,
        }
    }

    /// Creates a room, unless it is there already with this cartridge.
    pub async fn create(&self, room: &str, cartridge: &str) -> Result<(), Rejection> {
        let shared = &self.shared;
        shared.snapshots.cartridges().get(cartridge)?;
        shared.wakefulness.extend(shared.options.upkeep_interval);

        let store = shared.store();
        let room = store.room(room, cartridge)?;
        store.rooms().create(&room).await?;
        Ok(())
    }

    /// Decides and stores a command, and returns where it left the room. A repeat of `id` returns
    /// the first result.
    pub async fn command(
        &self,
        room: &str,
        caller: &Caller,
        id: &str,
        command: Box<RawValue>,
    ) -> Result<At, Rejection> {
        Ok(self.submit(room, caller, id, command).await?.at)
    }

    /// The same, with what is needed to tell a player of it.
    pub async fn submit(
        &self,
        room: &str,
        caller: &Caller,
        id: &str,
        command: Box<RawValue>,
    ) -> Result<Acknowledged, Rejection> {
        let request = Request::Command {
            caller: caller.clone(),
            id: id.into(),
            command,
        };
        routing::command(&self.shared, room, self.on_behalf(request)).await
    }

    /// The same for a command that comes through the lobby.
    #[doc(hidden)]
    pub async fn enter(
        &self,
        room: &str,
        caller: &Caller,
        id: &str,
        command: Box<RawValue>,
        entrance: Entrance,
    ) -> Result<Acknowledged, Rejection> {
        let request = Request::Enter {
            caller: caller.clone(),
            id: id.into(),
            command,
            entrance,
        };
        routing::command(&self.shared, room, self.on_behalf(request)).await
    }

    /// The whole state, if the caller may be in the room. It is not for their eyes.
    #[doc(hidden)]
    pub async fn state_for(
        &self,
        room: &str,
        caller: &Caller,
    ) -> Result<(At, Arc<RoomState>), Rejection> {
        let request = Request::ReadFor(caller.clone());
        answered!(self.ask(room, request).await?, Answer::State(at, state) => (at, state))
    }

    /// Ends an actor's connections to a room, and refuses them there until then, on any host. A
    /// time in the past lets them back in.
    pub async fn expel(&self, room: &str, actor: &str, until: Time) -> Result<(), Rejection> {
        check_name("actor", actor)?;
        let _hold = self.hold(room).await?;
        let head = self.shared.store().head(room).await?;
        if head.owner.as_ref() != Some(&self.shared.address) {
            return Err(Rejection::contended());
        }
        let expulsion = AccessControl::expulsion(actor, until);
        self.shared
            .executor
            .store_blobs(&head, &[expulsion])
            .await?;

        let actor = actor.into();
        self.ask(room, Request::Expel { actor, until })
            .await
            .map(drop)
    }

    /// Refuses an actor who is expelled from a room. It wakes no room.
    #[doc(hidden)]
    pub async fn check_not_expelled(&self, room: &str, actor: &str) -> Result<(), Rejection> {
        let store = self.shared.store();
        let access = AccessControl::load(store, store.key(room)).await?;
        Ok(access.check_not_expelled(actor, store.now())?)
    }

    /// A room as it is stored. It stays with its host, and wakes only if it must be migrated first.
    #[doc(hidden)]
    pub async fn look_on(
        &self,
        room: &str,
        earlier: Option<Onlooker>,
    ) -> Result<Onlooker, Rejection> {
        let look = Onlooker::look(&self.shared, room, earlier).await?;
        if !look.is_outdated() {
            return Ok(look);
        }
        match routing::ask(&self.shared, room, Request::Read).await {
            Ok(_) => Ok(Onlooker::look(&self.shared, room, Some(look)).await?),
            // It is with a host of the earlier rules.
            Err(Rejection::Moved(_)) => Err(Rejection::contended()),
            Err(rejection) => Err(rejection),
        }
    }

    /// What `viewer` sees now.
    pub async fn view(&self, room: &str, viewer: &Caller) -> Result<Arc<Frame>, Rejection> {
        let request = Request::View(viewer.clone());
        answered!(self.ask(room, request).await?, Answer::View(frame) => frame)
    }

    /// Builds the room's one checkout candidate, while play goes on.
    pub async fn prepare_checkout(
        &self,
        room: &str,
        caller: &Caller,
        to: impl Into<Destination>,
        reason: Option<&str>,
    ) -> Result<Arc<Preview>, Rejection> {
        let request = Request::Prepare {
            caller: caller.clone(),
            to: to.into(),
            reason: reason.map(Into::into),
        };
        answered!(self.ask(room, request).await?, Answer::Preview(preview) => preview)
    }

    /// Commits a candidate, unless the room has moved on since it was built.
    pub async fn commit_checkout(
        &self,
        room: &str,
        caller: &Caller,
        candidate: &str,
    ) -> Result<At, Rejection> {
        let request = Request::Confirm {
            caller: caller.clone(),
            candidate: candidate.into(),
        };
        answered!(self.ask(room, request).await?, Answer::At(at) => at)
    }

    /// Reads the room for a script that runs outside it. Pass the premise to
    /// [`apply`](Self::apply).
    pub async fn read<C: Rules, T>(
        &self,
        room: &str,
        read: impl FnOnce(&C) -> T,
    ) -> Result<(T, Premise), Rejection> {
        self.check_not_for_visitors()?;
        let Answer::State(at, state) = self.ask(room, Request::Read).await? else {
            unreachable!("a read gets the state")
        };
        let Some(game) = game_of(&state) else {
            let refusal = Refusal::invalid(format_args!("the room is not played with {}", C::NAME));
            return Err(refusal.into());
        };

        let (value, reads) = read_game(game, read)?;
        let premise = Premise {
            at,
            reads: Some(reads),
        };
        Ok((value, premise))
    }

    /// Stores a script's events as one commit, or, if anything that it read has changed, refuses
    /// with `script:stale`.
    pub async fn apply<C: Rules>(
        &self,
        room: &str,
        actor: &str,
        id: &str,
        premise: Premise,
        events: &[C::Event],
    ) -> Result<At, Rejection> {
        self.check_not_for_visitors()?;
        let request = Request::Effect {
            actor: actor.into(),
            id: id.into(),
            premise,
            batch: Batch::of(events)?,
        };
        Ok(routing::command(&self.shared, room, request).await?.at)
    }

    /// Joins a room. `visible` is false only for a client that says that it is in the background.
    pub async fn connect(
        &self,
        room: &str,
        viewer: &Caller,
        visible: bool,
    ) -> Result<Connection, Rejection> {
        editing::note_viewer(&self.shared, room, viewer);
        Connection::open(&self.shared, room, viewer, self.is_for_visitors, visible).await
    }

    /// Keeps a room Active until the hold is dropped, for work of your own such as an export.
    pub async fn hold(&self, room: &str) -> Result<Hold, Rejection> {
        self.check_not_for_visitors()?;
        routing::hold(&self.shared, room).await
    }

    /// Has the rooms of a watched script go on under a later edit, with their clients. It refuses one
    /// that cannot fold a loaded room, or show it to someone who has been there.
    #[doc(hidden)]
    pub async fn replace_script(&self, edited: &Cartridge) -> roomlog_core::Result<()> {
        editing::replace(&self.shared, edited).await
    }

    /// Stops taking requests, lets appends land, snapshots every room and gives it up.
    pub async fn drain(&self) {
        self.shared.draining.cancel();
        self.shared.tasks.close();
        self.shared.tasks.wait().await;
        self.shared.diagnostics.store(self.shared.store()).await;
    }

    /// Whether [`drain`](Self::drain) has been called.
    pub fn is_draining(&self) -> bool {
        self.shared.draining.is_cancelled()
    }

    /// Whether the database should be awake.
    pub fn wakefulness(&self) -> &Wakefulness {
        &self.shared.wakefulness
    }

    /// The host's metrics. None names a room or an actor.
    pub fn metrics(&self) -> &prometheus::Registry {
        &self.shared.metrics.registry
    }

    async fn ask(&self, room: &str, request: Request) -> Result<Answer, Rejection> {
        routing::ask(&self.shared, room, self.on_behalf(request)).await
    }

    /// These name no caller, so the rules could not be asked about them.
    fn check_not_for_visitors(&self) -> Result<(), Refusal> {
        if self.is_for_visitors {
            let message = "that is not done on a visitor's behalf";
            return Err(Refusal::new(Code::Forbidden, message));
        }
        Ok(())
    }

    fn on_behalf(&self, request: Request) -> Request {
        routing::on_behalf(self.is_for_visitors, request)
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Host at {}", self.shared.address)
    }
}

async fn store_diagnostics(shared: Arc<Shared>) {
    let retry = shared.options.upkeep_interval;
    shared
        .diagnostics
        .keep_storing(shared.store(), &shared.wakefulness, &shared.draining, retry)
        .await;
}
