//! What a game does in its own state and its own refusals stays its own business.

use std::collections::BTreeMap;

use roomlog::host::Intent;
use roomlog::host::machine::{Answer, Note, Request};
use roomlog::serde_json::{Value, json};
use roomlog::server::{ServerOptions, Tokens};
use roomlog::{
    App, Caller, Code, Context, Entities, Fold, Personal, Refusal, Rules, Sensitive, Snapshot,
    Store, TestRoom, Viewer,
};
use test_support::{Client, TestDatabase, on_both_backends, token};

use super::{at, host, raw};
use crate::support::{SECRET, stock};

on_both_backends!(a_state_with_maps_that_json_cannot_key_loads_with_its_personal_text);

/// Every code that the engine acts on somewhere.
const ENGINE_CODES: [&str; 14] = [
    "Panicked",
    "CommandIdReused",
    "NotPermitted",
    "IntentStale",
    "NotFound",
    "Unauthenticated",
    "RoomUnreadable",
    "RoomExists",
    "script:stale",
    "RateLimited",
    "NotCaughtUp",
    "TooLarge",
    "Moved",
    "CheckoutCancelled",
];

#[roomlog::state]
#[derive(Default)]
struct Walls {
    graffiti: BTreeMap<(u16, u16), Personal<String>>,
    counters: Entities<u32>,
}

#[roomlog::data]
enum Command {
    Write { x: u16, text: Sensitive<String> },
    Count { counters: u32 },
    Refuse { code: String },
    RefuseInFold { code: String },
}

#[roomlog::data]
enum Event {
    Written { x: u16, text: Personal<String> },
    Counted { counters: u32 },
    Refused { code: String },
}

/// A game can name the engine's variants too.
fn refusal(name: String, message: &str) -> Refusal {
    let variants = [Code::Panicked, Code::IntentStale, Code::Moved];
    let variant = variants.into_iter().find(|code| *code == name);
    Refusal::new(variant.unwrap_or(name.into()), message)
}

impl Fold for Walls {
    const NAME: &str = "walls";
    type Event = Event;

    fn apply(&mut self, event: Event) -> Result<(), Refusal> {
        match event {
            Event::Written { x, text } => _ = self.graffiti.insert((x, 0), text),
            Event::Counted { counters } => {
                for number in 0..counters {
                    *self.counters.get_or_insert_with(&number.to_string(), || 0) += 1;
                }
            }
            Event::Refused { code } => return Err(refusal(code, "the fold says no")),
        }
        Ok(())
    }
}

impl Snapshot for Walls {
    const SCHEMA_VERSION: u32 = 1;
}

impl Rules for Walls {
    type Command = Command;
    type View = BTreeMap<(u16, u16), Personal<String>>;

    fn decide(&self, command: Command, context: &mut Context<Self>) -> Result<Vec<Event>, Refusal> {
        Ok(vec![match command {
            Command::Write { x, text } => Event::Written {
                x,
                text: context.personal("ann", text)?,
            },
            Command::Count { counters } => Event::Counted { counters },
            Command::Refuse { code } => return Err(refusal(code, "the rules say no")),
            Command::RefuseInFold { code } => Event::Refused { code },
        }])
    }

    fn view(&self, _: &Viewer) -> Self::View {
        self.graffiti.clone()
    }
}

async fn a_state_with_maps_that_json_cannot_key_loads_with_its_personal_text(
    database: &TestDatabase,
) {
    let store = Store::open(database.location()).await.unwrap();
    let cartridge = roomlog_sdk::cartridge::<Walls>().unwrap();
    let gm = Caller::gm("ann");
    let first = host(&store, &cartridge);
    first.create("r", "walls").await.unwrap();
    for (x, text) in [(1, "one"), (2, "two")] {
        let command = raw(json!({ "type": "Write", "x": x, "text": text }));
        first.command("r", &gm, text, command).await.unwrap();
    }
    first.drain().await;

    let second = host(&store, &cartridge);
    assert_eq!(
        second.view("r", &gm).await.unwrap().view.get(),
        r#"{"[1,0]":"one","[2,0]":"two"}"#
    );
    let preview = second
        .prepare_checkout("r", &gm, at("1@1"), None)
        .await
        .unwrap();
    assert_eq!(preview.diff[0].path, "/[2,0]");
    second
        .commit_checkout("r", &gm, &preview.candidate)
        .await
        .unwrap();
    assert_eq!(
        second.view("r", &gm).await.unwrap().view.get(),
        r#"{"[1,0]":"one"}"#
    );
    second.drain().await;
}

