//! Storing what players explore. A view that shows new cells waits until they are stored, so no
//! crash takes any back.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use roomlog_core::{Caller, Error, Head, Result};
use smol_str::SmolStr;

use super::clocks::Moment;
use super::fog::Fog;
use super::io::{Answer, Op, Operation, Ticket};
use super::next::Next;
use super::outbox::Outbox;
use super::waiting::Wanted;
use crate::frame::Frame;
use crate::messages::Rejection;

/// How long the next write waits after the database failed one.
const RETRY: Duration = Duration::from_secs(1);

/// A view on its way out.
pub(super) enum Delivery {
    ToClient(Arc<Frame>),
    AsAnswer {
        frame: Arc<Frame>,
        viewer: Caller,
        is_visitor: bool,
    },
}

impl Delivery {
    fn send(self, ticket: Ticket, outbox: &mut Outbox) {
        match self {
            Self::ToClient(frame) => outbox.show(ticket, frame),
            Self::AsAnswer { frame, .. } => outbox.answer(ticket, Answer::View(frame)),
        }
    }

    fn is_answer(&self) -> bool {
        matches!(self, Self::AsAnswer { .. })
    }
}

/// One write is under way at a time. Each ticket has at most its latest view waiting for each
/// write.
#[derive(Default)]
pub(super) struct ExploredWriter {
    write: Option<Write>,
    for_next_write: BTreeMap<Ticket, Delivery>,
    next_write_from: Moment,
}

struct Write {
    op: Op,
    actors: BTreeSet<SmolStr>,
    waiting: BTreeMap<Ticket, Delivery>,
}

impl ExploredWriter {
    pub fn is_writing(&self) -> bool {
        self.write.is_some()
    }

    /// Whether any request's answer waits for a write.
    pub fn has_requests(&self) -> bool {
        if let Some(write) = &self.write
            && write.waiting.values().any(Delivery::is_answer)
        {
            return true;
        }
        self.for_next_write.values().any(Delivery::is_answer)
    }

    pub fn deliver(
        &mut self,
        ticket: Ticket,
        viewer: &Caller,
        delivery: Delivery,
        fog: &Fog,
        outbox: &mut Outbox,
    ) {
        if viewer.is_gm() {
            delivery.send(ticket, outbox);
        } else if fog.is_unsaved(&viewer.actor) {
            self.for_next_write.insert(ticket, delivery);
        } else if let Some(write) = &mut self.write
            && write.actors.contains(&viewer.actor)
        {
            write.waiting.insert(ticket, delivery);
        } else {
            delivery.send(ticket, outbox);
        }
    }

    /// Drops the views that wait for a client or a request.
    pub fn forget(&mut self, ticket: Ticket) {
        self.for_next_write.remove(&ticket);
        if let Some(write) = &mut self.write {
            write.waiting.remove(&ticket);
        }
    }

    pub fn next_write(&self, fog: &Fog) -> Option<Moment> {
        let is_wanted = fog.has_unsaved() && !self.is_writing();
        is_wanted.then_some(self.next_write_from)
    }

    pub fn write_if_due(&mut self, head: &Head, fog: &mut Fog, now: Moment, outbox: &mut Outbox) {
        if self.next_write(fog).is_none_or(|due| due > now) {
            return;
        }

        let blobs = fog.take_unsaved();
        let actors = blobs.iter().map(|blob| SmolStr::new(&blob.key)).collect();
        self.write = Some(Write {
            op: outbox.start(Operation::StoreExplored(head.clone(), blobs)),
            actors,
            waiting: std::mem::take(&mut self.for_next_write),
        });
    }

    pub fn ended(
        &mut self,
        op: Op,
        stored: Result<()>,
        fog: &mut Fog,
        now: Moment,
        outbox: &mut Outbox,
    ) -> Next {
        if self.write.as_ref().is_none_or(|write| write.op != op) {
            return Next::Continue;
        }

        match stored {
            Ok(()) => {
                for (ticket, delivery) in self.end_write() {
                    delivery.send(ticket, outbox);
                }
            }
            Err(Error::Fenced(_) | Error::NotFound(_)) => return Next::reload_after_takeover(),
            Err(_) => {
                fog.mark_all_unsaved();
                self.next_write_from = now + RETRY;
                for (ticket, ..) in self.break_off() {
                    outbox.reject(ticket, Rejection::unavailable());
                }
            }
        }
        Next::Continue
    }

    /// Gives up the write under way, and returns the requests for a view that waited for any write.
    /// Clients' views go on waiting.
    pub fn break_off(&mut self) -> Vec<(Ticket, Wanted)> {
        let mut deliveries = self.end_write();
        deliveries.append(&mut self.for_next_write);

        let mut requests = Vec::new();
        for (ticket, delivery) in deliveries {
            match delivery {
                Delivery::AsAnswer {
                    viewer, is_visitor, ..
                } => requests.push((ticket, Wanted::View { viewer, is_visitor })),
                Delivery::ToClient(_) => {
                    self.for_next_write.insert(ticket, delivery);
                }
            }
        }
        requests
    }

    /// Returns the views that waited for it.
    fn end_write(&mut self) -> BTreeMap<Ticket, Delivery> {
        match self.write.take() {
            Some(write) => write.waiting,
            None => BTreeMap::new(),
        }
    }
}
