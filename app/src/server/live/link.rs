//! All of a connection that needs no room: heartbeats, the rate, and refusing what is malformed.

use std::time::Duration;

use roomlog_core::Time;
use roomlog_core::wire;
use roomlog_event_store::Store;
use roomlog_room_host::Rejection;
use tokio::time::Instant;
use tokio_tungstenite::tungstenite::Message;

use super::ending::{Ending, LastWords};
use super::frames::Arrival;
use super::rate::Rate;
use super::socket::{Received, SILENCE, Socket};
use super::turns::{Outgoing, Turn, suffices};
use crate::server::protocol::{ClientMessage, ServerMessage};

/// Often enough for proxies, which commonly drop a connection that is idle for a minute.
const PING_EVERY: Duration = Duration::from_secs(30);

/// What one frame costs, in bytes of payload that cost as much.
const BYTES_A_FRAME: usize = 128;

pub(super) struct Link {
    socket: Socket,
    outgoing: Outgoing,
    /// For the large message that is being sent. A slow reader keeps it for as long as it keeps the message.
    sending: Option<Turn>,
    rate: Rate,
    store: Store,
    opened: Instant,
    heard: Instant,
    next_ping: Instant,
    /// The size of the last whole view. Coming back to the foreground asks for another.
    view_bytes: usize,
    /// What the client last said of its visibility, if that was past the rate.
    put_off_visibility: Option<bool>,
}

/// Something for [`Link::handle`].
pub(super) enum Event {
    Received(Result<Received, Ending>),
    PingDue,
    PauseOver,
}

/// What is left for the session to do.
pub(super) enum Incoming {
    Nothing,
    Visibility(bool),
    /// The turn is to be kept for as long as the message is.
    Request(ClientMessage, Option<Turn>),
    /// It has been refused.
    Malformed,
}

impl Link {
    pub fn new(socket: Socket, outgoing: Outgoing, rate: Rate, store: Store) -> Self {
        let now = Instant::now();
        Self {
            socket,
            outgoing,
            sending: None,
            rate,
            store,
            opened: now,
            heard: now,
            next_ping: now + PING_EVERY,
            view_bytes: 0,
            put_off_visibility: None,
        }
    }

    /// By the database's clock.
    pub fn time(&self) -> Time {
        self.store.now()
    }

    /// The connection's own clock, by which a client says when it made a command.
    pub fn elapsed_ms(&self) -> u64 {
        self.opened.elapsed().as_millis() as u64
    }

    /// Cancelling it loses nothing. Unless `reading`, the client's messages stay in the network's buffers.
    pub async fn next(&mut self, reading: bool) -> Event {
        let paused_until = self.rate.paused_until();
        // Messages that are already buffered would else keep this thread from other tasks.
        tokio::task::consume_budget().await;
        tokio::select! {
            received = self.socket.receive(), if reading && paused_until.is_none() => Event::Received(received),
            () = tokio::time::sleep_until(self.next_ping) => Event::PingDue,
            () = tokio::time::sleep_until(paused_until.unwrap_or(self.opened)), if paused_until.is_some() => Event::PauseOver,
        }
    }

    pub async fn handle(&mut self, event: Event) -> Result<Incoming, Ending> {
        match event {
            Event::Received(received) => {
                self.heard = Instant::now();
                let incoming = match received? {
                    Received::Text(text, arrival) => self.read(&text, arrival).await?,
                    Received::Control => {
                        // A control frame cannot be refused, but it counts.
                        let _ = self.rate.count_heartbeat(0);
                        Incoming::Nothing
                    }
                };
                self.socket.flush().await?;
                self.rate.check_flooding()?;
                Ok(incoming)
            }
            Event::PingDue if self.heard.elapsed() >= SILENCE => Err(Ending::Silent),
            Event::PingDue => {
                self.next_ping = Instant::now() + PING_EVERY;
                self.socket.send(Message::Ping(Default::default())).await?;
                Ok(Incoming::Nothing)
            }
            Event::PauseOver => {
                self.rate.resume();
                let visible = self
                    .put_off_visibility
                    .take_if(|_| self.rate.count_put_off());
                Ok(visible.map_or(Incoming::Nothing, Incoming::Visibility))
            }
        }
    }

