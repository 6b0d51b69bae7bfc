//! What the machine puts out, in order.

use std::any::Any;
use std::collections::BTreeSet;
use std::sync::Arc;

use super::io::{Answer, Op, Operation, Output, Ticket};
use super::note::{Note, Trouble};
use crate::frame::Frame;
use crate::messages::{Notice, Rejection};

/// Collects one step's outputs. It numbers the operations, and lets no request be answered twice.
#[derive(Default)]
pub(super) struct Outbox {
    outputs: Vec<Output>,
    last_op: Op,
    unanswered: BTreeSet<Ticket>,
}

impl Outbox {
    pub fn take(&mut self) -> Vec<Output> {
        std::mem::take(&mut self.outputs)
    }

    pub fn owe_answer(&mut self, ticket: Ticket) {
        self.unanswered.insert(ticket);
    }

    pub fn answers_owed(&self) -> usize {
        self.unanswered.len()
    }

    pub fn answer(&mut self, ticket: Ticket, answer: Answer) {
        if self.unanswered.remove(&ticket) {
            self.outputs.push(Output::Answer(ticket, Ok(answer)));
        }
    }

    pub fn reject(&mut self, ticket: Ticket, rejection: Rejection) {
        if self.unanswered.remove(&ticket) {
            self.outputs.push(Output::Answer(ticket, Err(rejection)));
        }
    }

    pub fn reject_all(&mut self, rejection: &Rejection) {
        for ticket in self.unanswered.clone() {
            self.reject(ticket, rejection.clone());
        }
    }

    pub fn show(&mut self, client: Ticket, frame: Arc<Frame>) {
        self.outputs.push(Output::Show(client, frame));
    }

    pub fn tell(&mut self, client: Ticket, notice: Notice) {
        self.outputs.push(Output::Tell(client, notice));
    }

    pub fn close(&mut self, client: Ticket, why: Rejection) {
        self.outputs.push(Output::Close(client, why));
    }

    pub fn start(&mut self, operation: Operation) -> Op {
        self.last_op += 1;
        self.outputs.push(Output::Start(self.last_op, operation));
        self.last_op
    }

    pub fn cancel(&mut self, op: Op) {
        self.outputs.push(Output::Cancel(op));
    }

    pub fn note(&mut self, note: Note) {
        self.outputs.push(Output::Note(note));
    }

    pub fn note_trouble(&mut self, trouble: Trouble, details: String) {
        self.note(Note::Trouble(trouble, details));
    }

    pub fn discard(&mut self, garbage: Box<dyn Any + Send>) {
        self.outputs.push(Output::Discard(garbage));
    }

    pub fn exit(&mut self) {
        self.outputs.push(Output::Exit);
    }
}
