//! What a verification is asked to do.

use std::collections::HashSet;
use std::path::PathBuf;

use roomlog_core::text::excerpt;
use roomlog_core::{Error, Result, check_name};
use roomlog_event_store::Deletion;

use super::keys::PublicKey;
use crate::archive::ArchiveManifest;

/// What to verify, and against what.
#[derive(Clone, Debug, Default)]
pub struct VerifyOptions {
    /// Only this room.
    pub room: Option<String>,
    /// An anchor file to hold the rooms to.
    pub anchor: Option<PathBuf>,
    /// What messages call it, in place of its path.
    pub anchor_name: Option<String>,
    /// The key that must have signed the anchor.
    pub public_key: Option<PublicKey>,
    /// The receipts of deletions that the anchor does not cover.
    pub receipts: HashSet<Deletion>,
    /// Archive files to verify too.
    pub archives: Vec<PathBuf>,
    /// Where to unpack them, in place of the system's temporary folder.
    pub unpack_in: Option<PathBuf>,
}

impl VerifyOptions {
    pub(super) fn check(&self) -> Result<()> {
        if self.public_key.is_some() && self.anchor.is_none() {
            return Err(Error::invalid("a public key needs an anchor to check"));
        }
        let Some(room) = &self.room else {
            return Ok(());
        };

        check_name("room name", room)?;
        for path in &self.archives {
            if let Some(claimed) = ArchiveManifest::claimed_by(path)
                && claimed.room != *room
            {
                return Err(Error::invalid(format_args!(
                    "{} is not an archive of {}",
                    path.display(),
                    excerpt(room)
                )));
            }
        }
        Ok(())
    }
}

/// Why the rooms are read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    VerifyDatabase,
    /// The store holds one unpacked archive.
    VerifyArchive,
    /// To verify them, and note what passed for a new anchor that covers this many erasures.
    Anchor {
        erasures: usize,
    },
}
