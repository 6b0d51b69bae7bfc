//! The task that drives one room's machine.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use roomlog_event_store::text::storable;
use roomlog_event_store::{Diagnostic, Time};
use smol_str::SmolStr;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot, watch};
use tokio::task::AbortHandle;

use super::{Host, operations};
use crate::machine::{Answer, Input, Liveness, Machine, Note, Op, Output, Request, Ticket};
use crate::{Frame, Notice, Rejection};

/// Requests that may be on their way to one room.
const MAILBOX: usize = 1024;

/// Diagnostics that wait for the database. Past this, new ones are only logged.
const DIARY: usize = 20_000;

type Reply = oneshot::Sender<Result<Answer, Rejection>>;

/// Where a client's frames and notices go.
pub(super) struct Outbox {
    pub frames: watch::Sender<Option<Result<Arc<Frame>, Rejection>>>,
    pub notices: mpsc::Sender<Notice>,
}

struct Letter {
    input: Input,
    reply: Option<(Reply, Option<Outbox>, OwnedSemaphorePermit)>,
}

/// The way to a room's task. Requests are bounded by permits. Other inputs must never be lost, and each follows from a
/// client or an operation that the room already has, so one channel keeps them all in order.
#[derive(Clone, Debug)]
pub(super) struct Mailbox {
    letters: mpsc::UnboundedSender<Letter>,
    places: Arc<Semaphore>,
    last_ticket: Arc<AtomicU64>,
}

impl Mailbox {
    pub fn ticket(&self) -> Ticket {
        self.last_ticket.fetch_add(1, Ordering::Relaxed)
    }

    pub fn signal(&self, input: Input) {
        let _ = self.letters.send(Letter { input, reply: None });
    }

    /// The answer is none if the task ended first.
    pub fn send(
        &self,
        ticket: Ticket,
        request: Request,
        connected: bool,
        outbox: Option<Outbox>,
    ) -> Result<impl Future<Output = Option<Result<Answer, Rejection>>> + use<>, Rejection> {
        let place = self.places.clone().try_acquire_owned().map_err(|_| Rejection::overloaded())?;
        let (reply, answer) = oneshot::channel();
        let _ = self
            .letters
            .send(Letter { input: Input::Request { ticket, request, connected }, reply: Some((reply, outbox, place)) });
        Ok(async { answer.await.ok() })
    }
}

pub(super) fn spawn(host: &Host, room: &str) -> Mailbox {
    let (letters, inbox) = mpsc::unbounded_channel();
    let mailbox = Mailbox { letters, places: Arc::new(Semaphore::new(MAILBOX)), last_ticket: Arc::default() };
    let driver = Driver {
        host: host.clone(),
        room: room.into(),
        mailbox: mailbox.clone(),
        replies: HashMap::new(),
        clients: HashMap::new(),
        running: HashMap::new(),
        liveness: None,
        inbox,
    };
    host.0.tasks.spawn(driver.run());
    mailbox
}

struct Driver {
    host: Host,
    room: SmolStr,
    mailbox: Mailbox,
    replies: HashMap<Ticket, Reply>,
    clients: HashMap<Ticket, Outbox>,
    running: HashMap<Op, AbortHandle>,
    liveness: Option<(Liveness, Instant)>,
    inbox: mpsc::UnboundedReceiver<Letter>,
}

impl Driver {
    async fn run(mut self) {
        let mut machine = Machine::new(self.host.0.options.clone(), rand::random(), Time::now());
        let mut drain = Box::pin(self.host.0.draining.clone().cancelled_owned());
        let mut drained = false;
        loop {
            let wake = machine.next_wake().map(|due| due.since(Time::now()));
            let input = tokio::select! {
                biased;
                () = &mut drain, if !drained => {
                    drained = true;
                    Input::Drain
                }
                Some(letter) = self.inbox.recv() => self.open(letter),
                () = tokio::time::sleep(wake.unwrap_or_default()), if wake.is_some() => Input::Wake,
            };
            let started = Instant::now();
            let outputs = machine.handle(input, Time::now());
            let swapped = outputs.iter().any(|output| matches!(output, Output::Note(Note::Swapped)));
            let exits = outputs.iter().any(|output| matches!(output, Output::Exit));
            if exits {
                // Before anyone is answered, so that their next request starts a new task.
                self.unregister();
            }
            outputs.into_iter().for_each(|output| self.carry_out(output));
            if swapped {
                self.host.0.metrics.swap_seconds.observe(started.elapsed().as_secs_f64());
            }
            if exits {
                return;
            }
        }
    }

