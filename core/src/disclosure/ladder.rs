use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use smol_str::SmolStr;

use super::mask::{Cell, Chunk, Mask, Place, coarsen, place_of, refine};

/// What the budget counts for a chunk's entry in a layer, apart from its bits.
const ENTRY_BYTES: usize = 12;

/// Who sees what at full fidelity: each viewer sees (group ∪ additive) − subtractive.
///
/// Leave out whatever players must not know of, such as a hidden monster's torch. The size of these masks decides
/// when players are told that their sight is reduced, so it could betray it.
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

/// A [`Sight`] as it is kept at one rung.
#[derive(Clone, Debug, Default)]
pub struct Disclosure {
    rung: Rung,
    group: Layer,
    /// Additive and subtractive.
    deltas: BTreeMap<SmolStr, [Layer; 2]>,
    composed: BTreeMap<SmolStr, Layer>,
    /// The distant chunks of the group's set, and those of each viewer's *composed* set that differ from them.
    /// Coarsening the layers one by one would shrink a subtractive one, and so show more.
    coarse: BTreeMap<Place, u64>,
    coarse_own: BTreeMap<SmolStr, BTreeMap<Place, u64>>,
}

impl Sight {
    /// What an actor sees at full fidelity.
    pub fn visible(&self, actor: &str) -> Mask {
        self.deltas.get(actor).map_or_else(
            || self.group.clone(),
            |delta| {
                self.group
                    .union(&delta.additive)
                    .without(&delta.subtractive)
            },
        )
    }

    /// Whether the second rung would find nothing to discard, although there are deltas.
    fn has_only_subtractive_deltas(&self) -> bool {
        let mut deltas = self.deltas.values();
        deltas.clone().any(|delta| !delta.subtractive.is_empty())
            && !deltas.any(Delta::is_purely_additive)
    }
}

impl Delta {
    fn is_purely_additive(&self) -> bool {
        self.subtractive.is_empty() && !self.additive.is_empty()
    }
}

impl Disclosure {
    /// Always from the full sight, so that each delta is judged again at every change.
    pub fn at(rung: Rung, sight: &Sight) -> Self {
        let around = |(x, y): Place| {
            (x.saturating_sub(1)..=x + 1)
                .flat_map(move |x| (y.saturating_sub(1)..=y + 1).map(move |y| (x, y)))
        };
        let near: BTreeSet<_> = sight
            .focus
            .iter()
            .copied()
            .map(place_of)
            .flat_map(around)
            .collect();
        let is_fine = |place: &Place| rung < Rung::Coarse || near.contains(place);
        let mut shared = BTreeMap::new();
        let mut layer = |mask: &Mask| -> Layer {
            let mut keep = |chunk: &Chunk| match rung {
                Rung::Full => Arc::new(*chunk),
                _ => Arc::clone(shared.entry(*chunk).or_insert_with(|| Arc::new(*chunk))),
            };
            mask.0
                .iter()
                .filter(|(place, _)| is_fine(place))
                .map(|(place, chunk)| (*place, keep(chunk)))
                .collect()
        };
        let distant = |mask: &Mask| -> BTreeMap<_, _> {
            let blocks = mask
                .0
                .iter()
                .filter(|(place, _)| !is_fine(place))
                .map(|(place, chunk)| (*place, coarsen(chunk)));
            blocks.filter(|(_, blocks)| *blocks != 0).collect()
        };

        let mut kept = Self {
            rung,
            group: layer(&sight.group),
            coarse: distant(&sight.group),
            ..Self::default()
        };
        for (actor, delta) in sight
            .deltas
            .iter()
            .filter(|(_, delta)| rung < Rung::NoAdditive || !delta.subtractive.is_empty())
        {
            kept.deltas.insert(
                actor.clone(),
                [layer(&delta.additive), layer(&delta.subtractive)],
            );
            if rung == Rung::Full {
                kept.composed
                    .insert(actor.clone(), layer(&sight.visible(actor)));
            } else if rung == Rung::Coarse {
                let own = distant(&sight.visible(actor));
                let places = own
                    .keys()
                    .chain(kept.coarse.keys())
                    .filter(|place| own.get(place) != kept.coarse.get(place));
                kept.coarse_own.insert(
                    actor.clone(),
                    places
                        .map(|place| (*place, own.get(place).copied().unwrap_or(0)))
                        .collect(),
                );
            }
        }
        kept
    }

    /// The lowest rung that fits in `budget`, or else the top one, and whether the second rung was skipped on the way.
    ///
    /// A room at `current` comes down only to a rung that leaves a quarter of the budget free, so that it does not flicker.
    pub fn within(budget: usize, current: Rung, sight: &Sight) -> (Self, bool) {
        let mut skipped = false;
        for rung in [Rung::Full, Rung::Lossless, Rung::NoAdditive] {
            if rung == Rung::NoAdditive
                && !sight.deltas.values().any(Delta::is_purely_additive)
                && current != rung
            {
                skipped = sight.has_only_subtractive_deltas();
                continue;
            }
            let kept = Self::at(rung, sight);
            if kept.bytes()
                <= if rung < current {
                    budget - budget / 4
                } else {
                    budget
                }
            {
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
        let mask =
            |layer: &Layer| Mask::of_chunks(layer.iter().map(|(place, chunk)| (*place, **chunk)));
        let fine = match (self.composed.get(actor), self.deltas.get(actor)) {
            (Some(composed), _) => mask(composed),
            (None, Some([additive, subtractive])) => mask(&self.group)
                .union(&mask(additive))
                .without(&mask(subtractive)),
            (None, None) => mask(&self.group),
        };
        let coarse: BTreeMap<_, _> = self
            .coarse
            .iter()
            .chain(self.coarse_own.get(actor).into_iter().flatten())
            .collect();
        fine.union(&Mask::of_chunks(
            coarse
                .into_iter()
                .map(|(place, blocks)| (*place, refine(*blocks))),
        ))
    }

    /// How an actor sees less than `sight` would let them, if they do.
    pub fn loss(&self, sight: &Sight, actor: &str) -> Option<Loss> {
        let discarded = self.rung >= Rung::NoAdditive
            && sight
                .deltas
                .get(actor)
                .is_some_and(Delta::is_purely_additive);
        let before_coarsening = if discarded {
            sight.group.clone()
        } else {
            sight.visible(actor)
        };
        match (
            discarded && before_coarsening != sight.visible(actor),
            self.rung == Rung::Coarse && self.visible(actor) != before_coarsening,
        ) {
            (true, true) => Some(Loss::Both),
            (true, false) => Some(Loss::SpecialSenses),
            (false, true) => Some(Loss::Distance),
            (false, false) => None,
        }
    }

    /// What it counts against the budget.
    pub fn bytes(&self) -> usize {
        let layers = [&self.group]
            .into_iter()
            .chain(self.deltas.values().flatten())
            .chain(self.composed.values());
        let chunks: Vec<_> = layers.flat_map(Layer::values).map(Arc::as_ptr).collect();
        let coarse = self.coarse.len() + self.coarse_own.values().map(BTreeMap::len).sum::<usize>();
        (chunks.len() + coarse) * ENTRY_BYTES
            + chunks.iter().collect::<BTreeSet<_>>().len() * size_of::<Chunk>()
    }
}
