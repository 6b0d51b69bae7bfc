//! `Server::serve`, in a program of one's own.

use std::error::Error;
use std::time::Duration;

use roomlog::axum::Router;
use roomlog::axum::http::request::Parts;
use roomlog::server::{Access, Authenticate, Identity, ServerOptions};
use roomlog::{App, Store};
use roomlog_cartridges::document::Document as Arena;
use roomlog_event_store::StoreOptions;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;

use crate::raw::{self, bearer, read_until, status};
use crate::support::*;

/// Takes the token for the name of a role.
struct MySessions;

impl Authenticate for MySessions {
    async fn identify(&self, token: Option<&str>, _: &Parts) -> Result<Identity, String> {
        let access = if token == Some("auditor") {
            Access::Auditor
        } else {
            Access::Player
        };
        Ok(Identity {
            actor: token.ok_or("sign in")?.into(),
            access,
            room: None,
            expires: None,
        })
    }
}

async fn manuals_example(
    store: Store,
    listener: TcpListener,
    stop: impl Future,
) -> Result<(), Box<dyn Error + Send + Sync>> {
    let server = App::new()
        .cartridge::<Arena>()
        .start(&store, ServerOptions::at("https://example.com/game"))?;
    let app = Router::new().nest("/game", server.router(MySessions));
    server.serve(listener, app, stop).await?;
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_manuals_example_drains_and_returns_with_streams_and_sockets_open() {
    let database = TestDatabase::sqlite();
    stock(database.location())
        .import(&(raw::bulky_history("long", 2200) + &raw::bulky_history("r", 1)));
    let store = Store::open(database.location()).await.unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (stop, stopped) = oneshot::channel::<()>();
    let serving = tokio::spawn(manuals_example(store.clone(), listener, stopped));

    assert!(
        raw::answer(&url, "GET /game/openapi.json", &[]).contains(r#""servers":[{"url":"/game"}]"#)
    );
    let mut stalled = raw::ask(
        &url,
        "GET /game/v1/rooms/long/events",
        &[&bearer("auditor")],
    );
    assert_eq!(status(&mut stalled), 200);
    let mut stream = raw::ask(&url, "GET /game/v1/rooms/r/events", &[&bearer("auditor")]);
    read_until(&mut stream, "id: 1\n");
    let mut request = tungstenite::client::IntoClientRequest::into_client_request(
        "ws://test/game/v1/rooms/r/live",
    )
    .unwrap();
    request
        .headers_mut()
        .insert("Authorization", "Bearer ann".parse().unwrap());
    let (mut socket, _) = tungstenite::client(request, raw::connect(&url)).unwrap();
    let mut socket_says = |word: &str| while !socket.read().unwrap().to_string().contains(word) {};
    socket_says("entries");

    stop.send(()).unwrap();
    serving.await.unwrap().unwrap();
    read_until(&mut stream, "Draining");
    socket_says("Draining");
    assert_eq!(store.head("r").await.unwrap().owner, None);
}

async fn open(url: &str, request: &str) -> (TcpStream, String) {
    let mut stream = TcpStream::connect(url.trim_start_matches("http://"))
        .await
        .unwrap();
    stream
        .write_all(raw::head(request, &[&bearer("auditor")]).as_bytes())
        .await
        .unwrap();
    let mut start = *b"HTTP/1.1 000";
    stream.read_exact(&mut start).await.unwrap();
    (stream, String::from_utf8_lossy(&start[9..]).into())
}

/// With room for one connection and one stream, a second stream opens only once the first has been
/// dropped.
async fn is_dropped_when_it_stalls(request: &str) {
    let database = TestDatabase::sqlite();
    stock(database.location()).import(&raw::bulky_history("r", 2200));
    let patient = StoreOptions {
        timeout: Duration::from_secs(24 * 3600),
        ..StoreOptions::default()
    };
    let store = Store::open_with(database.location(), &patient)
        .await
        .unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let options = ServerOptions {
        connections: 1,
        connections_an_actor: 1,
        ..ServerOptions::at(&url)
    };
    let server = App::new()
        .cartridge::<Arena>()
        .start(&store, options)
        .unwrap();
    tokio::spawn(async move {
        server
            .serve(
                listener,
                server.router(MySessions),
                std::future::pending::<()>(),
            )
            .await
    });

    let (_stalled, status) = open(&url, request).await;
    assert_eq!(status, "200");
    assert_eq!(open(&url, "GET /v1/rooms/r/events").await.1, "503");
    for _ in 0..300 {
        // Real time fills the buffers, and the clock is then moved past the limit.
        tokio::time::sleep(Duration::from_millis(100)).await;
        tokio::time::pause();
        tokio::time::advance(Duration::from_secs(31)).await;
        tokio::time::resume();
        if open(&url, "GET /v1/rooms/r/events").await.1 == "200" {
            return;
        }
    }
    panic!("it was never dropped");
}

#[tokio::test]
async fn a_stream_that_is_not_read_is_dropped() {
    is_dropped_when_it_stalls("GET /v1/rooms/r/events").await;
}

#[tokio::test]
async fn an_answer_that_is_not_read_is_dropped() {
    is_dropped_when_it_stalls("GET /v1/history?room=r&limit=2200").await;
}
