//! A client's end of its stay in a room: the updates that it gets, and the requests that it sends.

use std::sync::Arc;

use roomlog_core::{At, Caller};
use serde_json::value::RawValue;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;

use super::mailbox::{ClientChannels, PendingVisibility};
use super::routing::{self, Hold, answered};
use super::shared::Shared;
use crate::frame::Frame;
use crate::machine::{Answer, Request};
use crate::messages::{
    Acknowledged, Destination, Intent, IntentResult, Notice, Preview, Rejection, Seen,
};

/// Notices that may wait for a client. It misses those that do not fit.
const NOTICES: usize = 64;

/// What a connected client gets next.
#[derive(Clone, Debug)]
pub enum Update {
    /// Its whole view.
    View(Arc<Frame>),
    /// A frame, with the patch that leads to it from the last one that this connection got.
    Patch(Arc<Frame>, Arc<RawValue>),
    /// A notice.
    Notice(Notice),
    /// The connection is over.
    Closed(Rejection),
}

/// A client in a room. Only its latest frame is kept, so nothing piles up for a slow one, and it
/// catches up in one step.
#[derive(Debug)]
pub struct Connection {
    caller: Caller,
    is_visitor: bool,
    hold: Hold,
    frames: watch::Receiver<Option<Result<Arc<Frame>, Rejection>>>,
    notices: mpsc::Receiver<Notice>,
    serial: Option<u64>,
    making: Option<Making>,
    visibility: PendingVisibility,
}

/// A frame whose whole view is being made, off the runtime's shared threads.
#[derive(Debug)]
struct Making {
    frame: Arc<Frame>,
    task: JoinHandle<()>,
}

impl Connection {
    pub(super) async fn open(
        shared: &Arc<Shared>,
        room: &str,
        viewer: &Caller,
        is_visitor: bool,
        visible: bool,
    ) -> Result<Self, Rejection> {
        let mut receivers = None;
        let open_channels = || {
            let (frames, frame_receiver) = watch::channel(None);
            let (notices, notice_receiver) = mpsc::channel(NOTICES);
            receivers = Some((frame_receiver, notice_receiver));
            Some(ClientChannels { frames, notices })
        };
        let join = Request::Join {
            viewer: viewer.clone(),
            visible,
        };
        let join = routing::on_behalf(is_visitor, join);
        let hold = routing::enter(shared, room, join, open_channels).await?;

        let (frames, notices) = receivers.expect("a join opens its channels");
        Ok(Self {
            caller: viewer.clone(),
            is_visitor,
            hold,
            frames,
            notices,
            serial: None,
            making: None,
            visibility: PendingVisibility::default(),
        })
    }

    /// Whether the room's cartridge declares that everyone sees all of its state.
    pub fn is_public(&self) -> bool {
        self.hold.mailbox.is_public()
    }

    /// Waits for the next update. Cancelling it loses nothing.
    pub async fn next(&mut self) -> Update {
        loop {
            if let Some(making) = &mut self.making {
                // It fails only if the runtime is shutting down. The view is then made here.
                let _ = (&mut making.task).await;
                let frame = making.frame.clone();
                self.making = None;
                return self.whole(frame);
            }

            let changed = tokio::select! {
                biased;
                Some(notice) = self.notices.recv() => return Update::Notice(notice),
                changed = self.frames.changed() => changed,
            };
            if changed.is_err() {
                return Update::Closed(Rejection::draining());
            }
            let latest = self.frames.borrow_and_update().clone();
            match latest {
                Some(Ok(frame)) => {
                    if let Some(update) = self.update_to(frame) {
                        return update;
                    }
                }
                Some(Err(rejection)) => return Update::Closed(rejection),
                None => {}
            }
        }
    }

    /// None if the whole view is needed, and is being made first.
    fn update_to(&mut self, frame: Arc<Frame>) -> Option<Update> {
        if let Some(patch) = self.serial.and_then(|serial| frame.patch_from(serial)) {
            self.serial = Some(frame.serial);
            return Some(Update::Patch(frame, patch));
        }
        if frame.view.is_made() {
            return Some(self.whole(frame));
        }

        let view = frame.view.clone();
        let task = tokio::task::spawn_blocking(move || drop(view.make()));
        self.making = Some(Making { frame, task });
        None
    }

