//! A client of a room's WebSocket.

use std::net::TcpStream;

use json_patch::Patch;
use serde_json::Value;
use tungstenite::{Message, WebSocket};

/// A WebSocket client that keeps its view up to date as it reads.
#[derive(Debug)]
pub struct Live {
    socket: WebSocket<TcpStream>,
    /// The view so far.
    pub view: Value,
    /// Its address.
    pub at: Value,
    /// Every message so far.
    pub received: Vec<Value>,
}

impl Live {
    pub(crate) fn new(socket: WebSocket<TcpStream>) -> Self {
        Self {
            socket,
            view: Value::Null,
            at: Value::Null,
            received: Vec::new(),
        }
    }

    /// Sends a message.
    pub fn send(&mut self, message: &Value) {
        self.socket
            .send(Message::text(message.to_string()))
            .expect("the socket is open");
    }

    /// Reads one message.
    #[track_caller]
    pub fn read(&mut self) -> Value {
        let message: Value = loop {
            match self.socket.read() {
                Ok(Message::Text(text)) => break text.parse().expect("a message is JSON"),
                Ok(_) => {}
                Err(error) => panic!("{error} after {:?}", self.received.last()),
            }
        };

        match message["type"].as_str() {
            Some("view") => {
                self.view = message["view"].clone();
                self.at = message["at"].clone();
            }
            Some("patch") => {
                let patch: Patch =
                    serde_json::from_value(message["patch"].clone()).expect("a JSON Patch");
                json_patch::patch(&mut self.view, &patch).expect("the patch fits the last view");
                self.at = message["at"].clone();
            }
            _ => {}
        }
        self.received.push(message.clone());
        message
    }

    /// Reads up to the next message of this type.
    #[track_caller]
    pub fn expect(&mut self, kind: &str) -> Value {
        loop {
            let message = self.read();
            if message["type"] == kind {
                return message;
            }
        }
    }

    /// Reads until the view is the one at this address.
    #[track_caller]
    pub fn catch_up(&mut self, at: &Value) {
        while self.at != *at {
            self.read();
        }
    }
}
