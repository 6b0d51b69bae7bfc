//! Queues for work that would else crowd out play. An actor's requests queue behind each other first, so that a
//! newcomer waits for a few of them, however many there are.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use smol_str::SmolStr;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

use super::limits;

/// Which queue a request waits in.
#[derive(Clone, Copy, Debug)]
pub(super) enum Work {
    Lookup,
    Query,
    Search,
    /// Its handler also waits for [`Server::heavy_turn`](super::Server::heavy_turn).
    Replay,
    /// Waiting until a read model has caught up.
    Wait,
}

pub(super) struct Turns {
    lookups: Queue,
    queries: Queue,
    searches: Queue,
    replays: Queue,
    waits: Queue,
}

struct Queue {
    running: Semaphore,
    turns_an_actor: usize,
    /// Only those who are running or waiting.
    actors: Mutex<HashMap<SmolStr, ActorQueue>>,
}

struct ActorQueue {
    requests: usize,
    running: Arc<Semaphore>,
}

/// The next request goes ahead when this is dropped.
pub(super) struct Turn<'a> {
    _among_all: SemaphorePermit<'a>,
    _among_own: OwnedSemaphorePermit,
    _member: Member<'a>,
}

/// Counts a request in its actor's queue, from when it starts to wait.
struct Member<'a> {
    queue: &'a Queue,
    actor: SmolStr,
}

impl Turns {
    pub fn new() -> Self {
        Self {
            lookups: Queue::new(limits::LOOKUPS, limits::TURNS_AN_ACTOR),
            queries: Queue::new(limits::QUERIES, limits::TURNS_AN_ACTOR),
            searches: Queue::new(limits::QUERIES, limits::TURNS_AN_ACTOR),
            replays: Queue::new(limits::HEAVY_REQUESTS, limits::TURNS_AN_ACTOR),
            waits: Queue::new(limits::WAITS, limits::WAITS_AN_ACTOR),
        }
    }

    pub async fn wait(&self, work: Work, actor: &SmolStr) -> Turn<'_> {
        let queue = match work {
            Work::Lookup => &self.lookups,
            Work::Query => &self.queries,
            Work::Search => &self.searches,
            Work::Replay => &self.replays,
            Work::Wait => &self.waits,
        };
        let (member, own) = queue.join(actor);
        let among_own = own.acquire_owned().await.expect("it is never closed");
        let among_all = queue.running.acquire().await.expect("it is never closed");
        Turn {
            _among_all: among_all,
            _among_own: among_own,
            _member: member,
        }
    }
}

impl Queue {
    fn new(turns: usize, turns_an_actor: usize) -> Self {
        Self {
            running: Semaphore::new(turns),
            turns_an_actor,
            actors: Mutex::default(),
        }
    }

    fn join(&self, actor: &SmolStr) -> (Member<'_>, Arc<Semaphore>) {
        let mut actors = self.actors();
        let empty = || ActorQueue {
            requests: 0,
            running: Arc::new(Semaphore::new(self.turns_an_actor)),
        };
        let own = actors.entry(actor.clone()).or_insert_with(empty);
        own.requests += 1;
        (
            Member {
                queue: self,
                actor: actor.clone(),
            },
            own.running.clone(),
        )
    }

    fn actors(&self) -> MutexGuard<'_, HashMap<SmolStr, ActorQueue>> {
        self.actors.lock().expect("counting does not panic")
    }
}

impl Drop for Member<'_> {
    fn drop(&mut self) {
        let mut actors = self.queue.actors();
        let Some(own) = actors.get_mut(&self.actor) else {
            return;
        };
        own.requests -= 1;
        if own.requests == 0 {
            actors.remove(&self.actor);
        }
    }
}
