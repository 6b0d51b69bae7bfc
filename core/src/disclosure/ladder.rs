//! Keeping a room's sight within its memory budget. Each rung of the ladder takes less memory than
//! the one below, and the top two show less.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use smol_str::SmolStr;

use super::mask::{Chunk, CoarseChunk, Mask, Place, coarsen, refine};
use super::sight::{Delta, Sight};

/// What the budget counts for a chunk's entry in a layer, apart from its bits.
const ENTRY_BYTES: usize = 12;

/// A step of the ladder. Each also does what those below it do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rung {
    /// Every layer, and each viewer's composed set.
    #[default]
    Full,
    /// Identical chunks are shared, and composed sets are made when needed. Nobody sees less.
    Lossless,
    /// Purely additive deltas are discarded. One that also subtracts is kept whole.
    NoAdditive,
    /// Distant chunks keep one bit for four cells.
    Coarse,
}

impl Rung {
    /// The ladder, from the bottom.
    pub const ALL: [Self; 4] = [Self::Full, Self::Lossless, Self::NoAdditive, Self::Coarse];
}

/// How a viewer's sight has been reduced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// They have lost what only they could see.
    SpecialSenses,
    /// The edges of what is far away are darker.
    Distance,
    /// Both.
    Both,
}

type Layer = BTreeMap<Place, Arc<Chunk>>;

type CoarseLayer = BTreeMap<Place, CoarseChunk>;

#[derive(Clone, Debug)]
struct DeltaLayers {
    additive: Layer,
    subtractive: Layer,
}

/// A [`Sight`] as it is kept at one rung.
#[derive(Clone, Debug, Default)]
pub struct Disclosure {
    rung: Rung,
    group: Layer,
    deltas: BTreeMap<SmolStr, DeltaLayers>,
    composed: BTreeMap<SmolStr, Layer>,
    /// The distant chunks of the group's set.
    coarse: CoarseLayer,
    /// Those of each viewer's *composed* set that differ from the group's. Coarsening the layers
    /// one by one would shrink a subtractive one, and so show more.
    coarse_own: BTreeMap<SmolStr, CoarseLayer>,
}

impl Disclosure {
    /// Reduces a sight to this rung. It starts from the full sight every time, so that each delta
    /// is judged again at every change.
    pub fn at(rung: Rung, sight: &Sight) -> Self {
        let mut layers = LayerBuilder::new(rung, sight);
        let mut kept = Self {
            rung,
            group: layers.fine(&sight.group),
            coarse: layers.coarse(&sight.group),
            ..Self::default()
        };

        for (actor, delta) in &sight.deltas {
            if rung >= Rung::NoAdditive && !delta.subtracts() {
                continue;
            }
            let delta = DeltaLayers {
                additive: layers.fine(&delta.additive),
                subtractive: layers.fine(&delta.subtractive),
            };
            kept.deltas.insert(actor.clone(), delta);

            if rung == Rung::Full {
                let composed = layers.fine(&sight.visible(actor));
                kept.composed.insert(actor.clone(), composed);
            } else if rung == Rung::Coarse {
                let own = layers.coarse(&sight.visible(actor));
                let differing = differences(&own, &kept.coarse);
                kept.coarse_own.insert(actor.clone(), differing);
            }
        }
        kept
    }

    /// The lowest rung that fits in `budget`, or else the top one, and whether
    /// [`Rung::NoAdditive`] was skipped on the way.
    ///
    /// A room at `current` comes down only to a rung that leaves a quarter of the budget free, so
    /// that it does not flicker.
    pub fn within(budget: usize, current: Rung, sight: &Sight) -> (Self, bool) {
        let can_discard = sight.deltas.values().any(Delta::is_purely_additive);
        let mut skipped = false;
        for rung in [Rung::Full, Rung::Lossless, Rung::NoAdditive] {
            if rung == Rung::NoAdditive && rung != current && !can_discard {
                // It counts as skipped only if there are deltas, which it could not discard.
                skipped = sight.deltas.values().any(Delta::subtracts);
                continue;
            }

            let allowed = if rung < current {
                budget - budget / 4
            } else {
                budget
            };
            let kept = Self::at(rung, sight);
            if kept.bytes() <= allowed {
                return (kept, false);
            }
        }
        (Self::at(Rung::Coarse, sight), skipped)
    }

    /// Its rung.
    pub fn rung(&self) -> Rung {
        self.rung
    }

    /// What an actor sees.
    pub fn visible(&self, actor: &str) -> Mask {
        self.visible_fine(actor).union(&self.visible_coarse(actor))
    }

