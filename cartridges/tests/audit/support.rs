pub use roomlog::serde_json::{Value, json};
use roomlog_event_store::db::sql;
pub use test_support::{Binary, Served, TestDatabase, fields, on_both_backends, token};

pub fn stock(database: &TestDatabase) -> Binary {
    Binary::new(env!("CARGO_BIN_EXE_roomlog"), database.location())
        .with("ROOMLOG_SECRET", "a secret for the tests, and long enough")
}

/// Generated `tabletop` rooms named `campaign-1` and so on. From about 6,000 events on, each has a
/// checkout.
pub fn campaigns(rooms: u32, events: u64) -> String {
    let mut history = Vec::new();
    roomlog_cartridges::tabletop::write_campaigns(
        roomlog::DemoSize {
            rooms,
            events,
            seed: 1,
        },
        &mut history,
    )
    .unwrap();
    String::from_utf8(history).unwrap()
}

/// A path in the test's own folder.
pub fn file(database: &TestDatabase, name: &str) -> String {
    database.scratch().join(name).display().to_string()
}

/// Changes the database behind the binary's back, and returns the number of rows changed.
pub async fn run_sql(database: &TestDatabase, statement: &str) -> u64 {
    let store = roomlog::Store::open(database.location()).await.unwrap();
    let changed = store.db().execute(sql(statement.to_owned())).await.unwrap();
    store.close().await;
    changed
}

/// A `document` history line that brings one personal text. The same words always get the same
/// commitment.
pub fn said(room: &str, subject: &str, words: &str, time: Option<&str>) -> String {
    let (marker, text) = roomlog::Personal::seal(subject, &words, Default::default()).unwrap();
    let line = json!({
        "room": room, "cartridge": "document", "type": "Set", "data": { "key": subject, "value": marker },
        "actor": subject, "time": time, "personal": [text],
    });
    format!("{line}\n")
}

/// A time before any erasure.
pub const LONG_AGO: Option<&str> = Some("2021-05-19T07:18:21Z");

/// Imports a history with every record left a row, as a host would have stored it.
pub async fn import_as_rows(database: &TestDatabase, history: String) {
    let store = roomlog::Store::open(database.location()).await.unwrap();
    let cartridges = roomlog_core::Cartridges::default()
        .with(roomlog_sdk::cartridge::<roomlog_cartridges::tabletop::Tabletop>().unwrap())
        .and_then(|all| {
            all.with(roomlog_sdk::cartridge::<
                roomlog_cartridges::document::Document,
            >()?)
        })
        .unwrap();
    let input = std::io::Cursor::new(history);
    let imported = roomlog_event_store::import_as_rows(&store, &cartridges, input).await;
    imported.unwrap();
    store.close().await;
}

/// Seals up to `most` records of each room, into segments of `segment`.
pub async fn seal(database: &TestDatabase, segment: u64, most: u64) {
    let store = roomlog::Store::open(database.location()).await.unwrap();
    let sealer = store.sealer().with_segments_of(segment);
    for head in store.rooms().by_name("", 1000).await.unwrap() {
        sealer.seal(&head, most).await.unwrap();
    }
    store.close().await;
}
