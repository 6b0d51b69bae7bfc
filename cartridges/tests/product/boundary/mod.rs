//! The one boundary between the engine and a cartridge, and what every writer does through it.

mod commands;
mod every_writer;
mod faulty_rules;
mod run_time;
mod vault;

use std::io::Cursor;

use roomlog::serde_json::Value;
use roomlog::serde_json::value::{RawValue, to_raw_value};
use roomlog::{At, Error, Store};
use roomlog_core::{Cartridge, Record, Span};
use roomlog_event_store::{Detail, Imported};
use roomlog_room_host::{Host, HostOptions, NoPeers};
use roomlog_snapshotter::Snapshots;

fn at(text: &str) -> At {
    text.parse().unwrap()
}

fn raw(json: Value) -> Box<RawValue> {
    to_raw_value(&json).unwrap()
}

fn snapshots(store: &Store, cartridge: &Cartridge) -> Snapshots {
    Snapshots::new(store, cartridge.clone().into())
}

fn host(store: &Store, cartridge: &Cartridge) -> Host {
    Host::start(
        &snapshots(store, cartridge),
        HostOptions::default(),
        "here",
        NoPeers,
    )
}

async fn import(store: &Store, cartridge: &Cartridge, lines: &[Value]) -> Result<Imported, Error> {
    let text: String = lines.iter().map(|line| format!("{line}\n")).collect();
    roomlog_event_store::import(store, &cartridge.clone().into(), Cursor::new(text)).await
}

async fn journal(store: &Store, room: &str) -> Vec<Record> {
    let head = store.head(room).await.unwrap();
    let whole = Span {
        room: head.room,
        first: 1,
        last: head.position,
    };
    let mut pages = store.journal().pages(vec![whole], Detail::Whole);
    let mut records = Vec::new();
    while let Some(page) = pages.next().await.unwrap() {
        records.extend(page.records().map(Result::unwrap));
    }
    records
}
