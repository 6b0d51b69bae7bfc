//! Every limit on what a journal accepts, with its reason.

/// The limits that can be set. They apply to new records: what is stored can always be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Bytes in one event's payload, up to [`COMMIT_BYTES`]. Images and maps belong in a file
    /// store.
    pub payload_bytes: usize,
    /// Levels of nesting in a payload, up to [`MOST_JSON_DEPTH`].
    pub json_depth: usize,
    /// Events in one commit, up to [`MOST_COMMIT_EVENTS`].
    pub commit_events: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            payload_bytes: 1 << 20,
            json_depth: 64,
            commit_events: 10_000,
        }
    }
}

impl Limits {
    /// Bytes in a line of a history file: the largest payload, entity names with every byte
    /// escaped, personal texts and the envelope.
    pub fn line_bytes(&self) -> usize {
        self.payload_bytes.min(COMMIT_BYTES) + 9 * ENTITY_BYTES
    }
}

/// A little under serde_json's own limit, so that a payload can be wrapped in a message and still
/// parse.
pub const MOST_JSON_DEPTH: usize = 120;

/// A commit is held in memory whole, and stored by one statement.
pub const MOST_COMMIT_EVENTS: usize = 100_000;

/// Bytes of payloads and entity names in one commit, for the same reason.
pub const COMMIT_BYTES: usize = 32 << 20;

/// Bytes in the names of all the entities that one event touches, and apart, in its personal texts.
pub const ENTITY_BYTES: usize = 1 << 20;

/// Bytes in a room name, actor, command id, cause or checkout reason. They are index keys, and
/// appear in logs.
pub const NAME_BYTES: usize = 255;

/// Bytes in what the lobby shows of one room. A page of the lobby has a hundred.
pub const LISTING_BYTES: usize = 4096;

/// Partitions in a database. Every worker polls and leases each one.
pub const PARTITIONS: u16 = 1024;

/// Upcasters that one stored event may pass through. More than this is a loop.
pub const UPCAST_STEPS: usize = 100;

/// A room's documents. It may have as many again whose names start with [`GM_DOCUMENTS`], so that
/// players can neither use those up nor count them.
pub const DOCUMENTS: usize = 64;

/// How the names of the GMs' documents usually start.
pub const GM_DOCUMENTS: &str = "gm.";

/// Bytes of one document, as Yjs encodes it: some hundreds of pages. Each client gets all of it.
pub const DOCUMENT_BYTES: usize = 1 << 20;

/// Actors who have written in one document. Its row lists them.
pub const DOCUMENT_WRITERS: usize = 1000;
