//! Why one event happened, and what it did.

use std::collections::BTreeMap;

use roomlog_core::{
    At, Cartridge, Cartridges, Change, Error, Hash, Record, Result, RoomState, Tree,
};
use roomlog_event_store::Store;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::value::RawValue;

use super::causes::{CauseStep, causes_of};
use super::found::Match;
use super::room_events::RoomEvents;
use super::states::replay_to_json;

/// An event in its context.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Explanation {
    /// The event, upcast. Of a split one, the first part; of a dropped one, what is stored.
    pub event: Match,
    /// Everything that was committed with it, itself included.
    pub commit: Vec<Match>,
    /// The version of the rules that wrote it.
    pub cartridge_version: String,
    /// The version of its type that it is stored in.
    pub stored_version: u32,
    /// Its record's hash.
    pub hash: Hash,
    /// What led to it, nearest first. There is none for a person's own command.
    pub causes: Vec<CauseStep>,
    /// Each entity that it touched.
    pub entities: BTreeMap<String, Transition>,
    /// What it changed in the state, by the same paths as a diff.
    pub changes: Vec<Change>,
}

/// An entity on each side of an event; none where it did not exist.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Transition {
    /// Just before the event.
    pub before: Option<Box<RawValue>>,
    /// Just after it.
    pub after: Option<Box<RawValue>>,
}

/// Explains the event at `at`, which may be inside a commit or on an abandoned branch.
pub async fn explain(
    store: &Store,
    cartridges: &Cartridges,
    room: &str,
    at: At,
) -> Result<Explanation> {
    let tree = store.journal().tree(&store.head(room).await?).await?;
    tree.check(at)?;
    if at.seq == 0 {
        return Err(Error::invalid(format_args!(
            "{at} is the start of {}, before any event",
            tree.room()
        )));
    }

    let rules = cartridges.of(tree.room())?;
    let events = RoomEvents::new(store, &tree, rules);
    let record = events.record(at).await?;
    let effect = effect_of(store, &tree, rules, &record, at).await?;
    Ok(Explanation {
        event: events.event(&record).await?,
        commit: events.commit(&record).await?,
        cartridge_version: record.cartridge_version.to_string(),
        stored_version: record.version,
        hash: record.hash,
        entities: effect.entities,
        changes: effect.changes,
        causes: causes_of(&events, record).await?,
    })
}

/// What an event did to the state.
struct Effect {
    entities: BTreeMap<String, Transition>,
    changes: Vec<Change>,
}

async fn effect_of(
    store: &Store,
    tree: &Tree,
    rules: &Cartridge,
    record: &Record,
    at: At,
) -> Result<Effect> {
    let previous = at.with_seq(at.seq - 1);
    let mut state = RoomState::new(rules);
    let old = replay_to_json(store, tree, &mut state, previous).await?;
    let before = state.entities(&record.entities)?;
    let new = replay_to_json(store, tree, &mut state, at).await?;
    let after = state.entities(&record.entities)?;

    let values = before.values().chain(after.values()).flatten();
    let json: Vec<_> = values.map(|value| value.get()).collect();
    let texts = store.texts().mentioned_in(tree.room().key, json).await?;

    let mut transitions = BTreeMap::new();
    for ((name, before), after) in before.into_iter().zip(after.into_values()) {
        let transition = Transition {
            before: before.map(|value| texts.resolve_raw(value)),
            after: after.map(|value| texts.resolve_raw(value)),
        };
        transitions.insert(name.to_string(), transition);
    }
    let for_people = true;
    Ok(Effect {
        entities: transitions,
        changes: roomlog_core::diff(&old, &new, for_people),
    })
}