    fn whole(&mut self, frame: Arc<Frame>) -> Update {
        if frame.view.make().is_err() {
            return Update::Closed(Rejection::panicked());
        }
        self.serial = Some(frame.serial);
        Update::View(frame)
    }

    /// For a frame that cannot be passed on yet, and should not be kept meanwhile. The next one is
    /// the latest, whole.
    pub fn put_back(&mut self) {
        self.serial = None;
        self.frames.mark_changed();
    }

    /// Says whether the client is in the foreground. A hidden one gets no frames, and a whole view
    /// when it returns.
    pub fn set_visible(&self, visible: bool) {
        let Hold { ticket, mailbox } = &self.hold;
        mailbox.set_visible(*ticket, &self.visibility, visible);
    }

    /// Like [`Host::command`](crate::Host::command). Requests are queued in the order of these
    /// calls, not of the awaits.
    pub fn command(
        &self,
        id: &str,
        command: Box<RawValue>,
    ) -> impl Future<Output = Result<At, Rejection>> + use<> {
        let acknowledged = self.submit(id, command, None);
        async { Ok(acknowledged.await?.at) }
    }

    /// Like [`Host::submit`](crate::Host::submit). A command that was made on a view of this
    /// connection may say which: if it comes late, or after a checkout, it is judged as an intent
    /// from there.
    pub fn submit(
        &self,
        id: &str,
        command: Box<RawValue>,
        seen: Option<Seen>,
    ) -> impl Future<Output = Result<Acknowledged, Rejection>> + use<> {
        let caller = self.caller.clone();
        let id = id.into();
        let answer = self.ask(match seen {
            Some(seen) => Request::CommandFromView {
                caller,
                id,
                command,
                client: self.hold.ticket,
                seen,
            },
            None => Request::Command {
                caller,
                id,
                command,
            },
        });
        let is_public = self.is_public();
        async move { Ok(routing::acknowledged(answer.await?, is_public)) }
    }

    /// Applies commands that were made offline, with the room last seen at `at`. One stale one
    /// voids all.
    pub fn intents(
        &self,
        at: At,
        intents: Vec<Intent>,
    ) -> impl Future<Output = Result<Vec<IntentResult>, Rejection>> + use<> {
        self.intents_after(at, Vec::new(), intents)
    }

    /// The same for a client that has been answered commands which its view may not show. `after`
    /// has their ids, and what they changed makes no intent stale.
    pub fn intents_after(
        &self,
        at: At,
        after: Vec<String>,
        intents: Vec<Intent>,
    ) -> impl Future<Output = Result<Vec<IntentResult>, Rejection>> + use<> {
        let answer = self.ask(Request::IntentsAfter {
            caller: self.caller.clone(),
            at,
            after,
            intents,
            client: self.hold.ticket,
        });
        async { answered!(answer.await?, Answer::Intents(results) => results) }
    }

    /// Like [`Host::prepare_checkout`](crate::Host::prepare_checkout).
    pub fn prepare_checkout(
        &self,
        to: Destination,
        reason: Option<&str>,
    ) -> impl Future<Output = Result<Arc<Preview>, Rejection>> + use<> {
        let answer = self.ask(Request::Prepare {
            caller: self.caller.clone(),
            to,
            reason: reason.map(Into::into),
        });
        async { answered!(answer.await?, Answer::Preview(preview) => preview) }
    }

    /// Like [`Host::commit_checkout`](crate::Host::commit_checkout).
    pub fn commit_checkout(
        &self,
        candidate: &str,
    ) -> impl Future<Output = Result<At, Rejection>> + use<> {
        let answer = self.ask(Request::Confirm {
            caller: self.caller.clone(),
            candidate: candidate.into(),
        });
        async { answered!(answer.await?, Answer::At(at) => at) }
    }

    /// Drops the room's checkout candidate.
    pub fn cancel_checkout(&self) -> impl Future<Output = Result<(), Rejection>> + use<> {
        let answer = self.ask(Request::Cancel(self.caller.clone()));
        async { answer.await.map(drop) }
    }

    fn ask(&self, request: Request) -> impl Future<Output = Result<Answer, Rejection>> + use<> {
        let mailbox = &self.hold.mailbox;
        let request = routing::on_behalf(self.is_visitor, request);
        let sent = mailbox.send(mailbox.new_ticket(), request, true, None);
        async {
            let answer = sent?.await;
            answer.unwrap_or(Err(Rejection::OutcomeUnknown))
        }
    }
}
