use crate::Journal;
use roomlog_core::{At, Cartridge, Result, RoomState, Tree};

/// States kept for each room. More would make an import's memory a multiple of the state's size.
const KEPT: usize = 6;

/// How far before a target a long replay leaves states behind, for checkouts that go further back next.
const STOPS: [u64; 3] = [65_536, 4096, 256];

/// States from a room's past, so that a history full of undos is not replayed from the start for each one.
#[derive(Debug, Default)]
pub(super) struct Rewind(Vec<(At, RoomState)>);

impl Rewind {
    pub async fn state_at(
        &mut self,
        journal: &Journal,
        tree: &Tree,
        cartridge: &Cartridge,
        to: At,
    ) -> Result<RoomState> {
        self.0.retain(|(at, _)| tree.leads_to(*at, to));
        let mut state = self
            .0
            .last()
            .map_or_else(|| RoomState::new(cartridge), |(_, state)| state.clone());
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

    /// When full, drops the state whose neighbours are closest for its age, which leaves old ones far apart.
    fn keep(&mut self, at: At, state: &RoomState) {
        self.0.push((at, state.clone()));
        if self.0.len() > KEPT {
            let seq = |index: usize| self.0[index].0.seq;
            let gap_for_age =
                |index: &usize| 1024 * (seq(index + 1) - seq(index - 1)) / (at.seq - seq(*index));
            let least_useful = (1..KEPT).min_by_key(gap_for_age).unwrap_or(0);
            self.0.remove(least_useful);
        }
    }
}
