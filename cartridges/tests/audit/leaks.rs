//! Personal text stays out of the places that no erasure reaches.

use roomlog::testing::TestRoom;
use roomlog::{Caller, Context, Fold, Personal, Refusal, Rules, Sensitive, Snapshot, Viewer};

use crate::support::*;

on_both_backends!(a_fixture_has_no_personal_text_and_folds_the_same);

const SECRET: &str = "élan at 12 Elm Row";

async fn a_fixture_has_no_personal_text_and_folds_the_same(database: &TestDatabase) {
    let roomlog = stock(database);
    let undo = json!({ "room": "r", "checkout": "1@0" });
    roomlog.import(&format!(
        "{}{undo}\n{}",
        said("r", "ann", SECRET, None),
        said("r", "ann", "Annabel", None)
    ));
    let fixture = roomlog.run("schema fixture --room r").stdout;
    assert_eq!(fixture.lines().count(), 3);
    assert!(
        !["Elm Row", "Annabel", "salt"]
            .iter()
            .any(|word| fixture.contains(word)),
        "{fixture}"
    );

    let copy = TestDatabase::sqlite();
    stock(&copy).import(&fixture);
    assert_eq!(
        stock(&copy).run("export").stdout,
        fixture,
        "it has the same payloads and hashes"
    );
    roomlog
        .run("schema fixture --room none")
        .could_not_run(&["no room named"]);
}

#[test]
fn a_refusal_of_malformed_input_does_not_quote_personal_text() {
    let database = TestDatabase::sqlite();
    let roomlog = stock(&database);
    let said = |data: Value, personal: Value| {
        json!({ "room": "r", "cartridge": "tabletop", "type": "Said", "data": data, "personal": personal }).to_string()
    };
    let hash = "0".repeat(64);
    let sealed = json!({ "by": "ann", "text": { "$personal": hash } });
    for (line, cause) in [
        (
            said(json!({ "by": "ann", "text": SECRET }), json!([])),
            "expected a commitment",
        ),
        (
            said(
                json!({ "by": "ann", "text": { "$personal": SECRET } }),
                json!([]),
            ),
            "expected a commitment",
        ),
        (said(sealed.clone(), json!([SECRET])), "`personal` must be"),
        (
            said(
                sealed,
                json!([{ "commitment": hash, "subject": "ann", "salt": SECRET }]),
            ),
            "`personal` must be",
        ),
    ] {
        let ran = roomlog.pipe("import -", &line);
        ran.could_not_run(&["line 1", cause]);
        assert!(!ran.stderr.contains("Elm Row"), "{ran:?}");
    }

    let (host, gm) = (Served::start(&roomlog, ""), token(&roomlog, "gm", "gm", ""));
    host.create("table", "tabletop", &gm);
    let answer = host
        .command(
            "table",
            &gm,
            "phone",
            &json!({ "type": "Say", "text": 5_550_123 }),
        )
        .text;
    assert!(
        answer.contains("InvalidInput") && !answer.contains("5550123"),
        "{answer}"
    );
}

#[test]
fn debugging_output_leaves_the_text_and_its_salt_out() {
    let (_, text) = Personal::seal("ann", &SECRET, roomlog_core::Salt([0xab; 16])).unwrap();
    let printed = format!("{text:?} {:?}", Sensitive(SECRET));
    assert!(
        printed.contains("ann") && !printed.contains("Elm Row") && !printed.contains("abababab"),
        "{printed}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn archiving_again_removes_the_hidden_file_that_a_killed_run_left() {
    let database = TestDatabase::postgres().await;
    let roomlog = stock(&database);
    roomlog.import(&said("r", "ann", SECRET, None));
    let create = format!("archive create r --out {}", file(&database, "r.gz"));
    let files = || {
        database
            .scratch()
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().file_name())
            .collect::<Vec<_>>()
    };

    let store = roomlog::Store::open(database.location()).await.unwrap();
    let mut holder = store
        .db()
        .begin(std::time::Duration::from_secs(600))
        .await
        .unwrap();
    holder
        .execute(roomlog_event_store::db::sql("LOCK roomlog_diagnostics"))
        .await
        .unwrap();
    let killed = roomlog.start(&create);
    test_support::wait_until("the file is begun", || !files().is_empty());
    drop(killed);
    holder.commit().await.unwrap();

    roomlog.get(&create);
    assert_eq!(files(), ["r.gz"]);
}

#[roomlog::state]
#[derive(Default)]
struct Careless {}

#[roomlog::data]
enum Event {
    Noted,
}

#[roomlog::data]
enum Command {
    Say { text: Sensitive<String> },
    Shout { text: String },
}

impl Fold for Careless {
    const NAME: &str = "careless";
    const VERSION: &str = "1.0.0";
    type Event = Event;

    fn apply(&mut self, _: Event) -> Result<(), Refusal> {
        Ok(())
    }
}

impl Snapshot for Careless {
    const SCHEMA_VERSION: u32 = 1;
}

impl Rules for Careless {
    type Command = Command;
    type View = ();

    fn decide(&self, command: Command, _: &mut Context<Self>) -> Result<Vec<Event>, Refusal> {
        let (Command::Say {
            text: Sensitive(text),
        }
        | Command::Shout { text }) = command;
        panic!("cannot make sense of {text}")
    }

    fn view(&self, _: &Viewer) {}
}

/// It runs itself again as a process, to see what a panic prints.
#[test]
fn a_panic_over_personal_text_does_not_quote_it() {
    const AS_CHILD: &str = "ROOMLOG_TEST_PANICKING_CHILD";
    if std::env::var_os(AS_CHILD).is_some() {
        let mut room = TestRoom::<Careless>::given([]);
        room.when(
            &Caller::player("ann"),
            Command::Say {
                text: SECRET.into(),
            },
        )
        .refused("Panicked");
        room.when(
            &Caller::player("ann"),
            Command::Shout {
                text: "public words".into(),
            },
        )
        .refused("Panicked");
        eprintln!("diagnostics: {:?}", room.rig.notes);
        return;
    }
    let mut child = std::process::Command::new(std::env::current_exe().unwrap());
    child.args([
        "--exact",
        "leaks::a_panic_over_personal_text_does_not_quote_it",
        "--nocapture",
    ]);
    let log = String::from_utf8(child.env(AS_CHILD, "1").output().unwrap().stderr).unwrap();
    let (printed, diagnostics) = log.split_once("diagnostics:").expect(&log);
    for told in [printed, diagnostics] {
        assert!(
            told.contains("withheld") && told.contains("public words") && !told.contains("Elm Row"),
            "{log}"
        );
    }
}
