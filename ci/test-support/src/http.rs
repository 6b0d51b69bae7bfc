//! A running `serve`, and clients for it.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::{Value, json};
use tungstenite::WebSocket;
use tungstenite::client::IntoClientRequest;

use crate::binary::{Binary, Running};
use crate::client::{Client, Reply, Request};
use crate::live::Live;

/// How long an answer may take before a test fails instead of hanging.
const PATIENCE: Duration = Duration::from_secs(90);

/// A host process on a free loopback port.
#[derive(Debug)]
pub struct Served {
    /// The process.
    pub process: Running,
    /// Its base URL.
    pub url: String,
    client: Client,
}

/// A token from the binary's `token` command. `rest` is further arguments.
pub fn token(binary: &Binary, actor: &str, role: &str, rest: &str) -> String {
    let issued = binary.get(&format!("token --actor {actor} --role {role} {rest}"));
    issued["token"].as_str().expect("a token").into()
}

impl Served {
    /// Starts `serve` with further arguments, and waits until it listens.
    pub fn start(binary: &Binary, arguments: &str) -> Self {
        Self::try_start(binary, arguments).expect("it listens")
    }

    /// The same; none if it ends instead.
    pub fn try_start(binary: &Binary, arguments: &str) -> Option<Self> {
        let mut process = binary
            .with("ROOMLOG_LISTEN", "127.0.0.1:0")
            .start(&format!("serve --json {arguments}"));

        // Unread, the log would fill its pipe and stop the host.
        let log = BufReader::new(process.0.stderr.take().expect("it is piped"));
        std::thread::spawn(|| {
            for line in log.lines().map_while(Result::ok) {
                eprintln!("{line}");
            }
        });

        let mut stdout = BufReader::new(process.0.stdout.as_mut().expect("it is piped"));
        let mut first_line = String::new();
        stdout.read_line(&mut first_line).expect("it prints");
        let announcement: Value = first_line.parse().ok()?;
        let url = announcement["listening"].as_str().expect("a URL").into();

        Some(Self {
            process,
            url,
            client: Client::new(PATIENCE),
        })
    }

    /// Sends a request; none if the connection fails. An empty token sends no `Authorization`.
    pub fn try_send(
        &self,
        method: &str,
        path: &str,
        token: &str,
        key: &str,
        body: &str,
    ) -> Option<Reply> {
        let request = Request {
            method,
            path,
            token,
            key,
            body,
        };
        self.client.send(&self.url, request, None).ok()
    }

    /// Sends a request with a JSON body.
    pub fn send(&self, method: &str, path: &str, token: &str, body: &Value) -> Reply {
        self.try_send(method, path, token, "", &body.to_string())
            .expect("the host answers")
    }

    /// Sends a GET.
    pub fn get(&self, path: &str, token: &str) -> Reply {
        self.send("GET", path, token, &Value::Null)
    }

    /// Creates a room.
    pub fn create(&self, room: &str, cartridge: &str, token: &str) {
        let path = format!("/v1/rooms/{room}");
        let body = json!({ "cartridge": cartridge });
        self.send("PUT", &path, token, &body).ok();
    }

    /// Sends a command; none if the connection fails.
    pub fn try_command(
        &self,
        room: &str,
        token: &str,
        key: &str,
        command: &Value,
    ) -> Option<Reply> {
        let path = format!("/v1/rooms/{room}/commands");
        let body = json!({ "command": command }).to_string();
        self.try_send("POST", &path, token, key, &body)
    }

    /// Sends a command.
    pub fn command(&self, room: &str, token: &str, key: &str, command: &Value) -> Reply {
        self.try_command(room, token, key, command)
            .expect("the host answers")
    }

    /// The value of a series, named with its labels and without the prefix.
    #[track_caller]
    pub fn metric(&self, series: &str) -> f64 {
        let text = self.get("/metrics", "").text;
        let prefix = format!("roomlog_{series} ");
        let value = text
            .lines()
            .find_map(|line| line.strip_prefix(&prefix)?.parse().ok());
        value.unwrap_or_else(|| panic!("no {series} in {text}"))
    }

    /// Opens a stream of server-sent events, which yields each one's id and data.
    pub fn events(
        &self,
        path: &str,
        token: &str,
        last_id: Option<u64>,
    ) -> impl Iterator<Item = (u64, Value)> + use<> {
        let mut request = self
            .client
            .agent
            .get(format!("{}{path}", self.url))
            .header("Authorization", format!("Bearer {token}"));
        if let Some(id) = last_id {
            request = request.header("Last-Event-ID", id);
        }
        let answer = request.call().expect("the host answers");
        assert_eq!(answer.status(), 200);

        let body = BufReader::new(answer.into_body().into_reader());
        let mut lines = body.lines().map_while(Result::ok);
        std::iter::from_fn(move || next_event(&mut lines))
    }

    /// Connects to a room. `room` may end in `/live?…`.
    pub fn live(&self, room: &str, token: &str) -> Live {
        let suffix = if room.contains('/') { "" } else { "/live" };
        let path = format!("/v1/rooms/{room}{suffix}");
        Live::new(web_socket(&self.url, &path, token))
    }
}

/// Opens a WebSocket as a browser would, with the token as a subprotocol.
pub fn web_socket(base: &str, path: &str, token: &str) -> WebSocket<TcpStream> {
    let address = base.trim_start_matches("http://");
    let url = format!("ws://{address}{path}");
    let mut request = url.into_client_request().expect("a valid URL");
    let protocols = format!("roomlog, bearer.{token}");
    let protocols = protocols.parse().expect("a valid token");
    request
        .headers_mut()
        .insert("Sec-WebSocket-Protocol", protocols);

    let stream = TcpStream::connect(address).expect("the host listens");
    stream
        .set_read_timeout(Some(PATIENCE))
        .expect("the socket is open");
    stream.set_nodelay(true).expect("the socket is open");
    let (socket, _) = tungstenite::client(request, stream).expect("the host upgrades");
    socket
}

/// The id and data of the next server-sent event; none if the stream ends first.
fn next_event(lines: &mut impl Iterator<Item = String>) -> Option<(u64, Value)> {
    let mut id = None;
    let mut data = None;
    while id.is_none() || data.is_none() {
        let line = lines.next()?;
        match line.split_once(": ") {
            Some(("id", text)) => id = Some(text.parse().expect("an id is a position")),
            Some(("data", text)) => data = Some(text.parse().expect("data is JSON")),
            _ => {}
        }
    }
    Some((id?, data?))
}
