//! Queues for work that would else crowd out play. An actor's requests queue behind each other
//! first, so that a newcomer waits for a few of them, however many there are.

use std::sync::Arc;

use smol_str::SmolStr;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

use super::per_actor::{InUse, PerActor};
use crate::server::limits;

/// Which queue a request waits in.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Work {
    Lookup,
    Query,
    Search,
    /// Whatever may go through whole journals, and so takes a core.
    Replay,
    /// A player's look at a room's past, which must not keep auditors from theirs.
    Review,
    /// The lobby's, which waits for rooms as well as for the database.
    Lobby,
    /// Waiting until a read model has caught up.
    Wait,
}

pub(crate) struct WorkQueues {
    lookups: Queue,
    queries: Queue,
    searches: Queue,
    replays: Queue,
    reviews: Queue,
    lobby: Queue,
    waits: Queue,
}

struct Queue {
    for_all: Semaphore,
    /// Only those who are running or waiting.
    for_each_actor: PerActor<Arc<Semaphore>>,
    permits_an_actor: usize,
}

/// The next request goes ahead when this is dropped.
pub(crate) struct WorkPermit<'a> {
    _among_all: SemaphorePermit<'a>,
    _among_own: OwnedSemaphorePermit,
    _own_queue: InUse<Arc<Semaphore>>,
}

impl WorkQueues {
    pub fn new() -> Self {
        Self {
            lookups: Queue::new(limits::LOOKUPS, limits::RUNNING_AN_ACTOR),
            queries: Queue::new(limits::QUERIES, limits::RUNNING_AN_ACTOR),
            searches: Queue::new(limits::QUERIES, limits::RUNNING_AN_ACTOR),
            replays: Queue::new(limits::REPLAYS, limits::RUNNING_AN_ACTOR),
            reviews: Queue::new(limits::REPLAYS, 1),
            lobby: Queue::new(limits::LOBBY_REQUESTS, 1),
            waits: Queue::new(limits::WAITS, limits::WAITS_AN_ACTOR),
        }
    }

    pub async fn acquire(&self, work: Work, actor: &SmolStr) -> WorkPermit<'_> {
        let queue = match work {
            Work::Lookup => &self.lookups,
            Work::Query => &self.queries,
            Work::Search => &self.searches,
            Work::Replay => &self.replays,
            Work::Review => &self.reviews,
            Work::Lobby => &self.lobby,
            Work::Wait => &self.waits,
        };
        queue.acquire(actor).await
    }
}

impl Queue {
    fn new(permits: usize, permits_an_actor: usize) -> Self {
        Self {
            for_all: Semaphore::new(permits),
            for_each_actor: PerActor::new(),
            permits_an_actor,
        }
    }

    async fn acquire(&self, actor: &SmolStr) -> WorkPermit<'_> {
        let own_queue = self
            .for_each_actor
            .get_or_insert_with(actor, || Arc::new(Semaphore::new(self.permits_an_actor)));

        let among_own = own_queue
            .value
            .clone()
            .acquire_owned()
            .await
            .expect("it is never closed");
        let among_all = self.for_all.acquire().await.expect("it is never closed");
        WorkPermit {
            _among_all: among_all,
            _among_own: among_own,
            _own_queue: own_queue,
        }
    }
}
