//! Making the manifest of a room that is to be archived.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use roomlog_core::{Head, Result, RoomKey};
use roomlog_event_store::{ARTEFACT, Blob, RecordedErasure, RoomData, Store};

use super::manifest::{ArchiveManifest, FORMAT, FORMAT_VERSION, WITHOUT_DOCUMENTS};

/// With the longest names, this many take about half of a manifest's bytes.
pub(super) const ERASURES_LISTED: usize = 500;

pub(super) async fn describe(
    store: &Store,
    owners: &[&dyn RoomData],
    head: &Head,
    blobs: &[Blob],
) -> Result<ArchiveManifest> {
    let artefacts = artefacts(store, head, blobs).await?;
    let documents_written = store.documents().last_written_in(head.room.key).await?;
    let tables = owners
        .iter()
        .flat_map(|owner| owner.tables())
        .map(|(table, policy)| (table.to_string(), *policy))
        .collect();

    Ok(ArchiveManifest {
        format: FORMAT.into(),
        format_version: if documents_written.is_none() {
            WITHOUT_DOCUMENTS
        } else {
            FORMAT_VERSION
        },
        room: head.room.name.to_string(),
        cartridge: head.room.cartridge.to_string(),
        position: head.position,
        at: head.at,
        hash: head.hash,
        time: head.time,
        next_due: head.next_due,
        // A restore drops the texts of whoever was erased after this.
        created: store.db().ask_time().await?,
        artefacts,
        tables,
        documents_written,
        erasures: erasures(store, head.room.key).await?,
    })
}

/// A manifest is made before its file's contents, so it can lack an erasure that those have.
pub(super) async fn lists_every_erasure(
    manifest: &ArchiveManifest,
    store: &Store,
    room: RoomKey,
) -> Result<bool> {
    let is_listed = |erasure: &RecordedErasure| {
        let mut listed = manifest.erasures.iter();
        listed.any(|one| one.subject == erasure.subject && one.time == erasure.time)
    };
    Ok(erasures(store, room).await?.iter().all(is_listed))
}

/// Each versioned thing that the room was played with, and the versions.
async fn artefacts(
    store: &Store,
    head: &Head,
    blobs: &[Blob],
) -> Result<BTreeMap<String, BTreeSet<String>>> {
    let mut artefacts = BTreeMap::<String, BTreeSet<String>>::new();
    let mut add = |name: &str, version: &str| {
        let versions = artefacts.entry(name.into()).or_default();
        versions.insert(version.into());
    };

    add("roomlog", env!("CARGO_PKG_VERSION"));
    for version in store.inspector().cartridge_versions(head).await? {
        add("cartridge", &version);
    }
    for blob in blobs.iter().filter(|blob| blob.kind == ARTEFACT) {
        let (name, version) = blob.key.rsplit_once(' ').unwrap_or((&blob.key, ""));
        add(name, version);
    }
    Ok(artefacts)
}

/// The latest erasures of the subjects who have null texts in the room.
async fn erasures(store: &Store, room: RoomKey) -> Result<Vec<RecordedErasure>> {
    let mut erasures = Vec::new();
    for subject in store.subjects().erased_in(room).await? {
        if let Some(latest) = store.erasures().of_subject(&subject).await?.pop() {
            erasures.push(latest);
        }
    }

    erasures.sort_by_key(|erasure| Reverse(erasure.time));
    erasures.truncate(ERASURES_LISTED);
    Ok(erasures)
}
