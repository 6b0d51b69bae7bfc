//! Short histories that the product wrote, and a store to try them in.

use std::io::Cursor;

use roomlog::serde_json::{Value, json};
use roomlog::{DemoSize, Error, Snapshot, Store};
use roomlog_audit::proof::{VerifyOptions, verify};
use roomlog_cartridges::document::Document;
use roomlog_cartridges::route::Race;
use roomlog_cartridges::tabletop::{Tabletop, write_campaigns};
use roomlog_core::Cartridges;
use roomlog_core::{Hash, Room, RoomKey};
use roomlog_event_store::db::sql;
use roomlog_event_store::{Imported, StoreOptions, exported_record, history_line};
use test_support::TestDatabase;

use super::mutate::{joined, split};

/// What the fixtures lack: a timer, a commit of several events, a cause, and a checkout with a
/// reason.
const ENGINE: &str = r#"{"room":"timed","cartridge":"document","type":"Set","data":{"key":"a","value":1},"command":"c1"}
{"room":"timed","type":"roomlog.TimerSet","data":{"name":"fuse","due":"2999-01-01T00:00:00Z","command":{"type":"Remove","key":"a"}},"command":"c1"}
{"room":"timed","type":"roomlog.TimerFired","data":{"name":"fuse"},"command":"c2","cause":"1@2"}
{"room":"timed","checkout":"1@2","reason":"misclick","command":"c3"}
{"room":"timed","type":"Remove","data":{"key":"a"},"command":"c3"}"#;

/// One room each, as lines to import. Every line has the same time, so that a seed gives the same
/// cases in every run.
pub fn histories() -> Vec<Vec<String>> {
    let mut campaign = Vec::new();
    write_campaigns(
        DemoSize {
            rooms: 1,
            events: 10,
            seed: 1,
        },
        &mut campaign,
    )
    .unwrap();
    let fixtures = [Document::FIXTURES, Tabletop::FIXTURES, Race::FIXTURES].concat();
    let dated = |line: &str| {
        let mut line: Value = line.parse().unwrap();
        line["time"] = json!("2021-05-19T07:18:21.5Z");
        line.to_string()
    };
    let all = fixtures
        .into_iter()
        .chain([ENGINE, str::from_utf8(&campaign).unwrap()]);
    all.map(|history| history.lines().map(dated).collect())
        .collect()
}

/// Gives each whole record the hash that it should have, as anyone could. Returns the last one's
/// line as JSON.
pub fn rehash(lines: &mut [String]) -> Option<Value> {
    let (mut previous, mut last) = (Hash::default(), None);
    for line in lines {
        let Ok(exported) = exported_record(line) else {
            continue;
        };
        let record = exported.record;
        previous = record.expected_hash(&room(&exported.room, &exported.cartridge), previous);
        *line = line.replace(&record.hash.to_string(), &previous.to_string());
        last = Some(json!({ "position": record.position, "at": record.at, "hash": previous }));
    }
    last
}

fn room(name: &str, cartridge: &str) -> Room {
    Room {
        key: RoomKey { part: 0, id: 0 },
        name: name.into(),
        cartridge: cartridge.into(),
    }
}

/// An exported line, read and written again.
pub fn rewritten(line: &str) -> Result<String, Error> {
    let line = exported_record(line)?;
    history_line(&room(&line.room, &line.cartridge), &line.record)
}

pub struct Bench {
    pub store: Store,
    pub cartridges: Cartridges,
}

impl Bench {
    pub async fn open(database: &TestDatabase) -> Self {
        let options = StoreOptions {
            partitions: 1,
            ..StoreOptions::default()
        };
        let stock = [
            roomlog_sdk::cartridge::<Document>(),
            roomlog_sdk::cartridge::<Tabletop>(),
            roomlog_sdk::cartridge::<Race>(),
        ];
        let mut cartridges = Cartridges::default();
        for cartridge in stock {
            cartridges = cartridges.with(cartridge.unwrap()).unwrap();
        }
        Self {
            store: Store::open_with(database.location(), &options)
                .await
                .unwrap(),
            cartridges,
        }
    }

    pub async fn import(&self, input: impl Into<Vec<u8>>) -> Result<Imported, Error> {
        roomlog_event_store::import(&self.store, &self.cartridges, Cursor::new(input.into())).await
    }

    pub async fn export(&self) -> String {
        let mut output = Vec::new();
        roomlog_event_store::export(&self.store, None, &mut output, &|_| {})
            .await
            .unwrap()
            .unwrap();
        String::from_utf8(output).unwrap()
    }

    /// Each of the [`histories`] as `export` writes it.
    pub async fn exports(&self) -> Vec<Vec<String>> {
        let mut exports = Vec::new();
        for history in histories() {
            self.import(joined(&history)).await.unwrap();
            exports.push(split(&self.export().await));
            self.empty().await;
        }
        exports
    }

    pub async fn assert_intact(&self) {
        let found = verify(&self.store, &VerifyOptions::default(), &|_| {})
            .await
            .unwrap();
        assert!(found.intact, "{:?}", found.problems);
    }

    /// Much quicker than a new database.
    pub async fn empty(&self) {
        let mut transaction = self
            .store
            .db()
            .begin(std::time::Duration::from_secs(60))
            .await
            .unwrap();
        for table in [
            "rooms",
            "records",
            "feed",
            "personal",
            "blobs",
            "diagnostics",
        ] {
            transaction
                .execute(sql(format!("DELETE FROM roomlog_{table}")))
                .await
                .unwrap();
        }
        transaction.commit().await.unwrap();
    }
}
