//! What all rooms' documents share.

use std::sync::Arc;

use roomlog_event_store::Store;
use roomlog_room_host::Host;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::server::fairness::allowance::Allowance;
use crate::server::fairness::per_actor::PerActor;
use crate::server::network::Network;

pub(super) struct Context {
    pub store: Store,
    pub host: Host,
    /// Where other hosts reach this one.
    pub address: String,
    pub tasks: TaskTracker,
    pub stopping: CancellationToken,
    pub network: Arc<dyn Network>,
    /// Limits the requests to each other host at once. Its address stands in for the actor.
    pub relays: PerActor<Arc<Semaphore>>,
    /// Limits the rooms that write at once.
    pub writing: Semaphore,
    pub connections: Arc<Allowance>,
    /// Limits the logs in memory. A room's name stands in for the actor.
    pub loaded_bytes: Arc<Allowance>,
    pub large_messages: Arc<Allowance>,
}
