//! The connections to one room's documents, as its task knows them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use axum::body::Bytes;
use roomlog_core::{Caller, Code, DocumentAccess};
use roomlog_room_host::Rejection;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use super::closing::Closing;
use super::context::Context;
use super::limits::OUTGOING_BYTES;
use super::wire;
use crate::server::auth::identity::Identity;
use crate::server::fairness::allowance::{Allowance, Share};
use crate::server::fairness::large_messages::LARGE_MESSAGE;

/// What a waiting message costs besides its bytes.
const OVERHEAD: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct MemberId(u64);

pub(crate) enum Outgoing {
    Message(Bytes, Counted),
    Close(Closing),
}

/// Counts a message against its reader until this is dropped.
pub(crate) struct Counted {
    _waiting: OwnedSemaphorePermit,
    _large: Option<Share>,
}

/// One connection to one document.
pub(crate) struct Member {
    pub id: MemberId,
    pub document: String,
    pub caller: Caller,
    pub is_visitor: bool,
    /// `No` until the rules have been asked.
    pub access: DocumentAccess,
    /// Whether the client may have edits that the host lacks.
    pub sync: SyncState,
    /// The number of the client's latest `Confirm`, which is answered once the host has those
    /// edits.
    pub confirmation: Option<u32>,
    outgoing: mpsc::UnboundedSender<Outgoing>,
    waiting_bytes: Arc<Semaphore>,
    large_messages: Arc<Allowance>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SyncState {
    /// The client is to be asked for the edits that the host lacks.
    Due,
    /// The host waits for that answer.
    Asked,
    /// The host has all that the client has.
    Done,
}

impl Member {
    pub(super) fn new(
        document: &str,
        identity: &Identity,
        context: &Context,
    ) -> (Self, mpsc::UnboundedReceiver<Outgoing>) {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let (outgoing, receiver) = mpsc::unbounded_channel();
        let member = Self {
            id: MemberId(NEXT_ID.fetch_add(1, Ordering::Relaxed)),
            document: document.into(),
            caller: identity.caller(),
            is_visitor: identity.is_visitor(),
            access: DocumentAccess::No,
            sync: SyncState::Done,
            confirmation: None,
            outgoing,
            waiting_bytes: Arc::new(Semaphore::new(OUTGOING_BYTES)),
            large_messages: context.large_messages.clone(),
        };
        (member, receiver)
    }

    fn send(&self, message: Bytes) -> Result<(), Rejection> {
        let cost = (message.len() + OVERHEAD) as u32;
        let waiting = self.waiting_bytes.clone().try_acquire_many_owned(cost);
        let waiting = waiting.map_err(|_| {
            Rejection::soon(Code::SlowReader, "you are not reading what you are sent")
        })?;

        let mut large = None;
        if message.len() > LARGE_MESSAGE {
            let actor = &self.caller.actor;
            large = Some(self.large_messages.take(actor, message.len())?);
        }
        let counted = Counted {
            _waiting: waiting,
            _large: large,
        };
        // If the connection has ended, its `Leave` is on the way.
        let _ = self.outgoing.send(Outgoing::Message(message, counted));
        Ok(())
    }

    pub fn close(self, closing: Closing) {
        let _ = self.outgoing.send(Outgoing::Close(closing));
    }
}

#[derive(Default)]
pub(super) struct Members {
    pub by_id: BTreeMap<MemberId, Member>,
}

impl Members {
    pub fn in_document(&self, document: &str) -> Vec<MemberId> {
        let members = self.by_id.values();
        let own = members.filter(|member| member.document == document);
        own.map(|member| member.id).collect()
    }

    pub fn send(&mut self, id: MemberId, message: Bytes) {
        if let Some(member) = self.by_id.get(&id)
            && let Err(rejection) = member.send(message)
        {
            self.close(id, rejection.into());
        }
    }

    pub fn send_to_all(&mut self, document: &str, message: &Bytes, except: Option<MemberId>) {
        for id in self.in_document(document) {
            if Some(id) != except {
                self.send(id, message.clone());
            }
        }
    }

    /// Asks those who are due for what the host lacks, and confirms to those who have nothing more.
    pub fn go_on_syncing(&mut self, document: &str, state_vector: &[u8]) {
        for id in self.in_document(document) {
            let Some(member) = self.by_id.get_mut(&id) else {
                continue;
            };
            if member.sync == SyncState::Due {
                member.sync = SyncState::Asked;
                self.send(id, wire::request(state_vector));
            } else if member.sync == SyncState::Done
                && let Some(number) = member.confirmation.take()
            {
                self.send(id, wire::confirm(number));
            }
        }
    }

    pub fn close(&mut self, id: MemberId, closing: Closing) {
        if let Some(member) = self.by_id.remove(&id) {
            member.close(closing);
        }
    }
}
