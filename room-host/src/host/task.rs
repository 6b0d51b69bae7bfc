//! The task that drives one room's machine.

use std::collections::HashMap;

use roomlog_event_store::Diagnostic;
use smol_str::SmolStr;
use tokio::task::AbortHandle;
use tokio::time::Instant;

use super::diagnostics::{Description, describe};
use super::mailbox::{Inbox, Letter, Mailbox, Outbox, Reply};
use super::{Host, operations};
use crate::machine::{Input, Liveness, Machine, Note, Op, Output, Ticket};

pub(super) fn spawn(host: &Host, room: &str) -> Mailbox {
    let (mailbox, inbox) = Mailbox::new(room, host.0.backlog.clone());
    let driver = Driver {
        host: host.clone(),
        room: room.into(),
        mailbox: mailbox.clone(),
        machine: Machine::new(host.0.options.clone(), rand::random(), host.0.clocks()),
        finished: false,
        replies: HashMap::new(),
        clients: HashMap::new(),
        running: HashMap::new(),
        liveness: None,
        first_diagnostic: None,
    };
    host.0.tasks.spawn(driver.run(inbox));
    mailbox
}

struct Driver {
    host: Host,
    room: SmolStr,
    mailbox: Mailbox,
    machine: Machine,
    finished: bool,
    replies: HashMap<Ticket, Reply>,
    clients: HashMap<Ticket, Outbox>,
    running: HashMap<Op, AbortHandle>,
    liveness: Option<(Liveness, Instant)>,
    /// Held back until it is known that the room exists and is ours to load.
    first_diagnostic: Option<Diagnostic>,
}

impl Driver {
    async fn run(mut self, mut inbox: Inbox) {
        let mut drain = Box::pin(self.host.0.draining.clone().cancelled_owned());
        let mut drained = false;
        while !self.finished {
            let wake = self
                .machine
                .next_wake()
                .map(|due| due.since(self.host.0.monotonic()));
            tokio::select! {
                biased;
                () = &mut drain, if !drained => {
                    drained = true;
                    self.step(Input::Drain);
                }
                Some(letter) = inbox.recv() => self.open(letter),
                () = tokio::time::sleep(wake.unwrap_or_default()), if wake.is_some() => self.step(Input::Wake),
            }
        }
    }

    fn open(&mut self, letter: Letter) {
        match letter {
            Letter::Request {
                ticket,
                request,
                connected,
                reply,
                outbox,
            } => {
                self.replies.insert(ticket, reply);
                if let Some(outbox) = outbox {
                    self.clients.insert(ticket, outbox);
                }
                self.step(Input::Request {
                    ticket,
                    request,
                    connected,
                });
            }
            Letter::Visibility(client, pending) => {
                let Some(change) = pending.take() else { return };
                if change.hid {
                    self.step(Input::Visible(client, false));
                    // No later frame would replace it, and each hidden client could keep another view alive.
                    if let Some(outbox) = self.clients.get(&client) {
                        outbox.frames.send_replace(None);
                    }
                }
                if change.visible {
                    self.step(Input::Visible(client, true));
                }
            }
            Letter::Signal(input) => {
                match &input {
                    Input::Leave(ticket) => _ = self.clients.remove(ticket),
                    Input::Done(op, _) => _ = self.running.remove(op),
                    _ => {}
                }
                self.step(input);
            }
        }
    }

    fn step(&mut self, input: Input) {
        let started = Instant::now();
        let outputs = self.machine.handle(input, self.host.0.clocks());
        let swapped = outputs
            .iter()
            .any(|output| matches!(output, Output::Note(Note::Swapped)));
        if outputs.iter().any(|output| matches!(output, Output::Exit)) {
            self.finished = true;
            // Before anyone is answered, so that their next request starts a new task.
            self.unregister();
        }
        for output in outputs {
            self.carry_out(output);
        }
        if swapped {
            self.host
                .0
                .metrics
                .swap_seconds
                .observe(started.elapsed().as_secs_f64());
        }
    }

