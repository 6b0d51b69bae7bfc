//! A room's state at any position, by replay.

use roomlog_core::{At, Cartridges, Change, Result, RoomState, Tree};
use roomlog_event_store::Store;
use serde_json::value::RawValue;

/// The state at `at`, which must not be inside a commit.
pub async fn state(
    store: &Store,
    cartridges: &Cartridges,
    room: &str,
    at: At,
) -> Result<Box<RawValue>> {
    let tree = store.journal().tree(&store.head(room).await?).await?;
    store.journal().point(&tree, at).await?;
    advance(
        store,
        &tree,
        &mut RoomState::new(cartridges.of(tree.room())?),
        at,
    )
    .await
}

/// The changes that turn the state at `from` into that at `to`. The two may be on any branches.
pub async fn diff(
    store: &Store,
    cartridges: &Cartridges,
    room: &str,
    from: At,
    to: At,
) -> Result<Vec<Change>> {
    let tree = store.journal().tree(&store.head(room).await?).await?;
    store.journal().point(&tree, from).await?;
    store.journal().point(&tree, to).await?;
    // What the two lineages share is folded once.
    let mut shared = RoomState::new(cartridges.of(tree.room())?);
    store
        .journal()
        .replay(&tree, &mut shared, fork(&tree, from, to), &|_| {})
        .await?;
    let old = advance(store, &tree, &mut shared.clone(), from).await?;
    let new = advance(store, &tree, &mut shared, to).await?;
    Ok(roomlog_core::diff(&old, &new, true))
}

/// The last event on both lineages.
fn fork(tree: &Tree, one: At, other: At) -> At {
    let others: Vec<_> = tree.ancestry(other).collect();
    let shared = tree.ancestry(one).find_map(|at| {
        let index = others
            .binary_search_by(|other| at.branch.cmp(&other.branch))
            .ok()?;
        Some(at.min(others[index]))
    });
    shared.unwrap_or(At::START)
}

async fn advance(
    store: &Store,
    tree: &Tree,
    state: &mut RoomState,
    to: At,
) -> Result<Box<RawValue>> {
    store.journal().replay(tree, state, to, &|_| {}).await?;
    let json = state
        .to_json()
        .map_err(|cause| tree.room().unreadable(to, cause))?;
    store.texts().resolve(tree.room().key, json).await
}
