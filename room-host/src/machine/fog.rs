//! One room's fog of war: what each player sees now, what they remember of the map, and whose sight
//! has been reduced to keep within the memory budget.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};

use roomlog_core::disclosure::{Disclosure, Loss, Mask, Rung, Sight, ViewersFog};
use roomlog_core::{Caller, Refusal, RoomState};
use roomlog_event_store::Blob;
use smol_str::SmolStr;

use super::note::Note;

/// The kind of the blobs that hold what a player has explored. The key is the actor. They have no
/// seq, so no checkout makes anyone forget. For any scene but 0, a dot and its number follow.
const EXPLORED: &str = "roomlog.explored";

/// An actor, and the scene that their memory is of.
type Explorer = (SmolStr, u64);

fn kind_of(scene: u64) -> String {
    match scene {
        0 => EXPLORED.into(),
        _ => format!("{EXPLORED}.{scene}"),
    }
}

fn scene_of(kind: &str) -> Option<u64> {
    match kind.strip_prefix(EXPLORED)? {
        "" => Some(0),
        rest => rest.strip_prefix('.')?.parse().ok(),
    }
}

/// Stands in for an actor: everyone who sees just what the party sees.
const PARTY: &str = "";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Memory {
    explored: Mask,
    landmarks: Mask,
}

impl Memory {
    fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (length, masks) = bytes.split_first_chunk()?;
        let length = u32::from_le_bytes(*length) as usize;
        let (explored, landmarks) = masks.split_at_checked(length)?;
        Some(Self {
            explored: Mask::from_bytes(explored),
            landmarks: Mask::from_bytes(landmarks),
        })
    }

    /// The length of the first mask, and then both.
    fn to_bytes(&self) -> Vec<u8> {
        let explored = self.explored.to_bytes();
        let landmarks = self.landmarks.to_bytes();
        let length = (explored.len() as u32).to_le_bytes();
        [&length[..], &explored, &landmarks].concat()
    }

    fn after_seeing(&self, visible: &Mask, landmarks: &Mask) -> Self {
        let out_of_sight = self.landmarks.without(visible);
        let in_sight = landmarks.intersection(visible);
        Self {
            explored: self.explored.union(visible),
            landmarks: out_of_sight.union(&in_sight),
        }
    }
}

/// The fog that a host would show a viewer on loading this state, with the room's stored blobs.
pub fn fog_with_memory(
    state: &RoomState,
    viewer: &Caller,
    blobs: Vec<Blob>,
    budget: usize,
) -> Result<Option<ViewersFog>, Refusal> {
    let fog = Fog::new(budget, blobs).of(state, viewer)?;
    Ok(fog.map(Arc::unwrap_or_clone))
}

#[derive(Clone, Debug, Default)]
pub(super) struct Fog {
    budget: usize,
    /// Whether `disclosure` is of the room's state as it is.
    is_current: bool,
    /// What `disclosure` was made from.
    sight: Weak<Sight>,
    /// What each player has been shown under it.
    shown: BTreeMap<SmolStr, Arc<ViewersFog>>,
    /// With the landmarks; none if the rules ask for no fog.
    disclosure: Option<(Disclosure, Mask)>,
    /// Whose sight is reduced, and how.
    losses: BTreeMap<SmolStr, Option<Loss>>,
    scene: u64,
    memories: BTreeMap<Explorer, Memory>,
    unsaved: BTreeSet<Explorer>,
    notes: Vec<Note>,
}

impl Fog {
    /// From any of the room's blobs.
    pub fn new(budget: usize, blobs: Vec<Blob>) -> Self {
        let mut memories = BTreeMap::new();
        for blob in blobs {
            if let Some(scene) = scene_of(&blob.kind)
                && let Some(memory) = Memory::from_bytes(&blob.bytes)
            {
                memories.insert((blob.key.into(), scene), memory);
            }
        }
        Self {
            budget,
            memories,
            ..Self::default()
        }
    }

    /// For when the state has changed.
    pub fn invalidate(&mut self) {
        self.is_current = false;
    }

