//! The read models that every binary has.

use roomlog_core::{At, Entry, Refusal, Time};

use crate::across::{Total, Totals};
use crate::projection::{AnyRoom, Follows, Projection};
use crate::query::types::Row;
use crate::rows::Rows;

/// The stock projection `activity`: how many events each actor has on each room's current lineage.
#[derive(Debug)]
pub struct Activity;

/// A row of [`Activity`], keyed by the actor.
#[derive(
    Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema,
)]
pub struct ActorActivity {
    /// The actor's id.
    pub actor: String,
    /// Their stored events.
    pub events: u64,
}

impl Projection for Activity {
    const NAME: &'static str = "activity";
    const INDEXES: &'static [&'static str] = &["actor"];
    type Source = AnyRoom;
    type Row = ActorActivity;

    fn project((): (), record: &Entry, rows: &mut Rows<ActorActivity>) -> Result<(), Refusal> {
        let activity = rows.get_or_insert_with(record.actor, || ActorActivity {
            actor: record.actor.into(),
            events: 0,
        })?;
        activity.events += 1;
        Ok(())
    }
}

/// The stock totals `actors`: each actor's [`Activity`] in all rooms.
#[derive(Debug)]
pub struct Actors;

/// A row of [`Actors`], keyed by the actor.
#[derive(
    Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema,
)]
pub struct ActorTotals {
    /// The actor's id.
    pub actor: String,
    /// Their events on the rooms' current lineages.
    pub events: u64,
    /// The rooms that have any.
    pub rooms: u64,
}

impl Totals for Actors {
    const NAME: &'static str = "actors";
    const FIELDS: &'static [(&'static str, Total)] = &[
        ("actor", Total::Key),
        ("events", Total::Sum),
        ("rooms", Total::Sum),
    ];
    const INDEXES: &'static [&'static str] = &["actor", "events", "rooms"];
    type Of = Activity;
    type Row = ActorTotals;

    fn parts(row: Row<ActorActivity>) -> Vec<ActorTotals> {
        vec![ActorTotals {
            actor: row.data.actor,
            events: row.data.events,
            rooms: 1,
        }]
    }
}

/// The stock projection `rooms`: one row for each room, under the key `summary`.
#[derive(Debug)]
pub struct RoomSummaries;

/// A row of [`RoomSummaries`].
#[derive(
    Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema,
)]
pub struct RoomSummary {
    /// The head.
    pub at: At,
    /// Stored events, on all branches.
    pub events: u64,
    /// Checkouts.
    pub checkouts: u64,
    /// The time of the first record.
    pub first_time: Time,
    /// The time of the last.
    pub last_time: Time,
    /// The actor of the last.
    pub last_actor: String,
}

impl Projection for RoomSummaries {
    const NAME: &'static str = "rooms";
    const FOLLOWS: Follows = Follows::Journal;
    const INDEXES: &'static [&'static str] = &["last_time", "events"];
    type Source = AnyRoom;
    type Row = RoomSummary;

    fn project((): (), record: &Entry, rows: &mut Rows<RoomSummary>) -> Result<(), Refusal> {
        let summary = summary_after(record, rows)?;
        summary.events += 1;
        Ok(())
    }

    fn checkout(_: At, record: &Entry, rows: &mut Rows<RoomSummary>) -> Result<(), Refusal> {
        let summary = summary_after(record, rows)?;
        summary.checkouts += 1;
        Ok(())
    }
}

fn summary_after<'a>(
    record: &Entry,
    rows: &'a mut Rows<RoomSummary>,
) -> Result<&'a mut RoomSummary, Refusal> {
    let summary = rows.get_or_insert_with("summary", || RoomSummary {
        at: record.at,
        events: 0,
        checkouts: 0,
        first_time: record.time,
        last_time: record.time,
        last_actor: String::new(),
    })?;

    summary.at = record.at;
    summary.last_time = record.time;
    record.actor.clone_into(&mut summary.last_actor);
    Ok(summary)
}
