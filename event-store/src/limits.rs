//! Every limit on what a journal accepts, with its reason.

/// Bytes in one event's payload. Images and maps belong in a file store.
pub const PAYLOAD_BYTES: usize = 1 << 20;

/// Levels of nesting in a payload: half of serde_json's own limit, so that a payload can be wrapped and still parse.
pub const PAYLOAD_DEPTH: usize = 64;

/// Events in one commit, which is held in memory whole and stored by one statement.
pub const COMMIT_EVENTS: usize = 10_000;

/// Bytes of payloads and entity names in one commit, for the same reason.
pub const COMMIT_BYTES: usize = 32 << 20;

/// Bytes in the names of all the entities that one event touches.
pub const ENTITY_BYTES: usize = PAYLOAD_BYTES;

/// Bytes in a room name, actor, command id, cause or checkout reason. They are index keys, and appear in logs.
pub const NAME_BYTES: usize = 255;

/// Bytes in a line of a history file: the largest payload, entity names with every byte escaped, and the envelope.
pub const LINE_BYTES: usize = PAYLOAD_BYTES + 7 * ENTITY_BYTES;

/// Partitions in a database. Every worker polls and leases each one.
pub const PARTITIONS: u16 = 1024;

/// Upcasters that one stored event may pass through. More than this is a loop.
pub const UPCAST_STEPS: usize = 100;
