//! A record as a CloudEvent 1.0, in JSON.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use roomlog_core::{At, Time};
use roomlog_projections::Delivery;
use serde::Serialize;
use serde_json::value::RawValue;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'~');

/// An extension's name may have only lower-case letters and digits.
#[derive(Serialize)]
pub(super) struct CloudEvent<'a> {
    specversion: &'static str,
    /// The record's hash, which is the same at each try.
    pub id: String,
    source: String,
    #[serde(rename = "type")]
    pub kind: String,
    subject: &'a str,
    time: Time,
    datacontenttype: &'static str,
    /// Its position in the room's journal. The sequence extension asks for text that sorts.
    sequence: String,
    cartridge: &'a str,
    at: At,
    actor: &'a str,
    dataversion: u32,
    ontimeline: bool,
    /// As it is stored, so with a commitment in place of each personal text.
    data: &'a RawValue,
}

impl<'a> CloudEvent<'a> {
    pub fn of(delivery: Delivery<'a>) -> serde_json::Result<Self> {
        let record = delivery.record;
        let kind = if record.event().is_engines() {
            record.kind.to_string()
        } else {
            format!("{}.{}", delivery.cartridge, record.kind)
        };
        Ok(Self {
            specversion: "1.0",
            id: record.hash.to_string(),
            source: format!("/v1/rooms/{}", utf8_percent_encode(delivery.room, RESERVED)),
            kind,
            subject: delivery.room,
            time: record.time,
            datacontenttype: "application/json",
            sequence: format!("{:020}", record.position),
            cartridge: delivery.cartridge,
            at: record.at,
            actor: &record.actor,
            dataversion: record.version,
            ontimeline: delivery.is_on_timeline,
            data: serde_json::from_str(&record.data)?,
        })
    }
}
