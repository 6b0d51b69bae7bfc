//! At every rung, each viewer sees a subset of what they would at full fidelity.

use std::collections::BTreeSet;

use rand::rngs::ChaCha12Rng;
use rand::{RngExt, SeedableRng};
use roomlog_core::disclosure::{Cell, Delta, Disclosure, Mask, Rung, Sight};

/// The last never has a delta.
const ACTORS: [&str; 4] = ["ann", "bob", "cy", "stranger"];

/// Somewhere near the origin, the middle or the far edge of the largest map.
fn cell(random: &mut ChaCha12Rng) -> Cell {
    let start = [0, 1000, u16::MAX - 23][random.random_range(0..3)];
    (
        start + random.random_range(0..24),
        start + random.random_range(0..24),
    )
}

fn mask(random: &mut ChaCha12Rng, rectangles: usize) -> Mask {
    let mut cells = Mask::default();
    for _ in 0..rectangles {
        let ((left, top), width, height) = (
            cell(random),
            random.random_range(0..12),
            random.random_range(0..12),
        );
        for x in left..=left.saturating_add(width) {
            (top..=top.saturating_add(height)).for_each(|y| cells.insert((x, y)));
        }
    }
    cells
}

fn delta(random: &mut ChaCha12Rng) -> Delta {
    let [additive, subtractive] = [(); 2].map(|()| 3 * random.random_range(0..2));
    Delta {
        additive: mask(random, additive),
        subtractive: mask(random, subtractive),
    }
}

/// One room's sights in turn. Each changes one viewer's delta.
fn sights(seed: u64) -> Vec<Sight> {
    let random = &mut ChaCha12Rng::seed_from_u64(seed);
    let deltas = ACTORS[..3]
        .iter()
        .map(|actor| ((*actor).into(), delta(random)))
        .collect();
    let mut sight = Sight {
        group: mask(random, 6),
        deltas,
        focus: vec![cell(random)],
        ..Sight::default()
    };
    let change = |actor: &&str| {
        sight.deltas.insert((*actor).into(), delta(random));
        sight.clone()
    };
    ACTORS[..3].iter().map(change).collect()
}

/// Worked out cell by cell, with none of the code under test.
fn allowed(sight: &Sight, actor: &str) -> BTreeSet<Cell> {
    let Delta {
        additive,
        subtractive,
    } = sight.deltas.get(actor).cloned().unwrap_or_default();
    let hidden: BTreeSet<_> = subtractive.cells().collect();
    sight
        .group
        .cells()
        .chain(additive.cells())
        .filter(|cell| !hidden.contains(cell))
        .collect()
}

/// The first seed for which a way of degrading shows someone a cell too many.
fn first_leak(shown: impl Fn(&Sight, &str) -> Mask) -> Option<u64> {
    let leaks = |sight: &Sight| {
        ACTORS.iter().any(|actor| {
            !shown(sight, actor)
                .cells()
                .collect::<BTreeSet<_>>()
                .is_subset(&allowed(sight, actor))
        })
    };
    (0..30).find(|seed| sights(*seed).iter().any(leaks))
}

#[test]
fn no_rung_shows_a_cell_too_many() {
    for rung in Rung::ALL {
        assert_eq!(
            first_leak(|sight, actor| Disclosure::at(rung, sight).visible(actor)),
            None,
            "{rung:?}"
        );
    }
}

#[test]
fn the_check_catches_each_tempting_mistake() {
    let block = |(x, y): Cell| {
        [
            (x & !1, y & !1),
            (x | 1, y & !1),
            (x & !1, y | 1),
            (x | 1, y | 1),
        ]
    };
    let or_coarsening =
        |sight: &Sight, actor: &str| sight.visible(actor).cells().flat_map(block).collect();
    let and = |mask: &Mask| -> Mask {
        mask.cells()
            .filter(|cell| block(*cell).iter().all(|it| mask.contains(*it)))
            .collect()
    };
    let and_on_each_layer = |sight: &Sight, actor: &str| {
        let Delta {
            additive,
            subtractive,
        } = sight.deltas.get(actor).cloned().unwrap_or_default();
        and(&sight.group)
            .union(&and(&additive))
            .without(&and(&subtractive))
    };
    let merged_into_group = |sight: &Sight, actor: &str| {
        let group = sight
            .deltas
            .values()
            .fold(sight.group.clone(), |group, delta| {
                group.union(&delta.additive)
            });
        Sight {
            group,
            ..sight.clone()
        }
        .visible(actor)
    };
    assert!(first_leak(or_coarsening).is_some());
    assert!(first_leak(and_on_each_layer).is_some());
    assert!(first_leak(merged_into_group).is_some());
}

#[test]
fn a_viewer_has_a_loss_exactly_when_they_see_less() {
    for sight in (0..15).flat_map(sights) {
        for (rung, actor) in Rung::ALL
            .into_iter()
            .flat_map(|rung| ACTORS.map(|actor| (rung, actor)))
        {
            let kept = Disclosure::at(rung, &sight);
            let whole =
                kept.visible(actor).cells().collect::<BTreeSet<_>>() == allowed(&sight, actor);
            assert_eq!(
                kept.loss(&sight, actor).is_none(),
                whole,
                "{rung:?}, {actor}"
            );
            assert!(whole || rung > Rung::Lossless);
        }
    }
}

#[test]
fn budgets_force_each_rung_and_a_delta_that_changes_after_a_collapse_is_judged_again() {
    let mut reached = BTreeSet::new();
    for (seed, budget) in (0..30).zip([0, 600, 900, 1200, 1500, 1 << 20].into_iter().cycle()) {
        let mut rung = Rung::Full;
        for sight in sights(seed) {
            let (kept, _) = Disclosure::within(budget, rung, &sight);
            rung = kept.rung();
            reached.insert(rung);
            assert!(kept.bytes() <= budget || rung == Rung::Coarse);
            for actor in ACTORS {
                assert!(
                    kept.visible(actor)
                        .cells()
                        .collect::<BTreeSet<_>>()
                        .is_subset(&allowed(&sight, actor))
                );
            }
        }
    }
    assert_eq!(reached, Rung::ALL.into());
}

#[test]
fn a_room_comes_down_only_with_room_to_spare() {
    let sight = &sights(1)[0];
    let full = Disclosure::at(Rung::Full, sight).bytes();
    let rung = |budget, current| Disclosure::within(budget, current, sight).0.rung();
    assert_eq!(
        [rung(full, Rung::Full), rung(full - 1, Rung::Full)],
        [Rung::Full, Rung::Lossless]
    );
    assert_eq!(
        [rung(full, Rung::Lossless), rung(2 * full, Rung::Coarse)],
        [Rung::Lossless, Rung::Full]
    );
}
