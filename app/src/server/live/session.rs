//! A client's time in a room: joining, playing and closing.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use roomlog_room_host::{Connection, Rejection, Update};
use tokio::time::Instant;

use super::greeting::Greeting;
use super::link::{Incoming, Link};
use super::renewal::Credentials;
use super::requests::{self, PendingAnswer};
use crate::server::fairness::large_messages::MessagePermit;
use crate::server::positions::Positions;
use crate::server::protocol::{ClientMessage, PROTOCOL, ServerMessage, View};
use crate::server::state::ServerState;
use crate::server::websocket::CLOSING_TIME;
use crate::server::websocket::ending::Ending;

/// A client's requests that may await answers. Past this its messages are not read.
const IN_FLIGHT: usize = 64;

/// A client's requests that may wait for the room to load. A client that sends one at a time still
/// has its pings answered.
const BEFORE_JOINING: usize = 2;

/// How long an outdated client has to send its intents.
const LAST_INTENTS_TIME: Duration = Duration::from_secs(10);

/// In place of [`CLOSING_TIME`] for a slow reader, who must first get through what is ahead of them.
const SLOW_CLOSING_TIME: Duration = Duration::from_secs(30);

pub(super) struct Session {
    link: Link,
    server: Arc<ServerState>,
    credentials: Credentials,
    room: String,
    positions: Positions,
    answers: FuturesUnordered<PendingAnswer>,
    /// The branch of the last view or patch that was sent. Another one means a checkout.
    branch: Option<u32>,
}

/// A connection, with what the client said while the room was loading.
struct Joined {
    connection: Connection,
    requests: Vec<(ClientMessage, Option<MessagePermit>)>,
    visible: Option<bool>,
}

impl Session {
    pub fn new(link: Link, server: Arc<ServerState>, credentials: Credentials, room: &str) -> Self {
        Self {
            positions: server.positions(room, &credentials.identity().caller()),
            link,
            server,
            credentials,
            room: room.into(),
            answers: FuturesUnordered::new(),
            branch: None,
        }
    }

    pub async fn run(mut self, greeting: &Greeting) {
        let credentials = self.credentials.clone();
        let stopping = self.server.stopping.clone();

        // A client that is never quiet must not put off its token's end.
        let ending = tokio::select! {
            biased;
            () = credentials.expiry() => Ending::TokenExpired,
            () = stopping.cancelled() => Ending::Rejected(Rejection::draining()),
            Err(ending) = self.serve(greeting) => ending,
        };

        // A drain cuts the extra time short.
        let extra_time = match ending {
            Ending::SlowReader => SLOW_CLOSING_TIME - CLOSING_TIME,
            _ => Duration::ZERO,
        };
        let time_up = async {
            stopping
                .run_until_cancelled(tokio::time::sleep(extra_time))
                .await;
            tokio::time::sleep(CLOSING_TIME).await;
        };
        tokio::select! {
            () = self.close(ending) => {}
            () = time_up => {}
        }
    }

    async fn serve(&mut self, greeting: &Greeting) -> Result<Infallible, Ending> {
        let caller = self.credentials.identity().caller();
        let min_protocol = self.server.options.min_protocol;
        let welcome = ServerMessage::Welcome {
            protocol: PROTOCOL,
            min_protocol,
            max_message_bytes: self.server.message_limit(),
            actor: caller.actor.to_string(),
            role: caller.role,
            expires_in_ms: self.credentials.expires_in_ms(),
        };
        self.link.send(welcome).await?;

        if greeting.protocol() < min_protocol {
            let joined = self.join(false).await?;
            self.take_last_intents(joined).await?;
            return Err(Ending::Outdated { min_protocol });
        }

        let joined = self.join(greeting.is_visible()).await?;
        self.play(joined).await
    }

