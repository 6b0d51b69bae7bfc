//! A client's time in a room: joining, playing and parting.

use std::convert::Infallible;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use roomlog_core::At;
use roomlog_room_host::{Applied, Connection, Notice, Rejection, Seen, Update};
use tokio::time::Instant;

use super::Greeting;
use super::ending::Ending;
use super::link::{Incoming, Link, refused};
use super::turns::Turn;
use crate::server::protocol::{ClientMessage, PROTOCOL, ServerMessage, View};
use crate::server::{Identity, Server};

/// A client's requests that may await answers. Past this its messages are not read.
const IN_FLIGHT: usize = 64;

/// Its requests that may wait for the room to load. A client that sends one at a time still has its pings answered.
const BEFORE_JOINING: usize = 2;

/// How long an outdated client has to send its intents.
const TIME_TO_FLUSH: Duration = Duration::from_secs(10);

/// How long the last messages and the closing handshake may take.
const FAREWELL: Duration = Duration::from_secs(2);

/// The same for a slow reader, who must first get through what is ahead of them.
const SLOW_FAREWELL: Duration = Duration::from_secs(30);

pub(super) struct Session {
    link: Link,
    server: Server,
    identity: Identity,
    answers: FuturesUnordered<BoxFuture<'static, Option<ServerMessage>>>,
}

/// A connection, with what the client said while the room was loading.
struct Joined {
    connection: Connection,
    requests: Vec<(ClientMessage, Option<Turn>)>,
    visible: Option<bool>,
}

impl Session {
    pub fn new(link: Link, server: Server, identity: Identity) -> Self {
        Self {
            link,
            server,
            identity,
            answers: FuturesUnordered::new(),
        }
    }

    pub async fn run(mut self, room: &str, greeting: &Greeting) {
        let identity = self.identity.clone();
        let stopping = self.server.0.stopping.clone();
        // A client that is never quiet must not put off its token's end.
        let ending = tokio::select! {
            biased;
            () = identity.expiry() => Ending::TokenExpired,
            () = stopping.cancelled() => Ending::Rejected(Rejection::draining()),
            Err(ending) = self.attend(room, greeting) => ending,
        };
        let more_time = if matches!(ending, Ending::SlowReader) {
            SLOW_FAREWELL - FAREWELL
        } else {
            Duration::ZERO
        };
        let time_up = async {
            stopping
                .run_until_cancelled(tokio::time::sleep(more_time))
                .await;
            tokio::time::sleep(FAREWELL).await;
        };
        tokio::select! {
            () = self.part(ending) => {}
            () = time_up => {}
        }
    }

    async fn attend(&mut self, room: &str, greeting: &Greeting) -> Result<Infallible, Ending> {
        let caller = self.identity.caller();
        let min_protocol = self.server.0.options.min_protocol;
        let welcome = ServerMessage::Welcome {
            protocol: PROTOCOL,
            min_protocol,
            max_message_bytes: self.server.message_limit(),
            actor: caller.actor.to_string(),
            role: caller.role,
        };
        self.link.send(welcome).await?;
        if greeting.protocol() < min_protocol {
            let joined = self.join(room, false).await?;
            self.take_last_intents(joined).await?;
            return Err(Ending::Outdated { min_protocol });
        }
        let joined = self.join(room, greeting.visible != Some(false)).await?;
        self.play(joined).await
    }

    /// A load can be long, so the client is heard meanwhile.
    async fn join(&mut self, room: &str, in_foreground: bool) -> Result<Joined, Ending> {
        let caller = self.identity.caller();
        let mut connecting = Box::pin(self.server.host().connect(room, &caller, in_foreground));
        let mut requests = Vec::new();
        let mut visible = None;
        loop {
            let event = tokio::select! {
                biased;
                connected = &mut connecting => {
                    return Ok(Joined { connection: connected.map_err(Ending::Rejected)?, requests, visible });
                }
                event = self.link.next(requests.len() < BEFORE_JOINING) => event,
            };
            match self.link.handle(event).await? {
                Incoming::Request(request, turn) => requests.push((request, turn)),
                Incoming::Visibility(now_visible) => visible = Some(now_visible),
                Incoming::Nothing | Incoming::Malformed => {}
            }
        }
    }

    async fn play(&mut self, joined: Joined) -> Result<Infallible, Ending> {
        let mut connection = joined.connection;
        if let Some(visible) = joined.visible {
            connection.set_visible(visible);
        }
        for (request, _turn) in joined.requests {
            self.pass_on(&connection, request);
        }
        loop {
            tokio::select! {
                event = self.link.next(self.answers.len() < IN_FLIGHT) => match self.link.handle(event).await? {
                    Incoming::Request(request, _turn) => self.pass_on(&connection, request),
                    Incoming::Visibility(visible) => connection.set_visible(visible),
                    Incoming::Nothing | Incoming::Malformed => {}
                },
                Some(answer) = self.answers.next() => self.send_answer(answer).await?,
                update = connection.next() => self.show(&mut connection, update).await?,
            }
        }
    }

    /// A socket that waits for its turn holds no frame, or each of an actor's sockets could keep another view alive.
    async fn show(
        &mut self,
        connection: &mut Connection,
        mut update: Update,
    ) -> Result<(), Ending> {
        loop {
            let message = self.message_for(update)?;
            let bytes = message.bulk();
            if matches!(message, ServerMessage::Notice(_)) || self.link.has_turn_for(bytes) {
                return self.link.send(message).await;
            }
            drop(message);
            connection.put_back();
            self.link.wait_for_turn(bytes).await?;
            let Some(latest) = connection.next().now_or_never() else {
                self.link.give_up_turn();
                return Ok(());
            };
            update = latest;
        }
    }

