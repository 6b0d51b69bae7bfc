//! What `docs/sign-in.md` shows.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use roomlog::axum::Router;
use roomlog::axum::extract::State;
use roomlog::axum::http::request::Parts;
use roomlog::axum::routing::post;
use roomlog::host::wire;
use roomlog::server::{Access, Authenticate, Identity, Problem, Server, ServerOptions};
use roomlog::{Admission, App, Caller, Context, Declared, Fold, Refusal, Rules, Snapshot, Store};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

#[roomlog::state(public)]
#[derive(Default)]
struct Arena {
    swords: u32,
}

#[roomlog::data]
enum Command {
    BuySword,
}

#[roomlog::data]
enum Event {
    SwordBought,
}

impl Fold for Arena {
    const NAME: &str = "arena";
    type Event = Event;

    fn apply(&mut self, Event::SwordBought: Event) -> Result<(), Refusal> {
        self.swords += 1;
        Ok(())
    }
}

impl Snapshot for Arena {
    const SCHEMA_VERSION: u32 = 1;
}

impl Rules for Arena {
    type Command = Command;
    type View = Declared;

    fn decide(&self, _: Command, _: &mut Context<Self>) -> Result<Vec<Event>, Refusal> {
        Ok(vec![Event::SwordBought])
    }

    fn admit(&self, visitor: &Caller) -> Admission {
        if visitor.actor == "ann" {
            Admission::Play
        } else {
            Admission::No
        }
    }
}

fn app(sessions: Sessions) -> App {
    App::new()
        .cartridge::<Arena>()
        .routes(|server| Router::new().route("/buy", post(buy)).with_state(server))
        .authenticate(sessions)
}

/// `POST /buy`, with the room's name as the body.
async fn buy(
    State(server): State<Server>,
    identity: Identity,
    room: String,
) -> Result<(), Problem> {
    let host = server.host_for(&identity, &room)?;
    // With one command id for each actor, a second click buys no second sword.
    let id = format!("sword-{}", identity.actor);
    let command = wire::encode(&Command::BuySword)?;
    let caller = identity.caller();
    host.command(&room, &caller, &id, command).await?;
    Ok(())
}

/// The actor of each session id. A real site would ask its own database.
struct Sessions(BTreeMap<String, String>);

impl Authenticate for Sessions {
    async fn identify(&self, token: Option<&str>, _: &Parts) -> Result<Identity, String> {
        let session = token.ok_or("sign in first")?;
        let actor = self.0.get(session).ok_or("there is no such session")?;
        Ok(Identity {
            actor: actor.into(),
            access: Access::Visitor,
            room: None,
            expires: None,
        })
    }
}

fn sessions() -> Sessions {
    let pairs = [("s1", "ann"), ("s2", "bob")];
    Sessions(pairs.map(|(id, actor)| (id.into(), actor.into())).into())
}

/// The status of the answer.
async fn post_buy(address: SocketAddr, session: &str) -> String {
    let request = format!(
        "POST /buy HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer {session}\r\n\
         Content-Length: 6\r\nConnection: close\r\n\r\nfriday"
    );
    let mut stream = TcpStream::connect(address).await.unwrap();
    stream.write_all(request.as_bytes()).await.unwrap();

    let mut answer = String::new();
    stream.read_to_string(&mut answer).await.unwrap();
    answer.split(' ').nth(1).unwrap().into()
}

#[tokio::test]
async fn only_a_visitor_whom_the_rules_admit_buys_a_sword_and_only_one() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("game.db");
    let store = Store::open(file.to_str().unwrap()).await.unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let options = ServerOptions::at(&format!("http://{address}"));
    let server = app(sessions()).start(&store, options).unwrap();
    server.host().create("friday", "arena").await.unwrap();

    let shopping = async {
        assert_eq!(post_buy(address, "unknown").await, "401");
        assert_eq!(post_buy(address, "s2").await, "404");
        assert_eq!(post_buy(address, "s1").await, "200");
        assert_eq!(post_buy(address, "s1").await, "200");

        let reading = server.host().read("friday", |arena: &Arena| arena.swords);
        let (swords, _) = reading.await.unwrap();
        assert_eq!(swords, 1);
    };
    let router = server.router(sessions());
    server.serve(listener, router, shopping).await.unwrap();
}