    fn carry_out(&mut self, output: Output) {
        match output {
            Output::Answer(ticket, answer) => {
                _ = self.replies.remove(&ticket).map(|reply| reply.send(answer))
            }
            Output::Show(client, frame) => {
                _ = self
                    .clients
                    .get(&client)
                    .map(|client| client.frames.send(Some(Ok(frame))))
            }
            Output::Tell(client, notice) => {
                _ = self
                    .clients
                    .get(&client)
                    .map(|client| client.notices.try_send(notice))
            }
            Output::Close(client, why) => {
                _ = self
                    .clients
                    .remove(&client)
                    .map(|client| client.frames.send(Some(Err(why))))
            }
            Output::Start(op, operation) => {
                let running = operations::run(
                    self.host.clone(),
                    self.room.clone(),
                    self.mailbox.clone(),
                    op,
                    operation,
                );
                self.running
                    .insert(op, self.host.0.tasks.spawn(running).abort_handle());
            }
            Output::Cancel(op) => _ = self.running.remove(&op).map(|running| running.abort()),
            Output::Note(note) => {
                self.record(&note);
                // This wakes the writer of diagnostics, which must find the entry there.
                if let Note::Became(liveness, _) = note {
                    self.change_liveness(Some(liveness));
                }
            }
            Output::Discard(garbage) => _ = tokio::task::spawn_blocking(|| drop(garbage)),
            Output::Exit => {}
        }
    }

    fn record(&mut self, note: &Note) {
        let shared = &self.host.0;
        shared.metrics.count(note);
        let Some(Description { event, reason }) = describe(note) else {
            return;
        };
        if matches!(note, Note::Trouble(..)) {
            tracing::warn!(room = %self.room, reason, "{event}");
        } else {
            tracing::debug!(room = %self.room, reason, "{event}");
        }
        let store = shared.snapshots.store();
        let diagnostic = Diagnostic {
            time: store.now(),
            host: shared.address.to_string(),
            event,
            reason,
        };
        match (note, self.first_diagnostic.take()) {
            (Note::Became(Liveness::Active, _), _) if self.liveness.is_none() => {
                self.first_diagnostic = Some(diagnostic);
            }
            // A redirect or a wrong name. Storing those would let any player write over a room's diagnostics.
            (Note::Became(Liveness::Deactivated, _), Some(_)) => {}
            (_, first) => {
                let key = store.key(&self.room);
                if let Some(first) = first {
                    shared.diagnostics.push(key, first);
                }
                shared.diagnostics.push(key, diagnostic);
            }
        }
    }

    fn change_liveness(&mut self, next: Option<Liveness>) {
        let shared = &self.host.0;
        let last = std::mem::replace(&mut self.liveness, next.map(|next| (next, Instant::now())));
        shared
            .metrics
            .transition(last.map(|(last, since)| (last, since.elapsed())), next);
        let keep_alive = match next {
            Some(Liveness::Dormant) => shared.options.keepalive_after_dormant,
            Some(Liveness::Abandoned) => shared.options.hydration_absorption,
            _ => std::time::Duration::ZERO,
        };
        let active = |liveness| i64::from(liveness == Some(Liveness::Active));
        shared.wakefulness.change(
            active(next) - active(last.map(|(last, _)| last)),
            keep_alive,
        );
    }

    fn unregister(&mut self) {
        let mut rooms = self.host.0.rooms();
        if rooms
            .get(&self.room)
            .is_some_and(|mailbox| mailbox.is_same(&self.mailbox))
        {
            rooms.remove(&self.room);
        }
    }
}

/// Also runs if the machine itself panics, so that the room can be loaded afresh.
impl Drop for Driver {
    fn drop(&mut self) {
        self.unregister();
        self.change_liveness(None);
    }
}
