//! A running `serve`, and clients for it.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::{Value, json};
use tungstenite::client::IntoClientRequest;
use tungstenite::{Message, WebSocket};

use crate::{Binary, Client, Request, Running};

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

/// An HTTP answer. Redirects are not followed.
#[derive(Debug)]
pub struct Reply {
    /// The status.
    pub status: u16,
    /// The headers.
    pub headers: ureq::http::HeaderMap,
    /// The body.
    pub text: String,
}

/// A token from the binary's `token` command. `rest` is further arguments.
pub fn token(binary: &Binary, actor: &str, role: &str, rest: &str) -> String {
    binary.get(&format!("token --actor {actor} --role {role} {rest}"))["token"]
        .as_str()
        .expect("a token")
        .into()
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
        let (mut first, log) = (
            String::new(),
            BufReader::new(process.0.stderr.take().expect("it is piped")),
        );
        // Unread, the log would fill its pipe and stop the host.
        std::thread::spawn(|| {
            log.lines()
                .map_while(Result::ok)
                .for_each(|line| eprintln!("{line}"))
        });
        BufReader::new(process.0.stdout.as_mut().expect("it is piped"))
            .read_line(&mut first)
            .expect("it prints");
        let url = first.parse::<Value>().ok()?["listening"]
            .as_str()
            .expect("a URL")
            .into();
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
        self.client
            .send(
                &self.url,
                Request {
                    method,
                    path,
                    token,
                    key,
                    body,
                },
                None,
            )
            .ok()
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
        self.send(
            "PUT",
            &format!("/v1/rooms/{room}"),
            token,
            &json!({ "cartridge": cartridge }),
        )
        .ok();
    }

    /// Sends a command; none if the connection fails.
    pub fn try_command(
        &self,
        room: &str,
        token: &str,
        key: &str,
        command: &Value,
    ) -> Option<Reply> {
        self.try_send(
            "POST",
            &format!("/v1/rooms/{room}/commands"),
            token,
            key,
            &json!({ "command": command }).to_string(),
        )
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
        let value = text.lines().find_map(|line| {
            line.strip_prefix(&format!("roomlog_{series} "))?
                .parse()
                .ok()
        });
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
            .0
            .get(format!("{}{path}", self.url))
            .header("Authorization", format!("Bearer {token}"));
        if let Some(id) = last_id {
            request = request.header("Last-Event-ID", id);
        }
        let answer = request.call().expect("the host answers");
        assert_eq!(answer.status(), 200);
        let mut lines = BufReader::new(answer.into_body().into_reader())
            .lines()
            .map_while(Result::ok);
        std::iter::from_fn(move || {
            let (mut id, mut data) = (None, None);
            while id.is_none() || data.is_none() {
                match lines.next()?.split_once(": ") {
                    Some(("id", text)) => id = Some(text.parse().expect("an id is a position")),
                    Some(("data", text)) => data = Some(text.parse().expect("data is JSON")),
                    _ => {}
                }
            }
            id.zip(data)
        })
    }

    /// Opens a WebSocket as a browser would, with the token as a subprotocol. `room` may end in `/live?…`.
    pub fn live(&self, room: &str, token: &str) -> Live {
        let (address, live) = (
            self.url.trim_start_matches("http://"),
            if room.contains('/') { "" } else { "/live" },
        );
        let mut request = format!("ws://{address}/v1/rooms/{room}{live}")
            .into_client_request()
            .expect("a valid URL");
        request.headers_mut().insert(
            "Sec-WebSocket-Protocol",
            format!("roomlog, bearer.{token}")
                .parse()
                .expect("a valid token"),
        );
        let stream = TcpStream::connect(address).expect("the host listens");
        stream
            .set_read_timeout(Some(PATIENCE))
            .and(stream.set_nodelay(true))
            .expect("the socket is open");
        Live {
            socket: tungstenite::client(request, stream)
                .expect("the host upgrades")
                .0,
            view: Value::Null,
            at: Value::Null,
            received: Vec::new(),
        }
    }
}

impl Reply {
    /// The body as JSON. The status must be 200.
    #[track_caller]
    pub fn ok(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text);
        self.text.parse().expect("the body is JSON")
    }

    /// The body as a problem, which must have this status and code.
    #[track_caller]
    pub fn problem(&self, status: u16, code: &str) -> Value {
        let problem: Value = self.text.parse().unwrap_or_default();
        assert_eq!(
            (self.status, &problem["code"]),
            (status, &json!(code)),
            "{}",
            self.text
        );
        assert_eq!(self.headers["content-type"], "application/problem+json");
        problem
    }
}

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
            Some("view") => (self.view, self.at) = (message["view"].clone(), message["at"].clone()),
            Some("patch") => {
                let patch: json_patch::Patch =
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
