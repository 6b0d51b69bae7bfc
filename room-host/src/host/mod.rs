//! The host: one task for each room, and the handle that reaches them.

mod adoption;
mod backlog;
mod connection;
mod diagnostics;
mod load;
mod mailbox;
mod metrics;
mod operations;
mod task;
mod together;
mod upkeep;
mod wakefulness;

use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, MutexGuard};

use futures_util::future::BoxFuture;
use roomlog_core::Code;
use roomlog_core::{At, Refusal, check_name};
use roomlog_sdk::{game_of, record_reads};
use roomlog_snapshotter::Snapshots;
use serde_json::value::RawValue;
use smol_str::SmolStr;
use tokio::sync::Semaphore;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::backlog::Backlog;
pub use self::connection::{Connection, Hold, Update};
use self::mailbox::{Mailbox, Outbox};
use self::metrics::Metrics;
pub use self::wakefulness::Wakefulness;
use crate::machine::{Answer, Clocks, Moment, Request};
use crate::{Destination, Frame, HostOptions, Premise, Preview, Rejection};
use roomlog_core::Batch;
use roomlog_core::Caller;
use roomlog_sdk::Rules;

/// How a host learns whether another is there.
pub trait Peers: Send + Sync + 'static {
    /// Whether the host that published this address is serving. If not, its rooms are taken over.
    fn answers<'a>(&'a self, address: &'a str) -> BoxFuture<'a, bool>;
}

/// For a database with one host: any other is taken to be gone.
#[derive(Debug)]
pub struct NoPeers;

impl Peers for NoPeers {
    fn answers<'a>(&'a self, _: &'a str) -> BoxFuture<'a, bool> {
        Box::pin(async { false })
    }
}

/// Hosts rooms as they are asked for. Cheap to clone. Call [`drain`](Self::drain) to stop it.
#[derive(Clone)]
pub struct Host(Arc<Shared>);

struct Shared {
    snapshots: Snapshots,
    options: Arc<HostOptions>,
    address: Arc<str>,
    peers: Box<dyn Peers>,
    rooms: Mutex<HashMap<SmolStr, Mailbox>>,
    backlog: Backlog,
    /// Where the rooms' monotonic clock starts.
    started: Instant,
    tasks: TaskTracker,
    draining: CancellationToken,
    loads: load::Loads,
    /// Places for short loads and for long ones, so that a long one holds up no short one.
    lanes: [Semaphore; 2],
    /// Counts up whenever any load gets further. To one that waits for a place, that is progress too.
    load_progress: AtomicU64,
    wakefulness: Wakefulness,
    metrics: Metrics,
    diagnostics: diagnostics::Unstored,
}

impl Shared {
    fn monotonic(&self) -> Moment {
        Moment::default() + self.started.elapsed()
    }

    fn clocks(&self) -> Clocks {
        Clocks {
            monotonic: self.monotonic(),
            database: self.snapshots.store().now(),
        }
    }

    fn rooms(&self) -> MutexGuard<'_, HashMap<SmolStr, Mailbox>> {
        self.rooms
            .lock()
            .expect("nothing panics with the rooms locked")
    }
}

macro_rules! answered {
    ($answer:expr, $pattern:pat => $value:expr) => {
        match $answer {
            $pattern => Ok($value),
            other => unreachable!("{other:?} does not answer that request"),
        }
    };
}
use answered;

impl Host {
    /// Starts a host that publishes `address` as the way to reach its rooms.
    pub fn start(
        snapshots: &Snapshots,
        options: HostOptions,
        address: &str,
        peers: impl Peers,
    ) -> Self {
        let host = Self(Arc::new(Shared {
            snapshots: snapshots.clone().with_cache(options.snapshot_cache_bytes),
            address: address.into(),
            peers: Box::new(peers),
            rooms: Mutex::default(),
            backlog: Backlog::default(),
            started: Instant::now(),
            tasks: TaskTracker::new(),
            draining: CancellationToken::new(),
            loads: load::Loads::default(),
            lanes: [(); 2].map(|()| Semaphore::new(options.hydration_concurrency.max(1))),
            load_progress: AtomicU64::new(0),
            wakefulness: Wakefulness::default(),
            metrics: Metrics::new(),
            diagnostics: diagnostics::Unstored::default(),
            options: Arc::new(HostOptions {
                limits: snapshots.store().limits(),
                ..options
            }),
        }));
        host.0.tasks.spawn(upkeep::run(host.clone()));
        host.0.tasks.spawn(diagnostics::keep_storing(host.clone()));
        host
    }

    /// Creates a room, unless it is there already with this cartridge.
    pub async fn create(&self, room: &str, cartridge: &str) -> Result<(), Rejection> {
        self.0.snapshots.cartridges().get(cartridge)?;
        self.0.wakefulness.extend(self.0.options.upkeep_interval);
        let store = self.0.snapshots.store();
        Ok(store
            .rooms()
            .create(&store.room(room, cartridge)?)
            .await
            .map(drop)?)
    }

