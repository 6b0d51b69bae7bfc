use std::borrow::Cow;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use smol_str::SmolStr;

use roomlog_core::text::json_cause;
use roomlog_core::{
    At, CHECKOUT, Checkout, Hash, PersonalText, Record, Refusal, RequestDigest, Room, Time,
    check_name,
};

/// One line of a history file. An export gives every field; an import derives those that are absent.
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

/// serde's own message would quote whatever stands in the wrong place, which may be the text or its salt.
fn without_quoting<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<PersonalText>, D::Error> {
    Vec::deserialize(deserializer).map_err(|_| {
        D::Error::custom(
            "`personal` must be a list of objects with `commitment`, `subject`, `salt` and `value`, \
             the commitment in 64 hexadecimal digits and the salt in 32",
        )
    })
}

impl<'a> Line<'a> {
    pub fn parse(text: &str) -> Result<Self, Refusal> {
        if !text.starts_with('{') {
            return Err(Refusal::invalid("each line must be one JSON object"));
        }
        let line: Self = serde_json::from_str(text).map_err(|error| {
            let kind = if error.is_data() {
                ""
            } else {
                "malformed JSON: "
            };
            Refusal::invalid(format_args!(
                "{kind}{} (column {})",
                json_cause(&error),
                error.column()
            ))
        })?;
        check_name("room name", &line.room)?;
        line.command
            .as_ref()
            .map_or(Ok(()), |command| check_name("command id", command))?;
        let event_fields = line.kind.is_some()
            || line.version.is_some()
            || line.data.is_some()
            || line.entities.is_some();
        match line.checkout {
            Some(_) if event_fields => Err(Refusal::invalid(
                "a checkout has no type, version, data or entities",
            )),
            None if line.kind.is_none() || line.data.is_none() => Err(Refusal::invalid(
                "a line needs either `type` and `data`, or `checkout`",
            )),
            None if line.kind.as_deref() == Some(CHECKOUT) => Err(Refusal::invalid(format_args!(
                "unknown event type {CHECKOUT:?}: a checkout has `checkout`"
            ))),
            None if line.reason.is_some() => Err(Refusal::invalid("only a checkout has a reason")),
            _ => Ok(line),
        }
    }

    /// The record that this line was exported from, if it gives every field.
    pub fn record(&self) -> Option<Record> {
        let data = match self.checkout {
            Some(to) => serde_json::to_string(&Checkout {
                to,
                reason: self.reason.clone(),
            })
            .ok()?,
            None => self.data.as_ref()?.get().into(),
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
            kind: self.kind.as_deref().unwrap_or(CHECKOUT).into(),
            version: self.version.unwrap_or(1),
            entities: self
                .entities
                .clone()
                .or_else(|| self.checkout.map(|_| Vec::new()))?,
            data,
            hash: self.hash?,
            signpost: false,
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

/// Reads a line as `export` wrote it, with every field. Returns its room's name and cartridge too. Checks no hash.
pub fn exported_record(text: &str) -> Result<(SmolStr, SmolStr, Record), Refusal> {
    let line = Line::parse(text)?;
    let whole = line
        .record()
        .zip(line.cartridge)
        .map(|(record, cartridge)| (line.room, cartridge, record));
    whole.ok_or_else(|| Refusal::invalid("the line lacks a field that an export has"))
}

/// Whether a line of a history file holds a personal text that is not erased.
pub fn has_personal_text(line: &str) -> bool {
    let line = Line::parse(line.trim_start_matches('\u{feff}').trim());
    line.is_ok_and(|line| {
        line.personal
            .iter()
            .any(|text| text.value.is_some() || text.salt.is_some())
    })
}
