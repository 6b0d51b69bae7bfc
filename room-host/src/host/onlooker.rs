//! Asking a room's rules without taking the room, as any host may for its documents.

use roomlog_core::{
    Admission, Caller, Code, DocumentAccess, Head, Refusal, Result, RoomState, Time,
};
use roomlog_event_store::{Detail, Store};

use super::shared::Shared;
use crate::access::{AccessControl, Requester};

/// A room as it is stored, whichever host has it.
pub struct Onlooker {
    head: Head,
    state: RoomState,
    access: AccessControl,
}

impl Onlooker {
    /// With an earlier look at the same room, it folds only what is new.
    pub(super) async fn look(shared: &Shared, room: &str, earlier: Option<Self>) -> Result<Self> {
        let store = shared.store();
        let head = store.head(room).await?;
        let earlier = earlier.filter(|earlier| !earlier.state.cartridge().is_replaced());
        let state = match earlier {
            Some(earlier) if earlier.head.hash == head.hash => earlier.state,
            Some(earlier) if earlier.leads_to(&head) => {
                fold_on(store, earlier.state, &head).await?
            }
            _ => shared.executor.hydrate_without_taking(&head).await?,
        };
        let access = AccessControl::load(store, head.room.key).await?;
        Ok(Self {
            head,
            state,
            access,
        })
    }

    /// A host that finds the database restored takes the room under another epoch.
    fn leads_to(&self, head: &Head) -> bool {
        let is_same_line = self.head.epoch == head.epoch && self.head.at.branch == head.at.branch;
        is_same_line && self.head.position < head.position
    }

    /// Whether the state is in the terms of earlier rules, which are then not to be asked.
    pub(super) fn is_outdated(&self) -> bool {
        self.state.is_outdated()
    }

    /// Refuses someone who may not be in the room.
    pub fn admit(
        &self,
        caller: &Caller,
        is_visitor: bool,
        now: Time,
    ) -> Result<Admission, Refusal> {
        let requester = Requester { caller, is_visitor };
        self.access.admit(&self.state, requester, now)
    }

    /// What the rules say. Someone who only watches the room may at most read.
    pub fn document(&self, name: &str, caller: &Caller, admission: Admission) -> DocumentAccess {
        let most = match admission {
            Admission::No => DocumentAccess::No,
            Admission::Watch => DocumentAccess::Read,
            Admission::Play => DocumentAccess::Write,
        };
        self.state.document(name, caller).min(most)
    }
}

impl std::fmt::Debug for Onlooker {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Onlooker of {}", self.head.room)
    }
}

async fn fold_on(store: &Store, mut state: RoomState, head: &Head) -> Result<RoomState> {
    let journal = store.journal();
    let tree = journal.tree(head).await?;
    let mut pages = journal.pages(tree.lineage(head.at, state.seq()), Detail::Whole);
    while let Some(page) = pages.next().await? {
        let records = page.records().collect::<Result<Vec<_>>>()?;
        // The rules' own words may quote what is hidden.
        state.fold_records(&records).map_err(|_| {
            Refusal::new(
                Code::RoomUnreadable,
                "this host cannot read the room's history",
            )
        })?;
    }
    Ok(state)
}
