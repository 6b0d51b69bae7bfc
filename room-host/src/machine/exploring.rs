//! Storing what players explore. A view that shows new cells waits until they are stored, so no crash takes any back.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use roomlog_core::{Error, Result};
use smol_str::SmolStr;

use super::{Answer, Machine, Moment, Op, Operation, Output, Request, Table, Ticket};
use crate::{Frame, Rejection};
use roomlog_core::Caller;

/// How long the next write waits after the database failed one.
const RETRY: Duration = Duration::from_secs(1);

/// A view on its way out.
pub(super) enum Delivery {
    ToClient(Arc<Frame>),
    AsAnswer(Caller, Arc<Frame>),
}

/// One write is under way at a time. Each ticket has at most its latest view waiting for each write.
#[derive(Default)]
pub(super) struct Exploring {
    write: Option<Write>,
    for_next_write: BTreeMap<Ticket, Delivery>,
    next_write_from: Moment,
}

struct Write {
    op: Op,
    actors: BTreeSet<SmolStr>,
    waiting: BTreeMap<Ticket, Delivery>,
}

impl Exploring {
    pub fn is_writing(&self) -> bool {
        self.write.is_some()
    }

    pub fn has_requests(&self) -> bool {
        let for_this_write = self.write.iter().flat_map(|write| write.waiting.values());
        let mut deliveries = for_this_write.chain(self.for_next_write.values());
        deliveries.any(|delivery| matches!(delivery, Delivery::AsAnswer(..)))
    }

    /// Drops the views that wait for a client or a request.
    pub fn forget(&mut self, ticket: Ticket) {
        self.for_next_write.remove(&ticket);
        if let Some(write) = &mut self.write {
            write.waiting.remove(&ticket);
        }
    }

    /// Gives up the write under way, and returns the requests that waited for any write. Clients' views go on waiting.
    pub fn break_off(&mut self) -> Vec<(Ticket, Request)> {
        let mut deliveries = self
            .write
            .take()
            .map(|write| write.waiting)
            .unwrap_or_default();
        deliveries.append(&mut self.for_next_write);
        let mut requests = Vec::new();
        for (ticket, delivery) in deliveries {
            match delivery {
                Delivery::AsAnswer(viewer, _) => requests.push((ticket, Request::View(viewer))),
                Delivery::ToClient(_) => _ = self.for_next_write.insert(ticket, delivery),
            }
        }
        requests
    }
}

impl Table {
    pub(super) fn next_write_of_explored(&self) -> Option<Moment> {
        let is_wanted = self.fog.has_unsaved() && !self.exploring.is_writing();
        is_wanted.then_some(self.exploring.next_write_from)
    }
}

impl Machine {
    /// Sends a view now, or once all that its viewer has explored is stored.
    pub(super) fn deliver(&mut self, ticket: Ticket, viewer: &Caller, delivery: Delivery) {
        let Some(table) = self.phase.table() else {
            return;
        };
        if !viewer.is_gm() {
            if table.fog.is_unsaved(&viewer.actor) {
                table.exploring.for_next_write.insert(ticket, delivery);
                return;
            }
            if let Some(write) = &mut table.exploring.write
                && write.actors.contains(&viewer.actor)
            {
                write.waiting.insert(ticket, delivery);
                return;
            }
        }
        self.send(ticket, delivery);
    }

    fn send(&mut self, ticket: Ticket, delivery: Delivery) {
        match delivery {
            Delivery::ToClient(frame) => self.outputs.push(Output::Show(ticket, frame)),
            Delivery::AsAnswer(_, frame) => self.answer(ticket, Ok(Answer::View(frame))),
        }
    }

    pub(super) fn store_explored(&mut self) {
        let now = self.now;
        let Some(table) = self.phase.table() else {
            return;
        };
        if table.next_write_of_explored().is_none_or(|due| due > now) {
            return;
        }
        let blobs = table.fog.take_unsaved();
        let actors = blobs.iter().map(|blob| SmolStr::new(&blob.key)).collect();
        let waiting = std::mem::take(&mut table.exploring.for_next_write);
        let operation = Operation::Remember(table.head.clone(), blobs, None);
        let op = self.start(operation);
        if let Some(table) = self.phase.table() {
            table.exploring.write = Some(Write {
                op,
                actors,
                waiting,
            });
        }
    }

    pub(super) fn explored_stored(&mut self, op: Op, stored: Result<()>) {
        let now = self.now;
        let Some(table) = self.phase.table() else {
            return;
        };
        if table
            .exploring
            .write
            .as_ref()
            .is_none_or(|write| write.op != op)
        {
            return;
        }
        match stored {
            Ok(()) => {
                let waiting = table.exploring.write.take().map(|write| write.waiting);
                for (ticket, delivery) in waiting.unwrap_or_default() {
                    self.send(ticket, delivery);
                }
            }
            Err(Error::Fenced(_) | Error::NotFound(_)) => {
                self.reload("another writer has taken the room")
            }
            Err(_) => {
                table.fog.mark_all_unsaved();
                table.exploring.next_write_from = now + RETRY;
                for (ticket, _) in table.exploring.break_off() {
                    self.answer(ticket, Err(Rejection::unavailable()));
                }
            }
        }
    }
}
