//! What the gate asks about the binary that this one replaces.

use std::collections::BTreeSet;

use roomlog_core::{Head, Result};
use roomlog_event_store::db::Db;

use crate::compare::{Abilities, Comparison};
use crate::scope::Scope;
use crate::snapshots::Snapshots;
use crate::storage;

/// The cartridges of which these rooms, of one partition, have snapshots of a lower version.
pub(super) async fn with_lower_snapshots(
    snapshots: &Snapshots,
    heads: &[&Head],
) -> Result<BTreeSet<String>> {
    let mut rooms = Vec::new();
    for head in heads {
        if let Ok(cartridge) = snapshots.cartridges().of(&head.room) {
            rooms.push((head.room.key.id, cartridge.snapshot_format().version()));
        }
    }
    if rooms.is_empty() {
        return Ok(BTreeSet::new());
    }

    let part = heads[0].room.key.part;
    let found = storage::with_lower_versions(snapshots.store().db(), part, &rooms).await?;
    let found = BTreeSet::from_iter(found);
    let heads = heads
        .iter()
        .filter(|head| found.contains(&head.room.key.id));
    Ok(heads.map(|head| head.room.cartridge.to_string()).collect())
}

/// A reason to say no for each cartridge that has not been compared as it must be.
pub(super) async fn objections(
    snapshots: &Snapshots,
    with_lower_snapshots: &BTreeSet<String>,
    scope: &Scope,
) -> Result<Vec<String>> {
    let db = snapshots.store().db();
    let mut objections = Vec::new();
    for cartridge in scope.cartridges(snapshots.cartridges()) {
        let name = cartridge.name();
        let version = cartridge.snapshot_format().version();

        let must_be_compared =
            with_lower_snapshots.contains(name) || replaces_lower(db, name, version).await?;
        if must_be_compared && !Abilities::is_going_back(db, name, version).await? {
            objections.extend(Comparison::objection(db, cartridge, scope).await?);
        }
    }
    Ok(objections)
}

/// Whether a lower version is in production. Imported and short rooms may have no snapshot to show
/// that.
async fn replaces_lower(db: &Db, cartridge: &str, version: u32) -> Result<bool> {
    let production = Abilities::in_production(db, cartridge).await?;
    Ok(production.is_some_and(|served| served.snapshot_version < version))
}

/// What this binary can write that the one in production cannot read. None if that is not known of
/// any cartridge.
pub(super) async fn one_way(snapshots: &Snapshots, scope: &Scope) -> Result<Option<Vec<String>>> {
    let db = snapshots.store().db();
    let mut unreadable = Vec::new();
    let mut is_known = false;
    for cartridge in scope.cartridges(snapshots.cartridges()) {
        match Abilities::in_production(db, cartridge.name()).await? {
            Some(old) => {
                is_known = true;
                unreadable.extend(old.cannot_read(cartridge));
            }
            None => unreadable.push(format!("rooms of {}", cartridge.name())),
        }
    }
    Ok(is_known.then_some(unreadable))
}
