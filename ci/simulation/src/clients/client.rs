//! One person's way to one room, over HTTP and WebSocket.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use roomlog::Position;
use roomlog::axum::body::Body;
use roomlog::axum::http::{Method, Request};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_tungstenite::tungstenite::Message;

use crate::bugs::Bug;
use crate::cluster::Cluster;
use crate::determinism::database_time;
use crate::game::Build;
use crate::history::{Acknowledgement, SeenView};
use crate::mix::Ingredient;
use crate::process::{GM, Process, Socket};
use crate::world::{ATTIC, World};

/// A host that is slower leaves the outcome unknown.
const PATIENCE: Duration = Duration::from_millis(1500);

/// How often a request is sent. The first may only find out where the room is.
const TRIES: u32 = 4;

pub struct Client {
    pub world: Arc<World>,
    pub room: &'static str,
    pub actor: String,
    /// The position of the last view that came over a socket.
    pub shown_at: Option<Position>,
    cluster: Cluster,
    /// Where it last found the room.
    address: Option<String>,
    connection: Option<Connection>,
}

struct Connection {
    process: Process,
    socket: Socket,
    /// With the patches so far.
    view: Value,
}

pub fn position(at: &Value) -> Position {
    serde_json::from_value(at.clone()).expect("it is a position")
}

pub fn id_of(command: &Value) -> &str {
    command["id"].as_str().expect("every command has an id")
}

impl Client {
    pub fn new(cluster: &Cluster, room: &'static str, actor: &str) -> Self {
        Self {
            world: cluster.world.clone(),
            room,
            actor: actor.into(),
            shown_at: None,
            cluster: cluster.clone(),
            address: None,
            connection: None,
        }
    }

    pub fn has_fog(&self) -> bool {
        self.world.has(Ingredient::Fog) && self.room != ATTIC
    }

    /// Closes its socket, and forgets where the room was.
    pub fn leave(&mut self) {
        self.connection = None;
        self.address = None;
    }

    /// Returns whether it was acknowledged.
    pub async fn send_over_http(&mut self, command: &Value) -> bool {
        let id = id_of(command);
        let body = json!({ "command": command });
        self.note_sending(command);
        for _ in 0..self.tries() {
            let answer = self
                .request(Method::POST, "commands", Some(id), &body)
                .await;
            let answer = answer.map(|(answer, _)| answer);
            self.note_answer(id, answer.as_ref());
            if !is_worth_repeating(answer.as_ref()) {
                return answer.is_some_and(|answer| answer["at"].is_string());
            }
            self.world.pause(0..100).await;
        }
        false
    }

    pub async fn send_over_socket(&mut self, command: &Value) {
        let id = id_of(command);
        let message = json!({ "type": "command", "id": id, "command": command });
        self.note_sending(command);
        for _ in 0..self.tries() {
            let answer = self.ask(&message, |answer| answer["id"] == id).await;
            self.note_answer(id, answer.as_ref());
            if !is_worth_repeating(answer.as_ref()) {
                return;
            }
            self.world.pause(0..100).await;
        }
    }

    /// Asks for its view over HTTP. Returns whether it got one.
    pub async fn look(&mut self, is_last: bool) -> bool {
        for _ in 0..TRIES {
            if let Some((answer, build)) =
                self.request(Method::GET, "view", None, &Value::Null).await
                && answer["view"].is_object()
            {
                let mut seen = self.seen_view(build, &answer["at"], answer["view"].clone());
                seen.is_last = is_last;
                self.world.history().views.push(seen);
                return true;
            }
        }
        false
    }

    pub fn note_sending(&self, command: &Value) {
        let events = command["events"].as_u64().unwrap_or(1) as usize;
        self.world
            .history()
            .fate_mut(self.room, id_of(command))
            .events = events;
    }

    /// An answer has an `at`, or else a `code`. With none, the outcome is unknown.
    pub fn note_answer(&self, id: &str, answer: Option<&Value>) {
        let mut history = self.world.history();
        let fate = history.fate_mut(self.room, id);
        let kind = match answer {
            Some(answer) if answer["at"].is_string() => {
                fate.acknowledged.push(Acknowledgement {
                    at: position(&answer["at"]),
                    time: database_time(),
                });
                "acknowledgements"
            }
            Some(answer) if answer["code"] != "OutcomeUnknown" => "refusals and redirections",
            _ => {
                fate.in_doubt = true;
                "unknown outcomes"
            }
        };
        self.world.note(kind, format_args!("{} {id}", self.room));
    }

    /// The answer, and the build of the host that gave it.
    pub async fn request(
        &mut self,
        method: Method,
        route: &str,
        key: Option<&str>,
        body: &Value,
    ) -> Option<(Value, Build)> {
        let mut request = Request::builder()
            .method(method)
            .uri(format!("/v1/rooms/{}/{route}", self.room))
            .header("authorization", format!("Bearer {}", self.actor));
        if let Some(key) = key {
            request = request.header("idempotency-key", key);
        }
        let request = request.body(Body::from(body.to_string()));

        let process = self.choose_process().await;
        self.address = None;
        let answering = process.request(request.expect("it is well formed"));
        let (status, text) = timeout(PATIENCE, answering).await.ok()??;
        let answer = self.hear(&text);
        if status.is_success() {
            self.address = Some(process.link.name.to_string());
        }
        Some((answer, process.build))
    }

