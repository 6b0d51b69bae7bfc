//! Folding each room in scope with both binaries.

use std::collections::BTreeMap;

use futures_util::{StreamExt, stream};
use roomlog_core::{At, Cartridge, Error, Head, Result, RoomKey, RoomState, Time, check_name};
use roomlog_event_store::Progress;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::abilities::Abilities;
use super::comparison::{Acceptance, Comparison};
use super::differences::{Groups, RoomDifferences, StatePair};
use crate::problem::RoomProblem;
use crate::room_pages::RoomPages;
use crate::scope::Scope;
use crate::snapshots::Snapshots;

/// Rooms whose heads are read together.
const PAGE: usize = 512;

/// Rooms under way at once, so that neither binary waits for the other.
const ROOMS_AT_ONCE: usize = 8;

/// The binary that a release replaces.
pub trait OldBinary {
    /// Its cartridges, by name.
    fn cartridges(&self) -> &BTreeMap<String, Abilities>;

    /// Whether its states have personal texts in place of their commitments.
    fn fills_in_texts(&self) -> bool;

    /// What it makes of a room by replay.
    fn state(&self, room: &str, at: At) -> impl Future<Output = Result<OldState>>;
}

/// The old binary's answer about one room.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OldState {
    /// The state.
    State(Box<RawValue>),
    /// Why it has none.
    Failed(String),
}

/// What to compare, and which differences are meant.
#[derive(Clone, Debug)]
pub struct CompareOptions {
    /// The rooms.
    pub scope: Scope,
    /// Paths to accept, with all that is inside them.
    pub accept: Vec<String>,
    /// Who accepts them.
    pub actor: String,
}

enum Outcome {
    Compared(RoomDifferences),
    /// It has events that the old binary never knew.
    Newer,
    /// It was archived or deleted meanwhile.
    Gone,
    Failed(RoomProblem),
}

/// Compares the cartridges that both binaries have, and stores the result for each whose snapshot
/// version is higher here. `progress` counts events.
pub async fn compare(
    snapshots: &Snapshots,
    old: &impl OldBinary,
    options: &CompareOptions,
    progress: Progress<'_>,
) -> Result<Vec<Comparison>> {
    let scope = &options.scope;
    scope.check(snapshots.cartridges())?;
    check_name("actor", &options.actor)?;
    let store = snapshots.store();

    let mut tallies = BTreeMap::new();
    for cartridge in scope.cartridges(snapshots.cartridges()) {
        if let Some(abilities) = old.cartridges().get(cartridge.name()) {
            let tally = Tally::new(cartridge, abilities, scope, store.now());
            tallies.insert(cartridge.name(), tally);
        }
    }
    if tallies.is_empty() {
        return Err(Error::invalid(
            "the old binary has none of the cartridges in scope",
        ));
    }

    for part in 0..store.partitions().into() {
        let mut pages = RoomPages::new(store, part, PAGE);
        while let Some(mut heads) = pages.next().await? {
            heads.retain(|head| {
                scope.contains(head) && tallies.contains_key(head.room.cartridge.as_str())
            });

            let mut outcomes = stream::iter(&heads)
                .map(async |head| (head, compare_room(snapshots, old, head, progress).await))
                .buffered(ROOMS_AT_ONCE);
            while let Some((head, outcome)) = outcomes.next().await {
                if let Some(tally) = tallies.get_mut(head.room.cartridge.as_str()) {
                    tally.count(head, outcome?);
                }
            }
        }
    }

    let mut comparisons = Vec::new();
    for tally in tallies.into_values() {
        let mut comparison = tally.finish();
        conclude(snapshots, old, &mut comparison, options).await?;
        comparisons.push(comparison);
    }
    Ok(comparisons)
}

/// One cartridge's comparison, while its rooms are being counted.
struct Tally {
    comparison: Comparison,
    groups: Groups,
}

impl Tally {
    fn new(cartridge: &Cartridge, old: &Abilities, scope: &Scope, time: Time) -> Self {
        let format = cartridge.snapshot_format();
        let comparison = Comparison {
            cartridge: cartridge.name().into(),
            version: format.version(),
            fingerprint: format.fingerprint(),
            old_version: old.snapshot_version,
            time,
            active_since: scope.active_since,
            rooms: 0,
            changed: 0,
            newer: 0,
            failed: 0,
            problems: Vec::new(),
            differences: Vec::new(),
            accepted: BTreeMap::new(),
        };
        Self {
            comparison,
            groups: Groups::default(),
        }
    }

