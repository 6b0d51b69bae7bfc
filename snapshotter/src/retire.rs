//! Deleting the snapshots of a version that no binary loads from any more.

use roomlog_core::{Code, Refusal, Result};
use serde::Serialize;

use crate::release::Releases;
use crate::room_pages::RoomPages;
use crate::snapshots::Snapshots;
use crate::storage;

/// Rooms whose snapshots one statement deletes.
const PAGE: usize = 256;

/// The snapshots of one version.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Retired {
    /// How many there are, or were.
    pub snapshots: u64,
    /// Their size.
    pub bytes: u64,
}

/// Refuses a version that this binary loads its rooms from, or that an open release wants.
pub async fn check_retirable(snapshots: &Snapshots, cartridge: &str, version: u32) -> Result<()> {
    let own_format = snapshots.cartridges().get(cartridge)?.snapshot_format();
    if own_format.version() == version {
        let message = format!("this binary loads {cartridge} rooms from version {version}");
        return Err(Refusal::new(Code::VersionInUse, message).into());
    }

    for release in Releases::of(snapshots).all().await? {
        if release.state.is_open() && release.wants(cartridge, version) {
            let name = &release.name;
            let message = format!("release {name:?} wants version {version}: cancel it first");
            return Err(Refusal::new(Code::VersionInUse, message).into());
        }
    }
    Ok(())
}

/// Counts the snapshots of one version of a cartridge, and with `delete` deletes them, a few rooms
/// at a time.
pub async fn retire(
    snapshots: &Snapshots,
    cartridge: &str,
    version: u32,
    delete: bool,
) -> Result<Retired> {
    let store = snapshots.store();
    let mut retired = Retired::default();

    for part in 0..store.partitions().into() {
        let mut pages = RoomPages::new(store, part, PAGE);
        while let Some(heads) = pages.next().await? {
            let rooms: Vec<_> = heads
                .iter()
                .filter(|head| head.room.cartridge == cartridge)
                .map(|head| head.room.key.id)
                .collect();
            let sizes = storage::sizes(store.db(), part, &rooms, version).await?;
            if delete && !sizes.is_empty() {
                storage::delete_version(store.db(), part, &rooms, version).await?;
            }
            retired.snapshots += sizes.len() as u64;
            retired.bytes += sizes.iter().sum::<u64>();
        }
    }

    if delete {
        Releases::of(snapshots).reopen(cartridge, version).await?;
    }
    Ok(retired)
}
