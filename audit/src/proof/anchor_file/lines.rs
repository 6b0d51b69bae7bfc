//! The lines of an anchor, as JSON.

use roomlog_core::{Hash, Time};
use roomlog_event_store::RecordedErasure;
use serde::{Deserialize, Serialize};

use crate::proof::keys::PublicKey;
use crate::proof::prefix::{AnchoredTexts, DeletedBy};

pub(super) const FORMAT: &str = "roomlog-anchor";
pub(super) const FORMAT_VERSION: u32 = 2;

/// Several times what the longest names need.
pub(super) const LINE_BYTES: u64 = 4096;

#[derive(Serialize, Deserialize)]
pub(super) struct Header {
    pub format: String,
    pub format_version: u32,
    pub created: Time,
    pub previous: Option<Hash>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct RoomLine {
    pub room: String,
    pub position: u64,
    pub hash: Hash,
    pub archived: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deleted: Option<DeletedBy>,
    pub cartridge: Option<String>,
    pub texts: Option<AnchoredTexts>,
}

/// A line between the header and the trailer that is not a room's own. One that names a room comes
/// after that room's line.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum OtherLine {
    Erasure(RecordedErasure),
    Earlier {
        room: String,
        position: u64,
        hash: Hash,
    },
    Erased {
        room: String,
        subject: String,
        count: u64,
        digest: Hash,
    },
}

#[derive(Serialize, Deserialize)]
pub(super) struct Trailer {
    pub rooms: u64,
    pub digest: Hash,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub public_key: Option<PublicKey>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signature: Option<String>,
}