    /// What a viewer is to be shown; none if there is no fog for them. What a player is shown, they
    /// remember.
    pub fn of(
        &mut self,
        state: &RoomState,
        caller: &Caller,
    ) -> Result<Option<Arc<ViewersFog>>, Refusal> {
        self.refresh(state)?;
        let (disclosure, landmarks) = match &self.disclosure {
            Some(fog) if !caller.is_gm() => fog,
            _ => return Ok(None),
        };
        if let Some(known) = self.shown.get(&caller.actor) {
            return Ok(Some(known.clone()));
        }

        let visible = disclosure.visible(&caller.actor);
        let explorer = (caller.actor.clone(), self.scene);
        let memory = self.memories.entry(explorer.clone()).or_default();
        let updated = memory.after_seeing(&visible, landmarks);
        if updated != *memory {
            *memory = updated.clone();
            self.unsaved.insert(explorer);
        }

        let fog = Arc::new(ViewersFog {
            visible,
            explored: updated.explored,
            landmarks: updated.landmarks,
        });
        self.shown.insert(caller.actor.clone(), fog.clone());
        Ok(Some(fog))
    }

    /// If the rules fail here, nobody gets a view: the fog of an earlier state could show too much.
    fn refresh(&mut self, state: &RoomState) -> Result<(), Refusal> {
        if self.is_current {
            return Ok(());
        }
        let sight = state.sight()?;
        let scene = state.scene()?;
        self.is_current = true;
        if self.scene != scene {
            self.scene = scene;
            self.shown.clear();
        }

        let latest = sight.as_ref().map(Arc::downgrade).unwrap_or_default();
        if latest.ptr_eq(&self.sight) {
            return Ok(());
        }
        self.sight = latest;
        self.shown.clear();

        let rung_before = match self.disclosure.take() {
            Some((disclosure, _)) => disclosure.rung(),
            None => Rung::default(),
        };
        self.losses.clear();
        let Some(sight) = sight else {
            return Ok(());
        };

        let (disclosure, skipped) = Disclosure::within(self.budget, rung_before, &sight);
        if disclosure.rung() != rung_before {
            self.notes.push(Note::Climbed(disclosure.rung()));
            if skipped {
                self.notes.push(Note::CollapseSkipped);
            }
        }
        if disclosure.rung() >= Rung::NoAdditive {
            for actor in sight.deltas.keys().cloned().chain([PARTY.into()]) {
                let loss = disclosure.loss(&sight, &actor);
                self.losses.insert(actor, loss);
            }
        }
        self.disclosure = Some((disclosure, sight.landmarks.clone()));
        Ok(())
    }

    /// The losses that a client is to know of: a player their own, and a GM everyone's, by actor.
    pub fn losses_for(&self, caller: &Caller) -> BTreeMap<SmolStr, Loss> {
        if caller.is_gm() {
            return self
                .losses
                .iter()
                .filter_map(|(actor, loss)| Some((actor.clone(), (*loss)?)))
                .collect();
        }
        match self.losses.get(&caller.actor).or(self.losses.get(PARTY)) {
            Some(Some(loss)) => BTreeMap::from([(caller.actor.clone(), *loss)]),
            _ => BTreeMap::new(),
        }
    }

    /// Adds what players explored under a fog that this one replaces.
    pub fn inherit(&mut self, replaced: &Self) {
        for (explorer @ (actor, _), known) in &replaced.memories {
            let memory = self.memories.entry(explorer.clone()).or_default();
            let missed = known.explored.without(&memory.explored);
            if !missed.is_empty() {
                let missed_landmarks = known.landmarks.intersection(&missed);
                memory.landmarks = memory.landmarks.union(&missed_landmarks);
                memory.explored = memory.explored.union(&missed);
                self.unsaved.insert(explorer.clone());
                self.shown.remove(actor);
            }
        }
        // This fog may have been copied during a write that has failed since.
        self.unsaved.extend(replaced.unsaved.iter().cloned());
    }

    /// For when a write may not have landed.
    pub fn mark_all_unsaved(&mut self) {
        self.unsaved.extend(self.memories.keys().cloned());
    }

    pub fn is_unsaved(&self, actor: &str) -> bool {
        self.unsaved.iter().any(|(explorer, _)| explorer == actor)
    }

    pub fn has_unsaved(&self) -> bool {
        !self.unsaved.is_empty()
    }

    /// The memories that have changed since the last call.
    pub fn take_unsaved(&mut self) -> Vec<Blob> {
        std::mem::take(&mut self.unsaved)
            .into_iter()
            .map(|explorer| {
                let bytes = self.memories[&explorer].to_bytes();
                let (actor, scene) = explorer;
                Blob {
                    kind: kind_of(scene),
                    key: actor.into(),
                    bytes,
                }
            })
            .collect()
    }

    pub fn take_notes(&mut self) -> Vec<Note> {
        std::mem::take(&mut self.notes)
    }
}
