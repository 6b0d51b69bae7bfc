//! The part of a live connection that needs no room: heartbeats, the rate, and refusing what is
//! malformed.

use std::time::Duration;

use roomlog_core::{Time, wire};
use roomlog_event_store::Store;
use serde::Deserialize;
use tokio::time::{Instant, sleep_until};
use tokio_tungstenite::tungstenite::Message;

use super::rate::Rate;
use crate::server::fairness::large_messages::{MessagePermit, SendLimit, may_send};
use crate::server::protocol::{ClientMessage, ServerMessage};
use crate::server::websocket::ending::{Ending, FinalMessages};
use crate::server::websocket::frames::Arrival;
use crate::server::websocket::socket::{Received, SILENCE, Socket};

/// Often enough for proxies, which commonly drop a connection that is idle for a minute.
const PING_EVERY: Duration = Duration::from_secs(30);

/// What one frame costs, in bytes of payload that cost as much.
const BYTES_A_FRAME: usize = 128;

pub(super) struct Link {
    socket: Socket,
    send_limit: SendLimit,
    /// For the large message that is being sent. A slow reader keeps it for as long as it keeps the
    /// message.
    send_permit: Option<MessagePermit>,
    rate: Rate,
    store: Store,
    opened: Instant,
    heard: Instant,
    next_ping: Instant,
    /// The size of the last whole view. Coming back to the foreground asks for another.
    view_bytes: usize,
    /// What the client last said of its visibility, if that was past the rate.
    deferred_visibility: Option<bool>,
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
    /// The permit is to be kept for as long as the message is.
    Request(ClientMessage, Option<MessagePermit>),
    /// The link has refused the message already.
    Malformed,
}

impl Link {
    pub fn new(socket: Socket, send_limit: SendLimit, rate: Rate, store: Store) -> Self {
        let now = Instant::now();
        Self {
            socket,
            send_limit,
            send_permit: None,
            rate,
            store,
            opened: now,
            heard: now,
            next_ping: now + PING_EVERY,
            view_bytes: 0,
            deferred_visibility: None,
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

    /// Waits for the next event, and loses nothing if it is cancelled. Unless `reading`, the
    /// client's messages stay in the network's buffers.
    pub async fn next(&mut self, reading: bool) -> Event {
        let paused_until = self.rate.paused_until();
        let is_paused = paused_until.is_some();
        // `select!` evaluates even a branch that is switched off.
        let pause_end = paused_until.unwrap_or(self.opened);

        // Messages that are already buffered would else keep this thread from other tasks.
        tokio::task::consume_budget().await;
        tokio::select! {
            received = self.socket.receive(), if reading && !is_paused => Event::Received(received),
            () = sleep_until(self.next_ping) => Event::PingDue,
            () = sleep_until(pause_end), if is_paused => Event::PauseOver,
        }
    }

    pub async fn handle(&mut self, event: Event) -> Result<Incoming, Ending> {
        match event {
            Event::Received(received) => self.on_received(received?).await,
            Event::PingDue => self.on_ping_due().await,
            Event::PauseOver => Ok(self.on_pause_over()),
        }
    }

    async fn on_received(&mut self, received: Received) -> Result<Incoming, Ending> {
        self.heard = Instant::now();
        let incoming = match received {
            Received::Text(text, arrival) => self.read(&text, arrival).await?,
            Received::Binary(..) => return Err(Ending::Binary),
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

    async fn on_ping_due(&mut self) -> Result<Incoming, Ending> {
        if self.heard.elapsed() >= SILENCE {
            return Err(Ending::Silent);
        }
        self.next_ping = Instant::now() + PING_EVERY;
        self.socket.send(Message::Ping(Default::default())).await?;
        Ok(Incoming::Nothing)
    }

    fn on_pause_over(&mut self) -> Incoming {
        self.rate.resume();
        if let Some(visible) = self.deferred_visibility
            && self.rate.count_deferred()
        {
            self.deferred_visibility = None;
            return Incoming::Visibility(visible);
        }
        Incoming::Nothing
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
                self.deferred_visibility = Some(visible);
            }
            let refused = ServerMessage::refused(id_of(text), limited);
            self.send(refused).await?;
            return Ok(Incoming::Nothing);
        }

        match message {
            Ok(ClientMessage::Ping { id }) => {
                let pong = ServerMessage::Pong {
                    id,
                    time: self.time(),
                    elapsed_ms: self.elapsed_ms(),
                };
                self.send(pong).await?;
                Ok(Incoming::Nothing)
            }
            Ok(ClientMessage::Visibility { visible }) => Ok(Incoming::Visibility(visible)),
            Ok(request) => Ok(Incoming::Request(request, arrival.permit)),
            Err(malformed) => {
                let refused = ServerMessage::refused(id_of(text), malformed.into());
                self.send(refused).await?;
                Ok(Incoming::Malformed)
            }
        }
    }

    /// Takes a permit to send a message of this size, unless that means waiting for the actor's
    /// other sockets.
    pub fn try_reserve(&mut self, bytes: usize) -> bool {
        if may_send(self.send_permit.as_ref(), bytes) {
            return true;
        }
        // A permit that is too small goes back first, since its bytes may be needed.
        self.release_reserved();
        self.send_permit = self.send_limit.try_acquire(bytes);
        self.send_permit.is_some()
    }

    pub async fn reserve(&mut self, bytes: usize) -> Result<(), Ending> {
        if self.try_reserve(bytes) {
            return Ok(());
        }
        let acquiring = self.send_limit.acquire(bytes);
        let Ok(permit) = tokio::time::timeout(SILENCE, acquiring).await else {
            return Err(Ending::SlowReader);
        };
        self.send_permit = Some(permit);
        Ok(())
    }

    /// For when there turns out to be nothing to send.
    pub fn release_reserved(&mut self) {
        self.send_permit = None;
    }

    pub async fn send(&mut self, message: ServerMessage) -> Result<(), Ending> {
        self.reserve(message.content_bytes()).await?;

        let text = serde_json::to_string(&message).expect("a message is JSON");
        if matches!(message, ServerMessage::View(_)) {
            self.view_bytes = text.len();
        }
        // A slow reader must not keep an old view alive as well as its text.
        drop(message);

        self.socket.send(Message::text(text)).await?;
        self.release_reserved();
        Ok(())
    }

    pub async fn close(mut self, final_messages: Option<FinalMessages>) {
        let Some(FinalMessages { message, close }) = final_messages else {
            return self.socket.close(None).await;
        };
        if self.send(message).await.is_ok() {
            self.socket.close(Some(close)).await;
        }
    }
}

/// The id to refuse a message under, if it has one. The rest of it may be malformed.
fn id_of(text: &str) -> Option<String> {
    #[derive(Deserialize)]
    struct Identified {
        #[serde(alias = "candidate")]
        id: String,
    }

    let message: Identified = serde_json::from_str(text).ok()?;
    Some(message.id)
}
