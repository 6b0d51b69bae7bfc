//! Comparing stored snapshots with replay.

use std::sync::{Mutex, MutexGuard};

use roomlog_core::{At, Error, Head, Result, RoomState};
use roomlog_event_store::Progress;
use serde::Serialize;

use super::survey::{RoomVisitor, survey};
use crate::format::{self, Flaw};
use crate::hydrate::SnapshotRead;
use crate::key::SnapshotKey;
use crate::problem::RoomProblem;
use crate::release::Releases;
use crate::scope::Scope;
use crate::snapshots::Snapshots;
use crate::sources::Sources;
use crate::storage;

pub(super) const DIFFERS_FROM_REPLAY: &str = "the snapshot holds another state than replay gives";

/// What comparing snapshots with replay found.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Verification {
    /// Whether every snapshot was sound.
    pub intact: bool,
    /// Snapshots of this binary's versions that were looked at.
    pub snapshots: u64,
    /// Those that were not sound.
    pub bad: u64,
    /// Those that were deleted for it.
    pub deleted: u64,
    /// Rooms that this binary cannot load, so that it could not check theirs.
    pub unloadable: u64,
    /// The first of the bad snapshots and unloadable rooms.
    pub problems: Vec<RoomProblem>,
}

/// Compares each snapshot of this binary's versions with replay. `progress` counts events.
///
/// With `repair` the bad ones are deleted, and running releases make them again.
pub async fn verify(
    snapshots: &Snapshots,
    scope: &Scope,
    repair: bool,
    progress: Progress<'_>,
) -> Result<Verification> {
    scope.check(snapshots.cartridges())?;
    let snapshots = snapshots.uncached();

    let verifier = Verifier {
        snapshots: &snapshots,
        scope,
        repair,
        progress,
        report: Mutex::default(),
    };
    survey(&snapshots, &verifier).await?;
    let mut report = verifier
        .report
        .into_inner()
        .expect("counting does not panic");

    if report.deleted > 0 {
        let releases = Releases::of(&snapshots);
        for cartridge in snapshots.cartridges().iter() {
            let version = cartridge.snapshot_format().version();
            releases.reopen(cartridge.name(), version).await?;
        }
    }

    report.intact = report.bad == 0 && report.unloadable == 0;
    report.problems.sort();
    Ok(report)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum SnapshotFault {
    Flawed(Flaw),
    DiffersFromReplay,
}

struct CheckedSnapshot {
    key: SnapshotKey,
    fault: Option<SnapshotFault>,
}

struct Verifier<'a> {
    snapshots: &'a Snapshots,
    scope: &'a Scope,
    repair: bool,
    progress: Progress<'a>,
    report: Mutex<Verification>,
}

impl RoomVisitor for Verifier<'_> {
    fn wants(&self, head: &Head) -> bool {
        self.scope.contains(head)
    }

    async fn visit_room(&self, head: Head, sources: Result<Sources>) -> Result<()> {
        let rooms = self.snapshots.store().rooms();
        let checked = match self.check_room(sources).await {
            Ok(checked) => checked,
            // It has been archived or deleted since it was listed.
            Err(Error::NotFound(_)) => return Ok(()),
            // Or while it was being read.
            Err(Error::Unreadable { .. }) if rooms.live(head.room.key).await?.is_none() => {
                return Ok(());
            }
            Err(error) => {
                let problem = RoomProblem::from_error(error)?;
                let mut report = self.report();
                report.unloadable += 1;
                problem.add_to(&mut report.problems);
                return Ok(());
            }
        };

        self.report().snapshots += checked.len() as u64;
        for CheckedSnapshot { key, fault } in checked {
            let Some(fault) = fault else {
                continue;
            };
            self.count_bad(&head, key, fault);

            // One of another shape is another binary's, and may be the one in production.
            if self.repair && fault != SnapshotFault::Flawed(Flaw::OtherShape) {
                storage::delete(self.snapshots.store().db(), key).await?;
                self.report().deleted += 1;
            }
        }
        Ok(())
    }
}

impl Verifier<'_> {
    fn report(&self) -> MutexGuard<'_, Verification> {
        self.report.lock().expect("counting does not panic")
    }

    fn count_bad(&self, head: &Head, key: SnapshotKey, fault: SnapshotFault) {
        let cause = match fault {
            SnapshotFault::Flawed(flaw) => format!("the snapshot is ignored: {flaw}"),
            SnapshotFault::DiffersFromReplay => DIFFERS_FROM_REPLAY.to_owned(),
        };
        let problem = RoomProblem {
            room: head.room.name.to_string(),
            place: key.at().to_string(),
            cause,
        };

        let mut report = self.report();
        report.bad += 1;
        problem.add_to(&mut report.problems);
    }

    /// Goes through the snapshots in order, so that one replay serves all those of a lineage.
    async fn check_room(&self, sources: Result<Sources>) -> Result<Vec<CheckedSnapshot>> {
        let mut sources = sources?;
        if sources.snapshots.is_empty() {
            return Ok(Vec::new());
        }
        // The survey has fetched the best one's bytes already.
        let best = sources.best().map(|best| best.key);
        sources.snapshots.sort_by_key(|snapshot| snapshot.key.at());
        let cartridge = &sources.cartridge;

        // A snapshot may have been listed that is newer than the head.
        let store = self.snapshots.store();
        let journal = store.journal();
        let latest_head = store.head(&sources.head.room.name).await?;
        let tree = journal.tree(&latest_head).await?;

        let mut checked = Vec::new();
        let mut replayed = RoomState::new(cartridge);
        let mut replayed_to = At::START;
        for snapshot in &sources.snapshots {
            let key = snapshot.key;
            let at = key.at();
            let prefetched = sources.prefetched.take_if(|_| best == Some(key));
            let read = self
                .snapshots
                .read_snapshot(cartridge, snapshot, prefetched);
            let fault = match read.await? {
                SnapshotRead::Pruned => continue,
                SnapshotRead::Flawed(flaw) => Some(SnapshotFault::Flawed(flaw)),
                SnapshotRead::Sound(_) if tree.check(at).is_err() => {
                    Some(SnapshotFault::DiffersFromReplay)
                }
                SnapshotRead::Sound(stored) => {
                    if !tree.leads_to(replayed_to, at) {
                        replayed = RoomState::new(cartridge);
                    }
                    journal
                        .replay(&tree, &mut replayed, at, self.progress)
                        .await?;
                    replayed_to = tree.original(at);

                    if format::same_state(&stored, &replayed) {
                        None
                    } else {
                        Some(SnapshotFault::DiffersFromReplay)
                    }
                }
            };
            checked.push(CheckedSnapshot { key, fault });
        }
        Ok(checked)
    }
}
