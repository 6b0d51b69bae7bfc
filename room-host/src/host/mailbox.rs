//! The way to a room's task. One channel keeps everything in order. It has no limit of its own,
//! because all that goes into it has one:
//!
//! - a request holds a reservation in the [`Backlog`];
//! - a client has one change of visibility on its way at most, and leaves once;
//! - an operation reports once a page, and once at its end.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use smol_str::SmolStr;
use tokio::sync::{mpsc, oneshot, watch};

use super::backlog::{Backlog, Reservation};
use crate::frame::Frame;
use crate::machine::{Answer, Input, Request, Ticket};
use crate::messages::{Notice, Rejection};

pub(super) type Inbox = mpsc::UnboundedReceiver<RoomMessage>;

pub(super) enum RoomMessage {
    Request {
        ticket: Ticket,
        request: Request,
        connected: bool,
        reply: Reply,
        channels: Option<ClientChannels>,
    },
    Visibility(Ticket, PendingVisibility),
    Signal(Input),
}

/// Where a request's answer goes.
pub(super) struct Reply {
    answer: oneshot::Sender<Result<Answer, Rejection>>,
    reservation: Reservation,
}

/// Where a client's frames and notices go.
pub(super) struct ClientChannels {
    pub frames: watch::Sender<Option<Result<Arc<Frame>, Rejection>>>,
    pub notices: mpsc::Sender<Notice>,
}

/// What one client has said of its visibility since the room last looked.
#[derive(Clone, Debug, Default)]
pub(super) struct PendingVisibility(Arc<Mutex<Option<VisibilityChange>>>);

#[derive(Clone, Copy, Debug)]
pub(super) struct VisibilityChange {
    /// Whether it was hidden at any time. It is then owed a whole view, even if it is back by now.
    pub hid: bool,
    pub visible: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Mailbox {
    room: SmolStr,
    sender: mpsc::UnboundedSender<RoomMessage>,
    backlog: Backlog,
    last_ticket: Arc<AtomicU64>,
    is_public: Arc<AtomicBool>,
}

impl Mailbox {
    pub fn new(room: &str, backlog: Backlog) -> (Self, Inbox) {
        let (sender, inbox) = mpsc::unbounded_channel();
        let mailbox = Self {
            room: room.into(),
            sender,
            backlog,
            last_ticket: Arc::default(),
            is_public: Arc::default(),
        };
        (mailbox, inbox)
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.sender.same_channel(&other.sender)
    }

    /// Whether the room's cartridge hides nothing. It is false until the room is loaded.
    pub fn is_public(&self) -> bool {
        self.is_public.load(Ordering::Relaxed)
    }

    pub fn set_public(&self, is_public: bool) {
        self.is_public.store(is_public, Ordering::Relaxed);
    }

    pub fn new_ticket(&self) -> Ticket {
        self.last_ticket.fetch_add(1, Ordering::Relaxed)
    }

    pub fn signal(&self, input: Input) {
        let _ = self.sender.send(RoomMessage::Signal(input));
    }

    pub fn set_visible(&self, client: Ticket, pending: &PendingVisibility, visible: bool) {
        let was_on_its_way = pending.update(visible);
        if !was_on_its_way {
            let message = RoomMessage::Visibility(client, pending.clone());
            let _ = self.sender.send(message);
        }
    }

    /// The answer is none if the task ended first.
    pub fn send(
        &self,
        ticket: Ticket,
        request: Request,
        connected: bool,
        channels: Option<ClientChannels>,
    ) -> Result<impl Future<Output = Option<Result<Answer, Rejection>>> + use<>, Rejection> {
        let reservation = self.backlog.admit(&self.room, &request)?;
        let (answer, answered) = oneshot::channel();
        let reply = Reply {
            answer,
            reservation,
        };
        let _ = self.sender.send(RoomMessage::Request {
            ticket,
            request,
            connected,
            reply,
            channels,
        });
        Ok(async { answered.await.ok() })
    }
}

impl Reply {
    pub fn send(self, answer: Result<Answer, Rejection>) {
        // First, so that whoever is answered finds its reservation released.
        drop(self.reservation);
        let _ = self.answer.send(answer);
    }
}

impl PendingVisibility {
    pub fn take(&self) -> Option<VisibilityChange> {
        self.lock().take()
    }

    /// Returns whether there was an earlier change that the room has not taken yet.
    fn update(&self, visible: bool) -> bool {
        let mut change = self.lock();
        let earlier = *change;
        let hid = !visible || earlier.is_some_and(|earlier| earlier.hid);
        *change = Some(VisibilityChange { hid, visible });
        earlier.is_some()
    }

    fn lock(&self) -> MutexGuard<'_, Option<VisibilityChange>> {
        self.0
            .lock()
            .expect("nothing panics with a visibility locked")
    }
}
