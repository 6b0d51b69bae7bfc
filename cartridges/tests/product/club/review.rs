use roomlog::server::{Access, ServerOptions, Tokens};
use roomlog::{App, Origin, Store, Time, Writer};
use test_support::{Client, Request, TestDatabase, on_both_backends};
use tokio::net::TcpListener;
use tokio::task::block_in_place;

use super::*;

on_both_backends!(neither_the_steps_nor_the_pages_count_hidden_events);

/// One more than a page.
const STEPS: u32 = 1001;

async fn write(store: &Store, room: &str, has_whispers: bool) {
    let mut writer = Writer::<Club>::open(store, room).await.unwrap();
    let origin = Origin::new("ann", Time::from_micros(0));
    for nth in 0..STEPS {
        let added = [Event::Added { before: None }];
        writer
            .commit(&format!("a{nth}"), &origin, &added)
            .await
            .unwrap();
        if has_whispers && nth % 100 == 0 {
            writer
                .commit(&format!("w{nth}"), &origin, &[Event::Whispered])
                .await
                .unwrap();
        }
    }
}

async fn neither_the_steps_nor_the_pages_count_hidden_events(database: &TestDatabase) {
    let store = Store::open(database.location()).await.unwrap();
    tokio::join!(
        write(&store, "plain", false),
        write(&store, "secretive", true)
    );

    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let options = ServerOptions {
        runs_workers: false,
        ..ServerOptions::at(&url)
    };
    let server = App::new()
        .cartridge::<Club>()
        .start(&store, options)
        .unwrap();
    let tokens = Tokens::new(&[7; 32]).unwrap();
    let token = tokens
        .issue("ann", Access::Player, None, store.now() + SECOND * 3600)
        .unwrap();
    let router = server.router(tokens);
    tokio::spawn(async move {
        server
            .serve(listener, router, std::future::pending::<()>())
            .await
    });

    let client = Client::new(SECOND * 90);
    let get = |room: &str, query: &str| {
        let path = format!("/v1/rooms/{room}/review{query}");
        let request = Request {
            method: "GET",
            path: &path,
            token: &token,
            key: "",
            body: "",
        };
        block_in_place(|| client.send(&url, request, None)).unwrap()
    };
    let pages = |room| {
        let first = get(room, "").ok();
        let second = get(room, &format!("?after={}", first["next"].as_str().unwrap())).ok();
        (first["steps"].clone(), second)
    };

    let (first, second) = pages("secretive");
    assert_eq!(
        second["steps"][0]["patch"],
        json!([{ "op": "replace", "path": "/count", "value": STEPS }])
    );
    assert_eq!((first, second), pages("plain"));
    get("secretive", "?after=1@5").problem(400, "InvalidInput");
}
