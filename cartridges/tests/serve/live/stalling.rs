//! Clients that stop, against a server in this process, whose clock the test moves.

use std::time::Duration;

use roomlog::axum::http::request::Parts;
use roomlog::serde_json::value::to_raw_value;
use roomlog::serde_json::{Value, json};
use roomlog::server::{Access, Authenticate, Identity, Server, ServerOptions};
use roomlog::{Caller, Store};
use tokio::task::spawn_blocking;

use super::peer::Peer;
use crate::support::*;

struct Anyone;

impl Authenticate for Anyone {
    async fn identify(&self, _: Option<&str>, _: &Parts) -> Result<Identity, String> {
        Ok(Identity {
            actor: "ann".into(),
            access: Access::Player,
            room: None,
            expires: None,
        })
    }
}

/// A server with the room `r`, and its URL.
async fn serve(database: &TestDatabase) -> (Server, String) {
    let store = Store::open(database.location()).await.unwrap();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let server = roomlog_cartridges::app()
        .start(&store, ServerOptions::at(&url))
        .unwrap();
    let serving = server.clone();
    tokio::spawn(async move {
        serving
            .serve(
                listener,
                serving.router(Anyone),
                std::future::pending::<()>(),
            )
            .await
    });
    server.host().create("r", "document").await.unwrap();
    (server, url)
}

/// Lets this long pass after `connect`. A paused clock stands still while blocking work runs.
async fn closed_after_stalling(
    seconds: u64,
    connect: impl FnOnce() -> Peer + Send + 'static,
) -> Value {
    tokio::time::pause();
    let peer = spawn_blocking(connect).await.unwrap();
    tokio::time::sleep(Duration::from_secs(seconds)).await;
    spawn_blocking(|| peer.closed().summary()).await.unwrap()
}

#[tokio::test]
async fn a_client_that_answers_no_ping_is_closed_as_silent() {
    let database = TestDatabase::sqlite();
    let (_server, url) = serve(&database).await;
    let closed = closed_after_stalling(91, move || Peer::join(&url, "any"));
    assert_eq!(closed.await, json!([4408, "Silent", "closing"]));
}

#[tokio::test]
async fn a_client_that_takes_no_message_is_closed_as_slow() {
    let database = TestDatabase::sqlite();
    let (server, url) = serve(&database).await;
    // A view that outgrows the socket's buffers.
    for number in 0..8 {
        let command = to_raw_value(&set(&format!("k{number}"), "x".repeat(1_000_000))).unwrap();
        server
            .host()
            .command("r", &Caller::gm("gm"), &number.to_string(), command)
            .await
            .unwrap();
    }
    let closed = closed_after_stalling(110, move || {
        let peer = Peer::connect(&url, "r/live", "any");
        let mut start = [0; 1000];
        wait_until("the view was on its way", || {
            peer.socket.get_ref().peek(&mut start).unwrap() == start.len()
        });
        peer
    });
    assert_eq!(closed.await, json!([4408, "SlowReader", "closing"]));
}
