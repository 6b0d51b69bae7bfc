//! What can be set about a server.

use std::num::NonZeroU32;
use std::sync::Arc;

use roomlog_event_store::{SealingOptions, WorkerOptions};
use roomlog_room_host::HostOptions;

use super::auth::guests::Guests;
use super::auth::provider::Provider;
use super::network::{Http, Network};
use super::origins::PageOrigin;

/// How to run a [`Server`](super::Server).
#[derive(Clone, Debug)]
pub struct ServerOptions {
    /// The URL at which clients and other hosts reach the router. It must differ from every other
    /// host's.
    pub advertise: String,
    /// How rooms are treated.
    pub host: HostOptions,
    /// Whether the workers run here. If not, other processes must run them.
    pub runs_workers: bool,
    /// Their pace.
    pub workers: WorkerOptions,
    /// When the records are sealed, and how fast.
    pub sealing: SealingOptions,
    /// Requests and WebSocket messages that one actor may send a second. Ten seconds' worth may
    /// come at once.
    pub requests_a_second: NonZeroU32,
    /// WebSockets and streams that one actor may have open.
    pub connections_an_actor: usize,
    /// Connections that [`Server::serve`](super::Server::serve) takes, if the process may open that
    /// many files.
    pub connections: usize,
    /// Open files that those must leave for the database and the rest of the program.
    pub reserved_files: usize,
    /// The oldest protocol that a live client may speak.
    pub min_protocol: u32,
    /// The pages elsewhere that may call it.
    pub allowed_origins: Vec<PageOrigin>,
    /// A sign-in service whose tokens are accepted too.
    pub provider: Option<Provider>,
    /// None unless anyone may have a guest's token.
    pub guests: Option<Guests>,
    /// Rooms of each cartridge that one actor may create through the lobby in a day, by UTC.
    pub rooms_a_day: u32,
    #[doc(hidden)]
    pub network: Arc<dyn Network>,
}

impl ServerOptions {
    /// The defaults, for a router that is reached at this URL.
    pub fn at(advertise: &str) -> Self {
        Self {
            advertise: advertise.trim_end_matches('/').into(),
            host: HostOptions::default(),
            runs_workers: true,
            workers: WorkerOptions::default(),
            sealing: SealingOptions::default(),
            requests_a_second: NonZeroU32::new(500).expect("it is not zero"),
            connections_an_actor: 256,
            connections: 10_000,
            reserved_files: 256,
            min_protocol: 1,
            allowed_origins: Vec::new(),
            provider: None,
            guests: None,
            rooms_a_day: 20,
            network: Arc::new(Http::new()),
        }
    }
}
