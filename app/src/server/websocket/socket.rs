//! A WebSocket that holds one message at most in each direction, and closes so that its close code
//! arrives.

use std::io::ErrorKind;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use hyper::upgrade::Upgraded;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::error::ProtocolError;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Bytes, Error, Message, Utf8Bytes};

use super::ending::Ending;
use super::frames::{Arrival, Frames, TOO_MANY_FRAMES};
use crate::server::fairness::large_messages::{LARGE_MESSAGE, ReceiveLimit};

/// A client that neither answers a ping nor takes a message for this long is gone. It would else
/// count as foreground.
pub(in crate::server) const SILENCE: Duration = Duration::from_secs(90);

/// What is read and thrown away while closing: first messages, in the hope of the client's close
/// frame, and then bytes. A client that sends more than this is not going to stop.
const MESSAGES_WHILE_CLOSING: usize = 1000;
const BYTES_WHILE_CLOSING: u64 = 32 << 20;

pub(in crate::server) struct Socket {
    /// None only while it is being replaced.
    stream: Option<WebSocketStream<Frames>>,
    /// tungstenite's buffers keep the size of the largest message that they have held.
    has_grown: bool,
}

pub(in crate::server) enum Received {
    Text(Utf8Bytes, Arrival),
    #[cfg_attr(
        not(feature = "documents"),
        expect(dead_code, reason = "only documents are binary")
    )]
    Binary(Bytes, Arrival),
    /// A ping or a pong. Call [`Socket::flush`] before receiving more, or unread pongs would pile
    /// up.
    Control,
}

impl Socket {
    pub async fn new(stream: Upgraded, message_limit: usize, receive_limit: ReceiveLimit) -> Self {
        // The default buffers would cost a quarter of a megabyte a client.
        let config = WebSocketConfig::default()
            .read_buffer_size(1024)
            .write_buffer_size(0)
            .max_message_size(Some(message_limit))
            .max_frame_size(Some(message_limit));
        let frames = Frames::new(stream, receive_limit);
        let stream = WebSocketStream::from_raw_socket(frames, Role::Server, Some(config)).await;

        Self {
            stream: Some(stream),
            has_grown: false,
        }
    }

    /// Cancelling it loses nothing.
    pub async fn receive(&mut self) -> Result<Received, Ending> {
        let Some(received) = self.stream().next().await else {
            return Err(Ending::Gone);
        };
        match received.map_err(ending_for)? {
            Message::Text(text) => Ok(Received::Text(text, self.end_message())),
            Message::Binary(bytes) => Ok(Received::Binary(bytes, self.end_message())),
            Message::Ping(_) | Message::Pong(_) => Ok(Received::Control),
            Message::Frame(_) => Err(Ending::InvalidFrame),
            Message::Close(_) => Err(Ending::Gone),
        }
    }

    pub async fn send(&mut self, message: Message) -> Result<(), Ending> {
        self.note_size(message.len());
        // Only the final messages can find an earlier message unfinished.
        self.write_out().await?;
        self.stream()
            .feed(message)
            .await
            .map_err(|_| Ending::Gone)?;
        self.flush().await
    }

    /// Waits until all that is to be sent has been taken, and gives back what large messages took
    /// of memory.
    pub async fn flush(&mut self) -> Result<(), Ending> {
        match tokio::time::timeout(SILENCE, self.write_out()).await {
            Ok(written) => written?,
            Err(_) => return Err(Ending::SlowReader),
        }

        if self.has_grown && self.stream().get_ref().is_between_messages() {
            self.shrink_buffers().await;
        }
        Ok(())
    }

    fn end_message(&mut self) -> Arrival {
        let arrival = self.stream().get_mut().end_message();
        self.note_size(arrival.bytes);
        arrival
    }

    fn note_size(&mut self, message_bytes: usize) {
        if message_bytes > LARGE_MESSAGE {
            self.has_grown = true;
        }
    }

    /// Puts a new WebSocket over the same stream. Between messages, the old one holds no data.
    async fn shrink_buffers(&mut self) {
        let grown = self.stream.take().expect("replacing it never waits");
        let config = *grown.get_config();
        let frames = grown.into_inner();

        let fresh = WebSocketStream::from_raw_socket(frames, Role::Server, Some(config)).await;
        self.stream = Some(fresh);
        self.has_grown = false;
    }

    async fn write_out(&mut self) -> Result<(), Ending> {
        loop {
            match self.stream().flush().await {
                // The listener's limit on a stalled write is meant for HTTP, and is shorter than
                // ours.
                Err(Error::Io(cause)) if cause.kind() == ErrorKind::TimedOut => {}
                flushed => return flushed.map_err(|_| Ending::Gone),
            }
        }
    }

    /// The closing handshake. With no frame of ours, it only answers the client's. The caller
    /// limits the time.
    pub async fn close(mut self, frame: Option<CloseFrame>) {
        let Some(frame) = frame else {
            let _ = self.write_out().await;
            return;
        };
        if self.send(Message::Close(Some(frame))).await.is_err() {
            return;
        }

        let Some(mut stream) = self.stream else {
            return;
        };
        for _ in 0..MESSAGES_WHILE_CLOSING {
            match stream.next().await {
                Some(Ok(Message::Close(_))) => return,
                Some(Ok(_)) => {}
                Some(Err(_)) | None => break,
            }
        }

        // Closing with its bytes unread would reset the connection, and a reset can overtake our
        // final messages.
        let mut stream = stream.into_inner().into_stream();
        let _ = stream.shutdown().await;
        let mut unread = stream.take(BYTES_WHILE_CLOSING);
        let _ = tokio::io::copy(&mut unread, &mut tokio::io::sink()).await;
    }

    fn stream(&mut self) -> &mut WebSocketStream<Frames> {
        self.stream.as_mut().expect("replacing it never waits")
    }
}

fn ending_for(error: Error) -> Ending {
    match error {
        Error::Capacity(_) => Ending::TooLarge,
        Error::Io(cause) if cause.kind() == TOO_MANY_FRAMES => Ending::TooLarge,
        Error::Utf8(_) => Ending::NotUtf8,
        Error::Protocol(ProtocolError::ResetWithoutClosingHandshake) => Ending::Gone,
        Error::Protocol(_) => Ending::InvalidFrame,
        _ => Ending::Gone,
    }
}
