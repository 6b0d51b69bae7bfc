//! Finding the earlier state that an imported checkout goes back to.

use roomlog_core::{At, Cartridge, Result, RoomState, Tree};

use crate::read::Journal;

/// States kept for each room. More would make an import's memory a multiple of the state's size.
const KEPT: usize = 6;

/// How far before a target a long replay leaves states behind, for checkouts that go further back
/// next.
const STOPS: [u64; 3] = [65_536, 4096, 256];

/// Keeps a ratio's fraction through a division of integers.
const RATIO_SCALE: u64 = 1024;

/// States from a room's past, so that a history full of undos is not replayed from the start for
/// each one.
#[derive(Debug, Default)]
pub(super) struct Rewind {
    /// Oldest first.
    kept: Vec<KeptState>,
}

#[derive(Debug)]
struct KeptState {
    at: At,
    state: RoomState,
}

impl Rewind {
    pub async fn state_at(
        &mut self,
        journal: &Journal,
        tree: &Tree,
        cartridge: &Cartridge,
        to: At,
    ) -> Result<RoomState> {
        self.kept.retain(|kept| tree.leads_to(kept.at, to));
        let mut state = match self.kept.last() {
            Some(nearest) => nearest.state.clone(),
            None => RoomState::new(cartridge),
        };

        for distance in STOPS {
            if to.seq - state.seq() >= 2 * distance {
                let stop = to.with_seq(to.seq - distance);
                journal
                    .replay_any_major(tree, &mut state, stop, &|_| {})
                    .await?;
                self.keep(tree.original(stop), &state);
            }
        }
        journal
            .replay_any_major(tree, &mut state, to, &|_| {})
            .await?;
        Ok(state)
    }

    /// When full, drops the state whose neighbours are closest for its age, which leaves old ones
    /// far apart.
    fn keep(&mut self, at: At, state: &RoomState) {
        let state = state.clone();
        self.kept.push(KeptState { at, state });
        if self.kept.len() <= KEPT {
            return;
        }

        let seq = |index: usize| self.kept[index].at.seq;
        let gap_for_age = |&index: &usize| {
            let gap = seq(index + 1) - seq(index - 1);
            let age = at.seq - seq(index);
            RATIO_SCALE * gap / age
        };
        let least_useful = (1..KEPT).min_by_key(gap_for_age).unwrap_or(0);
        self.kept.remove(least_useful);
    }
}
