//! Following an event's causes back to a person's command.

use roomlog_core::{At, Cause, Record, Result};
use schemars::JsonSchema;
use serde::Serialize;

use super::found::Match;
use super::room_events::RoomEvents;

/// Bounds a chain of causes. A timer that sets itself again makes one as long as the journal.
const MOST_CAUSES: usize = 1000;

const TIMER_SET: &str = "roomlog.TimerSet";

/// One step from an event back towards a person's command.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "Cause")]
pub struct CauseStep {
    /// The cause as it is recorded.
    pub cause: String,
    /// What that means, as a sentence.
    pub summary: String,
    /// For a timer, the event that set it.
    pub event: Option<Match>,
}

/// What one recorded cause means.
struct Meaning {
    summary: String,
    /// The record that the chain goes on from.
    earlier: Option<Record>,
}

impl Meaning {
    fn end_of_chain(summary: String) -> Self {
        Self {
            summary,
            earlier: None,
        }
    }
}

/// What led to a record, nearest first.
pub(super) async fn causes_of(
    events: &RoomEvents<'_>,
    mut record: Record,
) -> Result<Vec<CauseStep>> {
    let mut steps = Vec::new();
    while let Some(cause) = &record.cause {
        let meaning = if steps.len() == MOST_CAUSES {
            let at = record.at;
            Meaning::end_of_chain(format!(
                "The chain goes on: explain {at} to follow it further."
            ))
        } else {
            interpret(events, &record, cause).await?
        };
        let event = match &meaning.earlier {
            Some(earlier) => Some(events.event(earlier).await?),
            None => None,
        };
        steps.push(CauseStep {
            cause: cause.to_string(),
            summary: meaning.summary,
            event,
        });

        match meaning.earlier {
            Some(earlier) => record = earlier,
            None => break,
        }
    }
    Ok(steps)
}

async fn interpret(events: &RoomEvents<'_>, record: &Record, cause: &str) -> Result<Meaning> {
    // An import may give any text. Following only what came earlier rules out loops.
    let known = Cause::parse(cause).filter(|cause| events.precedes(cause.at(), record));
    let summary = match known {
        Some(Cause::Timer(at)) if at.seq > 0 => return interpret_timer(events, at).await,
        Some(Cause::Effect(at)) => format!(
            "It is the outcome of an effect that {} began when the room was at {at}.",
            record.actor
        ),
        Some(Cause::Migration(at)) => format!(
            "Version {} of the rules migrated the room, which was at {at}.",
            record.cartridge_version
        ),
        Some(Cause::Presence(at)) => {
            format!("The rules acted on someone's coming or going, when the room was at {at}.")
        }
        Some(Cause::Unlisted(at)) => format!(
            "Version {} of the rules does not list the room, which was at {at}.",
            record.cartridge_version
        ),
        Some(Cause::Carried(at)) => {
            format!("The rules carried it over from {at}, which a checkout abandoned.")
        }
        _ => {
            "The writer gave this cause, which names no earlier timer, effect or migration.".into()
        }
    };
    Ok(Meaning::end_of_chain(summary))
}

async fn interpret_timer(events: &RoomEvents<'_>, at: At) -> Result<Meaning> {
    let set = events.record(at).await?;
    if set.kind != TIMER_SET {
        let summary =
            format!("The cause names a timer set at {at}, but the event there sets none.");
        return Ok(Meaning::end_of_chain(summary));
    }

    let by = match set.cause {
        None => format!(" by {}'s command {}", set.actor, set.command),
        Some(_) => String::new(),
    };
    Ok(Meaning {
        summary: format!("A timer fired that was set at {}{by}.", set.at),
        earlier: Some(set),
    })
}
