//! One round's work on one document: merging, storing, and only then passing on.

use std::collections::BTreeSet;
use std::time::Duration;

use axum::body::Bytes;
use roomlog_core::{Code, DocumentAccess};
use roomlog_room_host::Rejection;

use super::closing::Closing;
use super::member::{MemberId, Members, SyncState};
use super::open_document::OpenDocument;
use super::replica::{Merged, Replica};
use super::wire;

/// How often a write is tried while other hosts are quicker.
const TRIES: u32 = 30;

/// The pause between two tries is random, up to this, so that two hosts do not collide again.
const LONGEST_PAUSE_MS: u64 = 30;

#[derive(Clone)]
pub(super) struct Edit {
    pub member: MemberId,
    pub update: Bytes,
    /// Whether it answers the host's request for all that the host lacks.
    pub is_answer: bool,
}

pub(super) struct Editing<'a> {
    pub name: &'a str,
    pub document: &'a mut OpenDocument,
    pub members: &'a mut Members,
}

type Outcome = Result<Merged, Closing>;

impl Editing<'_> {
    /// Passes on what other hosts have stored.
    pub async fn catch_up(&mut self) -> Result<(), Closing> {
        let caught_up = self.document.catch_up().await?;
        for update in &caught_up.updates {
            self.members
                .send_to_all(self.name, &wire::update(update), None);
        }

        if caught_up.has_started_again {
            for member in self.members.by_id.values_mut() {
                if member.document == self.name && member.access == DocumentAccess::Write {
                    member.sync = SyncState::Due;
                }
            }
        }
        Ok(())
    }

    /// Returns whether anything was stored.
    pub async fn merge(&mut self, edits: &[Edit]) -> Result<bool, Closing> {
        for _ in 0..TRIES {
            let outcomes = self.merge_in_memory(edits).await?;
            let adds_anything =
                |outcome: &Outcome| outcome.as_ref().is_ok_and(|one| one.added.is_some());
            let authors: Vec<MemberId> = outcomes
                .iter()
                .filter(|(_, outcome)| adds_anything(outcome))
                .map(|(edit, _)| edit.member)
                .collect();

            match self.store_edits(&authors).await {
                Ok(true) => {
                    self.pass_on(outcomes);
                    return Ok(!authors.is_empty());
                }
                Ok(false) => self.start_over().await?,
                // The room has too many documents, or this one too many writers.
                Err(closing) if closing.0.kind() == Code::TooLarge => {
                    self.document.work(Replica::roll_back).await?;
                    if authors.iter().any(|author| *author != authors[0]) {
                        return self.merge_each_alone(edits).await;
                    }
                    self.members.close(authors[0], closing);
                }
                Err(closing) => return Err(closing),
            }
        }
        Err(contended())
    }

    /// So that one writer too many does not take the others of their round with them.
    async fn merge_each_alone(&mut self, edits: &[Edit]) -> Result<bool, Closing> {
        let mut has_stored = false;
        for of_one_member in edits.chunk_by(|one, next| one.member == next.member) {
            has_stored |= Box::pin(self.merge(of_one_member)).await?;
        }
        Ok(has_stored)
    }

    pub async fn clear(&mut self) -> Result<(), Closing> {
        for _ in 0..TRIES {
            let clearing = self
                .document
                .work(|replica| Ok((replica.clear()?, replica.whole_row())));
            let (deletion, row) = clearing.await?;
            if self.document.store(row, &BTreeSet::new()).await? {
                self.members
                    .send_to_all(self.name, &wire::update(&deletion), None);
                return Ok(());
            }
            self.start_over().await?;
        }
        Err(contended())
    }

    /// Gives each of these clients what it lacks, by its state vector.
    pub async fn answer(&mut self, requests: Vec<(MemberId, Bytes)>) -> Result<(), Closing> {
        // One at a time, since each may be the whole document.
        for (member, state_vector) in requests {
            if !self.members.by_id.contains_key(&member) {
                continue;
            }
            let diff = self
                .document
                .work(move |replica| replica.diff(&state_vector));
            match diff.await {
                Ok(diff) => self.members.send(member, wire::answer(&diff)),
                Err(closing) => self.members.close(member, closing),
            }
        }

        let mut members = self.members.by_id.values();
        let has_work = members.any(|member| {
            let waits = member.sync == SyncState::Due || member.confirmation.is_some();
            waits && member.document == self.name
        });
        if has_work {
            let state_vector = self.document.work(|replica| Ok(replica.state_vector()));
            self.members.go_on_syncing(self.name, &state_vector.await?);
        }
        Ok(())
    }

    /// Merges the edits into the replica. After a connection's first refusal, its other edits are
    /// skipped.
    async fn merge_in_memory(&self, edits: &[Edit]) -> Result<Vec<(Edit, Outcome)>, Closing> {
        let mut with_access = Vec::new();
        for edit in edits {
            if let Some(member) = self.members.by_id.get(&edit.member) {
                with_access.push((edit.clone(), member.access));
            }
        }
        if with_access.is_empty() {
            return Ok(Vec::new());
        }

        let merging = self.document.work(move |replica| {
            let mut outcomes = Vec::new();
            let mut refused = BTreeSet::new();
            for (edit, access) in with_access {
                if refused.contains(&edit.member) {
                    continue;
                }
                let outcome = merge_if_allowed(replica, &edit.update, access);
                if outcome.is_err() {
                    refused.insert(edit.member);
                }
                outcomes.push((edit, outcome));
            }
            Ok(outcomes)
        });
        merging.await
    }

    /// Returns false if another host was quicker.
    async fn store_edits(&mut self, authors: &[MemberId]) -> Result<bool, Closing> {
        if authors.is_empty() {
            return Ok(true);
        }
        let actor_of = |author| self.members.by_id[author].caller.actor.to_string();
        let writers = authors.iter().map(actor_of).collect();
        let row = self.document.work(|replica| Ok(replica.next_row())).await?;
        self.document.store(row, &writers).await
    }

    /// Drops the unstored edits, and reads what the quicker host has stored.
    async fn start_over(&mut self) -> Result<(), Closing> {
        self.document.work(Replica::roll_back).await?;
        let pause = Duration::from_millis(rand::random_range(0..LONGEST_PAUSE_MS));
        tokio::time::sleep(pause).await;
        self.catch_up().await
    }

    fn pass_on(&mut self, outcomes: Vec<(Edit, Outcome)>) {
        for (edit, outcome) in outcomes {
            let merged = match outcome {
                Ok(merged) => merged,
                Err(closing) => {
                    self.members.close(edit.member, closing);
                    continue;
                }
            };
            if let Some(added) = &merged.added {
                self.members
                    .send_to_all(self.name, &wire::update(added), Some(edit.member));
            }

            let Some(member) = self.members.by_id.get_mut(&edit.member) else {
                continue;
            };
            member.sync = match member.sync {
                // If even this has gaps, the client lacks those edits too.
                SyncState::Asked if edit.is_answer => SyncState::Done,
                SyncState::Done if !merged.is_complete => SyncState::Due,
                unchanged => unchanged,
            };
        }
    }
}

fn merge_if_allowed(replica: &mut Replica, update: &[u8], access: DocumentAccess) -> Outcome {
    if access == DocumentAccess::Write {
        return replica.edit(update);
    }
    // A reader's own storage may replay what it was sent.
    if replica.lacks_any_of(update)? {
        return Err(Closing::forbidden("you may only read this document"));
    }
    Ok(Merged {
        added: None,
        is_complete: true,
    })
}

fn contended() -> Closing {
    Rejection::soon(Code::Contended, "other hosts keep writing the document").into()
}
