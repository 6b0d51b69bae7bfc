//! A WebSocket client that can send any frame, and reports how it was closed.

use std::io::Write;
use std::net::TcpStream;
use std::time::{Duration, Instant};

use roomlog::serde_json::{Value, json};
use tungstenite::client::IntoClientRequest;
use tungstenite::{Message, WebSocket};

/// Only keeps a failure from hanging.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Peer {
    pub socket: WebSocket<TcpStream>,
    /// The host's pings would keep a read from ever timing out.
    deadline: Instant,
}

/// All that came up to the end of a connection.
pub struct Closed {
    pub messages: Vec<Value>,
    pub code: u16,
    pub reason: String,
}

impl Peer {
    /// `path` is what follows `/v1/rooms/`.
    pub fn connect(url: &str, path: &str, token: &str) -> Self {
        let address = url.trim_start_matches("http://");
        let mut request = format!("ws://{address}/v1/rooms/{path}")
            .into_client_request()
            .unwrap();
        request
            .headers_mut()
            .insert("Authorization", format!("Bearer {token}").parse().unwrap());
        let stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_write_timeout(Some(PATIENCE)).unwrap();
        stream.set_nodelay(true).unwrap();
        Self {
            socket: tungstenite::client(request, stream).unwrap().0,
            deadline: Instant::now() + PATIENCE,
        }
    }

    /// Connects to the room `r`, and reads up to its first view.
    pub fn join(url: &str, token: &str) -> Self {
        let mut peer = Self::connect(url, "r/live", token);
        peer.expect("view");
        peer
    }

    pub fn send(&mut self, message: &Value) {
        self.socket
            .send(Message::text(message.to_string()))
            .unwrap();
    }

    pub fn send_bytes(&mut self, bytes: &[u8]) {
        self.socket.get_mut().write_all(bytes).unwrap();
    }

    #[track_caller]
    pub fn receive(&mut self) -> Message {
        assert!(Instant::now() < self.deadline, "it never came");
        self.socket.read().unwrap()
    }

    #[track_caller]
    pub fn read(&mut self) -> Value {
        loop {
            if let Message::Text(text) = self.receive() {
                return text.parse().unwrap();
            }
        }
    }

    #[track_caller]
    pub fn expect(&mut self, kind: &str) -> Value {
        loop {
            let message = self.read();
            if message["type"] == kind {
                return message;
            }
        }
    }

    /// Reads to the host's close frame, and answers it.
    #[track_caller]
    pub fn closed(mut self) -> Closed {
        let mut messages = Vec::new();
        loop {
            match self.receive() {
                Message::Text(text) => messages.push(text.parse().unwrap()),
                Message::Close(frame) => {
                    let frame = frame.expect("the close frame has a code");
                    let _ = self.socket.flush();
                    return Closed {
                        messages,
                        code: frame.code.into(),
                        reason: frame.reason.to_string(),
                    };
                }
                _ => {}
            }
        }
    }
}

impl Closed {
    /// The close code, its reason, and the type of the last message.
    pub fn summary(&self) -> Value {
        json!([
            self.code,
            self.reason,
            self.messages.last().unwrap()["type"]
        ])
    }
}

/// A frame as a client sends it, with a mask that changes nothing. The first byte has the flags and
/// the opcode.
pub fn frame(first_byte: u8, payload: &[u8]) -> Vec<u8> {
    let length = match u8::try_from(payload.len()) {
        Ok(short @ ..126) => vec![0x80 | short],
        _ if payload.len() < 1 << 16 => {
            [&[0xfe], &(payload.len() as u16).to_be_bytes()[..]].concat()
        }
        _ => [&[0xff], &(payload.len() as u64).to_be_bytes()[..]].concat(),
    };
    [&[first_byte], &length[..], &[0; 4], payload].concat()
}

pub const TEXT: u8 = 0x81;
pub const BINARY: u8 = 0x82;
pub const PING: u8 = 0x89;
pub const FIRST_FRAGMENT: u8 = 0x01;
pub const FRAGMENT: u8 = 0x00;
pub const LAST_FRAGMENT: u8 = 0x80;
