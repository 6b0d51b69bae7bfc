//! One WebSocket to a document. It reads and limits the client's messages, and the room's task does
//! the rest.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::body::Bytes;
use axum::extract::{Path, Request, State};
use axum::response::Response;
use roomlog_room_host::Rejection;
use tokio::sync::Semaphore;
use tokio::time::{Instant, interval_at, sleep, timeout};
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::CloseFrame;

use super::auth::identity::{Identity, token_expired};
use super::documents::limits::MESSAGE_BYTES;
use super::documents::{Closing, Input, Membership, Outgoing, Received, wire};
use super::extract::{NameInPath, RoomName};
use super::fairness::quotas::Quotas;
use super::problem::Problem;
use super::state::ServerState;
use super::websocket::ending::Ending;
use super::websocket::frames::Arrival;
use super::websocket::socket::{self, SILENCE, Socket};
use super::websocket::{BYTES_A_REQUEST, CLOSING_TIME, PAUSE};

/// A stock client takes 30 seconds without a message for a dead connection, and cannot see pings.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

/// Kilobytes of one client's messages that may wait for the room's task. A larger one waits alone.
const WAITING_KILOBYTES: usize = 64;

pub(super) async fn upgrade(
    State(server): State<Arc<ServerState>>,
    Extension(RoomName(room)): Extension<RoomName>,
    Extension(identity): Extension<Identity>,
    Extension(quotas): Extension<Arc<Quotas>>,
    Path(NameInPath { name }): Path<NameInPath>,
    request: Request,
) -> Result<Response, Problem> {
    let shares = [
        quotas.open_connection(&identity)?,
        server.documents.count_connection(&identity)?,
    ];
    super::websocket::upgrade(request, move |stream| async move {
        let _running = server.tasks.token();
        let _shares = shares;

        let (receive_limit, _) = server.large_messages.for_socket(&identity.actor);
        let mut socket = Socket::new(stream, MESSAGE_BYTES, receive_limit).await;
        let LastFrame(frame) = match server.documents.join(&room, &name, &identity) {
            Ok(membership) => {
                let connection = Connection {
                    socket: &mut socket,
                    membership,
                    quotas: &quotas,
                    identity: &identity,
                    waiting: Arc::new(Semaphore::new(WAITING_KILOBYTES)),
                };
                connection.run(&server).await
            }
            Err(rejection) => Closing::from(rejection).into(),
        };
        let _ = timeout(CLOSING_TIME, socket.close(frame)).await;
    })
}

/// The close frame; none if the client has gone.
struct LastFrame(Option<CloseFrame>);

impl From<Closing> for LastFrame {
    fn from(closing: Closing) -> Self {
        Self(Some(closing.frame()))
    }
}

impl From<Ending> for LastFrame {
    fn from(ending: Ending) -> Self {
        match ending {
            Ending::TooLarge => {
                Closing::too_large(format_args!("a message may have {MESSAGE_BYTES} bytes")).into()
            }
            // Their usual close code is 4408, after which y-websocket would never reconnect.
            Ending::Silent | Ending::SlowReader => Self(None),
            other => Self(other.final_messages().map(|last| last.close)),
        }
    }
}

struct Connection<'a> {
    socket: &'a mut Socket,
    membership: Membership,
    quotas: &'a Quotas,
    identity: &'a Identity,
    /// A permit for each of [`WAITING_KILOBYTES`].
    waiting: Arc<Semaphore>,
}

impl Connection<'_> {
    async fn run(mut self, server: &ServerState) -> LastFrame {
        let identity = self.identity;
        let last_frame = tokio::select! {
            biased;
            () = identity.expiry() => Closing::from(token_expired()).into(),
            () = server.stopping.cancelled() => Closing::from(Rejection::draining()).into(),
            Err(last_frame) = self.serve() => last_frame,
        };
        let leave = Input::Leave(self.membership.id);
        let _ = self.membership.inputs.send(leave).await;
        last_frame
    }

    async fn serve(&mut self) -> Result<Infallible, LastFrame> {
        let mut heard = Instant::now();
        let mut keep_alive = interval_at(heard + KEEP_ALIVE, KEEP_ALIVE);
        loop {
            tokio::task::consume_budget().await;
            tokio::select! {
                received = self.socket.receive() => {
                    self.take(received?).await?;
                    heard = Instant::now();
                }
                outgoing = self.membership.outgoing.recv() => match outgoing {
                    Some(Outgoing::Message(bytes, _counted)) => self.send(bytes).await?,
                    Some(Outgoing::Close(closing)) => return Err(closing.into()),
                    None => return Err(Closing::from(Rejection::draining()).into()),
                },
                _ = keep_alive.tick() => {
                    if heard.elapsed() >= SILENCE {
                        return Err(Ending::Silent.into());
                    }
                    self.socket.send(Message::Ping(Bytes::new())).await?;
                    self.send(wire::awareness(&[])).await?;
                }
            }
        }
    }

    async fn send(&mut self, bytes: Bytes) -> Result<(), Ending> {
        self.socket.send(Message::Binary(bytes)).await
    }

    async fn take(&mut self, received: socket::Received) -> Result<(), LastFrame> {
        match received {
            socket::Received::Binary(bytes, arrival) => self.submit(bytes, arrival).await?,
            socket::Received::Control => self.wait_for_rate(0).await,
            socket::Received::Text(..) => {
                return Err(Closing::malformed("messages are binary, not text").into());
            }
        }
        Ok(self.socket.flush().await?)
    }

    async fn submit(&mut self, bytes: Bytes, arrival: Arrival) -> Result<(), Closing> {
        self.wait_for_rate(bytes.len()).await;
        let message = wire::decode(&bytes)?;

        let kilobytes = match message {
            // Its answer may be the whole document.
            wire::Message::Request(_) | wire::Message::QueryAwareness => WAITING_KILOBYTES / 2,
            _ => bytes.len().div_ceil(1024).min(WAITING_KILOBYTES),
        };
        let waiting = self.waiting.clone().acquire_many_owned(kilobytes as u32);
        let mut permits = vec![waiting.await.expect("it is never closed")];
        permits.extend(arrival.permit);
        let received = Received {
            from: self.membership.id,
            message,
            permits,
        };
        // If the task has ended, its reason is on the way.
        let _ = self.membership.inputs.send(Input::Message(received)).await;
        Ok(())
    }

    async fn wait_for_rate(&mut self, bytes: usize) {
        for _ in 0..=bytes / BYTES_A_REQUEST {
            while self.quotas.count_request(self.identity).is_err() {
                sleep(PAUSE).await;
            }
        }
    }
}