    fn open(&mut self, Letter { input, reply }: Letter) -> Input {
        match (&input, reply) {
            (Input::Request { ticket, .. }, Some((reply, outbox, _place))) => {
                self.replies.insert(*ticket, reply);
                self.clients.extend(outbox.map(|outbox| (*ticket, outbox)));
            }
            (Input::Leave(ticket), _) => _ = self.clients.remove(ticket),
            (Input::Done(op, _), _) => _ = self.running.remove(op),
            _ => {}
        }
        input
    }

    fn carry_out(&mut self, output: Output) {
        match output {
            Output::Answer(ticket, answer) => _ = self.replies.remove(&ticket).map(|reply| reply.send(answer)),
            Output::Show(client, frame) => {
                _ = self.clients.get(&client).map(|client| client.frames.send(Some(Ok(frame))))
            }
            Output::Tell(client, notice) => _ = self.clients.get(&client).map(|client| client.notices.try_send(notice)),
            Output::Close(client, why) => {
                _ = self.clients.remove(&client).map(|client| client.frames.send(Some(Err(why))))
            }
            Output::Start(op, operation) => {
                let running =
                    operations::run(self.host.clone(), self.room.clone(), self.mailbox.clone(), op, operation);
                self.running.insert(op, self.host.0.tasks.spawn(running).abort_handle());
            }
            Output::Cancel(op) => _ = self.running.remove(&op).map(|running| running.abort()),
            Output::Note(note) => {
                self.record(&note);
                // This wakes the diary's writer, which must find the entry there.
                if let Note::Became(liveness, _) = note {
                    self.change_liveness(Some(liveness));
                }
            }
            Output::Discard(garbage) => _ = tokio::task::spawn_blocking(|| drop(garbage)),
            Output::Exit => {}
        }
    }

    fn record(&mut self, note: &Note) {
        self.host.0.metrics.count(note);
        let (event, reason) = match note {
            Note::Became(liveness, reason) => (format!("{liveness:?}"), (*reason).to_owned()),
            Note::Loaded { snapshot, replayed, ignored, took } => {
                let source = snapshot.map_or("no snapshot".into(), |at| format!("the snapshot at {at}"));
                let ignored: String =
                    ignored.iter().map(|it| format!("; ignored the snapshot at {}: {}", it.at, it.flaw)).collect();
                ("loaded".into(), format!("from {source} and {replayed} events, in {} ms{ignored}", took.as_millis()))
            }
            Note::Climbed(rung) => ("visibility".into(), format!("at rung {}", *rung as u8)),
            Note::Trouble(event, reason) => {
                tracing::warn!(room = %self.room, reason, "{event}");
                ((*event).into(), storable(reason))
            }
            _ => return,
        };
        tracing::debug!(room = %self.room, reason, "{event}");
        let shared = &self.host.0;
        let mut diary = shared.diary.lock().expect("nothing panics with the diary locked");
        let key = shared.snapshots.store().key(&self.room);
        if diary.len() < DIARY {
            diary.push((key, Diagnostic { time: Time::now(), host: shared.address.to_string(), event, reason }));
        }
    }

    fn change_liveness(&mut self, next: Option<Liveness>) {
        let shared = &self.host.0;
        let last = std::mem::replace(&mut self.liveness, next.map(|next| (next, Instant::now())));
        shared.metrics.transition(last.map(|(last, since)| (last, since.elapsed())), next);
        let keep_alive = match next {
            Some(Liveness::Dormant) => shared.options.keepalive_after_dormant,
            Some(Liveness::Abandoned) => shared.options.hydration_absorption,
            _ => std::time::Duration::ZERO,
        };
        let active = |liveness| i64::from(liveness == Some(Liveness::Active));
        shared.wakefulness.change(active(next) - active(last.map(|(last, _)| last)), keep_alive);
    }

    fn unregister(&mut self) {
        let mut rooms = self.host.0.rooms.lock().expect("nothing panics with the rooms locked");
        if rooms.get(&self.room).is_some_and(|mailbox| mailbox.letters.same_channel(&self.mailbox.letters)) {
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