    fn count(&mut self, head: &Head, outcome: Outcome) {
        let comparison = &mut self.comparison;
        match outcome {
            Outcome::Compared(differences) => {
                comparison.rooms += 1;
                self.groups.add(head, differences);
            }
            Outcome::Newer => comparison.newer += 1,
            Outcome::Gone => {}
            Outcome::Failed(problem) => {
                comparison.failed += 1;
                problem.add_to(&mut comparison.problems);
            }
        }
    }

    fn finish(self) -> Comparison {
        let (changed, differences) = self.groups.finish();
        Comparison {
            changed,
            differences,
            ..self.comparison
        }
    }
}

/// Neither binary uses a snapshot, which an earlier build of the same version may have made.
async fn compare_room(
    snapshots: &Snapshots,
    old: &impl OldBinary,
    head: &Head,
    progress: Progress<'_>,
) -> Result<Outcome> {
    let room = &head.room;
    let (theirs, ours) = tokio::join!(
        old.state(&room.name, head.at),
        snapshots.replay(head, head.at, progress)
    );
    let failure = match (theirs?, ours) {
        (OldState::State(old_json), Ok(ours)) => {
            let differences = compare_states(snapshots, old, room.key, &old_json, &ours.state);
            return Ok(Outcome::Compared(differences.await?));
        }
        (OldState::Failed(cause), Ok(_)) => {
            if old.cartridges()[room.cartridge.as_str()].is_outgrown_by(head) {
                return Ok(Outcome::Newer);
            }
            Outcome::Compared(RoomDifferences::of_old_failure(cause))
        }
        (_, Err(error)) => Outcome::Failed(RoomProblem::from_error(error)?),
    };

    let still_there = snapshots.store().rooms().heads([room.key]).await?;
    if still_there.is_empty() {
        return Ok(Outcome::Gone);
    }
    Ok(failure)
}

async fn compare_states(
    snapshots: &Snapshots,
    old: &impl OldBinary,
    room: RoomKey,
    old_json: &RawValue,
    state: &RoomState,
) -> Result<RoomDifferences> {
    let new = state.to_json()?;
    let store = snapshots.store();
    let mut texts = None;
    if old.fills_in_texts() && store.texts().has_any(room).await? {
        texts = Some(store.texts().mentioned_in(room, [new.get()]).await?);
    }
    let pair = StatePair {
        old: old_json,
        new: &new,
        structs: &state.structs()?,
        texts: texts.as_ref(),
    };
    Ok(pair.differences())
}

/// Marks what is accepted, now or in an earlier run, and stores the result.
async fn conclude(
    snapshots: &Snapshots,
    old: &impl OldBinary,
    comparison: &mut Comparison,
    options: &CompareOptions,
) -> Result<()> {
    let db = snapshots.store().db();
    let cartridge = comparison.cartridge.clone();
    if let Some(earlier) = Comparison::stored(db, &cartridge, comparison.version).await?
        && earlier.fingerprint == comparison.fingerprint
    {
        comparison.accepted = earlier.accepted;
    }

    for path in &options.accept {
        let mut differences = comparison.differences.iter();
        if differences.any(|one| is_within(&one.path, path)) {
            let acceptance = Acceptance {
                actor: options.actor.clone(),
                time: db.now(),
            };
            comparison.accepted.insert(path.clone(), acceptance);
        }
    }
    for difference in &mut comparison.differences {
        let mut accepted = comparison.accepted.keys();
        difference.accepted = accepted.any(|path| is_within(&difference.path, path));
    }

    if comparison.old_version < comparison.version {
        comparison.store(db).await?;
    }
    // A binary that is older than the one which has served was given by mistake.
    let served = Abilities::served_version(db, &cartridge).await?;
    if (served..=comparison.version).contains(&comparison.old_version) {
        old.cartridges()[&cartridge]
            .note_in_production(db, &cartridge)
            .await?;
    }
    Ok(())
}

fn is_within(path: &str, outer: &str) -> bool {
    let rest = path.strip_prefix(outer.trim_end_matches('/'));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
