//! A game's own lookups: what they can read, and what becomes of their answers.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use roomlog::serde_json::{Value, json};
use roomlog::server::{Server, ServerOptions, Tokens};
use roomlog::{
    App, Caller, Entry, Error, Personal, Projection, Projections, Query, Refusal, Rows, Store,
};
use roomlog_cartridges::tabletop::{Event, Tabletop};
use test_support::{Client, Reply, Request};

use crate::raw::{self, bearer};
use crate::support::*;

on_both_backends!(
    a_token_for_one_room_confines_a_lookup,
    a_visitor_must_be_admitted_and_is_then_confined,
    a_lookup_gives_personal_text_as_a_query_does,
    the_personal_text_of_an_archived_room_is_null
);

struct Chat;

#[roomlog::data]
struct Line {
    text: Personal<String>,
}

impl Projection for Chat {
    const NAME: &str = "chat";
    type Source = Tabletop;
    type Row = Line;

    fn project(event: Event, _: &Entry, rows: &mut Rows<Line>) -> Result<(), Refusal> {
        let Event::Said { by, text } = event else {
            return Ok(());
        };
        rows.insert(&by, Line { text })
    }
}

#[roomlog::data]
struct Asked {
    room: Option<String>,
    archived: Option<bool>,
}

async fn chat(read_models: Projections, _: Caller, asked: Asked) -> Result<Vec<Line>, Error> {
    let found = read_models
        .rows::<Chat>(&Query {
            room: asked.room,
            archived: asked.archived,
            ..Query::default()
        })
        .await?;
    Ok(found.rows.into_iter().map(|row| row.data).collect())
}

async fn rooms(read_models: Projections, _: Caller, asked: Asked) -> Result<Value, Error> {
    let found = read_models
        .query(
            "chat",
            &Query {
                room: asked.room,
                ..Query::default()
            },
        )
        .await?;
    let rooms: Vec<_> = found.rows.into_iter().map(|row| row.room).collect();
    Ok(json!({ "rooms": rooms, "confined_to": read_models.confined_to() }))
}

async fn builds(read_models: Projections, _: Caller, _: Asked) -> Result<usize, Error> {
    Ok(read_models.status().await?.len())
}

#[roomlog::data]
struct Echo {
    commitment: String,
}

async fn echo(_: Projections, _: Caller, asked: Echo) -> Result<Value, Error> {
    Ok(json!({ "$personal": asked.commitment }))
}

async fn broken(_: Projections, _: Caller, _: Asked) -> Result<(), Error> {
    panic!("the dragon is behind the door")
}

static HANGING: AtomicUsize = AtomicUsize::new(0);

async fn hang(_: Projections, _: Caller, _: Asked) -> Result<(), Error> {
    HANGING.fetch_add(1, Ordering::SeqCst);
    std::future::pending().await
}

/// A host with those lookups. Ann has said something in the room `a`, and Bob in `b`.
struct Game {
    server: Server,
    url: String,
    roomlog: Binary,
}

impl Game {
    async fn start(database: &TestDatabase) -> Self {
        let store = Store::open(database.location()).await.unwrap();
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let app = App::new().cartridge::<Tabletop>().projection::<Chat>();
        let app = app
            .lookup("chat", chat)
            .lookup("rooms", rooms)
            .lookup("builds", builds);
        let app = app
            .lookup("echo", echo)
            .lookup("broken", broken)
            .lookup("hang", hang);
        let server = app.start(&store, ServerOptions::at(&url)).unwrap();
        let router = server.router(Tokens::new(SECRET.as_bytes()).unwrap());
        tokio::spawn(roomlog::axum::serve(listener, router).into_future());

        for (room, actor) in [("a", "ann"), ("b", "bob")] {
            server.host().create(room, "tabletop").await.unwrap();
            let say = json!({ "type": "Say", "text": format!("I am {actor}") });
            let say = roomlog::serde_json::value::to_raw_value(&say).unwrap();
            let at = server
                .host()
                .command(room, &Caller::player(actor), "k", say)
                .await
                .unwrap();
            server
                .projections()
                .wait_for("chat", room, at, Duration::from_secs(90))
                .await
                .unwrap();
        }
        Self {
            server,
            url,
            roomlog: stock(database.location()),
        }
    }

    fn look_up(&self, rest: &str, token: &str) -> Reply {
        let path = format!("/v1/rooms/a/lookups/{rest}");
        let request = Request {
            method: "GET",
            path: &path,
            token,
            key: "",
            body: "",
        };
        Client::new(Duration::from_secs(90))
            .send(&self.url, request, None)
            .unwrap()
    }
}

