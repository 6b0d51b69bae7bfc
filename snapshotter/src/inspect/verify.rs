use std::sync::Mutex;

use roomlog_core::{At, Head, Result, RoomState};
use roomlog_event_store::Progress;

use super::survey::{LISTED, RoomProblem};
use crate::hydrate::Sources;
use crate::table::{self, Listed};
use crate::{Flaw, Scope, Snapshots};

pub(super) const DIFFERS: &str = "the snapshot holds another state than replay gives";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fault {
    Flawed(Flaw),
    Differs,
}

/// What comparing snapshots with replay found.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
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
    snapshots.verify(scope, repair, progress).await
}

impl Snapshots {
    async fn verify(
        &self,
        scope: &Scope,
        repair: bool,
        progress: Progress<'_>,
    ) -> Result<Verification> {
        let (snapshots, scope, found) = (
            &self.uncached(),
            self.checked(scope)?,
            Mutex::new(Verification::default()),
        );
        let lock = &|| found.lock().expect("counting does not panic");
        let note = &|problem| {
            let mut found = lock();
            let room_for_it = found.problems.len() < LISTED;
            found.problems.extend(room_for_it.then_some(problem));
        };
        let visit = |head: Head, sources: Result<Sources>| async move {
            let checked = match sources {
                Ok(sources) => snapshots.verify_room(sources, progress).await,
                Err(error) => Err(error),
            };
            let checked = checked.or_else(|error| {
                note(RoomProblem::of(error)?);
                lock().unloadable += 1;
                Ok::<_, roomlog_core::Error>(Vec::new())
            })?;
            lock().snapshots += checked.len() as u64;
            for (listed, fault) in checked
                .into_iter()
                .filter_map(|(listed, fault)| Some((listed, fault?)))
            {
                let cause = match fault {
                    Fault::Flawed(flaw) => format!("the snapshot is ignored: {flaw}"),
                    Fault::Differs => DIFFERS.to_owned(),
                };
                note(RoomProblem {
                    room: head.room.name.to_string(),
                    place: listed.key.at().to_string(),
                    cause,
                });
                lock().bad += 1;
                // One of another shape is another binary's, and may be the one in production.
                if repair && fault != Fault::Flawed(Flaw::OtherShape) {
                    table::delete(snapshots.store.db(), listed.key).await?;
                    lock().deleted += 1;
                }
            }
            Ok(())
        };
        snapshots.survey(|head| scope.contains(head), visit).await?;

        let mut found = found.into_inner().expect("counting does not panic");
        for cartridge in self.cartridges.iter().filter(|_| found.deleted > 0) {
            crate::Releases::of(self)
                .reopen(cartridge.name(), cartridge.snapshot_format().version())
                .await?;
        }
        found.intact = found.bad == 0 && found.unloadable == 0;
        found.problems.sort();
        Ok(found)
    }

    /// Each of a room's snapshots, with what is wrong with it.
    async fn verify_room(
        &self,
        sources: Sources,
        progress: Progress<'_>,
    ) -> Result<Vec<(Listed, Option<Fault>)>> {
        let Sources {
            head,
            cartridge,
            mut snapshots,
            ..
        } = sources;
        if snapshots.is_empty() {
            return Ok(Vec::new());
        }
        // A snapshot may have been listed that is newer than the head.
        let tree = self
            .store
            .journal()
            .tree(&self.store.head(&head.room.name).await?)
            .await?;
        snapshots.sort_by_key(|listed| listed.key.at());
        let (mut checked, mut reached, mut replayed) =
            (Vec::new(), At::START, RoomState::new(&cartridge));
        for listed in snapshots {
            let at = listed.key.at();
            let fault = match self.read(&cartridge, &listed, None).await? {
                None => continue,
                Some(Err(flaw)) => Some(Fault::Flawed(flaw)),
                Some(Ok(_)) if tree.check(at).is_err() => Some(Fault::Differs),
                Some(Ok(stored)) => {
                    if !tree.leads_to(reached, at) {
                        replayed = RoomState::new(&cartridge);
                    }
                    self.store
                        .journal()
                        .replay(&tree, &mut replayed, at, progress)
                        .await?;
                    reached = tree.original(at);
                    (!crate::format::same(&stored, &replayed)).then_some(Fault::Differs)
                }
            };
            checked.push((listed, fault));
        }
        Ok(checked)
    }
}
