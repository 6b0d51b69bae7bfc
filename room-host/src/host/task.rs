//! The task that drives one room's machine.

use std::collections::HashMap;
use std::sync::Arc;

use smol_str::SmolStr;
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep};

use super::mailbox::{ClientChannels, Inbox, Mailbox, Reply, RoomMessage, VisibilityChange};
use super::reporter::Reporter;
use super::shared::Shared;
use crate::machine::{Input, Machine, Note, Op, Operation, Output, Ticket};

pub(super) fn spawn(shared: &Arc<Shared>, room: &str) -> Mailbox {
    let (mailbox, inbox) = Mailbox::new(room, shared.backlog.clone());
    let driver = Driver {
        shared: shared.clone(),
        room: room.into(),
        mailbox: mailbox.clone(),
        machine: Machine::new(shared.options.clone(), rand::random(), shared.clocks()),
        reporter: Reporter::new(shared.clone(), room.into()),
        finished: false,
        replies: HashMap::new(),
        clients: HashMap::new(),
        running: HashMap::new(),
    };
    shared.tasks.spawn(driver.run(inbox));
    mailbox
}

struct Driver {
    shared: Arc<Shared>,
    room: SmolStr,
    mailbox: Mailbox,
    machine: Machine,
    reporter: Reporter,
    finished: bool,
    replies: HashMap<Ticket, Reply>,
    clients: HashMap<Ticket, ClientChannels>,
    running: HashMap<Op, AbortHandle>,
}

impl Driver {
    async fn run(mut self, mut inbox: Inbox) {
        let mut drain = Box::pin(self.shared.draining.clone().cancelled_owned());
        let mut drained = false;
        while !self.finished {
            let wake = self.machine.next_wake();
            let wait = wake.map(|due| due.since(self.shared.monotonic()));
            tokio::select! {
                biased;
                () = &mut drain, if !drained => {
                    drained = true;
                    self.step(Input::Drain);
                }
                Some(message) = inbox.recv() => self.receive(message),
                () = sleep(wait.unwrap_or_default()), if wait.is_some() => self.step(Input::Wake),
            }
        }
    }

    fn receive(&mut self, message: RoomMessage) {
        match message {
            RoomMessage::Request {
                ticket,
                request,
                connected,
                reply,
                channels,
            } => {
                self.replies.insert(ticket, reply);
                if let Some(channels) = channels {
                    self.clients.insert(ticket, channels);
                }
                self.step(Input::Request {
                    ticket,
                    request,
                    connected,
                });
            }
            RoomMessage::Visibility(client, pending) => {
                if let Some(change) = pending.take() {
                    self.change_visibility(client, change);
                }
            }
            RoomMessage::Signal(input) => {
                if let Input::Leave(ticket) = &input {
                    self.clients.remove(ticket);
                }
                if let Input::Done(op, _) = &input {
                    self.running.remove(op);
                }
                self.step(input);
            }
        }
    }

    fn change_visibility(&mut self, client: Ticket, change: VisibilityChange) {
        if change.hid {
            self.step(Input::Visible(client, false));
            // No later frame would replace it, and each hidden client could keep another view
            // alive.
            if let Some(channels) = self.clients.get(&client) {
                channels.frames.send_replace(None);
            }
        }
        if change.visible {
            self.step(Input::Visible(client, true));
        }
    }

    fn step(&mut self, input: Input) {
        let started = Instant::now();
        let outputs = self.machine.handle(input, self.shared.clocks());
        let swapped = outputs
            .iter()
            .any(|output| matches!(output, Output::Note(Note::Swapped)));

        if outputs.iter().any(|output| matches!(output, Output::Exit)) {
            self.finished = true;
            // Before anyone is answered, so that their next request starts a new task.
            self.shared.directory.remove(&self.room, &self.mailbox);
        }
        for output in outputs {
            self.carry_out(output);
        }

        if swapped {
            let took = started.elapsed().as_secs_f64();
            self.shared.metrics.swap_seconds.observe(took);
        }
    }

    fn carry_out(&mut self, output: Output) {
        match output {
            Output::Answer(ticket, answer) => {
                if let Some(reply) = self.replies.remove(&ticket) {
                    reply.send(answer);
                }
            }
            Output::Show(client, frame) => {
                if let Some(channels) = self.clients.get(&client) {
                    let _ = channels.frames.send(Some(Ok(frame)));
                }
            }
            Output::Tell(client, notice) => {
                if let Some(channels) = self.clients.get(&client) {
                    let _ = channels.notices.try_send(notice);
                }
            }
            Output::Close(client, why) => {
                if let Some(channels) = self.clients.remove(&client) {
                    let _ = channels.frames.send(Some(Err(why)));
                }
            }
            Output::Start(op, operation) => self.start(op, operation),
            Output::Cancel(op) => {
                if let Some(running) = self.running.remove(&op) {
                    running.abort();
                }
            }
            Output::Note(note) => self.reporter.report(&note),
            Output::Discard(garbage) => {
                tokio::task::spawn_blocking(|| drop(garbage));
            }
            Output::Exit => {}
        }
    }

    fn start(&mut self, op: Op, operation: Operation) {
        let shared = self.shared.clone();
        let room = self.room.clone();
        let mailbox = self.mailbox.clone();
        let task = self.shared.tasks.spawn(async move {
            let progress = |events| mailbox.signal(Input::Progress(op, events));
            let outcome = shared.executor.perform(&room, operation, &progress).await;
            mailbox.signal(Input::Done(op, outcome));
        });
        self.running.insert(op, task.abort_handle());
    }
}

/// Also runs if the machine itself panics, so that the room can be loaded afresh.
impl Drop for Driver {
    fn drop(&mut self) {
        self.shared.directory.remove(&self.room, &self.mailbox);
        self.reporter.report_gone();
    }
}
