//! Stored records as CloudEvents 1.0 in the JSON format, for `export` and the webhook.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use roomlog_core::{At, ENGINE_PREFIX, Error, Hash, Record, Result, Room};
use roomlog_event_store::LineFormat;
use serde::Serialize;
use serde_json::value::RawValue;

/// An extension's name is at most 20 lower-case letters and digits, and an integer has 32 bits.
#[derive(Serialize)]
pub(crate) struct CloudEvent<'a> {
    specversion: &'static str,
    /// A position would not do: a restored database gives it out again.
    pub id: Hash,
    source: String,
    #[serde(rename = "type")]
    pub kind: String,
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
    /// Only in a delivery, since it may change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub roomlogontimeline: Option<bool>,
    data: &'a RawValue,
}

/// Payloads are as stored, so they hold no personal text.
pub(crate) const FORMAT: LineFormat = LineFormat {
    line,
    with_texts: false,
};

fn line(room: &Room, record: &Record) -> Result<String> {
    let event = CloudEvent::of(&room.name, &room.cartridge, record)
        .map_err(|_| room.damaged(record.position, "the payload is not JSON"))?;
    serde_json::to_string(&event).map_err(Error::invalid)
}

impl<'a> CloudEvent<'a> {
    /// Fails if the payload is not JSON.
    pub fn of(room: &str, cartridge: &str, record: &'a Record) -> serde_json::Result<Self> {
        let kind = if record.kind.starts_with(ENGINE_PREFIX) {
            attribute(&record.kind)
        } else {
            attribute(&format!("{ENGINE_PREFIX}{cartridge}.{}", record.kind))
        };

        // RFC 3339 has no year before 0.
        let time = Some(record.time.to_string()).filter(|time| !time.starts_with('-'));

        Ok(Self {
            specversion: "1.0",
            id: record.hash,
            source: source(room),
            kind,
            subject: record.at,
            time,
            datacontenttype: "application/json",
            sequence: format!("{:020}", record.position),
            roomlogactor: attribute(&record.actor),
            roomlogcommand: attribute(&record.command),
            roomlogcause: record.cause.as_deref().map(attribute),
            roomlogversion: record.version,
            roomlogrules: attribute(&record.cartridge_version),
            roomlogcommitindex: record.commit_index,
            roomlogcommitsize: record.commit_size,
            roomlogontimeline: None,
            data: serde_json::from_str(&record.data)?,
        })
    }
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
        if character.is_control() || is_noncharacter(character) {
            allowed.extend(character.escape_unicode());
        } else {
            allowed.push(character);
        }
    }
    allowed
}

/// Unicode has one block of them, and the last two code points of every plane.
fn is_noncharacter(character: char) -> bool {
    let code = u32::from(character);
    (0xFDD0..=0xFDEF).contains(&code) || code & 0xFFFE == 0xFFFE
}