    /// Decides and stores a command, and returns where it left the room. A repeat of `id` returns the first result.
    pub async fn command(
        &self,
        room: &str,
        caller: &Caller,
        id: &str,
        command: Box<RawValue>,
    ) -> Result<At, Rejection> {
        let request = Request::Command {
            caller: caller.clone(),
            id: id.into(),
            command,
        };
        answered!(self.ask(room, request).await?, Answer::At(at) => at)
    }

    /// What `viewer` sees now.
    pub async fn view(&self, room: &str, viewer: &Caller) -> Result<Arc<Frame>, Rejection> {
        answered!(self.ask(room, Request::View(viewer.clone())).await?, Answer::View(frame) => frame)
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

    /// Reads the room for a script that runs outside it. Pass the premise to [`apply`](Self::apply).
    pub async fn read<C: Rules, T>(
        &self,
        room: &str,
        read: impl FnOnce(&C) -> T,
    ) -> Result<(T, Premise), Rejection> {
        let Answer::State(at, state) = self.ask(room, Request::Read).await? else {
            unreachable!("a read gets the state")
        };
        let Some(game) = game_of(&state) else {
            return Err(
                Refusal::invalid(format_args!("the room is not played with {}", C::NAME)).into(),
            );
        };
        let (value, reads) = record_reads(|| Ok(read(game)));
        Ok((
            value?,
            Premise {
                at,
                reads: Some(reads),
            },
        ))
    }

    /// Stores a script's events as one commit, or, if anything that it read has changed, refuses with `script:stale`.
    pub async fn apply<C: Rules>(
        &self,
        room: &str,
        actor: &str,
        id: &str,
        premise: Premise,
        events: &[C::Event],
    ) -> Result<At, Rejection> {
        let request = Request::Effect {
            actor: actor.into(),
            id: id.into(),
            premise,
            batch: Batch::of(events)?,
        };
        answered!(self.ask(room, request).await?, Answer::At(at) => at)
    }

    /// Joins a room. `visible` is false only for a client that says that it is in the background.
    pub async fn connect(
        &self,
        room: &str,
        viewer: &Caller,
        visible: bool,
    ) -> Result<Connection, Rejection> {
        Connection::open(self, room, viewer, visible).await
    }

    /// Keeps a room Active until the hold is dropped, for work of your own such as an export.
    pub async fn hold(&self, room: &str) -> Result<Hold, Rejection> {
        self.enter(room, Request::Hold, || None)
            .await
            .map(|(_, hold)| hold)
    }

    /// Stops taking requests, lets appends land, snapshots every room and gives it up.
    pub async fn drain(&self) {
        self.0.draining.cancel();
        self.0.tasks.close();
        self.0.tasks.wait().await;
        self.0.diagnostics.store(self.0.snapshots.store()).await;
    }

    /// Whether [`drain`](Self::drain) has been called.
    pub fn is_draining(&self) -> bool {
        self.0.draining.is_cancelled()
    }

    /// Whether the database should be awake.
    pub fn wakefulness(&self) -> &Wakefulness {
        &self.0.wakefulness
    }

    /// The host's metrics. None names a room or an actor.
    pub fn metrics(&self) -> &prometheus::Registry {
        &self.0.metrics.registry
    }

    async fn ask(&self, room: &str, request: Request) -> Result<Answer, Rejection> {
        self.enter(room, request, || None)
            .await
            .map(|(answer, _)| answer)
    }

    /// A room's task may end just as a request reaches it. The request then goes to the next task.
    async fn enter(
        &self,
        room: &str,
        request: Request,
        mut outbox: impl FnMut() -> Option<Outbox>,
    ) -> Result<(Answer, Hold), Rejection> {
        check_name("room name", room)?;
        for _ in 0..3 {
            let mailbox = self.mailbox(room)?;
            let ticket = mailbox.ticket();
            let answered = mailbox.send(ticket, request.clone(), false, outbox())?;
            let hold = Hold::new(ticket, &mailbox, &request);
            if let Some(answer) = answered.await {
                return Ok((answer?, hold));
            }
        }
        Err(Rejection::OutcomeUnknown)
    }

    fn mailbox(&self, room: &str) -> Result<Mailbox, Rejection> {
        if self.is_draining() {
            return Err(Rejection::draining());
        }
        let mut rooms = self.0.rooms();
        if rooms.len() >= self.0.options.max_rooms && !rooms.contains_key(room) {
            return Err(Rejection::soon(
                Code::Overloaded,
                "this host has too many rooms loaded",
            ));
        }
        Ok(rooms
            .entry(room.into())
            .or_insert_with(|| task::spawn(self, room))
            .clone())
    }
}

impl std::fmt::Debug for Host {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Host at {}", self.0.address)
    }
}
