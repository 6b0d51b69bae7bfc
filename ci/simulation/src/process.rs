//! One host: a whole server with its workers, reached over connections in memory.

use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::Service;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use roomlog::axum::Router;
use roomlog::axum::body::{Body, to_bytes};
use roomlog::axum::http::request::Parts;
use roomlog::axum::http::{Request, StatusCode};
use roomlog::host::HostOptions;
use roomlog::server::{Access, Authenticate, Identity, Network, Server, ServerOptions};
use roomlog::store::WorkerOptions;
use roomlog::{App, Store};
use tokio::io::DuplexStream;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;

use crate::bugs::Bug;
use crate::game::Build;
use crate::link::Link;
use crate::mix::Ingredient;
use crate::subscriber::Subscriber;

pub const PACE: WorkerOptions = WorkerOptions {
    lease: Duration::from_millis(1500),
    poll: Duration::from_millis(500),
};

/// The actor whose token is a GM's. Any other is a player.
pub const GM: &str = "gm";

const BUFFER_BYTES: usize = 4096;

pub type Socket = WebSocketStream<DuplexStream>;

#[derive(Clone)]
pub struct Process {
    pub link: Link,
    pub build: Build,
    pub server: Server,
    router: Router,
}

/// What a game's `main` would make, for the process at this link.
pub fn app(link: &Link, build: Build) -> App {
    let mut app = App::new();
    for cartridge in build.cartridges(link.world.has(Ingredient::Script)).iter() {
        app = app.loaded_cartridge(cartridge.clone());
    }
    if link.world.has(Ingredient::Workers) && link.world.has(Ingredient::Subscription) {
        app = app.subscription(Subscriber(link.clone()));
    }
    app
}

impl Process {
    pub fn start(link: Link, build: Build, store: &Store, network: Arc<dyn Network>) -> Self {
        let mut options = ServerOptions::at(&link.name);
        options.network = network;
        options.host = host_options();
        options.runs_workers = link.world.has(Ingredient::Workers);
        options.workers = PACE;
        if link.world.has(Ingredient::Sealing) {
            options.sealing.after = Duration::from_millis(500);
        }

        let server = app(&link, build).start(store, options);
        let server = server.expect("the game is sound");
        Self {
            router: server.router(TokenIsActor),
            link,
            build,
            server,
        }
    }

    /// The answer's status and body; none if the process dies first.
    pub async fn request(&self, request: Request<Body>) -> Option<(StatusCode, String)> {
        let answering = async {
            let service = TowerToHyperService::new(self.router.clone());
            let Ok(response) = service.call(request).await;
            let status = response.status();
            let body = to_bytes(response.into_body(), usize::MAX).await.ok()?;
            Some((status, String::from_utf8(body.into()).ok()?))
        };
        let answer = self.link.died.run_until_cancelled(answering).await?;
        answer.filter(|_| !self.link.died.is_cancelled())
    }

    /// Opens a WebSocket. Its reader must itself notice that the process has died.
    pub async fn connect(&self, path: &str, actor: &str) -> Option<Socket> {
        let (near, far) = tokio::io::duplex(BUFFER_BYTES);
        let service = TowerToHyperService::new(self.router.clone());
        let connection = http1::Builder::new().serve_connection(TokioIo::new(far), service);
        tokio::spawn(connection.with_upgrades());

        let mut request = format!("ws://host{path}").into_client_request().ok()?;
        let token = format!("Bearer {actor}").parse().ok()?;
        request.headers_mut().insert("authorization", token);
        let config = WebSocketConfig::default().read_buffer_size(BUFFER_BYTES);
        let opening = tokio_tungstenite::client_async_with_config(request, near, Some(config));
        let (socket, _) = opening.await.ok()?;
        Some(socket)
    }
}

struct TokenIsActor;

impl Authenticate for TokenIsActor {
    async fn identify(&self, token: Option<&str>, _: &Parts) -> Result<Identity, String> {
        let actor = token.ok_or("there is no token")?;
        let is_gm = actor == GM || Bug::PlainPositions.is_planted();
        Ok(Identity {
            actor: actor.into(),
            access: if is_gm { Access::Gm } else { Access::Player },
            room: None,
            expires: None,
        })
    }
}

/// Short enough for rooms to sleep, and for hosts to, within a run.
fn host_options() -> HostOptions {
    let milliseconds = Duration::from_millis;
    let grace = if Bug::NeverSleeps.is_planted() {
        1 << 30
    } else {
        400
    };
    HostOptions {
        dormant_after: milliseconds(grace),
        keepalive_after_dormant: milliseconds(500),
        upkeep_interval: milliseconds(1000),
        recheck_interval: milliseconds(1000),
        candidate_ttl: milliseconds(2000),
        checkout_debounce: milliseconds(10),
        hydration_first_backoff: milliseconds(20),
        hydration_deadline: milliseconds(2000),
        hydration_absorption: milliseconds(300),
        snapshot_every: 5,
        ..HostOptions::default()
    }
}
