//! What the handlers and the background tasks of one server share.

use std::sync::OnceLock;
use std::time::Duration;

use axum::body::Bytes;
use roomlog_core::{Caller, Cartridges, Refusal};
use roomlog_event_store::Store;
use roomlog_projections::{Definition, Projections};
use roomlog_room_host::Host;
use roomlog_snapshotter::Snapshots;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::auth::identity::Identity;
#[cfg(feature = "documents")]
use super::documents::Documents;
use super::fairness::guest_rate::GuestRate;
use super::fairness::large_messages::LargeMessageLimits;
use super::fairness::queues::WorkQueues;
use super::limits;
use super::lookups::Lookup;
use super::options::ServerOptions;
use super::peers::HttpPeers;
use super::positions::Positions;
use super::watched::WatchedModels;

/// What a game gives a server to serve.
pub(crate) struct Contents {
    pub cartridges: Cartridges,
    pub projections: Vec<Definition>,
    /// Each file's name and text.
    pub assets: Vec<(&'static str, &'static str)>,
    pub lookups: Vec<Lookup>,
}

pub(super) struct ServerState {
    pub options: ServerOptions,
    pub host: Host,
    #[cfg(feature = "documents")]
    pub documents: Documents,
    pub snapshots: Snapshots,
    pub projections: Projections,
    pub watched: WatchedModels,
    pub assets: Vec<(&'static str, &'static str)>,
    pub lookups: Vec<Lookup>,
    /// Anyone may ask for the OpenAPI document, so it is made once.
    pub openapi: OnceLock<Bytes>,
    pub queues: WorkQueues,
    pub large_messages: LargeMessageLimits,
    /// None unless it takes guests.
    pub guest_rate: Option<GuestRate>,
    /// The workers, and the open WebSockets and event streams.
    pub tasks: TaskTracker,
    /// Cancelled once a drain has given up the rooms.
    pub stopping: CancellationToken,
}

impl ServerState {
    /// Starts the room host, but not the workers.
    pub fn start(
        contents: Contents,
        store: &Store,
        options: ServerOptions,
    ) -> Result<Self, Refusal> {
        let projections = Projections::new(store, contents.projections)?;
        store.leases().set_address(&options.advertise);
        let snapshots = Snapshots::new(store, contents.cartridges);

        let awake_time = options.host.dormant_after + options.host.keepalive_after_dormant;
        tracing::info!(
            "if every player's page stays in the background for {}, this host stops querying \
             the database, so that a serverless one can suspend",
            humantime::format_duration(awake_time)
        );
        let host = Host::start(
            &snapshots,
            options.host.clone(),
            &options.advertise,
            HttpPeers::new(store.db(), options.network.clone()),
        );

        let tasks = TaskTracker::new();
        let stopping = CancellationToken::new();
        Ok(Self {
            #[cfg(feature = "documents")]
            documents: Documents::new(store, &host, &options, &tasks, &stopping),
            guest_rate: options.guests.as_ref().map(GuestRate::new),
            options,
            host,
            snapshots,
            projections,
            watched: WatchedModels::default(),
            assets: contents.assets,
            lookups: contents.lookups,
            openapi: OnceLock::new(),
            queues: WorkQueues::new(),
            large_messages: LargeMessageLimits::new(),
            tasks,
            stopping,
        })
    }

    pub fn store(&self) -> &Store {
        self.snapshots.store()
    }

    pub fn cartridges(&self) -> &Cartridges {
        self.snapshots.cartridges()
    }

    /// Where to query the read model that a caller names, and by what name. Both differ for a
    /// watched script's.
    pub fn read_model(&self, name: String) -> (Projections, String) {
        match self.watched.find(&name) {
            Some((projections, model)) => (projections, model.definition.name().into()),
            None => (self.projections.clone(), name),
        }
    }

    /// The host, with the rules' admission if this caller needs it.
    pub fn host_for(&self, identity: &Identity) -> Host {
        if identity.is_visitor() {
            self.host.for_visitors()
        } else {
            self.host.clone()
        }
    }

    pub fn positions(&self, room: &str, caller: &Caller) -> Positions {
        Positions::new(self.store(), room, caller)
    }

    /// The largest request body or WebSocket message.
    pub fn message_limit(&self) -> usize {
        self.store().limits().payload_bytes + limits::ENVELOPE_BYTES
    }

    /// Wakes the workers, which sleep when the database may, for a request that needs their
    /// results.
    pub fn wake(&self) {
        self.wake_for(Duration::ZERO);
    }

    /// The same, for a request that may wait this long.
    pub fn wake_for(&self, duration: Duration) {
        let margin = self.options.host.upkeep_interval;
        self.host.wakefulness().extend(duration + margin);
    }
}
