//! The task that drives one room's machine.

use std::collections::HashMap;
use std::sync::Arc;

use smol_str::SmolStr;
use tokio::task::{AbortHandle, spawn_blocking};
use tokio::time::{Instant, sleep};

use super::mailbox::{ClientChannels, Inbox, Mailbox, Reply, RoomMessage, VisibilityChange};
use super::reporter::Reporter;
use super::shared::Shared;
use super::stepper::Stepper;
use crate::machine::{Input, Load, Machine, Note, Op, Operation, Outcome, Output, Ticket};

pub(super) fn spawn(shared: &Arc<Shared>, room: &str) -> Mailbox {
    let (mailbox, inbox) = Mailbox::new(room, shared.backlog.clone());
    let driver = Driver {
        shared: shared.clone(),
        room: room.into(),
        mailbox: mailbox.clone(),
        reporter: Reporter::new(shared.clone(), room.into()),
        finished: false,
        replies: HashMap::new(),
        clients: HashMap::new(),
        running: HashMap::new(),
    };
    let machine = Machine::new(shared.options.clone(), rand::random(), shared.clocks());
    shared.tasks.spawn(driver.run(Stepper::new(machine), inbox));
    mailbox
}

struct Driver {
    shared: Arc<Shared>,
    room: SmolStr,
    mailbox: Mailbox,
    reporter: Reporter,
    finished: bool,
    replies: HashMap<Ticket, Reply>,
    clients: HashMap<Ticket, ClientChannels>,
    running: HashMap<Op, AbortHandle>,
}

impl Driver {
    async fn run(mut self, mut stepper: Box<Stepper>, mut inbox: Inbox) {
        let mut drain = Box::pin(self.shared.draining.clone().cancelled_owned());
        let mut drained = false;
        while !self.finished {
            let wake = stepper.next_wake();
            let wait = wake.map(|due| due.since(self.shared.monotonic()));
            let message = tokio::select! {
                biased;
                () = &mut drain, if !drained => {
                    drained = true;
                    RoomMessage::Signal(Input::Drain)
                }
                Some(message) = inbox.recv() => message,
                () = sleep(wait.unwrap_or_default()), if wait.is_some() => {
                    RoomMessage::Signal(Input::Wake)
                }
            };

            for input in self.receive(message).into_iter().flatten() {
                let hidden = match input {
                    Input::Visible(client, false) => Some(client),
                    _ => None,
                };
                let started = Instant::now();
                let Some((stepped, outputs)) = stepper.step(input, &self.shared).await else {
                    return;
                };
                stepper = stepped;
                self.conclude(outputs, started);
                if let Some(client) = hidden {
                    self.forget_frame(client);
                }
            }
        }
    }

    /// The inputs that a message stands for. There are two if a client hid and came back meanwhile.
    fn receive(&mut self, message: RoomMessage) -> [Option<Input>; 2] {
        let input = match message {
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
                Input::Request {
                    ticket,
                    request,
                    connected,
                }
            }
            RoomMessage::Visibility(client, pending) => {
                let Some(VisibilityChange { hid, visible }) = pending.take() else {
                    return [None, None];
                };
                let hiding = hid.then_some(Input::Visible(client, false));
                return [hiding, visible.then_some(Input::Visible(client, true))];
            }
            RoomMessage::Signal(input) => input,
        };

        match &input {
            Input::Leave(ticket) => drop(self.clients.remove(ticket)),
            Input::Done(op, outcome) => {
                self.running.remove(op);
                if let Outcome::Loaded(Ok(Load::Here(loaded))) = outcome {
                    let cartridge = loaded.hydrated.state.cartridge();
                    self.mailbox.set_public(cartridge.is_public());
                }
            }
            _ => {}
        }
        [Some(input), None]
    }

    fn conclude(&mut self, outputs: Vec<Output>, started: Instant) {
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

    /// Drops the last frame of a client that has hidden. No later frame would replace it, so each
    /// hidden client could keep another view alive.
    fn forget_frame(&self, client: Ticket) {
        if let Some(channels) = self.clients.get(&client) {
            channels.frames.send_replace(None);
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
                spawn_blocking(|| drop(garbage));
            }
            Output::Exit => {}
        }
    }

    fn start(&mut self, op: Op, operation: Operation) {
        if let Operation::Unload { head, .. } = &operation
            && let Some(due) = head.next_due
        {
            self.shared.sleeping_timers.add(due);
        }

        let shared = self.shared.clone();
        let room = self.room.clone();
        let mailbox = self.mailbox.clone();
        let task = self.shared.tasks.spawn(async move {
            if matches!(operation, Operation::Load) {
                shared.follow_upgrade().await;
            }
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
