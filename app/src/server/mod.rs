//! A room host and both workers behind HTTP. `serve` runs one; [`App::start`](crate::App::start) gives you one to
//! mount in a server of your own.

mod access;
mod allowance;
mod auditing;
mod background;
mod bearer;
mod claims;
mod event_source;
mod extract;
mod guard;
mod idempotency;
mod lag;
mod limits;
pub(crate) mod listen;
mod listing;
mod live;
pub(crate) mod lookups;
mod open_files;
mod openapi;
mod operating;
pub(crate) mod pages;
mod peers;
mod problem;
mod protocol;
mod reading;
mod rooms;
mod route;
mod routes;
mod streams;
mod tokens;
mod turns;

use std::io;
use std::num::NonZeroU32;
use std::sync::{Arc, OnceLock};

use roomlog_core::{Cartridges, Refusal};
use roomlog_event_store::{Store, WorkerOptions};
use roomlog_projections::Projections;
use roomlog_room_host::{Host, HostOptions};
use roomlog_snapshotter::Snapshots;
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::access::Gate;
pub(crate) use self::access::wall_clock;
pub use self::access::{Access, Authenticate, Identity};
use self::listen::Listener;
pub use self::protocol::PROTOCOL;
pub(crate) use self::routes::not_found;
pub use self::tokens::Tokens;
use self::turns::Turns;
use crate::app::Parts;

/// How to run a [`Server`].
#[derive(Clone, Debug)]
pub struct ServerOptions {
    /// The URL at which clients and other hosts reach the router. It must differ from every other host's.
    pub advertise: String,
    /// How rooms are treated.
    pub host: HostOptions,
    /// The pace of the two workers.
    pub workers: WorkerOptions,
    /// Requests and WebSocket messages that one actor may send a second. Ten seconds' worth may come at once.
    pub requests_a_second: NonZeroU32,
    /// WebSockets and streams that one actor may have open.
    pub connections_an_actor: usize,
    /// Connections that [`Server::serve`] takes, if the process may open that many files.
    pub connections: usize,
    /// Open files that those must leave for the database and the rest of the program.
    pub reserved_files: usize,
    /// The oldest protocol that a live client may speak.
    pub min_protocol: u32,
}

impl ServerOptions {
    /// The defaults, for a router that is reached at this URL.
    pub fn at(advertise: &str) -> Self {
        Self {
            advertise: advertise.trim_end_matches('/').into(),
            host: HostOptions::default(),
            workers: WorkerOptions::default(),
            requests_a_second: NonZeroU32::new(500).expect("it is not zero"),
            connections_an_actor: 256,
            connections: 10_000,
            reserved_files: 256,
            min_protocol: 1,
        }
    }
}

/// A running host with its workers. Cheap to clone.
#[derive(Clone)]
pub struct Server(Arc<Running>);

struct Running {
    options: ServerOptions,
    host: Host,
    snapshots: Snapshots,
    projections: Projections,
    assets: Vec<(&'static str, &'static str)>,
    lookups: Vec<lookups::Lookup>,
    openapi: OnceLock<axum::body::Bytes>,
    heavy: Semaphore,
    turns: Turns,
    large_message_turns: live::LargeMessageTurns,
    /// The workers, and the open WebSockets and event streams.
    tasks: TaskTracker,
    stopping: CancellationToken,
}

impl Server {
    pub(crate) fn start(
        parts: Parts,
        store: &Store,
        options: ServerOptions,
    ) -> Result<Self, Refusal> {
        let projections = Projections::new(store, parts.projections.clone())?;
        let snapshots = Snapshots::new(store, parts.cartridges.clone());
        let HostOptions {
            dormant_after,
            keepalive_after_dormant,
            ..
        } = options.host;
        let total = humantime::format_duration(dormant_after + keepalive_after_dormant);
        tracing::info!("a room whose clients are all hidden lets the database sleep after {total}");
        let host = Host::start(
            &snapshots,
            options.host.clone(),
            &options.advertise,
            peers::HttpPeers::new(),
        );
        let (tasks, stopping) = Default::default();
        let heavy = Semaphore::new(limits::HEAVY_REQUESTS);
        let server = Self(Arc::new(Running {
            options,
            host,
            snapshots,
            projections,
            assets: parts.assets,
            lookups: parts.lookups,
            openapi: OnceLock::new(),
            heavy,
            turns: Turns::new(),
            large_message_turns: live::LargeMessageTurns::default(),
            tasks,
            stopping,
        }));
        background::start(&server);
        Ok(server)
    }

    /// Every route. `authenticate` says who is asking; what each may do is fixed.
    pub fn router(&self, authenticate: impl Authenticate) -> axum::Router {
        routes::router(
            self,
            &Arc::new(Gate::new(
                authenticate,
                &self.0.options,
                self.message_limit(),
            )),
        )
    }

    /// Serves `app`, which holds this server's [`router`](Self::router), until `stop`. It then [drains](Self::drain),
    /// and returns within 25 seconds whatever the clients do.
    ///
    /// Unlike `axum::serve`, it limits connections and drops those that stall. It raises the process's limit on open
    /// files as far as it may.
    pub async fn serve(
        &self,
        listener: TcpListener,
        app: axum::Router,
        stop: impl Future,
    ) -> io::Result<()> {
        self.serve_on(Listener::new(listener, &self.0.options)?, app, stop)
            .await
    }

    pub(crate) async fn serve_on(
        &self,
        listener: Listener,
        app: axum::Router,
        stop: impl Future,
    ) -> io::Result<()> {
        let closing = CancellationToken::new();
        // Giving the router its state now spares each request from doing so.
        let serving = tokio::spawn(listener.serve(app.with_state(()), closing.clone()));
        let close_when_dropped = closing.drop_guard();
        stop.await;

        tracing::info!("draining");
        // The socket stays open meanwhile, so that health checks and callers are told.
        let drain = async {
            self.drain().await;
            drop(close_when_dropped);
            serving.await.map_err(io::Error::other)
        };
        let drained = tokio::time::timeout(limits::DRAIN_TIME, drain).await;
        drained.map_err(|_| {
            io::Error::new(io::ErrorKind::TimedOut, "the drain did not finish in time")
        })?
    }

    /// The host, for commands and scripts that do not come over HTTP.
    pub fn host(&self) -> &Host {
        &self.0.host
    }

    /// The read models.
    pub fn projections(&self) -> &Projections {
        &self.0.projections
    }

    /// Snapshots and gives up every room, ends the WebSockets and event streams, and stops the workers.
    pub async fn drain(&self) {
        self.0.host.drain().await;
        self.0.stopping.cancel();
        self.0.tasks.close();
        self.0.tasks.wait().await;
    }

    /// A request that needs data wakes the workers too, for as long as it may take and a little more.
    fn wake_for(&self, duration: std::time::Duration) {
        self.host()
            .wakefulness()
            .extend(duration + self.0.options.host.upkeep_interval);
    }

    /// Waits until a heavy request may run.
    async fn heavy_turn(&self) -> SemaphorePermit<'_> {
        self.0.heavy.acquire().await.expect("it is never closed")
    }

    fn cartridges(&self) -> &Cartridges {
        self.0.snapshots.cartridges()
    }

    fn store(&self) -> &Store {
        self.0.snapshots.store()
    }

    /// The largest request body or WebSocket message: a payload and its wrapping.
    fn message_limit(&self) -> usize {
        self.store().limits().payload_bytes + (64 << 10)
    }
}

impl std::fmt::Debug for Server {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Server at {}", self.0.options.advertise)
    }
}
