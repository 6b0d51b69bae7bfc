//! An actor's sockets take turns at receiving large messages, so that more sockets give the actor no more memory.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use smol_str::SmolStr;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::PollSemaphore;

/// A message above this is large. All of an actor's sockets can hold a smaller one in 16 MiB.
pub(super) const LARGE_MESSAGE: usize = 64 << 10;

/// Large messages of one actor that may be arriving at once. A person has only a few tabs.
const AT_ONCE: usize = 8;

/// The turns of each actor who has a socket open.
#[derive(Clone, Default)]
pub(in crate::server) struct LargeMessageTurns(Arc<Mutex<HashMap<SmolStr, Shared>>>);

struct Shared {
    turns: Arc<Semaphore>,
    sockets: usize,
}

/// One socket's way to its actor's turns.
pub(super) struct Turns {
    all: LargeMessageTurns,
    actor: SmolStr,
    turns: PollSemaphore,
}

/// Lasts until it is dropped.
pub(super) type Turn = OwnedSemaphorePermit;

impl LargeMessageTurns {
    pub(super) fn of(&self, actor: &SmolStr) -> Turns {
        let mut actors = self.0.lock().expect("counting does not panic");
        let first = || Shared { turns: Arc::new(Semaphore::new(AT_ONCE)), sockets: 0 };
        let shared = actors.entry(actor.clone()).or_insert_with(first);
        shared.sockets += 1;
        Turns { all: self.clone(), actor: actor.clone(), turns: PollSemaphore::new(shared.turns.clone()) }
    }
}

impl Turns {
    pub fn poll_take(&mut self, context: &mut Context) -> Poll<Turn> {
        self.turns.poll_acquire(context).map(|turn| turn.expect("it is never closed"))
    }
}

impl Drop for Turns {
    fn drop(&mut self) {
        let mut actors = self.all.0.lock().expect("counting does not panic");
        let Some(shared) = actors.get_mut(&self.actor) else { return };
        shared.sockets -= 1;
        if shared.sockets == 0 {
            actors.remove(&self.actor);
        }
    }
}
