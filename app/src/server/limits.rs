//! The fixed limits on what clients can make a server hold or do, each with its reason. Those that
//! can be set are in [`ServerOptions`](super::ServerOptions).

use std::time::Duration;

/// How long a connection may take to send a request's head, idle time included.
pub const HEAD_TIME: Duration = Duration::from_secs(60);

/// How long a client has to send a request's body.
pub const BODY_TIME: Duration = Duration::from_secs(30);

/// How long a client may take nothing of an answer or a stream. It outlasts a network's hiccup.
pub const STALL_TIME: Duration = Duration::from_secs(30);

/// What a request's body or a WebSocket message may have besides its payload.
pub const ENVELOPE_BYTES: usize = 64 << 10;

/// A connection's buffer in each direction, and so the largest head. Bodies and answers up to this
/// size are always taken, so ordinary play never waits for those who send or fetch much.
pub const BUFFER_BYTES: usize = 64 << 10;

/// Bytes of larger bodies and answers that are held for one actor, and for all. Slow clients would
/// else fill memory.
pub const HELD_BYTES_AN_ACTOR: usize = 32 << 20;
pub const HELD_BYTES: usize = 256 << 20;

/// Connections past the limit that are kept just long enough to be refused, or to be told the
/// server's health.
pub const SPARE_CONNECTIONS: usize = 32;

/// How long a spare connection may take to send its request. On a full host, a regular connection
/// that is older than this must make way too.
pub const SPARE_HEAD_TIME: Duration = Duration::from_secs(2);

/// An actor may have one second's worth of requests under way, and at least this many. Each holds a
/// connection.
pub const LEAST_REQUESTS_AN_ACTOR: usize = 256;

/// Event streams in all. One that has stalled holds about 400 KiB, besides what counts as a larger
/// answer.
pub const STREAMS: usize = 4096;

/// A stream's batch is larger only if it ends with a large record. It then counts as a larger
/// answer.
pub const SMALL_BATCH: usize = 192 << 10;

/// Replays, verifications, gates and searches by field that run at once. More would take the cores
/// and connections that play needs.
pub const REPLAYS: usize = 2;

/// Queries and listings that run at once: half of the usual database connections. Searches have a
/// queue of their own, with the same limit.
pub const QUERIES: usize = 4;

/// Lookups that run at once. They are a game's own code, and may wait for other things than the
/// database.
pub const LOOKUPS: usize = 8;

/// Requests to create or be matched that run at once. An actor has one, so that their second finds
/// the room that their first has entered.
pub const LOBBY_REQUESTS: usize = 64;

/// How long a lookup may run. One that hung would count against that limit for ever.
pub const LOOKUP_TIME: Duration = Duration::from_secs(30);

/// One actor's part in [`REPLAYS`], in [`QUERIES`] and in [`LOOKUPS`]. The rest of their requests
/// queue behind each other, not before others'.
pub const RUNNING_AN_ACTOR: usize = 2;

/// Queries that wait for a read model at once, in all and for one actor. Each asks the database
/// five times a second.
pub const WAITS: usize = 64;
pub const WAITS_AN_ACTOR: usize = 16;

/// How long a drain may take. Rooms that it does not reach are taken over, and replay their tails.
pub const DRAIN_TIME: Duration = Duration::from_secs(25);

/// How long clients then have to take their last answers.
pub const LAST_ANSWERS_TIME: Duration = Duration::from_secs(3);
