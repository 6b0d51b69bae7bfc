//! Who may read and write.

use roomlog::serde_json::json;
use roomlog::server::{ServerOptions, Tokens};
use roomlog::{
    App, Caller, Context, Declared, DocumentAccess, Fold, Refusal, Rules, Snapshot, Store, Watched,
};
use yrs::Doc;

use super::*;

#[test]
fn a_gms_document_is_closed_to_players() {
    let database = TestDatabase::sqlite();
    let (host, gm) = hosting(database.location(), "");
    written(&host, "r/gm.plot", &gm, "The duke did it.");

    let mut ann = Editor::open(&host, "r/gm.plot", &player(&database, "ann"));
    ann.write("No.");
    let (code, reason) = ann.try_sync().unwrap_err();
    assert_eq!((code, ann.text().as_str()), (4403, "No."), "{reason}");
    assert_eq!(stored_text(&host, "r/gm.plot", &gm), "The duke did it.");
}

#[test]
fn a_visitor_has_a_document_only_while_they_have_a_seat() {
    let database = TestDatabase::sqlite();
    let (host, gm) = hosting(database.location(), "");
    host.create("table", "tabletop", &gm);
    let visitor = token(&stock(database.location()), "ann", "visitor", "");
    let [unseated, nowhere] =
        ["table/notes", "nowhere/notes"].map(|path| Editor::open(&host, path, &visitor).closed());
    assert_eq!(unseated, nowhere);

    let elf = json!({
        "type": "AddCreature", "creature": "elf", "name": "Elf", "side": "character",
        "player": "ann", "max_hp": 9, "armour": 9, "cell": { "x": 0, "y": 0 },
    });
    host.command("table", &gm, "seat", &elf).ok();
    let mut ann = written(&host, "table/notes", &visitor, "Hello.");

    let dismissal = json!({ "type": "Dismiss", "player": "ann" });
    host.command("table", &gm, "dismiss", &dismissal).ok();
    written(&host, "table/notes", &gm, "Now that she has gone.");
    assert_eq!(ann.try_sync().unwrap_err(), nowhere);
    assert_eq!(ann.text(), "Hello.");
}

#[test]
fn whoever_is_thrown_out_of_a_room_loses_its_documents() {
    let database = TestDatabase::sqlite();
    let (host, _) = hosting(database.location(), "");
    let ann = written(&host, "r/notes", &player(&database, "ann"), "Spam.");
    let operator = token(&stock(database.location()), "op", "operator", "");
    host.send("PUT", "/v1/rooms/r/expelled/ann", &operator, &json!({}));
    assert_eq!(ann.closed().0, 4403);
}

/// Everyone reads, and only GMs write.
#[roomlog::state(public)]
#[derive(Default)]
struct Library {
    visits: Watched<u32>,
}

#[roomlog::data]
enum Nothing {
    Happens,
}

impl Fold for Library {
    const NAME: &str = "library";
    type Event = Nothing;

    fn apply(&mut self, _: Nothing) -> Result<(), Refusal> {
        Ok(())
    }
}

impl Snapshot for Library {
    const SCHEMA_VERSION: u32 = 1;
    const FIXTURES: &[&str] = &[];
}

impl Rules for Library {
    type Command = Nothing;
    type View = Declared;

    fn decide(&self, command: Nothing, _: &mut Context<Self>) -> Result<Vec<Nothing>, Refusal> {
        Ok(vec![command])
    }

    fn document(&self, _: &str, caller: &Caller) -> DocumentAccess {
        if caller.is_gm() {
            DocumentAccess::Write
        } else {
            DocumentAccess::Read
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reader_follows_a_document_and_cannot_change_it() {
    let database = TestDatabase::sqlite();
    let store = Store::open(database.location()).await.unwrap();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let app = App::new().cartridge::<Library>();
    let server = app.start(&store, ServerOptions::at(&url)).unwrap();
    let router = server.router(Tokens::new(SECRET.as_bytes()).unwrap());
    tokio::spawn(roomlog::axum::serve(listener, router).into_future());
    server.host().create("r", "library").await.unwrap();

    let gm = token(&stock(database.location()), "gm", "gm", "");
    let open = |token: &str| Editor::with(Doc::new(), &url, "r/lore", token);
    let (mut author, mut reader) = (open(&gm), open(&player(&database, "ann")));
    reader.sync();
    author.write("In the beginning");
    reader.read_until(|reader| reader.text() == "In the beginning");

    reader.write(" was Ann");
    assert_eq!(reader.closed().0, 4403);
    let offline = Doc::new();
    super::editor::append(&offline, "Once");
    let mut returning = Editor::with(offline, &url, "r/lore", &player(&database, "ann"));
    assert_eq!(returning.try_sync().unwrap_err().0, 4403);
    assert_eq!(open(&gm).sync(), "In the beginning");
}
