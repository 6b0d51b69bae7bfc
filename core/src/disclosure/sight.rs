//! What the rules say of who sees which cells.

use std::collections::{BTreeMap, BTreeSet};

use smol_str::SmolStr;

use super::mask::{Cell, Mask, Place, place_of};

/// Who sees what at full fidelity: each viewer sees (group ∪ additive) − subtractive.
///
/// Leave out whatever players must not know of, such as a hidden monster's torch. The size of these
/// masks decides when players are told that their sight is reduced, so it could betray it.
#[derive(Clone, Debug, Default)]
pub struct Sight {
    /// What the party sees together.
    pub group: Mask,
    /// How single actors differ from that.
    pub deltas: BTreeMap<SmolStr, Delta>,
    /// Where the party is. Chunks that are not next to any of these are distant.
    pub focus: Vec<Cell>,
    /// Cells with something that a viewer goes on remembering as they last saw it, such as walls.
    pub landmarks: Mask,
}

/// How one viewer's sight differs from the group's.
#[derive(Clone, Debug, Default)]
pub struct Delta {
    /// What they see as well, as with darkvision.
    pub additive: Mask,
    /// What they do not see, as when blinded.
    pub subtractive: Mask,
}

impl Sight {
    /// What an actor sees at full fidelity.
    pub fn visible(&self, actor: &str) -> Mask {
        match self.deltas.get(actor) {
            Some(delta) => self
                .group
                .union(&delta.additive)
                .without(&delta.subtractive),
            None => self.group.clone(),
        }
    }

    /// The chunks that are not distant.
    pub(super) fn near_places(&self) -> BTreeSet<Place> {
        let mut near = BTreeSet::new();
        for cell in &self.focus {
            let (focus_x, focus_y) = place_of(*cell);
            for x in focus_x.saturating_sub(1)..=focus_x + 1 {
                for y in focus_y.saturating_sub(1)..=focus_y + 1 {
                    near.insert((x, y));
                }
            }
        }
        near
    }
}

impl Delta {
    pub(super) fn subtracts(&self) -> bool {
        !self.subtractive.is_empty()
    }

    pub(super) fn is_purely_additive(&self) -> bool {
        !self.subtracts() && !self.additive.is_empty()
    }
}
