//! Stored records as an auditor reads them.

use roomlog_core::{At, CHECKOUT, Cartridge, Record, Result, Room, Time};
use roomlog_event_store::Store;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::value::RawValue;

/// One event, with personal text in place of its commitments.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Match {
    /// The room's name.
    pub room: String,
    /// Its address, on the branch that it was written to. The parts of a split event share one.
    pub at: At,
    /// Its record's place in the journal.
    pub position: u64,
    /// When it happened, as the writer gave it.
    pub time: Time,
    /// Who did it.
    pub actor: String,
    /// Its type.
    #[serde(rename = "type")]
    pub kind: String,
    /// The version of that type that `data` has.
    pub version: u32,
    /// The payload.
    pub data: Box<RawValue>,
    /// The id of its commit's command.
    pub command: String,
    /// What was behind it, unless that was a person's own command.
    pub cause: Option<String>,
    /// The entities that the stored event touched.
    pub entities: Vec<String>,
    /// Whether a checkout left it off the current lineage. A checkout itself is never abandoned.
    pub abandoned: bool,
}

/// One of the events that a record stands for.
struct EventPart<'a> {
    kind: &'a str,
    version: u32,
    data: &'a str,
}

impl Match {
    /// The record as it is stored.
    pub(super) fn stored(room: &Room, record: &Record, abandoned: bool) -> Result<Self> {
        let part = EventPart {
            kind: &record.kind,
            version: record.version,
            data: &record.data,
        };
        Self::new(room, record, abandoned, part)
    }

    /// The events that the record stands for under a cartridge's upcasters; with no cartridge, the
    /// record itself.
    pub(super) fn all(
        room: &Room,
        rules: Option<&Cartridge>,
        record: &Record,
        abandoned: bool,
    ) -> Result<Vec<Self>> {
        let rules = match rules {
            Some(rules) if record.kind != CHECKOUT => rules,
            _ => return Ok(vec![Self::stored(room, record, abandoned)?]),
        };

        let mut parts = Vec::new();
        let upcast = rules.upcast(record.event(), |kind, data| {
            let current = rules.manifest().events.current(kind);
            let version = current.unwrap_or(record.version);
            let part = EventPart {
                kind,
                version,
                data,
            };
            parts.push(Self::new(room, record, abandoned, part));
            Ok(())
        });
        if let Err(cause) = upcast {
            let cause = format!("{cause}; a raw search shows it as stored");
            return Err(room.unreadable(record.at, cause));
        }
        parts.into_iter().collect()
    }

    fn new(room: &Room, record: &Record, abandoned: bool, part: EventPart<'_>) -> Result<Self> {
        let data = RawValue::from_string(part.data.into())
            .map_err(|_| room.damaged(record.position, "the payload is not JSON"))?;
        Ok(Self {
            room: room.name.to_string(),
            at: record.at,
            position: record.position,
            time: record.time,
            actor: record.actor.to_string(),
            kind: part.kind.into(),
            version: part.version,
            data,
            command: record.command.to_string(),
            cause: record.cause.as_deref().map(Into::into),
            entities: record.entities.iter().map(ToString::to_string).collect(),
            abandoned,
        })
    }
}

/// Puts personal text in place. This follows upcasting, since upcasters expect commitments.
pub(super) async fn resolve_texts(
    store: &Store,
    room: &Room,
    events: Vec<Match>,
) -> Result<Vec<Match>> {
    let payloads: Vec<_> = events.iter().map(|event| event.data.get()).collect();
    let texts = store.texts().mentioned_in(room.key, payloads).await?;

    let resolved = events.into_iter().map(|event| Match {
        data: texts.resolve_raw(event.data),
        ..event
    });
    Ok(resolved.collect())
}
