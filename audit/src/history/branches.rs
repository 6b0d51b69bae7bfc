//! A room's branches, and who opened them.

use roomlog_core::{At, Result, Time};
use roomlog_event_store::{Detail, Store};
use serde::Serialize;

use super::spans::Lineage;

/// One branch of a room.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct BranchInfo {
    /// Its number, from 1.
    pub branch: u32,
    /// What was checked out to open it. Branch 1 has none.
    pub parent: Option<At>,
    /// Its last event.
    pub head: At,
    /// Whether the room is on it now.
    pub current: bool,
    /// Who checked out.
    pub actor: Option<String>,
    /// When.
    pub time: Option<Time>,
    /// Why, in their words.
    pub reason: Option<String>,
}

/// Every branch of a room, by number.
pub async fn branches(store: &Store, room: &str) -> Result<Vec<BranchInfo>> {
    let tree = store.journal().tree(&store.head(room).await?).await?;
    let bare = |branch: u32| BranchInfo {
        branch,
        parent: tree.branches()[branch as usize - 1].parent,
        head: tree.tip(branch),
        current: branch == tree.head().branch,
        actor: None,
        time: None,
        reason: None,
    };
    let mut branches = vec![bare(1)];
    let mut pages = store
        .journal()
        .pages(Lineage::of(&tree).checkouts(), Detail::Whole);
    while let Some(page) = pages.next().await? {
        for record in page.records() {
            let record = record?;
            branches.push(BranchInfo {
                actor: Some(record.actor.to_string()),
                time: Some(record.time),
                reason: record
                    .checkout()
                    .and_then(|checkout| checkout.reason)
                    .map(Into::into),
                ..bare(branches.len() as u32 + 1)
            });
        }
    }
    Ok(branches)
}
