//! One line of a history file: parsing and checking it, and turning it to and from a record.

use std::borrow::Cow;

use roomlog_core::text::json_cause;
use roomlog_core::{
    At, CHECKOUT, Checkout, Event, Hash, PersonalText, Record, Refusal, RequestDigest, Room, Time,
    check_name,
};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use smol_str::SmolStr;

/// The actor of a line that names none.
static DEFAULT_ACTOR: SmolStr = SmolStr::new_static("import");

/// One line of a history file. An export gives every field; an import derives those that are
/// absent.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a JSON object")]
pub(super) struct Line<'a> {
    pub room: SmolStr,
    pub cartridge: Option<SmolStr>,
    pub position: Option<u64>,
    pub at: Option<At>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkout: Option<At>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<SmolStr>,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<SmolStr>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<u32>,
    #[serde(
        default,
        deserialize_with = "even_if_null",
        skip_serializing_if = "Option::is_none"
    )]
    pub data: Option<Cow<'a, RawValue>>,
    pub actor: Option<SmolStr>,
    pub time: Option<Time>,
    pub command: Option<SmolStr>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<SmolStr>,
    #[serde(
        default,
        deserialize_with = "super::entity_names::read",
        skip_serializing_if = "Option::is_none"
    )]
    pub entities: Option<Vec<SmolStr>>,
    pub cartridge_version: Option<SmolStr>,
    pub commit_index: Option<u32>,
    pub commit_size: Option<u32>,
    pub request: Option<RequestDigest>,
    pub hash: Option<Hash>,
    #[serde(
        default,
        deserialize_with = "without_quoting",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub personal: Vec<PersonalText>,
}

fn even_if_null<'de, 'a, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Cow<'a, RawValue>>, D::Error> {
    Cow::deserialize(deserializer).map(Some)
}

/// serde's own message would quote whatever stands in the wrong place, which may be the text or its
/// salt.
fn without_quoting<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<PersonalText>, D::Error> {
    Vec::deserialize(deserializer).map_err(|_| {
        D::Error::custom(
            "`personal` must be a list of objects with `commitment`, `subject`, `salt` and \
             `value`, the commitment in 64 hexadecimal digits and the salt in 32",
        )
    })
}

fn unparsable(error: &serde_json::Error) -> Refusal {
    let prefix = if error.is_data() {
        ""
    } else {
        "malformed JSON: "
    };
    let cause = json_cause(error);
    let column = error.column();
    Refusal::invalid(format_args!("{prefix}{cause} (column {column})"))
}

impl<'a> Line<'a> {
    pub fn parse(text: &str) -> Result<Self, Refusal> {
        if !text.starts_with('{') {
            return Err(Refusal::invalid("each line must be one JSON object"));
        }
        let line: Self = serde_json::from_str(text).map_err(|error| unparsable(&error))?;

        check_name("room name", &line.room)?;
        if let Some(command) = &line.command {
            check_name("command id", command)?;
        }
        match line.checkout {
            Some(_) => line.check_checkout()?,
            None => line.check_event()?,
        }
        Ok(line)
    }

    fn check_checkout(&self) -> Result<(), Refusal> {
        let has_event_field = self.kind.is_some()
            || self.version.is_some()
            || self.data.is_some()
            || self.entities.is_some();
        if has_event_field {
            return Err(Refusal::invalid(
                "a checkout has no type, version, data or entities",
            ));
        }
        Ok(())
    }

    fn check_event(&self) -> Result<(), Refusal> {
        if self.kind.is_none() || self.data.is_none() {
            return Err(Refusal::invalid(
                "a line needs either `type` and `data`, or `checkout`",
            ));
        }
        if self.kind.as_deref() == Some(CHECKOUT) {
            return Err(Refusal::invalid(format_args!(
                "unknown event type {CHECKOUT:?}: a checkout has `checkout`"
            )));
        }
        if self.reason.is_some() {
            return Err(Refusal::invalid("only a checkout has a reason"));
        }
        Ok(())
    }

