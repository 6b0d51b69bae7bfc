//! A room's branches, and who opened them.

use roomlog_core::{At, Result, Time, Tree};
use roomlog_event_store::{Detail, Store};
use schemars::JsonSchema;
use serde::Serialize;

use super::lineage::Lineage;

/// One branch of a room.
#[derive(Clone, Debug, Serialize, JsonSchema)]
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

impl BranchInfo {
    /// What the tree alone says of a branch.
    fn from_tree(tree: &Tree, branch: u32) -> Self {
        Self {
            branch,
            parent: tree.branches()[branch as usize - 1].parent,
            head: tree.tip(branch),
            current: branch == tree.head().branch,
            actor: None,
            time: None,
            reason: None,
        }
    }
}

/// Every branch of a room, by number.
pub async fn branches(store: &Store, room: &str) -> Result<Vec<BranchInfo>> {
    let tree = store.journal().tree(&store.head(room).await?).await?;
    let checkouts = Lineage::of(&tree).checkouts();

    let mut branches = vec![BranchInfo::from_tree(&tree, 1)];
    let mut pages = store.journal().pages(checkouts, Detail::Whole);
    while let Some(page) = pages.next().await? {
        for record in page.records() {
            let record = record?;
            let number = branches.len() as u32 + 1;
            let reason = record.checkout().and_then(|checkout| checkout.reason);
            branches.push(BranchInfo {
                actor: Some(record.actor.to_string()),
                time: Some(record.time),
                reason: reason.map(Into::into),
                ..BranchInfo::from_tree(&tree, number)
            });
        }
    }
    Ok(branches)
}
