//! Making an anchor, of what has just been verified and nothing else.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use roomlog_core::{Hash, Result, Time};
use roomlog_event_store::{Deletion, Progress, RecordedErasure, Store};
use serde::Serialize;

use super::anchor_file::{AnchorContents, write_anchor};
use super::keys::{PublicKey, SigningKey};
use super::options::{Purpose, VerifyOptions};
use super::report::{FoundDeletion, Verification};
use super::verifier::Verifier;
use crate::new_file::{NewFile, TEMPORARY_PREFIX};

/// How to make an anchor.
#[derive(Clone, Debug, Default)]
pub struct AnchorOptions<'a> {
    /// Signs it.
    pub key: Option<&'a SigningKey>,
    /// The last anchor, to hold the rooms to first.
    pub previous: Option<PathBuf>,
    /// The key that must have signed that one.
    pub public_key: Option<PublicKey>,
    /// The receipts of deletions since that one.
    pub receipts: HashSet<Deletion>,
    /// Rooms that are damaged for good. They are not verified, and keep what the previous anchor
    /// said of them.
    pub except: BTreeSet<String>,
}

/// How making an anchor ended.
#[derive(Clone, Debug)]
pub enum Anchoring {
    /// The file was written.
    Made(Anchored),
    /// Verifying found problems, and no file was written.
    Refused(Verification),
}

/// What an anchor that was just written holds.
#[derive(Clone, Debug, Serialize)]
pub struct Anchored {
    /// When it was made.
    pub created: Time,
    /// Its rooms: archived ones, but not deleted ones.
    pub rooms: u64,
    /// The records that it vouches for.
    pub records: u64,
    /// Stands for the whole file, and is short enough to publish.
    pub digest: Hash,
    /// The key that signed it.
    pub public_key: Option<PublicKey>,
    /// The digest of the anchor that the rooms were held to.
    pub previous: Option<Hash>,
    /// The erasures that the previous anchor did not cover; with none, all of them.
    pub erasures: Vec<RecordedErasure>,
    /// Likewise the deletions.
    pub deletions: Vec<FoundDeletion>,
    /// Archived rooms, whose heads were carried forward unchecked.
    pub unchecked: Vec<String>,
}

/// Verifies the database and, if nothing is wrong, writes what it verified to a new file.
pub async fn anchor(
    store: &Store,
    path: &Path,
    options: &AnchorOptions<'_>,
    progress: Progress<'_>,
) -> Result<Anchoring> {
    // Verifying may take hours, and a bad path should not wait for it.
    drop(NewFile::start(path, TEMPORARY_PREFIX)?);

    let created = store.now();
    let verify_options = VerifyOptions {
        anchor: options.previous.clone(),
        public_key: options.public_key,
        receipts: options.receipts.clone(),
        ..Default::default()
    };
    let mut verifier = Verifier::start(&verify_options)?;
    let carried_forward = verifier.leave_out(&options.except);

    // Only an erasure that has finished before a room is read has surely been through that room.
    let mut erasures = verifier.anchored_erasures().to_vec();
    let newer = verifier.not_anchored(store.erasures().all().await?);
    erasures.extend(newer.into_iter().filter(|erasure| erasure.finished));

    let purpose = Purpose::Anchor {
        erasures: erasures.len(),
    };
    verifier.check_store(store, purpose, progress).await?;

    let recorded = store.erasures().all().await?;
    let new_erasures = verifier.not_anchored(recorded.clone());
    let mut prefixes = verifier.take_new_prefixes();
    let verification = verifier.finish(Some(recorded))?;
    if verification.problem_count > 0 {
        return Ok(Anchoring::Refused(verification));
    }

    prefixes.extend(carried_forward);
    let contents = AnchorContents {
        created,
        previous: verification.anchor.map(|previous| previous.digest),
        erasures,
        prefixes,
    };
    let digest = write_anchor(&contents, path, options.key)?;
    Ok(Anchoring::Made(Anchored {
        created,
        rooms: contents.rooms(),
        records: contents.records(),
        digest,
        public_key: options.key.map(SigningKey::public),
        previous: contents.previous,
        erasures: new_erasures,
        deletions: verification.deletions,
        unchecked: verification.unchecked,
    }))
}