#[test]
fn a_games_own_code_neither_reloads_a_room_nor_voids_a_queue() {
    let ann = Caller::player("ann");
    let mut room = TestRoom::<Walls>::default();
    for code in ENGINE_CODES {
        room.when(&ann, Command::Refuse { code: code.into() })
            .refused(code);
        room.when(&ann, Command::RefuseInFold { code: code.into() })
            .refused(code);

        let intent = |id: String, command: Value| Intent {
            id,
            command: raw(command),
        };
        let intents = vec![
            intent(
                format!("{code} 1"),
                json!({ "type": "Refuse", "code": code }),
            ),
            intent(
                format!("{code} 2"),
                json!({ "type": "Count", "counters": 1 }),
            ),
        ];
        let request = Request::Intents {
            caller: ann.clone(),
            at: room.at(),
            intents,
        };
        let ticket = room.rig.request(request, false);
        let Ok(Answer::Intents(results)) = &room.rig.answers[&ticket] else {
            panic!("{code}: {:?}", room.rig.answers[&ticket]);
        };
        assert_eq!(
            results[0].refused.as_ref().unwrap().message,
            "the rules say no"
        );
        assert!(results[1].at.is_some(), "{code}");
    }
    let loads = room
        .rig
        .notes
        .iter()
        .filter(|(_, note)| matches!(note, Note::Loaded { .. }));
    assert_eq!(loads.count(), 1);
}

/// They pass the buffer in which a fold reports what it touched.
#[test]
fn events_that_each_change_many_entities_all_name_them() {
    let events = [9000, 9000, 1, 20_000, 2].map(|counters| Event::Counted { counters });
    let room = TestRoom::<Walls>::given(events);
    let named: Vec<_> = room
        .records()
        .iter()
        .map(|record| record.entities.len())
        .collect();
    assert_eq!(named, [9000, 9000, 1, 20_000, 2]);
    assert_eq!(room.state().counters.get("1"), Some(&4));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_games_own_code_chooses_no_http_status_but_400_and_403() {
    let database = TestDatabase::sqlite();
    let store = Store::open(database.location()).await.unwrap();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let server = App::new()
        .cartridge::<Walls>()
        .start(&store, ServerOptions::at(&url))
        .unwrap();
    server.host().create("r", "walls").await.unwrap();
    let router = server.router(Tokens::new(SECRET.as_bytes()).unwrap());
    let never = std::future::pending::<()>();
    tokio::spawn(async move { server.serve(listener, router, never).await });

    let roomlog = stock(database.location()).with("ROOMLOG_SECRET", SECRET);
    let ann = token(&roomlog, "ann", "player", "");
    let client = Client::new(std::time::Duration::from_secs(60));
    let shared = [("InvalidInput", 400), ("Forbidden", 403)];
    for (code, status) in ENGINE_CODES
        .map(|code| (code, 422))
        .into_iter()
        .chain(shared)
    {
        let body = json!({ "command": { "type": "Refuse", "code": code } }).to_string();
        let request = test_support::Request {
            method: "POST",
            path: "/v1/rooms/r/commands",
            token: &ann,
            key: "c1",
            body: &body,
        };
        let reply = tokio::task::block_in_place(|| client.send(&url, request, None)).unwrap();
        assert_eq!(reply.problem(status, code)["detail"], "the rules say no");
    }
}
