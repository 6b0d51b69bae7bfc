//! A cartridge for the tests, short ways to write and read its rooms, and ways to make things go
//! wrong.

mod board;
pub mod child;
pub mod proxy;
pub mod route;
pub mod sealing;

use std::fmt::{Debug, Display};
use std::io::Cursor;
use std::time::{Duration, Instant};

pub use board::*;
use roomlog::Writer;
use roomlog_core::{
    Append, At, Commit, Error, Hash, Head, Origin, Record, Refusal, RequestDigest, Result,
    RoomState, Span, Time,
};
use roomlog_event_store::db::sql;
use roomlog_event_store::{Detail, Imported, Store, StoreOptions};
pub(crate) use sealing::sealed_too;
pub use test_support::{TestDatabase, on_both_backends};

/// How long something may take that must happen eventually.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub async fn open(database: &TestDatabase) -> Store {
    open_with(database, StoreOptions::default()).await
}

pub async fn open_with(database: &TestDatabase, options: StoreOptions) -> Store {
    let opened = Store::open_with(database.location(), &options).await;
    let store = opened.unwrap();
    sealing::meanwhile(&store);
    store
}

pub async fn partitioned(database: &TestDatabase, partitions: u16) -> Store {
    let options = StoreOptions {
        partitions,
        ..Default::default()
    };
    open_with(database, options).await
}

/// For a timeout so short that opening may itself run into it.
pub async fn open_with_retries(location: &str, options: StoreOptions) -> Store {
    let mut store = None;
    eventually("it opened", async || {
        store = Store::open_with(location, &options).await.ok();
        store.is_some()
    })
    .await;
    store.unwrap()
}

pub async fn writer(store: &Store, room: &str) -> Writer<Board> {
    sealing::at_random(store).await;
    Writer::open(store, room).await.unwrap()
}

pub async fn take(store: &Store, room: &str) -> Head {
    store
        .rooms()
        .take(&store.room(room, "board").unwrap())
        .await
        .unwrap()
}

pub fn ann() -> Origin {
    Origin::new("ann", Time::from_micros(1_621_408_701_000_000))
}

pub fn at(text: &str) -> At {
    text.parse().unwrap()
}

pub fn commit(command: &str) -> Commit {
    Commit::new(command, RequestDigest::of("ann", command)).unwrap()
}

/// An append after `head`, of events that any state accepts.
pub fn append(head: &Head, command: &str, events: &[Event]) -> Append {
    let mut state = {
        let empty = RoomState::new(&board()).snapshot().unwrap();
        RoomState::restore(&board(), &empty, Default::default(), head.at.seq).unwrap()
    };
    let mut commit = commit(command);
    events
        .iter()
        .for_each(|event| commit.event(&mut state, &ann(), event).unwrap());
    commit.after(head).unwrap()
}

/// The state at the room's head, by a full replay.
pub async fn replayed(store: &Store, room: &str) -> Board {
    replayed_at(store, room, store.head(room).await.unwrap().at).await
}

pub async fn replayed_at(store: &Store, room: &str, at: At) -> Board {
    sealing::at_random(store).await;
    let head = store.head(room).await.unwrap();
    let state = store.journal().state_at(&head, &board(), at).await.unwrap();
    roomlog_sdk::game_of::<Board>(&state).unwrap().clone()
}

/// The room's whole journal, checked to be one hash chain that ends at the room's head.
pub async fn journal(store: &Store, room: &str) -> Vec<Record> {
    sealing::at_random(store).await;
    let head = store.head(room).await.unwrap();
    let mut pages = store.journal().pages(
        vec![Span {
            room: head.room.clone(),
            first: 1,
            last: head.position,
        }],
        Detail::Whole,
    );
    let (mut records, mut previous) = (Vec::new(), Hash::default());
    while let Some(page) = pages.next().await.unwrap() {
        records.extend(page.records().map(Result::unwrap));
    }
    for record in &records {
        assert_eq!(
            record.hash,
            record.expected_hash(&head.room, previous),
            "the chain breaks at {}",
            record.position
        );
        previous = record.hash;
    }
    assert_eq!(previous, head.hash);
    records
}

pub async fn import(store: &Store, input: impl AsRef<[u8]>) -> Result<Imported> {
    sealing::at_random(store).await;
    roomlog_event_store::import(store, &cartridges(), Cursor::new(input.as_ref().to_vec())).await
}

/// A history line that notes `data` in a room. `more` is further fields, each after a comma.
pub fn line(room: &str, data: impl Display, more: &str) -> String {
    format!(r#"{{"room":"{room}","cartridge":"board","type":"Note","data":{data}{more}}}"#) + "\n"
}

pub fn line_of(command: &str, room: &str, data: impl Display) -> String {
    line(room, data, &format!(r#","command":"{command}""#))
}

pub fn checkout_line(room: &str, to: impl Display) -> String {
    format!(r#"{{"room":"{room}","checkout":"{to}"}}"#) + "\n"
}

pub fn imported(events: u64, checkouts: u64, skipped: u64) -> Result<Imported> {
    Ok(Imported {
        events,
        checkouts,
        skipped,
    })
}

pub async fn export(store: &Store) -> String {
    sealing::at_random(store).await;
    let mut output = Vec::new();
    roomlog_event_store::export(store, None, &mut output, &|_| {})
        .await
        .unwrap()
        .unwrap();
    String::from_utf8(output).unwrap()
}

/// Changes the database behind the store's back.
pub async fn run_sql(store: &Store, statement: impl Into<String>) {
    store.db().execute(sql(statement.into())).await.unwrap();
}

/// Makes the database itself reject every record that has the payload `"poison"`.
pub async fn reject_poison(store: &Store) {
    let plant = r#"{postgres: ALTER TABLE roomlog_records ADD CONSTRAINT no_poison CHECK (data <> '"poison"')}
        {sqlite: CREATE TRIGGER no_poison BEFORE INSERT ON roomlog_records WHEN new.data = '"poison"'
            BEGIN SELECT RAISE(ABORT, 'no_poison'); END}"#;
    run_sql(store, plant).await;
}

/// The number of records of all rooms, by their heads.
pub async fn stored_records(store: &Store) -> u64 {
    let heads = store.rooms().by_name("", 1000).await.unwrap();
    let mut records = 0;
    for head in heads {
        records += journal(store, &head.room.name).await.len() as u64;
    }
    records
}

/// The number of rows in `source`: a table, and perhaps a condition.
pub async fn count(store: &Store, source: &str) -> i64 {
    store
        .db()
        .read::<(i64,)>(sql(format!("SELECT count(*) FROM {source}")))
        .await
        .unwrap()[0]
        .0
}

#[track_caller]
pub fn refusal<T: Debug>(result: Result<T, impl Into<Error>>) -> Refusal {
    match result.map_err(Into::into) {
        Err(Error::Refused(refusal)) => refusal,
        other => panic!("expected a refusal, got {other:?}"),
    }
}

#[track_caller]
pub fn assert_says(message: impl ToString, expected: &str) {
    let message = message.to_string();
    assert!(
        message.contains(expected),
        "{message:?} does not say {expected:?}"
    );
}

pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let started = Instant::now();
    while !holds().await {
        assert!(
            started.elapsed() < PATIENCE,
            "it never happened that {what}"
        );
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

/// A loopback port that refuses connections for as long as the socket is kept.
pub fn closed_port() -> (tokio::net::TcpSocket, String) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    (socket, address)
}
