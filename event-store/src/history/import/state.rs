//! The state that an imported room's events are folded into.

use roomlog_core::{At, Cartridge, Head, Point, Record, Result, RoomState, Tree};

use super::rewind::Rewind;
use super::sender::Sender;
use crate::read::Journal;
use crate::store::Store;

/// An imported room's state, which is replayed from its journal when a line first needs it.
pub(super) struct LazyState {
    cartridge: Cartridge,
    /// None until it is needed, and while it is set aside.
    loaded: Option<Loaded>,
    rewind: Rewind,
    was_set_aside: bool,
}

struct Loaded {
    state: RoomState,
    tree: Tree,
}

impl LazyState {
    pub fn new(cartridge: Cartridge) -> Self {
        Self {
            cartridge,
            loaded: None,
            rewind: Rewind::default(),
            was_set_aside: false,
        }
    }

    /// The state after `open`, the records of the open commit that follows `head`.
    pub async fn load(
        &mut self,
        store: &Store,
        sender: &mut Sender<'_>,
        head: &Head,
        open: &[Record],
    ) -> Result<&mut RoomState> {
        let loaded = match self.loaded {
            Some(ref mut loaded) => loaded,
            None => {
                sender.store_up_to(head).await?;
                let replayed = self.replay(store.journal(), head, open).await?;
                self.loaded.insert(replayed)
            }
        };
        Ok(&mut loaded.state)
    }

    async fn replay(&self, journal: &Journal, head: &Head, open: &[Record]) -> Result<Loaded> {
        let tree = journal.tree(head).await?;
        let start = match open.first().and_then(Record::checkout) {
            Some(checkout) => checkout.to,
            None => head.at,
        };

        let mut state = RoomState::new(&self.cartridge);
        journal
            .replay_any_major(&tree, &mut state, start, &|_| {})
            .await?;
        state.fold_records(open)?;
        Ok(Loaded { state, tree })
    }

    /// Replaces the state by the one at `to`, and returns that point with it.
    pub async fn check_out(
        &mut self,
        store: &Store,
        sender: &mut Sender<'_>,
        head: &Head,
        to: At,
    ) -> Result<(Point, &mut RoomState)> {
        sender.store_up_to(head).await?;
        let journal = store.journal();
        let tree = match self.loaded.take() {
            Some(loaded) => loaded.tree,
            None => journal.tree(head).await?,
        };

        let target = journal.point(&tree, to).await?;
        let state = self
            .rewind
            .state_at(journal, &tree, &self.cartridge, to)
            .await?;
        let loaded = self.loaded.insert(Loaded { state, tree });
        Ok((target, &mut loaded.state))
    }

    /// The state has a closed commit's records already, but the tree has not.
    pub fn note_closed(&mut self, records: &[Record]) {
        if let Some(loaded) = &mut self.loaded {
            loaded.tree.extend(records);
        }
    }

    /// Frees the state of a room that seems finished. Only once, so that no room is replayed over
    /// and over.
    pub fn set_aside(&mut self) {
        if self.loaded.is_none() || self.was_set_aside {
            return;
        }
        self.loaded = None;
        self.rewind = Rewind::default();
        self.was_set_aside = true;
    }
}
