//! What all rooms' documents share.

use std::sync::Arc;

use roomlog_event_store::Store;
use roomlog_room_host::Host;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::limits;
use crate::server::fairness::allowance::Allowance;
use crate::server::fairness::per_actor::PerActor;
use crate::server::limits::{HELD_BYTES, HELD_BYTES_AN_ACTOR};
use crate::server::network::Network;
use crate::server::options::ServerOptions;

pub(super) struct Context {
    pub store: Store,
    pub host: Host,
    /// Where other hosts reach this one.
    pub address: String,
    pub tasks: TaskTracker,
    pub stopping: CancellationToken,
    pub network: Arc<dyn Network>,
    /// By the other host's address.
    pub relays: PerActor<Arc<Semaphore>>,
    pub writing: Semaphore,
    pub connections: Arc<Allowance>,
    /// By room.
    pub loaded_bytes: Arc<Allowance>,
    pub large_messages: Arc<Allowance>,
}

impl Context {
    pub fn new(
        store: &Store,
        host: &Host,
        options: &ServerOptions,
        tasks: &TaskTracker,
        stopping: &CancellationToken,
    ) -> Self {
        Self {
            store: store.clone(),
            host: host.clone(),
            address: options.advertise.clone(),
            tasks: tasks.clone(),
            stopping: stopping.clone(),
            network: options.network.clone(),
            relays: PerActor::new(),
            writing: Semaphore::new(limits::WRITING_ROOMS),
            connections: Allowance::new("documents open", limits::CONNECTIONS_AN_ACTOR, usize::MAX),
            loaded_bytes: Allowance::new(
                "large documents open",
                limits::LOADED_BYTES_A_ROOM,
                limits::LOADED_BYTES,
            ),
            large_messages: Allowance::new("documents under way", HELD_BYTES_AN_ACTOR, HELD_BYTES),
        }
    }
}
