//! A player's WebSocket.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures_util::{SinkExt, StreamExt};
use roomlog::Time;
use roomlog::server::{Access, Tokens};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{Message, Utf8Bytes};
use tokio_tungstenite::{WebSocketStream, client_async_with_config};

pub const SECRET: &str = "for a throwaway host on the loopback interface";

/// How long to wait for any answer. It only keeps a failure from hanging.
pub const PATIENCE: Duration = Duration::from_secs(120);

const TOKEN_LIFE: Duration = Duration::from_secs(3600);

pub struct Socket {
    stream: WebSocketStream<TcpStream>,
    /// Those of the messages so far, without their frames' headers.
    pub bytes_received: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    View,
    Patch,
    Ack,
    Refused,
    Closing,
    #[serde(other)]
    Other,
}

/// A message from the host.
pub struct Received {
    pub kind: Kind,
    text: Utf8Bytes,
}

/// The fields that the suites look at, left unparsed.
#[derive(Deserialize)]
pub struct Fields<'a> {
    pub at: Option<&'a str>,
    pub code: Option<&'a str>,
    #[serde(borrow, rename = "patch", alias = "view")]
    pub shown: Option<&'a RawValue>,
}

impl Received {
    pub fn fields(&self) -> Result<Fields<'_>> {
        Ok(serde_json::from_str(&self.text)?)
    }
}

#[expect(clippy::disallowed_methods, reason = "tokens go by the wall clock")]
pub fn token(actor: &str, room: &str) -> Result<String> {
    let expires = Time::now() + TOKEN_LIFE;
    let tokens = Tokens::new(SECRET.as_bytes())?;
    Ok(tokens.issue(actor, Access::Player, Some(room), expires)?)
}

impl Socket {
    /// Ends once the first view has come.
    pub async fn join(url: &str, room: &str, actor: &str) -> Result<Self> {
        let address = url.trim_start_matches("http://");
        let mut request = format!("ws://{address}/v1/rooms/{room}/live").into_client_request()?;
        let authorization = format!("Bearer {}", token(actor, room)?).parse()?;
        request.headers_mut().insert("Authorization", authorization);

        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        let small = WebSocketConfig::default().read_buffer_size(4096);
        let (stream, _) = client_async_with_config(request, stream, Some(small)).await?;

        let mut socket = Self {
            stream,
            bytes_received: 0,
        };
        socket.expect(&[Kind::View]).await?;
        Ok(socket)
    }

    pub async fn command(&mut self, id: &str, command: &Value) -> Result<()> {
        let message = json!({ "type": "command", "id": id, "command": command });
        self.send(message).await
    }

    /// Says that the player's tab is hidden.
    pub async fn hide(&mut self) -> Result<()> {
        let message = json!({ "type": "visibility", "visible": false });
        self.send(message).await
    }

    async fn send(&mut self, message: Value) -> Result<()> {
        Ok(self.stream.send(message.to_string().into()).await?)
    }

    /// Reads up to a message of one of these kinds.
    pub async fn expect(&mut self, kinds: &[Kind]) -> Result<Received> {
        #[derive(Deserialize)]
        struct Typed {
            r#type: Kind,
        }

        loop {
            let next = timeout(PATIENCE, self.stream.next()).await;
            let next = next.with_context(|| format!("none of {kinds:?} came"))?;
            let Message::Text(text) = next.context("the host hung up")?? else {
                continue;
            };
            self.bytes_received += text.len() as u64;

            let kind = serde_json::from_str::<Typed>(&text)?.r#type;
            if kinds.contains(&kind) {
                return Ok(Received { kind, text });
            }
            if matches!(kind, Kind::Refused | Kind::Closing) {
                bail!("the host said {text}");
            }
        }
    }

    /// Answers pings until the connection ends.
    pub async fn idle(mut self) {
        while let Some(Ok(_)) = self.stream.next().await {}
    }
}
