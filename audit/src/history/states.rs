//! A room's state at any position, by replay.

use roomlog_core::{At, Cartridges, Change, Result, Room, RoomState, Tree};
use roomlog_event_store::Store;
use serde_json::value::RawValue;

/// Where a replay may end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stops {
    /// Only where a room has been.
    BetweenCommits,
    /// Also inside a commit, at a state that nobody ever saw.
    AtAnyEvent,
}

impl Stops {
    async fn check(self, store: &Store, tree: &Tree, at: At) -> Result<()> {
        match self {
            Self::BetweenCommits => store.journal().point(tree, at).await.map(drop),
            Self::AtAnyEvent => tree.check(at),
        }
    }
}

/// The state at `at`.
pub async fn state(
    store: &Store,
    cartridges: &Cartridges,
    room: &str,
    at: At,
    stops: Stops,
) -> Result<Box<RawValue>> {
    let state = replay(store, cartridges, room, at, stops).await?;
    let head = store.head(room).await?;
    to_json(store, &head.room, &state, at).await
}

/// The same, as the rules hold it.
pub async fn replay(
    store: &Store,
    cartridges: &Cartridges,
    room: &str,
    at: At,
    stops: Stops,
) -> Result<RoomState> {
    let journal = store.journal();
    let tree = journal.tree(&store.head(room).await?).await?;
    stops.check(store, &tree, at).await?;

    let mut state = RoomState::new(cartridges.of(tree.room())?);
    journal.replay(&tree, &mut state, at, &|_| {}).await?;
    Ok(state)
}

/// The changes that turn the state at `from` into that at `to`. The two may be on any branches.
pub async fn diff(
    store: &Store,
    cartridges: &Cartridges,
    room: &str,
    from: At,
    to: At,
    stops: Stops,
) -> Result<Vec<Change>> {
    let tree = store.journal().tree(&store.head(room).await?).await?;
    stops.check(store, &tree, from).await?;
    stops.check(store, &tree, to).await?;

    // What the two lineages share is folded once.
    let mut shared = RoomState::new(cartridges.of(tree.room())?);
    let fork = common_ancestor(&tree, from, to);
    store
        .journal()
        .replay(&tree, &mut shared, fork, &|_| {})
        .await?;

    let old = replay_to_json(store, &tree, &mut shared.clone(), from).await?;
    let new = replay_to_json(store, &tree, &mut shared, to).await?;
    let for_people = true;
    Ok(roomlog_core::diff(&old, &new, for_people))
}

/// The last event on both lineages.
fn common_ancestor(tree: &Tree, one: At, other: At) -> At {
    // An ancestry runs from the highest branch down, so the comparison is reversed.
    let others: Vec<_> = tree.ancestry(other).collect();
    for at in tree.ancestry(one) {
        if let Ok(index) = others.binary_search_by(|other| at.branch.cmp(&other.branch)) {
            return at.min(others[index]);
        }
    }
    At::START
}

pub(super) async fn replay_to_json(
    store: &Store,
    tree: &Tree,
    state: &mut RoomState,
    to: At,
) -> Result<Box<RawValue>> {
    store.journal().replay(tree, state, to, &|_| {}).await?;
    to_json(store, tree.room(), state, to).await
}

async fn to_json(store: &Store, room: &Room, state: &RoomState, at: At) -> Result<Box<RawValue>> {
    let json = state
        .to_json()
        .map_err(|cause| room.unreadable(at, cause))?;
    store.texts().resolve(room.key, json).await
}
