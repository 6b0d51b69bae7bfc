//! The players' WebSockets.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures_util::{SinkExt, StreamExt};
use roomlog::Time;
use roomlog::server::{Access, Tokens};
use serde::Deserialize;
use serde_json::json;
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::{WebSocketStream, client_async_with_config};
use workload::{Event, event};

use crate::fill;
use crate::report::milliseconds;

pub const SECRET: &str = "for a throwaway host on the loopback interface";
pub const SECOND: Duration = Duration::from_secs(1);

pub type Socket = WebSocketStream<TcpStream>;

#[derive(Default)]
pub struct Played {
    /// They are still open.
    pub sockets: Vec<Socket>,
    /// Milliseconds to each command's acknowledgement.
    pub waits: Vec<f64>,
}

#[expect(clippy::disallowed_methods, reason = "tokens go by the wall clock")]
pub async fn connect(url: &str, room: &str, seat: usize) -> Result<Socket> {
    let actor = format!("{room}-{seat}");
    let expires = Time::now() + 3600 * SECOND;
    let tokens = Tokens::new(SECRET.as_bytes())?;
    let token = tokens.issue(&actor, Access::Player, Some(room), expires)?;

    let address = url.trim_start_matches("http://");
    let mut request = format!("ws://{address}/v1/rooms/{room}/live").into_client_request()?;
    let authorization = format!("Bearer {token}").parse()?;
    request.headers_mut().insert("Authorization", authorization);

    let stream = TcpStream::connect(address).await?;
    stream.set_nodelay(true)?;
    let small = WebSocketConfig::default().read_buffer_size(4096);
    let (mut socket, _) = client_async_with_config(request, stream, Some(small)).await?;
    expect(&mut socket, &["view"]).await?;
    Ok(socket)
}

/// A command a second, from each seat in turn. Waits count from when a command was due, so a stall
/// hides none.
pub async fn play(
    mut sockets: Vec<Socket>,
    start: Instant,
    earlier_events: u64,
    commands: u64,
) -> Result<Played> {
    let mut waits = Vec::new();
    for nth in 0..commands {
        let Event::Acted(action) = event(earlier_events + nth);
        let mut command = serde_json::to_value(action)?;
        command["type"] = "Acted".into();
        let due = start + SECOND * nth as u32;
        sleep_until(due).await;

        sockets.rotate_left(1);
        let sender = &mut sockets[0];
        let message = json!({ "type": "command", "id": fill::command_id(), "command": command });
        sender.send(message.to_string().into()).await?;
        let patch_came_first = expect(sender, &["ack", "patch"]).await? == "patch";
        if patch_came_first {
            expect(sender, &["ack"]).await?;
        }
        waits.push(milliseconds(due.elapsed()));

        let first_without_patch = if patch_came_first { 1 } else { 0 };
        for socket in &mut sockets[first_without_patch..] {
            expect(socket, &["patch"]).await?;
        }
    }
    Ok(Played { sockets, waits })
}

/// Says that the player's tab is hidden.
pub async fn hide(socket: &mut Socket) -> Result<()> {
    let message = json!({ "type": "visibility", "visible": false });
    socket.send(message.to_string().into()).await?;
    Ok(())
}

/// Reads up to a message of one of these types.
async fn expect(socket: &mut Socket, types: &[&str]) -> Result<String> {
    loop {
        let next = timeout(60 * SECOND, socket.next()).await?;
        let message = next.context("the host hung up")??;
        match type_of(&message) {
            Some("refused" | "closing") => bail!("the host said {message}"),
            Some(kind) if types.contains(&kind) => return Ok(kind.into()),
            _ => {}
        }
    }
}

fn type_of(message: &Message) -> Option<&str> {
    #[derive(Deserialize)]
    struct Typed<'a> {
        r#type: &'a str,
    }

    let Message::Text(text) = message else {
        return None;
    };
    let typed: Typed = serde_json::from_str(text).ok()?;
    Some(typed.r#type)
}
