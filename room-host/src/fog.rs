//! One room's disclosure over time: its rung, who has been told what, and what each player remembers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use roomlog_core::{Refusal, RoomState, Texts};
use roomlog_event_store::Blob;
use serde_json::value::RawValue;
use smol_str::SmolStr;

use crate::machine::Note;
use roomlog_core::Caller;
use roomlog_core::disclosure::{Disclosure, Loss, Mask, Rung, Viewer, ViewersFog};

/// The kind of the blobs that hold what a player has explored. The key is the actor. They have no seq, so no checkout
/// makes anyone forget.
pub(crate) const EXPLORED: &str = "roomlog.explored";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Memory {
    explored: Mask,
    landmarks: Mask,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Fog {
    budget: usize,
    /// Whether `disclosure` is of the room's state as it is.
    pub current: bool,
    /// With the landmarks; none if the rules ask for no fog.
    disclosure: Option<(Disclosure, Mask)>,
    /// Whose sight is reduced, and how. The empty name stands for everyone who has no delta.
    losses: BTreeMap<SmolStr, Option<Loss>>,
    memories: BTreeMap<SmolStr, Memory>,
    unsaved: BTreeSet<SmolStr>,
    pub notes: Vec<Note>,
}

impl Fog {
    pub fn new(budget: usize, explored: Vec<Blob>) -> Self {
        let memory = |Blob { key, bytes, .. }| {
            let (length, masks) = bytes.split_first_chunk()?;
            let (explored, landmarks) =
                masks.split_at_checked(u32::from_le_bytes(*length) as usize)?;
            Some((
                key.into(),
                Memory {
                    explored: Mask::from_bytes(explored),
                    landmarks: Mask::from_bytes(landmarks),
                },
            ))
        };
        Self {
            budget,
            memories: explored.into_iter().filter_map(memory).collect(),
            ..Self::default()
        }
    }

    /// A viewer's view. What a player is shown, they remember.
    pub fn view(
        &mut self,
        state: &RoomState,
        texts: &Texts,
        caller: &Caller,
    ) -> Result<Arc<RawValue>, Refusal> {
        self.refresh(state)?;
        let Some((disclosure, landmarks)) = self.disclosure.as_ref().filter(|_| !caller.is_gm())
        else {
            return render(state, texts, &Viewer::new(caller, None));
        };
        let (visible, memory) = (
            disclosure.visible(&caller.actor),
            self.memories.entry(caller.actor.clone()).or_default(),
        );
        let landmarks = memory
            .landmarks
            .without(&visible)
            .union(&landmarks.intersection(&visible));
        let now = Memory {
            explored: memory.explored.union(&visible),
            landmarks,
        };
        if now != *memory {
            *memory = now;
            self.unsaved.insert(caller.actor.clone());
        }
        let fog = ViewersFog {
            visible: &visible,
            explored: &memory.explored,
            landmarks: &memory.landmarks,
        };
        render(state, texts, &Viewer::new(caller, Some(fog)))
    }

    /// If the rules fail here, nobody gets a view: the fog of an earlier state could show too much.
    fn refresh(&mut self, state: &RoomState) -> Result<(), Refusal> {
        if self.current {
            return Ok(());
        }
        let before = self
            .disclosure
            .as_ref()
            .map(|(disclosure, _)| disclosure.rung())
            .unwrap_or_default();
        let sight = state.sight()?;
        (self.current, self.disclosure, self.losses) = (true, None, BTreeMap::new());
        let Some(sight) = sight else { return Ok(()) };
        let (disclosure, skipped) = Disclosure::within(self.budget, before, &sight);
        if disclosure.rung() != before {
            self.notes.extend(
                [Note::Climbed(disclosure.rung())]
                    .into_iter()
                    .chain(skipped.then_some(Note::CollapseSkipped)),
            );
        }
        if disclosure.rung() >= Rung::NoAdditive {
            let actors = sight.deltas.keys().cloned().chain([SmolStr::default()]);
            self.losses = actors
                .map(|actor| (actor.clone(), disclosure.loss(&sight, &actor)))
                .collect();
        }
        self.disclosure = Some((disclosure, sight.landmarks));
        Ok(())
    }

    /// The losses that a client is to know of: a player their own, and a GM everyone's, by actor.
    pub fn losses_for(&self, caller: &Caller) -> BTreeMap<SmolStr, Loss> {
        let own = self
            .losses
            .get(&caller.actor)
            .or(self.losses.get(""))
            .copied()
            .flatten();
        match caller.is_gm() {
            true => self
                .losses
                .iter()
                .filter_map(|(actor, loss)| Some((actor.clone(), (*loss)?)))
                .collect(),
            false => own
                .map(|loss| (caller.actor.clone(), loss))
                .into_iter()
                .collect(),
        }
    }

    /// Adds what players explored under a fog that this one replaces.
    pub fn inherit(&mut self, replaced: &Self) {
        for (actor, known) in &replaced.memories {
            let memory = self.memories.entry(actor.clone()).or_default();
            let missed = known.explored.without(&memory.explored);
            if !missed.is_empty() {
                memory.landmarks = memory
                    .landmarks
                    .union(&known.landmarks.intersection(&missed));
                memory.explored = memory.explored.union(&missed);
                self.unsaved.insert(actor.clone());
            }
        }
    }

    /// For when a write may not have landed.
    pub fn mark_all_unsaved(&mut self) {
        self.unsaved.extend(self.memories.keys().cloned());
    }

    pub fn is_unsaved(&self, actor: &str) -> bool {
        self.unsaved.contains(actor)
    }

    pub fn has_unsaved(&self) -> bool {
        !self.unsaved.is_empty()
    }

    /// The memories that have changed since the last call.
    pub fn take_unsaved(&mut self) -> Vec<Blob> {
        let blob = |actor: SmolStr| {
            let [explored, landmarks] = [
                &self.memories[&actor].explored,
                &self.memories[&actor].landmarks,
            ]
            .map(Mask::to_bytes);
            let bytes = [
                &(explored.len() as u32).to_le_bytes()[..],
                &explored,
                &landmarks,
            ]
            .concat();
            Blob {
                kind: EXPLORED.into(),
                key: actor.into(),
                bytes,
            }
        };
        std::mem::take(&mut self.unsaved)
            .into_iter()
            .map(blob)
            .collect()
    }
}

fn render(state: &RoomState, texts: &Texts, viewer: &Viewer) -> Result<Arc<RawValue>, Refusal> {
    Ok(texts.resolve_raw(state.view(viewer)?).into())
}