    /// A load can be long, so the client is heard meanwhile.
    async fn join(&mut self, in_foreground: bool) -> Result<Joined, Ending> {
        let identity = self.credentials.identity();
        let caller = identity.caller();
        let host = self.server.host_for(&identity);
        let room = self.room.clone();
        let mut connecting = Box::pin(host.connect(&room, &caller, in_foreground));
        let mut requests = Vec::new();
        let mut visible = None;

        loop {
            let event = tokio::select! {
                biased;
                connected = &mut connecting => {
                    let connection = connected.map_err(Ending::Rejected)?;
                    return Ok(Joined { connection, requests, visible });
                }
                event = self.link.next(requests.len() < BEFORE_JOINING) => event,
            };
            match self.link.handle(event).await? {
                Incoming::Request(request, permit) => requests.push((request, permit)),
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
        for (request, _permit) in joined.requests {
            self.submit(&connection, request);
        }

        loop {
            let reading = self.answers.len() < IN_FLIGHT;
            tokio::select! {
                event = self.link.next(reading) => match self.link.handle(event).await? {
                    Incoming::Request(request, _permit) => self.submit(&connection, request),
                    Incoming::Visibility(visible) => connection.set_visible(visible),
                    Incoming::Nothing | Incoming::Malformed => {}
                },
                Some(answer) = self.answers.next() => self.send_answer(answer).await?,
                update = connection.next() => self.send_update(&mut connection, update).await?,
            }
        }
    }

    /// If a large update must wait for the actor's other sockets, it is dropped and the latest is
    /// taken afterwards. Otherwise each of those sockets could keep a different view in memory.
    async fn send_update(
        &mut self,
        connection: &mut Connection,
        mut update: Update,
    ) -> Result<(), Ending> {
        loop {
            let branch = match &update {
                Update::View(frame) | Update::Patch(frame, _) => Some(frame.at.branch),
                _ => self.branch,
            };
            let message = self.message_for(update)?;
            let bytes = message.content_bytes();
            if matches!(message, ServerMessage::Notice(_)) || self.link.try_reserve(bytes) {
                self.branch = branch;
                return self.link.send(message).await;
            }

            drop(message);
            connection.put_back();
            self.link.reserve(bytes).await?;

            let Some(latest) = connection.next().now_or_never() else {
                self.link.release_reserved();
                return Ok(());
            };
            update = latest;
        }
    }

    fn message_for(&self, update: Update) -> Result<ServerMessage, Ending> {
        let time = self.link.time();
        match update {
            Update::View(frame) => {
                let mut view = View::new(&frame, &self.positions, time);
                view.checked_out = self.branch.is_some_and(|shown| shown != frame.at.branch);
                Ok(ServerMessage::View(view))
            }
            Update::Patch(frame, patch) => Ok(ServerMessage::Patch {
                at: self.positions.of_frame(&frame),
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
        // The client sets its clock by this, so it is read as late as possible.
        if let ServerMessage::Ack {
            elapsed_ms: Some(elapsed_ms),
            ..
        } = &mut answer
        {
            *elapsed_ms = self.link.elapsed_ms();
        }
        self.link.send(answer).await
    }

    /// An outdated client learns what became of its intents before it is told to update, or it
    /// would lose them.
    async fn take_last_intents(&mut self, joined: Joined) -> Result<(), Ending> {
        let first = match joined.requests.into_iter().next() {
            Some((request, _)) => Some(request),
            None => {
                self.next_request(Instant::now() + LAST_INTENTS_TIME)
                    .await?
            }
        };
        let Some(ClientMessage::Intents {
            id,
            at,
            after,
            intents,
        }) = first
        else {
            return Ok(());
        };

        let connection = &joined.connection;
        let answer = requests::submit_intents(connection, &self.positions, &at, after, intents);
        let answer = match answer.await {
            Ok(results) => results,
            Err(definite @ Rejection::Refused(_)) => ServerMessage::refused(id, definite),
            // Their fate is open, so the client must come back as it is.
            Err(rejection) => return Err(Ending::Rejected(rejection)),
        };
        self.link.send(answer).await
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
    fn submit(&mut self, connection: &Connection, request: ClientMessage) {
        let answer = match request {
            ClientMessage::Renew { id, token } => self.renew(id, token),
            request => {
                requests::submit(connection, &self.positions, request, self.link.elapsed_ms())
            }
        };
        self.answers.push(answer);
    }

    fn renew(&self, id: Option<String>, token: String) -> PendingAnswer {
        let credentials = self.credentials.clone();
        let room = self.room.clone();
        let answer = async move {
            Some(match credentials.renew(&token, &room).await {
                Ok(()) => ServerMessage::Renewed {
                    expires_in_ms: credentials.expires_in_ms(),
                },
                Err(rejection) => ServerMessage::refused(id, rejection),
            })
        };
        answer.boxed()
    }

    /// Answers that are already known go out before the final messages.
    async fn close(mut self, ending: Ending) {
        let final_messages = ending.final_messages();
        if final_messages.is_some() {
            while let Some(Some(answer)) = self.answers.next().now_or_never() {
                if self.send_answer(answer).await.is_err() {
                    return;
                }
            }
        }
        self.link.close(final_messages).await;
    }
}