async fn a_visitor_must_be_admitted_and_is_then_confined(database: &TestDatabase) {
    let game = Game::start(database).await;
    let visitor = token(&game.roomlog, "cy", "visitor", "");
    game.look_up("rooms", &visitor).problem(404, "NotFound");

    let join = json!({ "type": "Join", "name": "Cy" });
    let join = roomlog::serde_json::value::to_raw_value(&join).unwrap();
    let (host, cy) = (game.server.host(), Caller::player("cy"));
    host.command("a", &cy, "join", join).await.unwrap();
    assert_eq!(game.look_up("rooms", &visitor).ok()["confined_to"], "a");
}

async fn a_token_for_one_room_confines_a_lookup(database: &TestDatabase) {
    let game = Game::start(database).await;
    let [anywhere, confined] = ["", "--room a"].map(|rest| token(&game.roomlog, "gm", "gm", rest));
    assert_eq!(
        game.look_up("rooms", &anywhere).ok(),
        json!({ "rooms": ["a", "b"], "confined_to": null })
    );
    assert_eq!(
        game.look_up("rooms", &confined).ok(),
        json!({ "rooms": ["a"], "confined_to": "a" })
    );
    assert_eq!(
        game.look_up("chat", &confined)
            .ok()
            .as_array()
            .unwrap()
            .len(),
        1
    );
    for about_others in ["rooms?room=b", "chat?room=b", "builds"] {
        game.look_up(about_others, &anywhere).ok();
        game.look_up(about_others, &confined)
            .problem(403, "Forbidden");
    }
    game.look_up("chat?room=absent", &confined)
        .problem(403, "Forbidden");

    let until = roomlog::Time::from_micros(i64::MAX);
    game.server.host().expel("a", "gm", until).await.unwrap();
    game.look_up("chat", &anywhere).problem(403, "Forbidden");
    game.server.drain().await;
}

async fn a_lookup_gives_personal_text_as_a_query_does(database: &TestDatabase) {
    let game = Game::start(database).await;
    let cy = token(&game.roomlog, "cy", "player", "");
    assert_eq!(
        game.look_up("chat", &cy).ok(),
        json!([{ "text": "I am ann" }, { "text": "I am bob" }])
    );

    let marker = game.roomlog.list("export")[0]["data"]["text"].take();
    let echoed = game
        .look_up(
            &format!("echo?commitment={}", marker["$personal"].as_str().unwrap()),
            &cy,
        )
        .ok();
    assert_eq!(echoed, marker, "naming a commitment does not get its text");

    game.roomlog.get("privacy erase --subject bob");
    assert_eq!(
        game.look_up("chat", &cy).ok(),
        json!([{ "text": "I am ann" }, { "text": null }])
    );
    game.server.drain().await;
}

async fn the_personal_text_of_an_archived_room_is_null(database: &TestDatabase) {
    let game = Game::start(database).await;
    let archive = database.scratch().join("b.gz");
    let archive = archive.display();
    game.roomlog
        .get(&format!("archive create b --force --out {archive}"));

    let cy = token(&game.roomlog, "cy", "player", "");
    assert_eq!(
        game.look_up("chat?archived=true", &cy).ok(),
        json!([{ "text": "I am ann" }, { "text": null }])
    );

    let query = Query {
        room: Some("b".into()),
        archived: Some(true),
        ..Query::default()
    };
    let found = game.server.projections().query("chat", &query).await;
    assert_eq!(found.unwrap().rows[0].data, r#"{"text":null}"#);
    game.server.drain().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_lookup_that_panics_or_hangs_costs_others_nothing() {
    let database = TestDatabase::sqlite();
    let game = Game::start(&database).await;
    let [ann, bob] = ["ann", "bob"].map(|actor| token(&game.roomlog, actor, "player", ""));
    assert!(
        !game
            .look_up("broken", &ann)
            .problem(500, "Panicked")
            .to_string()
            .contains("dragon")
    );

    let hang = |_| raw::ask(&game.url, "GET /v1/rooms/a/lookups/hang", &[&bearer(&ann)]);
    let mut hanging: Vec<_> = (0..20).map(hang).collect();
    wait_until("some began", || HANGING.load(Ordering::SeqCst) >= 2);
    game.look_up("chat", &bob).ok();
    assert_eq!(HANGING.load(Ordering::SeqCst), 2);

    game.server.drain().await;
    assert!(hanging.iter_mut().all(|stream| raw::status(stream) == 503));
}
