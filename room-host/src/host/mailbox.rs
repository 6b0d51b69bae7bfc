//! The way to a room's task. One channel keeps everything in order. It has no limit of its own, because all that goes
//! into it has one:
//!
//! - a request holds a place in the [`Backlog`];
//! - a client has one change of visibility on its way at most, and leaves once;
//! - an operation reports once a page, and once at its end.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use smol_str::SmolStr;
use tokio::sync::{mpsc, oneshot, watch};

use super::backlog::{Backlog, Place};
use crate::machine::{Answer, Input, Request, Ticket};
use crate::{Frame, Notice, Rejection};

pub(super) type Inbox = mpsc::UnboundedReceiver<Letter>;

pub(super) enum Letter {
    Request {
        ticket: Ticket,
        request: Request,
        connected: bool,
        reply: Reply,
        outbox: Option<Outbox>,
    },
    Visibility(Ticket, PendingVisibility),
    Signal(Input),
}

/// Where a request's answer goes.
pub(super) struct Reply {
    answer: oneshot::Sender<Result<Answer, Rejection>>,
    place: Place,
}

/// Where a client's frames and notices go.
pub(super) struct Outbox {
    pub frames: watch::Sender<Option<Result<Arc<Frame>, Rejection>>>,
    pub notices: mpsc::Sender<Notice>,
}

/// What one client has said of its visibility since the room last looked.
#[derive(Clone, Debug, Default)]
pub(super) struct PendingVisibility(Arc<Mutex<Option<VisibilityChange>>>);

#[derive(Clone, Copy, Debug)]
pub(super) struct VisibilityChange {
    /// Even if it is back by now, it is then owed a whole view.
    pub hid: bool,
    pub visible: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Mailbox {
    room: SmolStr,
    letters: mpsc::UnboundedSender<Letter>,
    backlog: Backlog,
    last_ticket: Arc<AtomicU64>,
}

impl Mailbox {
    pub fn new(room: &str, backlog: Backlog) -> (Self, Inbox) {
        let (letters, inbox) = mpsc::unbounded_channel();
        (
            Self {
                room: room.into(),
                letters,
                backlog,
                last_ticket: Arc::default(),
            },
            inbox,
        )
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.letters.same_channel(&other.letters)
    }

    pub fn ticket(&self) -> Ticket {
        self.last_ticket.fetch_add(1, Ordering::Relaxed)
    }

    pub fn signal(&self, input: Input) {
        let _ = self.letters.send(Letter::Signal(input));
    }

    pub fn set_visible(&self, client: Ticket, pending: &PendingVisibility, visible: bool) {
        let on_its_way = {
            let mut change = pending
                .0
                .lock()
                .expect("nothing panics with a visibility locked");
            let hid = !visible || change.is_some_and(|earlier| earlier.hid);
            change.replace(VisibilityChange { hid, visible }).is_some()
        };
        if !on_its_way {
            let _ = self
                .letters
                .send(Letter::Visibility(client, pending.clone()));
        }
    }

    /// The answer is none if the task ended first.
    pub fn send(
        &self,
        ticket: Ticket,
        request: Request,
        connected: bool,
        outbox: Option<Outbox>,
    ) -> Result<impl Future<Output = Option<Result<Answer, Rejection>>> + use<>, Rejection> {
        let place = self.backlog.admit(&self.room, &request)?;
        let (answer, answered) = oneshot::channel();
        let reply = Reply { answer, place };
        let _ = self.letters.send(Letter::Request {
            ticket,
            request,
            connected,
            reply,
            outbox,
        });
        Ok(async { answered.await.ok() })
    }
}

impl Reply {
    pub fn send(self, answer: Result<Answer, Rejection>) {
        // First, so that whoever is answered finds the place free.
        drop(self.place);
        let _ = self.answer.send(answer);
    }
}

impl PendingVisibility {
    pub fn take(&self) -> Option<VisibilityChange> {
        self.0
            .lock()
            .expect("nothing panics with a visibility locked")
            .take()
    }
}
