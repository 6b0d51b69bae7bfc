//! An actor's WebSockets share the permits to receive and send large messages, so that more sockets
//! give the actor no more memory.

use std::sync::Arc;
use std::task::{Context, Poll, ready};

use smol_str::SmolStr;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::PollSemaphore;

use super::per_actor::{InUse, PerActor};
use crate::server::limits::HELD_BYTES_AN_ACTOR;

/// A message above this is large. All of an actor's sockets can hold a smaller one in 16 MiB.
pub(crate) const LARGE_MESSAGE: usize = 64 << 10;

/// Large messages of one actor that may be arriving at once. A person has only a few tabs.
const ARRIVING_AT_ONCE: usize = 8;

/// The limits of each actor who has a socket open.
pub(crate) struct LargeMessageLimits(PerActor<Semaphores>);

#[derive(Clone)]
struct Semaphores {
    arriving_messages: Arc<Semaphore>,
    outgoing_bytes: Arc<Semaphore>,
}

/// The large messages that an actor's sockets may be receiving at once.
pub(crate) struct ReceiveLimit {
    messages: PollSemaphore,
    _in_use: InUse<Semaphores>,
}

/// The bytes of large messages that an actor's sockets may be sending at once. A message of any
/// size can go, alone.
pub(crate) struct SendLimit {
    bytes: Arc<Semaphore>,
}

/// For one large message. It lasts until it is dropped.
pub(crate) type MessagePermit = OwnedSemaphorePermit;

impl LargeMessageLimits {
    pub fn new() -> Self {
        Self(PerActor::new())
    }

    pub fn for_socket(&self, actor: &SmolStr) -> (ReceiveLimit, SendLimit) {
        let semaphores = self.0.get_or_insert_with(actor, || Semaphores {
            arriving_messages: Arc::new(Semaphore::new(ARRIVING_AT_ONCE)),
            outgoing_bytes: Arc::new(Semaphore::new(HELD_BYTES_AN_ACTOR)),
        });

        let send = SendLimit {
            bytes: semaphores.value.outgoing_bytes.clone(),
        };
        let receive = ReceiveLimit {
            messages: PollSemaphore::new(semaphores.value.arriving_messages.clone()),
            _in_use: semaphores,
        };
        (receive, send)
    }
}

impl ReceiveLimit {
    pub fn poll_acquire(&mut self, context: &mut Context) -> Poll<MessagePermit> {
        let permit = ready!(self.messages.poll_acquire(context));
        Poll::Ready(permit.expect("it is never closed"))
    }
}

impl SendLimit {
    pub fn try_acquire(&self, bytes: usize) -> Option<MessagePermit> {
        let semaphore = self.bytes.clone();
        semaphore.try_acquire_many_owned(counted_bytes(bytes)).ok()
    }

    pub async fn acquire(&self, bytes: usize) -> MessagePermit {
        let semaphore = self.bytes.clone();
        let permit = semaphore.acquire_many_owned(counted_bytes(bytes)).await;
        permit.expect("it is never closed")
    }
}

/// Whether a message of this size may be sent with this permit.
pub(crate) fn may_send(permit: Option<&MessagePermit>, bytes: usize) -> bool {
    if bytes <= LARGE_MESSAGE {
        return true;
    }
    permit.is_some_and(|permit| permit.num_permits() >= counted_bytes(bytes) as usize)
}

fn counted_bytes(bytes: usize) -> u32 {
    bytes.min(HELD_BYTES_AN_ACTOR) as u32
}
