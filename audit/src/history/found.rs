//! Stored records as an auditor reads them.

use roomlog_core::{At, CHECKOUT, Cartridge, Record, Result, Room, Time};
use roomlog_event_store::Store;
use serde::Serialize;
use serde_json::value::RawValue;

/// One event, with personal text in place of its commitments.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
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

impl Match {
    /// The record as it is stored.
    pub(super) fn stored(room: &Room, record: &Record, abandoned: bool) -> Result<Self> {
        Self::part(
            room,
            record,
            abandoned,
            (&record.kind, record.version, &record.data),
        )
    }

    /// The events that the record stands for under a cartridge's upcasters; with no cartridge, the record itself.
    pub(super) fn all(
        room: &Room,
        rules: Option<&Cartridge>,
        record: &Record,
        abandoned: bool,
    ) -> Result<Vec<Self>> {
        let Some(rules) = rules.filter(|_| record.kind != CHECKOUT) else {
            return Ok(vec![Self::stored(room, record, abandoned)?]);
        };
        let mut parts = Vec::new();
        let upcast = rules.upcast(record.event(), |kind, data| {
            let version = rules
                .manifest()
                .events
                .current(kind)
                .unwrap_or(record.version);
            parts.push(Self::part(room, record, abandoned, (kind, version, data)));
            Ok(())
        });
        upcast.map_err(|cause| {
            room.unreadable(
                record.at,
                format_args!("{cause}; a raw search shows it as stored"),
            )
        })?;
        parts.into_iter().collect()
    }

    fn part(
        room: &Room,
        record: &Record,
        abandoned: bool,
        (kind, version, data): (&str, u32, &str),
    ) -> Result<Self> {
        let not_json = |_| room.damaged(record.position, "the payload is not JSON");
        Ok(Self {
            room: room.name.to_string(),
            at: record.at,
            position: record.position,
            time: record.time,
            actor: record.actor.to_string(),
            kind: kind.into(),
            version,
            data: RawValue::from_string(data.into()).map_err(not_json)?,
            command: record.command.to_string(),
            cause: record.cause.as_deref().map(Into::into),
            entities: record.entities.iter().map(ToString::to_string).collect(),
            abandoned,
        })
    }
}

/// Puts personal text in place. This follows upcasting, since upcasters expect commitments.
pub(super) async fn resolve(store: &Store, room: &Room, events: Vec<Match>) -> Result<Vec<Match>> {
    let payloads: Vec<_> = events.iter().map(|event| event.data.get()).collect();
    let texts = store.texts().mentioned_in(room.key, payloads).await?;
    Ok(events
        .into_iter()
        .map(|event| Match {
            data: texts.resolve_raw(event.data),
            ..event
        })
        .collect())
}