    fn message_for(&self, update: Update) -> Result<ServerMessage, Ending> {
        let time = self.link.time();
        match update {
            Update::View(frame) => Ok(ServerMessage::View(View::new(&frame, time))),
            Update::Patch(frame, patch) => Ok(ServerMessage::Patch {
                at: frame.at,
                time,
                patch,
            }),
            Update::Notice(notice) => Ok(ServerMessage::Notice(notice)),
            Update::Closed(rejection) => Err(Ending::Rejected(rejection)),
        }
    }

    async fn send_answer(&mut self, answer: Option<ServerMessage>) -> Result<(), Ending> {
        let Some(mut answer) = answer else {
            return Ok(());
        };
        if let ServerMessage::Ack {
            up_to_date: Some(_),
            elapsed_ms,
            ..
        } = &mut answer
        {
            *elapsed_ms = Some(self.link.elapsed_ms());
        }
        self.link.send(answer).await
    }

    /// An outdated client learns what became of its intents before it is told to update, or it would lose them.
    async fn take_last_intents(&mut self, joined: Joined) -> Result<(), Ending> {
        let first = match joined.requests.into_iter().next() {
            Some((request, _)) => Some(request),
            None => self.next_request(Instant::now() + TIME_TO_FLUSH).await?,
        };
        let Some(ClientMessage::Intents { id, at, intents }) = first else {
            return Ok(());
        };
        match joined.connection.intents(at, intents).await {
            Ok(results) => self.link.send(ServerMessage::Intents { results }).await,
            Err(definite @ Rejection::Refused(_)) => self.link.send(refused(id, definite)).await,
            // Their fate is open, so the client must come back as it is.
            Err(rejection) => Err(Ending::Rejected(rejection)),
        }
    }

    /// None if it is malformed, or does not come in time.
    async fn next_request(&mut self, deadline: Instant) -> Result<Option<ClientMessage>, Ending> {
        while let Ok(event) = tokio::time::timeout_at(deadline, self.link.next(true)).await {
            match self.link.handle(event).await? {
                Incoming::Request(request, _) => return Ok(Some(request)),
                Incoming::Malformed => break,
                Incoming::Nothing | Incoming::Visibility(_) => {}
            }
        }
        Ok(None)
    }

    /// Queues a request in the room, and its answer here.
    fn pass_on(&mut self, connection: &Connection, request: ClientMessage) {
        let answer = match request {
            ClientMessage::Command {
                id,
                command,
                at: None,
                ..
            } => connection
                .command(&id, command)
                .map(|answer| Some(acknowledge(id, answer)))
                .boxed(),
            ClientMessage::Command {
                id,
                command,
                at: Some(at),
                made_ms,
            } => {
                let age_ms = made_ms.map_or(0, |made| self.link.elapsed_ms().saturating_sub(made));
                let applied = connection.command_from_view(
                    &id,
                    command,
                    Seen {
                        at,
                        age: Duration::from_millis(age_ms),
                    },
                );
                applied
                    .map(|answer| Some(acknowledge_from_view(id, answer)))
                    .boxed()
            }
            ClientMessage::Confirm { candidate } => connection
                .commit_checkout(&candidate)
                .map(|answer| Some(acknowledge(candidate, answer)))
                .boxed(),
            ClientMessage::Intents { id, at, intents } => {
                let describe = |answer| match answer {
                    Ok(results) => Some(ServerMessage::Intents { results }),
                    Err(rejection) => Some(refused(id, rejection)),
                };
                connection.intents(at, intents).map(describe).boxed()
            }
            ClientMessage::Checkout(checkout) => {
                let describe = |answer| match answer {
                    Ok(preview) => Some(ServerMessage::Notice(Notice::CheckoutReady(preview))),
                    Err(rejection) => Some(refused(None, rejection)),
                };
                connection
                    .prepare_checkout(checkout.destination(), checkout.reason.as_deref())
                    .map(describe)
                    .boxed()
            }
            ClientMessage::CancelCheckout => connection
                .cancel_checkout()
                .map(|answer| answer.err().map(|why| refused(None, why)))
                .boxed(),
            ClientMessage::Ping { .. } | ClientMessage::Visibility { .. } => {
                unreachable!("neither is a request")
            }
        };
        self.answers.push(answer);
    }

    /// Answers that are already known go out before the last words.
    async fn part(mut self, ending: Ending) {
        let last_words = ending.last_words();
        if last_words.is_some() {
            while let Some(answer) = self.answers.next().now_or_never().flatten() {
                if self.send_answer(answer).await.is_err() {
                    return;
                }
            }
        }
        self.link.close(last_words).await;
    }
}

fn acknowledge(id: String, answer: Result<At, Rejection>) -> ServerMessage {
    match answer {
        Ok(at) => ServerMessage::Ack {
            id,
            at,
            up_to_date: None,
            elapsed_ms: None,
        },
        Err(rejection) => refused(Some(id), rejection),
    }
}

fn acknowledge_from_view(id: String, answer: Result<Applied, Rejection>) -> ServerMessage {
    match answer {
        Ok(Applied { at, up_to_date }) => ServerMessage::Ack {
            id,
            at,
            up_to_date: Some(up_to_date),
            elapsed_ms: None,
        },
        Err(rejection) => refused(Some(id), rejection),
    }
}
