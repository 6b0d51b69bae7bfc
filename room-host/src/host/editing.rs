//! Putting an edited script in the place of the one that rooms are played with.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard};

use roomlog_core::disclosure::Viewer;
use roomlog_core::{Caller, Cartridge, Error, Result};
use roomlog_snapshotter::Snapshots;
use smol_str::SmolStr;

use super::shared::Shared;
use crate::machine::Input;

/// Viewers that are remembered. A script is watched only in development, where few people connect.
const MOST_VIEWERS: usize = 1000;

/// Who has connected to which room while any script is watched. An edit must not break their views.
#[derive(Default)]
pub(super) struct PastViewers(Mutex<BTreeSet<(SmolStr, Caller)>>);

impl PastViewers {
    fn lock(&self) -> MutexGuard<'_, BTreeSet<(SmolStr, Caller)>> {
        self.0.lock().expect("nothing panics with them locked")
    }
}

pub(super) fn note_viewer(shared: &Shared, room: &str, viewer: &Caller) {
    let cartridges = shared.snapshots.cartridges();
    if !cartridges.iter().any(Cartridge::is_watched) {
        return;
    }
    let mut viewers = shared.past_viewers.lock();
    if viewers.len() < MOST_VIEWERS {
        viewers.insert((room.into(), viewer.clone()));
    }
}

pub(super) async fn replace(shared: &Shared, edited: &Cartridge) -> Result<()> {
    let rooms = shared.directory.all();
    for (room, _) in &rooms {
        try_out(shared, edited, room).await?;
    }

    let current = shared.snapshots.cartridges().get(edited.name())?;
    current.replace_with(edited.clone());
    for (_, mailbox) in shared.directory.all() {
        mailbox.signal(Input::Wake);
    }
    Ok(())
}

/// Fails if the edit would lose a room or a viewer that the current script serves.
async fn try_out(shared: &Shared, edited: &Cartridge, room: &str) -> Result<()> {
    let head = match shared.store().head(room).await {
        Ok(head) if head.room.cartridge == edited.name() => head,
        Ok(_) | Err(Error::NotFound(_)) => return Ok(()),
        Err(error) => return Err(error),
    };
    let Ok(before) = shared.snapshots.replay(&head, head.at, &|_| {}).await else {
        return Ok(());
    };
    let with_edit = Snapshots::new(shared.store(), edited.clone().into());
    let after = with_edit.replay(&head, head.at, &|_| {}).await?;
    // It is migrated before anyone sees it.
    if after.state.is_outdated() {
        return Ok(());
    }

    let viewers = shared.past_viewers.lock().clone();
    for (_, caller) in viewers.iter().filter(|(own, _)| own == room) {
        let viewer = Viewer::new(caller, None);
        if before.state.view(&viewer).is_ok() {
            after.state.view(&viewer)?;
        }
    }
    Ok(())
}
