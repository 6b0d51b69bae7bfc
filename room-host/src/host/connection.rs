use std::sync::Arc;

use roomlog_core::{At, Caller};
use serde_json::value::RawValue;
use tokio::sync::{mpsc, watch};

use super::mailbox::{ClientChannels, PendingVisibility};
use super::routing::{self, Hold, answered};
use super::shared::Shared;
use crate::machine::{Answer, Request};
use crate::messages::{
    Applied, Destination, Frame, Intent, IntentResult, Notice, Preview, Rejection, Seen,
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
    hold: Hold,
    frames: watch::Receiver<Option<Result<Arc<Frame>, Rejection>>>,
    notices: mpsc::Receiver<Notice>,
    serial: Option<u64>,
    visibility: PendingVisibility,
}

impl Connection {
    pub(super) async fn open(
        shared: &Arc<Shared>,
        room: &str,
        viewer: &Caller,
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
        let hold = routing::enter(shared, room, join, open_channels).await?;

        let (frames, notices) = receivers.expect("a join opens its channels");
        Ok(Self {
            caller: viewer.clone(),
            hold,
            frames,
            notices,
            serial: None,
            visibility: PendingVisibility::default(),
        })
    }

    /// Waits for the next update. Cancelling it loses nothing.
    pub async fn next(&mut self) -> Update {
        loop {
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
                Some(Ok(frame)) => return self.update_to(frame),
                Some(Err(rejection)) => return Update::Closed(rejection),
                None => {}
            }
        }
    }

    fn update_to(&mut self, frame: Arc<Frame>) -> Update {
        let last_serial = self.serial.replace(frame.serial);
        match frame.patch.clone() {
            Some((base, patch)) if last_serial == Some(base) => Update::Patch(frame, patch),
            _ => Update::View(frame),
        }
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
        let answer = self.ask(Request::Command {
            caller: self.caller.clone(),
            id: id.into(),
            command,
        });
        async { answered!(answer.await?, Answer::At(at) => at) }
    }

    /// Like [`command`](Self::command), for one that was made on a view of this connection. If it
    /// comes late, or after a checkout, it is judged as an intent from there.
    pub fn command_from_view(
        &self,
        id: &str,
        command: Box<RawValue>,
        seen: Seen,
    ) -> impl Future<Output = Result<Applied, Rejection>> + use<> {
        let answer = self.ask(Request::CommandFromView {
            caller: self.caller.clone(),
            id: id.into(),
            command,
            client: self.hold.ticket,
            seen,
        });
        async {
            match answer.await? {
                Answer::At(at) => Ok(Applied {
                    at,
                    up_to_date: false,
                }),
                answer => answered!(answer, Answer::Applied(applied) => applied),
            }
        }
    }

    /// Applies commands that were made offline, with the room last seen at `at`. One stale one
    /// voids all.
    pub fn intents(
        &self,
        at: At,
        intents: Vec<Intent>,
    ) -> impl Future<Output = Result<Vec<IntentResult>, Rejection>> + use<> {
        let answer = self.ask(Request::Intents {
            caller: self.caller.clone(),
            at,
            intents,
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
        let sent = mailbox.send(mailbox.new_ticket(), request, true, None);
        async {
            let answer = sent?.await;
            answer.unwrap_or(Err(Rejection::OutcomeUnknown))
        }
    }
}
