//! One round's work on one document: merging, storing, and only then passing on.

use std::collections::BTreeSet;
use std::time::Duration;

use axum::body::Bytes;
use roomlog_core::{Code, DocumentAccess};
use roomlog_room_host::Rejection;

use super::closing::Closing;
use super::member::{MemberId, Members, Sync};
use super::open_document::OpenDocument;
use super::replica::{Merged, Replica};
use super::wire;

/// How often a write is tried while other hosts are quicker.
const TRIES: u32 = 30;

/// The most that it waits between two tries, in milliseconds.
const LONGEST_PAUSE: u64 = 30;

#[derive(Clone)]
pub(super) struct Edit {
    pub member: MemberId,
    pub update: Bytes,
    /// Whether it is all that the host asked for.
    pub is_answer: bool,
}

pub(super) struct Editing<'a> {
    pub name: &'a str,
    pub document: &'a mut OpenDocument,
    pub members: &'a mut Members,
}

type Verdict = Result<Merged, Closing>;

impl Editing<'_> {
    /// Passes on what other hosts have stored.
    pub async fn catch_up(&mut self) -> Result<(), Closing> {
        let caught_up = self.document.catch_up().await?;
        for update in &caught_up.updates {
            self.members
                .send_to_all(self.name, &wire::update(update), None);
        }

        if caught_up.has_started_again {
            for member in self.members.0.values_mut() {
                if member.document == self.name && member.access == DocumentAccess::Write {
                    member.sync = Sync::Due;
                }
            }
        }
        Ok(())
    }

    /// Returns whether anything was stored.
    pub async fn merge(&mut self, edits: &[Edit]) -> Result<bool, Closing> {
        for _ in 0..TRIES {
            let verdicts = self.try_out(edits).await?;
            let has_news = |verdict: &Verdict| verdict.as_ref().is_ok_and(|one| one.news.is_some());
            let authors: Vec<MemberId> = verdicts
                .iter()
                .filter(|(_, verdict)| has_news(verdict))
                .map(|(edit, _)| edit.member)
                .collect();

            match self.store_edits(&authors).await {
                Ok(true) => {
                    self.pass_on(verdicts);
                    return Ok(!authors.is_empty());
                }
                Ok(false) => self.start_over().await?,
                // The room has too many documents, or this one too many writers.
                Err(closing) if closing.0.kind() == Code::TooLarge => {
                    self.document.work(Replica::roll_back).await?;
                    for author in authors {
                        self.members.close(author, closing.clone());
                    }
                }
                Err(closing) => return Err(closing),
            }
        }
        Err(contended())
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
            if !self.members.0.contains_key(&member) {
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

        let mut members = self.members.0.values();
        let has_work = members.any(|member| {
            let waits = member.sync == Sync::Due || member.confirmation.is_some();
            waits && member.document == self.name
        });
        if has_work {
            let state_vector = self.document.work(|replica| Ok(replica.state_vector()));
            self.members.go_on_syncing(self.name, &state_vector.await?);
        }
        Ok(())
    }

    /// Merges the edits into the replica. A connection's first refusal ends its part.
    async fn try_out(&self, edits: &[Edit]) -> Result<Vec<(Edit, Verdict)>, Closing> {
        let with_access =
            |edit: &Edit| Some((edit.clone(), self.members.0.get(&edit.member)?.access));
        let edits: Vec<_> = edits.iter().filter_map(with_access).collect();
        if edits.is_empty() {
            return Ok(Vec::new());
        }

        let merging = self.document.work(move |replica| {
            let mut verdicts = Vec::new();
            let mut refused = BTreeSet::new();
            for (edit, access) in edits {
                if refused.contains(&edit.member) {
                    continue;
                }
                let verdict = judge(replica, &edit.update, access);
                if verdict.is_err() {
                    refused.insert(edit.member);
                }
                verdicts.push((edit, verdict));
            }
            Ok(verdicts)
        });
        merging.await
    }

    async fn store_edits(&mut self, authors: &[MemberId]) -> Result<bool, Closing> {
        if authors.is_empty() {
            return Ok(true);
        }
        let actor_of = |author| self.members.0[author].caller.actor.to_string();
        let writers = authors.iter().map(actor_of).collect();
        let row = self.document.work(|replica| Ok(replica.next_row())).await?;
        self.document.store(row, &writers).await
    }

    async fn start_over(&mut self) -> Result<(), Closing> {
        self.document.work(Replica::roll_back).await?;
        let pause = Duration::from_millis(rand::random_range(0..LONGEST_PAUSE));
        tokio::time::sleep(pause).await;
        self.catch_up().await
    }

    fn pass_on(&mut self, verdicts: Vec<(Edit, Verdict)>) {
        for (edit, verdict) in verdicts {
            let merged = match verdict {
                Ok(merged) => merged,
                Err(closing) => {
                    self.members.close(edit.member, closing);
                    continue;
                }
            };
            if let Some(news) = &merged.news {
                self.members
                    .send_to_all(self.name, &wire::update(news), Some(edit.member));
            }

            let Some(member) = self.members.0.get_mut(&edit.member) else {
                continue;
            };
            member.sync = match member.sync {
                // If even this has gaps, the client lacks those edits too.
                Sync::Asked if edit.is_answer => Sync::Done,
                Sync::Done if !merged.is_complete => Sync::Due,
                unchanged => unchanged,
            };
        }
    }
}

fn judge(replica: &mut Replica, update: &[u8], access: DocumentAccess) -> Verdict {
    if access == DocumentAccess::Write {
        return replica.edit(update);
    }
    // A reader's own storage may replay what it was sent.
    if replica.lacks_any_of(update)? {
        return Err(Closing::forbidden("you may only read this document"));
    }
    Ok(Merged {
        news: None,
        is_complete: true,
    })
}

fn contended() -> Closing {
    Rejection::soon(Code::Contended, "other hosts keep writing the document").into()
}