    fn visible_fine(&self, actor: &str) -> Mask {
        if let Some(composed) = self.composed.get(actor) {
            return mask_of(composed);
        }
        let group = mask_of(&self.group);
        match self.deltas.get(actor) {
            Some(delta) => group
                .union(&mask_of(&delta.additive))
                .without(&mask_of(&delta.subtractive)),
            None => group,
        }
    }

    fn visible_coarse(&self, actor: &str) -> Mask {
        let mut coarse = self.coarse.clone();
        if let Some(own) = self.coarse_own.get(actor) {
            coarse.extend(own);
        }
        let chunks = coarse
            .into_iter()
            .map(|(place, blocks)| (place, refine(blocks)));
        Mask::of_chunks(chunks)
    }

    /// How an actor sees less than `sight` would let them, if they do.
    pub fn loss(&self, sight: &Sight, actor: &str) -> Option<Loss> {
        let delta = sight.deltas.get(actor);
        let is_discarded =
            self.rung >= Rung::NoAdditive && delta.is_some_and(Delta::is_purely_additive);
        let in_full = sight.visible(actor);
        let before_coarsening = if is_discarded { &sight.group } else { &in_full };

        let lost_senses = is_discarded && *before_coarsening != in_full;
        let lost_distance = self.rung == Rung::Coarse && self.visible(actor) != *before_coarsening;
        match (lost_senses, lost_distance) {
            (true, true) => Some(Loss::Both),
            (true, false) => Some(Loss::SpecialSenses),
            (false, true) => Some(Loss::Distance),
            (false, false) => None,
        }
    }

    /// What it counts against the budget.
    pub fn bytes(&self) -> usize {
        let mut layers = vec![&self.group];
        for delta in self.deltas.values() {
            layers.push(&delta.additive);
            layers.push(&delta.subtractive);
        }
        layers.extend(self.composed.values());

        let fine_entries: usize = layers.iter().map(|layer| layer.len()).sum();
        let own_entries: usize = self.coarse_own.values().map(CoarseLayer::len).sum();
        let entries = fine_entries + self.coarse.len() + own_entries;

        let distinct_chunks: BTreeSet<_> = layers
            .into_iter()
            .flat_map(Layer::values)
            .map(Arc::as_ptr)
            .collect();
        entries * ENTRY_BYTES + distinct_chunks.len() * size_of::<Chunk>()
    }
}

/// Turns masks into the layers of one rung.
struct LayerBuilder {
    rung: Rung,
    near: BTreeSet<Place>,
    shared: BTreeMap<Chunk, Arc<Chunk>>,
}

impl LayerBuilder {
    fn new(rung: Rung, sight: &Sight) -> Self {
        Self {
            rung,
            near: sight.near_places(),
            shared: BTreeMap::new(),
        }
    }

    /// The chunks that keep a bit for each cell.
    fn fine(&mut self, mask: &Mask) -> Layer {
        let mut layer = Layer::new();
        for (place, chunk) in &mask.0 {
            if self.is_fine(place) {
                layer.insert(*place, self.keep(chunk));
            }
        }
        layer
    }

    /// The chunks that keep a bit for each block of four cells.
    fn coarse(&self, mask: &Mask) -> CoarseLayer {
        mask.0
            .iter()
            .filter(|(place, _)| !self.is_fine(place))
            .map(|(place, chunk)| (*place, coarsen(chunk)))
            .filter(|(_, blocks)| *blocks != 0)
            .collect()
    }

    fn is_fine(&self, place: &Place) -> bool {
        self.rung < Rung::Coarse || self.near.contains(place)
    }

    fn keep(&mut self, chunk: &Chunk) -> Arc<Chunk> {
        if self.rung == Rung::Full {
            return Arc::new(*chunk);
        }
        let shared = self
            .shared
            .entry(*chunk)
            .or_insert_with(|| Arc::new(*chunk));
        Arc::clone(shared)
    }
}

fn mask_of(layer: &Layer) -> Mask {
    Mask::of_chunks(layer.iter().map(|(place, chunk)| (*place, **chunk)))
}

/// What to lay over `group` to get `own`.
fn differences(own: &CoarseLayer, group: &CoarseLayer) -> CoarseLayer {
    let mut differing = CoarseLayer::new();
    for place in own.keys().chain(group.keys()) {
        let blocks = own.get(place);
        if blocks != group.get(place) {
            differing.insert(*place, blocks.copied().unwrap_or(0));
        }
    }
    differing
}
