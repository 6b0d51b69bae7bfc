//! A room host and the workers behind HTTP. `serve` runs one; [`App::start`](crate::App::start)
//! gives you one to mount in a server of your own.
//!
//! ```no_run
//! use roomlog::axum::Router;
//! use roomlog::server::{ServerOptions, Tokens};
//! use roomlog::{App, Store};
//! use tokio::net::TcpListener;
//!
//! async fn run(game: App, store: &Store, secret: &[u8]) -> anyhow::Result<()> {
//!     let server = game.start(store, ServerOptions::at("https://example.com/game"))?;
//!     let app = Router::new().nest("/game", server.router(Tokens::new(secret)?));
//!
//!     let listener = TcpListener::bind("127.0.0.1:7420").await?;
//!     server.serve(listener, app, tokio::signal::ctrl_c()).await?;
//!     Ok(())
//! }
//! ```
//!
//! To sign callers in some other way than by [`Tokens`], implement [`Authenticate`].

// The modules are in layers, from the bottom up. None imports from a later group, or from here.

// What is shared, up to the `state` that every handler gets.
mod auth;
#[cfg(feature = "documents")]
mod documents;
mod event_source;
mod extract;
mod fairness;
mod headers;
mod health;
mod limits;
pub(crate) mod lookups;
mod network;
mod options;
mod origins;
mod peers;
mod positions;
mod problem;
mod protocol;
mod sign_in;
mod state;
mod watched;
mod websocket;

// What a route is, and what is made from one.
mod guard;
mod openapi;
mod route;

// The handlers, and above them the route table in `routes/mod.rs`.
#[cfg(feature = "documents")]
mod document_socket;
mod live;
pub(crate) mod lobby;
mod routes;

// What `Server` runs.
mod background;
pub(crate) mod listen;
mod router;

#[cfg(feature = "fuzzing")]
pub(crate) mod fuzzing;

use std::sync::Arc;
use std::{fmt, io};

use roomlog_core::{Caller, Refusal};
use roomlog_event_store::Store;
use roomlog_projections::Projections;
use roomlog_room_host::Host;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

pub(crate) use self::auth::authenticate::AnyAuthenticate;
pub use self::auth::authenticate::Authenticate;
use self::auth::authenticate::Authenticator;
pub use self::auth::guests::Guests;
pub(crate) use self::auth::identity::wall_clock;
pub use self::auth::identity::{Access, Identity};
pub use self::auth::provider::Provider;
pub use self::auth::tokens::Tokens;
use self::listen::Listener;
#[doc(hidden)]
pub use self::network::Network;
pub use self::options::ServerOptions;
pub use self::origins::PageOrigin;
pub use self::positions::Positions;
pub use self::problem::Problem;
pub use self::protocol::PROTOCOL;
pub(crate) use self::router::not_found;
pub(crate) use self::routes::pages;
pub(crate) use self::state::Contents;
use self::state::ServerState;
use crate::scripts::LoadedScript;

/// A running host with its workers. Cheap to clone.
#[derive(Clone)]
pub struct Server {
    state: Arc<ServerState>,
    extra_routes: Vec<ExtraRoutes>,
}

/// Makes some of a game's own routes.
#[derive(Clone)]
pub(crate) struct ExtraRoutes(pub Arc<dyn Fn(Server) -> axum::Router + Send + Sync>);

impl fmt::Debug for ExtraRoutes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("ExtraRoutes")
    }
}

impl Server {
    pub(crate) fn start(
        contents: Contents,
        extra_routes: Vec<ExtraRoutes>,
        store: &Store,
        options: ServerOptions,
    ) -> Result<Self, Refusal> {
        let state = Arc::new(ServerState::start(contents, store, options)?);
        background::start(&state);
        Ok(Self {
            state,
            extra_routes,
        })
    }

    /// Reloads a script whenever its file changes.
    pub(crate) fn watch(&self, script: LoadedScript) -> Result<(), Refusal> {
        background::watch(&self.state, script)
    }

    /// Every route, [your own](crate::App::routes) too. `authenticate` says who is asking, unless
    /// the token is a guest's or the provider's. What each may do is fixed.
    pub fn router(&self, authenticate: impl Authenticate) -> axum::Router {
        self.router_with(None, AnyAuthenticate::new(authenticate))
    }

    /// `own` checks the tokens that it has signed, and `rest` is asked about other requests.
    pub(crate) fn router_with(&self, own: Option<Tokens>, rest: AnyAuthenticate) -> axum::Router {
        let options = &self.state.options;
        let authenticator = Authenticator {
            own,
            guests: options.guests.as_ref().map(|guests| guests.tokens.clone()),
            provider: options.provider.clone(),
            rest,
        };

        let mut extra = axum::Router::new();
        for ExtraRoutes(make) in &self.extra_routes {
            extra = extra.merge(make(self.clone()));
        }
        router::build(&self.state, authenticator, extra)
    }

    /// Serves `app`, which holds this server's [`router`](Self::router), until `stop`. It then
    /// [drains](Self::drain), and returns within 25 seconds whatever the clients do.
    ///
    /// Unlike `axum::serve`, it limits connections and drops those that stall. It raises the
    /// process's limit on open files as far as it may.
    pub async fn serve(
        &self,
        listener: TcpListener,
        app: axum::Router,
        stop: impl Future,
    ) -> io::Result<()> {
        let listener = Listener::new(listener, &self.state.options)?;
        self.serve_on(listener, app, stop).await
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
        match tokio::time::timeout(limits::DRAIN_TIME, drain).await {
            Ok(drained) => drained,
            Err(_) => Err(io::Error::new(
                io::ErrorKind::TimedOut,
                "the drain did not finish in time",
            )),
        }
    }

    /// The host, for commands and scripts that do not come over HTTP. Its positions count hidden
    /// events: give players only what [`positions`](Self::positions) makes of them.
    pub fn host(&self) -> &Host {
        &self.state.host
    }

    /// The same, for what someone who has signed in asks of one room. It refuses a token for another
    /// room and holds a visitor to the rules' admission, which [`host`](Self::host) does not.
    pub fn host_for(&self, identity: &Identity, room: &str) -> Result<Host, Refusal> {
        identity.check_room(room)?;
        Ok(self.state.host_for(identity))
    }

    /// Seals and opens a room's positions for one caller, as the routes do.
    pub fn positions(&self, room: &str, caller: &Caller) -> Positions {
        self.state.positions(room, caller)
    }

    /// The read models.
    pub fn projections(&self) -> &Projections {
        &self.state.projections
    }

    /// Snapshots and gives up every room, ends the WebSockets and event streams, and stops the
    /// workers.
    pub async fn drain(&self) {
        self.state.host.drain().await;
        self.state.stopping.cancel();
        self.state.tasks.close();
        self.state.tasks.wait().await;
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Server at {}", self.state.options.advertise)
    }
}
