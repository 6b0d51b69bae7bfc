//! Stored records as CloudEvents 1.0 in the JSON format, one a line.

use std::fmt::Write as _;
use std::io::{self, Write};

use anyhow::Context as _;
use roomlog_event_store::{At, Detail, ENGINE_PREFIX, Hash, Head, Progress, Record, Room, Span, Store};
use serde::Serialize;
use serde_json::value::RawValue;

const ROOMS_AT_ONCE: usize = 1000;

/// An extension's name is at most 20 lower-case letters and digits, and an integer has 32 bits.
#[derive(Serialize)]
struct CloudEvent<'a> {
    specversion: &'static str,
    /// A position would not do: a restored database gives it out again.
    id: Hash,
    source: &'a str,
    #[serde(rename = "type")]
    kind: String,
    subject: At,
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<String>,
    datacontenttype: &'static str,
    /// The journal position, padded so that it sorts as text.
    sequence: String,
    roomlogactor: String,
    roomlogcommand: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    roomlogcause: Option<String>,
    roomlogversion: u32,
    roomlogrules: String,
    roomlogcommitindex: u32,
    roomlogcommitsize: u32,
    data: &'a RawValue,
}

/// Writes one room's records, or every room's by name. Payloads are as stored, so they hold no personal text.
pub(crate) async fn export(
    store: &Store,
    room: Option<&str>,
    output: &mut (dyn Write + Send),
    progress: Progress<'_>,
) -> anyhow::Result<()> {
    if let Some(room) = room {
        return export_room(store, &store.head(room).await?, output, progress).await;
    }
    let mut heads = store.rooms("", ROOMS_AT_ONCE).await?;
    while let Some(last) = heads.last() {
        for head in &heads {
            export_room(store, head, output, progress).await?;
        }
        heads = store.rooms(&last.room.name, ROOMS_AT_ONCE).await?;
    }
    Ok(())
}

async fn export_room(
    store: &Store,
    head: &Head,
    output: &mut (dyn Write + Send),
    progress: Progress<'_>,
) -> anyhow::Result<()> {
    let (room, source) = (&head.room, source(&head.room.name));
    let mut pages = store.pages(vec![Span { room: room.clone(), first: 1, last: head.position }], Detail::Whole);
    while let Some(page) = pages.next().await? {
        let mut lines = Vec::new();
        for record in page.records() {
            serde_json::to_writer(&mut lines, &event(room, &source, &record?)?).map_err(io::Error::from)?;
            lines.push(b'\n');
        }
        output.write_all(&lines).and_then(|()| output.flush()).context("the export cannot be written")?;
        progress(page.count());
    }
    Ok(())
}

fn event<'a>(room: &Room, source: &'a str, record: &'a Record) -> roomlog_event_store::Result<CloudEvent<'a>> {
    let kind = match record.kind.starts_with(ENGINE_PREFIX) {
        true => attribute(&record.kind),
        false => attribute(&format!("{ENGINE_PREFIX}{}.{}", room.cartridge, record.kind)),
    };
    Ok(CloudEvent {
        specversion: "1.0",
        id: record.hash,
        source,
        kind,
        subject: record.at,
        // RFC 3339 has no year before 0.
        time: Some(record.time.to_string()).filter(|time| !time.starts_with('-')),
        datacontenttype: "application/json",
        sequence: format!("{:020}", record.position),
        roomlogactor: attribute(&record.actor),
        roomlogcommand: attribute(&record.command),
        roomlogcause: record.cause.as_deref().map(attribute),
        roomlogversion: record.version,
        roomlogrules: attribute(&record.cartridge_version),
        roomlogcommitindex: record.commit_index,
        roomlogcommitsize: record.commit_size,
        data: serde_json::from_str(&record.data)
            .map_err(|_| room.damaged(record.position, "the payload is not JSON"))?,
    })
}

/// A URI reference. Dots are encoded too, or a room named `..` would be a step up the path.
fn source(room: &str) -> String {
    room.bytes().fold(String::from("/rooms/"), |mut source, byte| {
        let _ = match byte.is_ascii_alphanumeric() || b"-_~".contains(&byte) {
            true => write!(source, "{}", char::from(byte)),
            false => write!(source, "%{byte:02X}"),
        };
        source
    })
}

/// The text with its control characters and noncharacters, which no attribute may hold, escaped.
fn attribute(text: &str) -> String {
    let mut allowed = String::with_capacity(text.len());
    for character in text.chars() {
        let code = u32::from(character);
        match character.is_control() || (0xFDD0..=0xFDEF).contains(&code) || code & 0xFFFE == 0xFFFE {
            true => allowed.extend(character.escape_unicode()),
            false => allowed.push(character),
        }
    }
    allowed
}
