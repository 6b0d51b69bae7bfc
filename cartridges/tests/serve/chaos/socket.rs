//! A client on one room's WebSocket. It sends a command again until it is answered, on whichever
//! host has the room.

use std::net::TcpStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use roomlog::serde_json::{self, Value, json};
use tungstenite::client::IntoClientRequest;
use tungstenite::{Message, WebSocket};

use super::caller::{BACK_OFF, Ending, PATIENCE};
use super::cluster::{Entrance, url};
use super::history::View;

pub struct SocketCaller<'a> {
    entrance: &'a Entrance,
    room: &'static str,
    /// The host to try next.
    pub door: usize,
    socket: Option<WebSocket<TcpStream>>,
    /// With the patches so far.
    view: Value,
    /// Each that it was shown.
    pub views: Vec<View>,
}

impl<'a> SocketCaller<'a> {
    pub fn new(entrance: &'a Entrance, room: &'static str) -> Self {
        Self {
            entrance,
            room,
            door: 0,
            socket: None,
            view: Value::Null,
            views: Vec::new(),
        }
    }

    pub fn send(&mut self, id: &str, command: &Value, stopping: &AtomicBool) -> Ending {
        let message = json!({ "type": "command", "id": id, "command": command });
        let mut ending = Ending::default();
        let mut patience = PATIENCE;
        while ending.answer.is_none() && !stopping.load(Ordering::Relaxed) {
            let deadline = Instant::now() + patience;
            match self.try_once(&message, deadline) {
                Some(answer) if answer["type"] == "ack" => ending.answer = Some(Ok(answer)),
                Some(answer) if answer["status"] == 503 => {
                    ending.in_doubt |= answer["code"] == "OutcomeUnknown";
                    self.try_the_other_host();
                }
                Some(answer) if answer["owner"].is_string() => {
                    ending.note_unanswered();
                    self.socket = None;
                    let mut doors = self.entrance.doors.iter();
                    self.door = doors
                        .position(|door| answer["owner"] == url(door))
                        .unwrap_or(0);
                }
                Some(answer) => ending.answer = Some(Err(answer)),
                None => {
                    ending.note_unanswered();
                    self.try_the_other_host();
                }
            }
            if Instant::now() >= deadline {
                patience += PATIENCE;
            }
        }
        ending
    }

    fn try_the_other_host(&mut self) {
        self.socket = None;
        self.door = 1 - self.door;
        std::thread::sleep(BACK_OFF);
    }

    /// Its answer, or word that the room has moved. None if the connection fails, or is too slow.
    fn try_once(&mut self, message: &Value, deadline: Instant) -> Option<Value> {
        if self.socket.is_none() {
            self.socket = Some(self.connect(deadline)?);
        }
        // If that fails, the host's last words may still be there to read.
        let _ = self
            .socket
            .as_mut()?
            .send(Message::text(message.to_string()));

        loop {
            let received = self.receive(deadline)?;
            if received["id"] == message["id"] || received["type"] == "moved" {
                return Some(received);
            }
        }
    }

    fn connect(&self, deadline: Instant) -> Option<WebSocket<TcpStream>> {
        let address = self.entrance.doors[self.door].address();
        let url = format!("ws://{address}/v1/rooms/{}/live", self.room);
        let mut request = url.into_client_request().unwrap();
        let token = format!("Bearer {}", self.entrance.token).parse().unwrap();
        request.headers_mut().insert("authorization", token);

        let stream = TcpStream::connect(address).ok()?;
        stream.set_nodelay(true).ok()?;
        stream.set_read_timeout(Some(time_until(deadline)?)).ok()?;
        let (socket, _) = tungstenite::client(request, stream).ok()?;
        Some(socket)
    }

    fn receive(&mut self, deadline: Instant) -> Option<Value> {
        let socket = self.socket.as_mut()?;
        socket
            .get_ref()
            .set_read_timeout(Some(time_until(deadline)?))
            .ok()?;
        let Message::Text(text) = socket.read().ok()? else {
            return Some(Value::Null);
        };

        let message: Value = text.parse().expect("a host speaks JSON");
        match message["type"].as_str() {
            Some("view") => self.view = message["view"].clone(),
            Some("patch") => {
                let patch: json_patch::Patch =
                    serde_json::from_value(message["patch"].clone()).unwrap();
                json_patch::patch(&mut self.view, &patch).expect("a patch fits the view before");
            }
            _ => return Some(message),
        }
        self.views.push(View {
            room: self.room,
            at: message["at"].as_str().unwrap().into(),
            state: self.view.clone(),
        });
        Some(message)
    }
}

fn time_until(deadline: Instant) -> Option<Duration> {
    deadline.checked_duration_since(Instant::now())
}
