//! An actor's sockets take turns at receiving and sending large messages, so that more sockets give the actor no more memory.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use smol_str::SmolStr;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::PollSemaphore;

use crate::server::limits::HELD_BYTES_AN_ACTOR;

/// A message above this is large. All of an actor's sockets can hold a smaller one in 16 MiB.
pub(super) const LARGE_MESSAGE: usize = 64 << 10;

/// Large messages of one actor that may be arriving at once. A person has only a few tabs.
const AT_ONCE: usize = 8;

/// The turns of each actor who has a socket open.
#[derive(Clone, Default)]
pub(in crate::server) struct LargeMessageTurns(Arc<Mutex<HashMap<SmolStr, Shared>>>);

struct Shared {
    turns: Arc<Semaphore>,
    outgoing: Outgoing,
    sockets: usize,
}

/// One socket's way to its actor's turns.
pub(super) struct Turns {
    all: LargeMessageTurns,
    actor: SmolStr,
    turns: PollSemaphore,
    pub outgoing: Outgoing,
}

/// The bytes of large messages that an actor's sockets may be sending at once. A message of any size can go, alone.
#[derive(Clone)]
pub(super) struct Outgoing(Arc<Semaphore>);

/// Lasts until it is dropped.
pub(super) type Turn = OwnedSemaphorePermit;

impl LargeMessageTurns {
    pub(super) fn of(&self, actor: &SmolStr) -> Turns {
        let mut actors = self.0.lock().expect("counting does not panic");
        let first = || Shared {
            turns: Arc::new(Semaphore::new(AT_ONCE)),
            outgoing: Outgoing(Arc::new(Semaphore::new(HELD_BYTES_AN_ACTOR))),
            sockets: 0,
        };
        let shared = actors.entry(actor.clone()).or_insert_with(first);
        shared.sockets += 1;
        Turns {
            all: self.clone(),
            actor: actor.clone(),
            turns: PollSemaphore::new(shared.turns.clone()),
            outgoing: shared.outgoing.clone(),
        }
    }
}

impl Turns {
    pub fn poll_take(&mut self, context: &mut Context) -> Poll<Turn> {
        self.turns
            .poll_acquire(context)
            .map(|turn| turn.expect("it is never closed"))
    }
}

impl Outgoing {
    pub fn try_take(&self, bytes: usize) -> Option<Turn> {
        self.0.clone().try_acquire_many_owned(permits(bytes)).ok()
    }

    pub async fn take(&self, bytes: usize) -> Turn {
        self.0
            .clone()
            .acquire_many_owned(permits(bytes))
            .await
            .expect("it is never closed")
    }
}

/// Whether a message of this size may go with this turn.
pub(super) fn suffices(turn: Option<&Turn>, bytes: usize) -> bool {
    bytes <= LARGE_MESSAGE || turn.is_some_and(|turn| turn.num_permits() >= permits(bytes) as usize)
}

fn permits(bytes: usize) -> u32 {
    bytes.min(HELD_BYTES_AN_ACTOR) as u32
}

impl Drop for Turns {
    fn drop(&mut self) {
        let mut actors = self.all.0.lock().expect("counting does not panic");
        let Some(shared) = actors.get_mut(&self.actor) else {
            return;
        };
        shared.sockets -= 1;
        if shared.sockets == 0 {
            actors.remove(&self.actor);
        }
    }
}
