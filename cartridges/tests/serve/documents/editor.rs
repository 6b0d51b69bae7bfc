//! A client of a document, which speaks y-websocket through yrs's own code for it.

use std::net::TcpStream;

use tungstenite::WebSocket;
use yrs::sync::{Awareness, Message, SyncMessage};
use yrs::updates::decoder::Decode;
use yrs::updates::encoder::Encode;
use yrs::{Doc, GetString, ReadTxn, Text, Transact, Update};

use crate::support::Served;

const CONFIRM: u8 = 102;

/// A close frame's code and reason.
pub type Closed = (u16, String);

pub struct Editor {
    socket: WebSocket<TcpStream>,
    pub doc: Doc,
    /// Every awareness state that it has been sent.
    pub cursors: Vec<String>,
    is_confirmed: bool,
}

/// Appends to the text `body`, and returns the update.
pub fn append(doc: &Doc, words: &str) -> Vec<u8> {
    let body = doc.get_or_insert_text("body");
    let mut transaction = doc.transact_mut();
    body.push(&mut transaction, words);
    transaction.encode_update_v1()
}

impl Editor {
    /// `path` is a room's name, a slash and a document's.
    pub fn open(host: &Served, path: &str, token: &str) -> Self {
        Self::with(Doc::new(), &host.url, path, token)
    }

    /// One that has edits from before.
    pub fn with(doc: Doc, url: &str, path: &str, token: &str) -> Self {
        let path = format!("/v1/rooms/{}", path.replace('/', "/documents/"));
        let known = doc.transact().state_vector();
        let mut editor = Self {
            socket: test_support::web_socket(url, &path, token),
            doc,
            cursors: Vec::new(),
            is_confirmed: false,
        };
        editor.send(Message::Sync(SyncMessage::SyncStep1(known)).encode_v1());
        editor
    }

    /// If the host has closed the connection, the next read says why.
    pub fn send(&mut self, bytes: Vec<u8>) {
        let _ = self.socket.send(tungstenite::Message::binary(bytes));
    }

    pub fn send_update(&mut self, update: Vec<u8>) {
        self.send(Message::Sync(SyncMessage::Update(update)).encode_v1());
    }

    pub fn write(&mut self, words: &str) {
        self.send_update(append(&self.doc, words));
    }

    pub fn point_at(&mut self, place: &str) {
        let mut awareness = Awareness::new(self.doc.clone());
        awareness.set_local_state(place).unwrap();
        self.send(Message::Awareness(awareness.update().unwrap()).encode_v1());
    }

    pub fn text(&self) -> String {
        let body = self.doc.get_or_insert_text("body");
        body.get_string(&self.doc.transact())
    }

    /// Waits until each side has all that the other had, and returns the text.
    #[track_caller]
    pub fn sync(&mut self) -> String {
        self.try_sync().unwrap()
    }

    pub fn try_sync(&mut self) -> Result<String, Closed> {
        self.is_confirmed = false;
        self.send(vec![CONFIRM, 1]);
        while !self.is_confirmed {
            self.read()?;
        }
        Ok(self.text())
    }

    /// It asks for nothing meanwhile.
    #[track_caller]
    pub fn read_until(&mut self, holds: impl Fn(&Self) -> bool) {
        while !holds(self) {
            self.read().unwrap();
        }
    }

    pub fn closed(mut self) -> Closed {
        loop {
            if let Err(closed) = self.read() {
                return closed;
            }
        }
    }

    fn read(&mut self) -> Result<(), Closed> {
        match self.socket.read().unwrap() {
            tungstenite::Message::Binary(bytes) if bytes[0] == CONFIRM => self.is_confirmed = true,
            tungstenite::Message::Binary(bytes) => self.take(Message::decode_v1(&bytes).unwrap()),
            tungstenite::Message::Close(Some(frame)) => {
                return Err((frame.code.into(), frame.reason.to_string()));
            }
            _ => {}
        }
        Ok(())
    }

    fn take(&mut self, message: Message) {
        match message {
            Message::Sync(SyncMessage::SyncStep1(known)) => {
                let rest = self.doc.transact().encode_diff_v1(&known);
                self.send(Message::Sync(SyncMessage::SyncStep2(rest)).encode_v1());
            }
            Message::Sync(SyncMessage::SyncStep2(update) | SyncMessage::Update(update)) => {
                let update = Update::decode_v1(&update).unwrap();
                self.doc.transact_mut().apply_update(update).unwrap();
            }
            Message::Awareness(update) => {
                let states = update.clients.into_values();
                self.cursors.extend(states.map(|one| one.json.to_string()));
            }
            other => panic!("the host sent {other:?}"),
        }
    }
}
