//! Making an anchor, of what has just been verified and nothing else.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use roomlog_core::{Hash, Result, Time};
use roomlog_event_store::{Progress, RecordedErasure, Store};
use serde::Serialize;

use super::anchor_file::Contents;
use super::partition::Purpose;
use super::verify::Run;
use super::{PublicKey, SigningKey, Verification, VerifyOptions};
use crate::new_file::NewFile;

/// How to make an anchor.
#[derive(Clone, Debug, Default)]
pub struct AnchorOptions<'a> {
    /// Signs it.
    pub key: Option<&'a SigningKey>,
    /// The last anchor, to hold the rooms to first.
    pub previous: Option<PathBuf>,
    /// The key that must have signed that one.
    pub public_key: Option<PublicKey>,
    /// Rooms that are damaged for good. They are not verified, and keep what the previous anchor said of them.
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
    /// Its rooms, archived ones included.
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
    drop(NewFile::start(path, ".tmp")?);
    let created = store.now();
    let verifying = VerifyOptions {
        anchor: options.previous.clone(),
        public_key: options.public_key,
        ..Default::default()
    };
    let mut run = Run::start(&verifying)?;
    let left_as_they_were = run.leave_out(&options.except);

    // Only an erasure that has finished before a room is read has surely been through that room.
    let mut erasures = run.anchored_erasures().to_vec();
    let mut newer = run.not_anchored(store.erasures().all().await?);
    newer.retain(|erasure| erasure.finished);
    erasures.extend(newer);

    run.check_store(
        store,
        Purpose::Anchor {
            erasures: erasures.len(),
        },
        progress,
    )
    .await?;
    let recorded = store.erasures().all().await?;
    let unseen = run.not_anchored(recorded.clone());
    let mut prefixes = run.take_prefixes();
    let found = run.finish(Some(recorded))?;
    if found.problem_count > 0 {
        return Ok(Anchoring::Refused(found));
    }

    prefixes.extend(left_as_they_were);
    let contents = Contents {
        created,
        previous: found.anchor.map(|previous| previous.digest),
        erasures,
        prefixes,
    };
    Ok(Anchoring::Made(Anchored {
        created,
        rooms: contents.prefixes.len() as u64,
        records: contents
            .prefixes
            .values()
            .fold(0, |sum, prefix| prefix.head.position.saturating_add(sum)),
        digest: contents.write(path, options.key)?,
        public_key: options.key.map(SigningKey::public),
        previous: contents.previous,
        erasures: unseen,
        unchecked: found.unchecked,
    }))
}