    async fn read(&mut self, text: &str, arrival: Arrival) -> Result<Incoming, Ending> {
        let message = wire::decode::<ClientMessage>(text);
        let bytes = arrival.bytes + arrival.frames * BYTES_A_FRAME;
        let counted = match &message {
            Ok(ClientMessage::Ping { .. }) => self.rate.count_heartbeat(bytes),
            Ok(ClientMessage::Visibility { visible: true }) => {
                self.rate.count(bytes + self.view_bytes)
            }
            _ => self.rate.count(bytes),
        };
        if let Err(limited) = counted {
            // Dropping it could leave the client with no views for good.
            if let Ok(ClientMessage::Visibility { visible }) = message {
                self.put_off_visibility = Some(visible);
            }
            self.send(refused(id_of(text), limited)).await?;
            return Ok(Incoming::Nothing);
        }
        match message {
            Ok(ClientMessage::Ping { id }) => {
                self.send(ServerMessage::Pong {
                    id,
                    time: self.time(),
                    elapsed_ms: self.elapsed_ms(),
                })
                .await?;
                Ok(Incoming::Nothing)
            }
            Ok(ClientMessage::Visibility { visible }) => Ok(Incoming::Visibility(visible)),
            Ok(request) => Ok(Incoming::Request(request, arrival.turn)),
            Err(malformed) => {
                self.send(refused(id_of(text), malformed.into())).await?;
                Ok(Incoming::Malformed)
            }
        }
    }

    /// Whether a message of this size can be sent without waiting for the actor's other sockets.
    pub fn has_turn_for(&mut self, bytes: usize) -> bool {
        if !suffices(self.sending.as_ref(), bytes) {
            self.sending = None;
            self.sending = self.outgoing.try_take(bytes);
        }
        suffices(self.sending.as_ref(), bytes)
    }

    pub async fn wait_for_turn(&mut self, bytes: usize) -> Result<(), Ending> {
        if !self.has_turn_for(bytes) {
            let turn = tokio::time::timeout(SILENCE, self.outgoing.take(bytes)).await;
            self.sending = Some(turn.map_err(|_| Ending::SlowReader)?);
        }
        Ok(())
    }

    /// For when there turns out to be nothing to send.
    pub fn give_up_turn(&mut self) {
        self.sending = None;
    }

    pub async fn send(&mut self, message: ServerMessage) -> Result<(), Ending> {
        self.wait_for_turn(message.bulk()).await?;
        let text = serde_json::to_string(&message).expect("a message is JSON");
        if matches!(message, ServerMessage::View(_)) {
            self.view_bytes = text.len();
        }
        // A slow reader must not keep an old view alive as well as its text.
        drop(message);
        self.socket.send(Message::text(text)).await?;
        self.give_up_turn();
        Ok(())
    }

    pub async fn close(mut self, last_words: Option<LastWords>) {
        let Some(LastWords { message, close }) = last_words else {
            return self.socket.close(None).await;
        };
        if self.send(message).await.is_ok() {
            self.socket.close(Some(close)).await;
        }
    }
}

pub(super) fn refused(id: Option<String>, rejection: Rejection) -> ServerMessage {
    ServerMessage::Refused {
        id,
        problem: rejection.into(),
    }
}

/// As much as a refusal needs of a message, which may be malformed.
fn id_of(text: &str) -> Option<String> {
    #[derive(serde::Deserialize)]
    struct Identified {
        #[serde(alias = "candidate")]
        id: String,
    }
    serde_json::from_str::<Identified>(text)
        .ok()
        .map(|message| message.id)
}