    /// Sends a message, connecting first if need be, and waits for its answer.
    pub async fn ask(
        &mut self,
        message: &Value,
        is_answer: impl Fn(&Value) -> bool,
    ) -> Option<Value> {
        let deadline = Instant::now() + PATIENCE;
        let connection = self.connect().await?;
        // If that fails, so does the read.
        let _ = connection
            .socket
            .send(Message::text(message.to_string()))
            .await;

        while let Ok(Some(received)) = timeout_at(deadline, self.receive()).await {
            if is_answer(&received) {
                return Some(received);
            }
        }
        self.connection = None;
        None
    }

    /// Lets some time pass, and takes what comes meanwhile if it is connected.
    pub async fn listen(&mut self, duration: Duration) {
        let deadline = Instant::now() + duration;
        while let Ok(Some(_)) = timeout_at(deadline, self.receive()).await {}
        tokio::time::sleep_until(deadline).await;
    }

    /// Those who give up show whether "nothing was stored" was true. A retry would store it anyway.
    fn tries(&self) -> u32 {
        let gives_up = !self.world.is_calm() && self.world.one_in(3);
        if gives_up { 1 } else { TRIES }
    }

    /// The process that had the room, or else any.
    async fn choose_process(&self) -> Process {
        match self
            .address
            .as_ref()
            .and_then(|address| self.cluster.at(address))
        {
            Some(process) => process,
            None => self.cluster.any().await,
        }
    }

    async fn connect(&mut self) -> Option<&mut Connection> {
        if self.connection.is_none() {
            let process = self.choose_process().await;
            self.address = None;
            let path = format!("/v1/rooms/{}/live", self.room);
            self.connection = Some(Connection {
                socket: process.connect(&path, &self.actor).await?,
                process,
                view: Value::Null,
            });
        }
        self.connection.as_mut()
    }

    /// None once the connection is over.
    async fn receive(&mut self) -> Option<Value> {
        let connection = self.connection.as_mut()?;
        let Some(text) = next_text(connection).await else {
            self.connection = None;
            return None;
        };
        let message = self.hear(&text);
        if message["type"] == "view" || message["type"] == "patch" {
            self.show(&message);
        }
        Some(message)
    }

    fn hear(&mut self, text: &str) -> Value {
        let line = format!("{} {text}", self.actor);
        self.world
            .note("messages to clients", format_args!("{line}"));
        if self.actor != GM {
            self.world.history().heard_by_players.push(line);
        }

        let message: Value = serde_json::from_str(text).expect("a host speaks JSON");
        if let Some(owner) = message["owner"].as_str() {
            self.address = Some(owner.into());
        }
        message
    }

    fn show(&mut self, message: &Value) {
        let connection = self.connection.as_mut().expect("it came over that");
        let mut is_unchanged = false;
        if message["type"] == "view" {
            connection.view = message["view"].clone();
        } else {
            let mut before = connection.view.clone();
            let patch: json_patch::Patch =
                serde_json::from_value(message["patch"].clone()).expect("it is a patch");
            json_patch::patch(&mut connection.view, &patch).expect("a patch fits the view before");
            if Bug::PatchOfNoChange.is_planted() {
                before = connection.view.clone();
            }
            is_unchanged = connection.view == before;
        }

        let build = connection.process.build;
        let view = connection.view.clone();
        self.address = Some(connection.process.link.name.to_string());
        let mut seen = self.seen_view(build, &message["at"], view);
        seen.is_unchanged = is_unchanged;
        self.shown_at = Some(seen.at.clone());
        self.world.history().views.push(seen);
    }

    fn seen_view(&self, build: Build, at: &Value, view: Value) -> SeenView {
        self.world.note("views", format_args!(""));
        SeenView {
            room: self.room,
            actor: self.actor.clone(),
            build,
            at: position(at),
            view,
            is_unchanged: false,
            is_last: false,
        }
    }
}

async fn next_text(connection: &mut Connection) -> Option<String> {
    let died = &connection.process.link.died;
    loop {
        let message = died.run_until_cancelled(connection.socket.next()).await??;
        match message.ok().filter(|_| !died.is_cancelled())? {
            Message::Text(text) => return Some(text.to_string()),
            Message::Close(_) => return None,
            _ => {}
        }
    }
}

pub fn is_worth_repeating(answer: Option<&Value>) -> bool {
    answer.is_none_or(|answer| {
        answer["retry_after_ms"].is_u64()
            || answer["code"] == "Moved"
            || answer["code"] == "OutcomeUnknown"
    })
}