    /// Whether it is a record of another journal, to be stored as it is.
    pub fn is_copy(&self) -> bool {
        self.cartridge_version.is_some()
    }

    pub fn actor(&self) -> &SmolStr {
        self.actor.as_ref().unwrap_or(&DEFAULT_ACTOR)
    }

    /// Its event. A checkout has its own type here, and an empty payload.
    pub fn event(&self) -> Event<'_> {
        Event {
            kind: self.kind.as_deref().unwrap_or(CHECKOUT),
            version: self.version.unwrap_or(1),
            data: self.data.as_deref().map_or("", RawValue::get),
        }
    }

    /// The record that this line was exported from, if it gives every field.
    pub fn record(&self) -> Option<Record> {
        let event = self.event();
        let data = match self.checkout {
            Some(to) => {
                let reason = self.reason.clone();
                serde_json::to_string(&Checkout { to, reason }).ok()?
            }
            None => event.data.into(),
        };
        let entities = match self.checkout {
            Some(_) => Vec::new(),
            None => self.entities.clone()?,
        };

        Some(Record {
            position: self.position?,
            at: self.at?,
            time: self.time?,
            actor: self.actor.clone()?,
            command: self.command.clone()?,
            request: self.request?,
            cause: self.cause.clone(),
            commit_index: self.commit_index?,
            commit_size: self.commit_size?,
            cartridge_version: self.cartridge_version.clone()?,
            kind: event.kind.into(),
            version: event.version,
            entities,
            data,
            hash: self.hash?,
            in_actor_index: false,
            personal: self.personal.clone(),
        })
    }

    pub fn of(room: &Room, record: &'a Record) -> serde_json::Result<Self> {
        let body = match record.checkout() {
            Some(checkout) => Self {
                checkout: Some(checkout.to),
                reason: checkout.reason,
                ..Self::default()
            },
            None => Self {
                kind: Some(record.kind.clone()),
                version: Some(record.version),
                data: Some(Cow::Borrowed(serde_json::from_str(&record.data)?)),
                entities: Some(record.entities.clone()),
                ..Self::default()
            },
        };
        Ok(Self {
            room: room.name.clone(),
            cartridge: Some(room.cartridge.clone()),
            position: Some(record.position),
            at: Some(record.at),
            actor: Some(record.actor.clone()),
            time: Some(record.time),
            command: Some(record.command.clone()),
            cause: record.cause.clone(),
            cartridge_version: Some(record.cartridge_version.clone()),
            commit_index: Some(record.commit_index),
            commit_size: Some(record.commit_size),
            request: Some(record.request),
            hash: Some(record.hash),
            personal: record.personal.clone(),
            ..body
        })
    }
}

/// A line as `export` wrote it.
#[derive(Debug, PartialEq)]
pub struct ExportedRecord {
    /// The room's name.
    pub room: SmolStr,
    /// The room's cartridge.
    pub cartridge: SmolStr,
    /// The record, with every field.
    pub record: Record,
}

/// Reads a line as `export` wrote it. Checks no hash.
pub fn exported_record(text: &str) -> Result<ExportedRecord, Refusal> {
    let line = Line::parse(text)?;
    match (line.record(), line.cartridge) {
        (Some(record), Some(cartridge)) => Ok(ExportedRecord {
            room: line.room,
            cartridge,
            record,
        }),
        _ => Err(Refusal::invalid(
            "the line lacks a field that an export has",
        )),
    }
}

/// Whether a line of a history file holds a personal text that is not erased.
pub fn has_personal_text(line: &str) -> bool {
    let Ok(line) = Line::parse(trim(line)) else {
        return false;
    };
    line.personal
        .iter()
        .any(|text| text.value.is_some() || text.salt.is_some())
}

/// Files that were joined end to end have a byte order mark in the middle.
pub(super) fn trim(text: &str) -> &str {
    text.trim_start_matches('\u{feff}').trim()
}
