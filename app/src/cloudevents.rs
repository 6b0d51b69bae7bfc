//! Stored records as CloudEvents 1.0 in the JSON format, one a line.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use roomlog_core::{At, ENGINE_PREFIX, Error, Hash, Record, Result, Room};
use roomlog_event_store::LineFormat;
use serde::Serialize;
use serde_json::value::RawValue;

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

/// Payloads are as stored, so they hold no personal text.
pub(crate) const FORMAT: LineFormat = LineFormat {
    line,
    with_texts: false,
};

fn line(room: &Room, record: &Record) -> Result<String> {
    serde_json::to_string(&event(room, &source(&room.name), record)?).map_err(Error::invalid)
}

fn event<'a>(room: &Room, source: &'a str, record: &'a Record) -> Result<CloudEvent<'a>> {
    let kind = match record.kind.starts_with(ENGINE_PREFIX) {
        true => attribute(&record.kind),
        false => attribute(&format!(
            "{ENGINE_PREFIX}{}.{}",
            room.cartridge, record.kind
        )),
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
    const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'~');
    format!("/rooms/{}", utf8_percent_encode(room, ENCODED))
}

/// The text with its control characters and noncharacters, which no attribute may hold, escaped.
fn attribute(text: &str) -> String {
    let mut allowed = String::with_capacity(text.len());
    for character in text.chars() {
        let code = u32::from(character);
        match character.is_control() || (0xFDD0..=0xFDEF).contains(&code) || code & 0xFFFE == 0xFFFE
        {
            true => allowed.extend(character.escape_unicode()),
            false => allowed.push(character),
        }
    }
    allowed
}
