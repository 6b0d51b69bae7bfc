//! What the clients of documents can make a host hold or do.

use std::time::Duration;

pub use roomlog_core::limits::DOCUMENT_BYTES;

/// Deleting can make a document larger, and a full one must still let people do that.
pub const DOCUMENT_BYTES_WHEN_DELETING: usize = 2 * DOCUMENT_BYTES;

/// A whole document, with its framing.
pub const MESSAGE_BYTES: usize = DOCUMENT_BYTES + 1024;

/// Maps, lists, texts and elements inside one document. They may all nest, and yrs recurses into
/// them, so this sets the stack size of a replica's thread.
pub const SHARED_TYPES: usize = 20_000;

/// How deep a plain value may nest.
pub const VALUE_DEPTH: usize = 100;

/// Insertions of one update at the very same place. Merging them takes the square of their number.
pub const RIVAL_INSERTIONS: usize = 1000;

/// A log is compacted once it has this many updates, or this many bytes more than it began with.
pub const LOG_UPDATES: usize = 200;
pub const LOG_GROWTH: usize = 512 << 10;

/// Bytes of logs that are loaded for one room, and for all. In memory they take several times that.
pub const LOADED_BYTES_A_ROOM: usize = 32 << 20;
pub const LOADED_BYTES: usize = 256 << 20;

/// Connections to one room's documents on one host. Each edit goes to all of them.
pub const CONNECTIONS_A_ROOM: usize = 256;

/// One actor's connections, to any documents, so that nobody takes all of a room's.
pub const CONNECTIONS_AN_ACTOR: usize = 32;

/// Messages that wait for a room's task.
pub const WAITING_INPUTS: usize = 1024;

/// Bytes that wait for one connection. A reader who falls further behind connects again.
pub const OUTGOING_BYTES: usize = 4 << 20;

/// One client's cursor, name and the like.
pub const AWARENESS_BYTES: usize = 8 << 10;

/// Clients that one connection may speak for. A stock one speaks for itself.
pub const CLIENTS_A_CONNECTION: usize = 2;

/// Clients that a room remembers, on all hosts, counting those who have just left.
pub const CLIENTS_A_ROOM: usize = 1024;

/// A client is forgotten after this long without a word. A stock one speaks every 15 seconds.
pub const AWARENESS_LIFETIME: Duration = Duration::from_secs(60);

/// What one host tells another at once.
pub const NEWS_BYTES: usize = 8 * CLIENTS_A_ROOM * AWARENESS_BYTES;

/// Rooms that write their documents at once. The other database connections are for play.
pub const WRITING_ROOMS: usize = 2;

/// Requests to one other host at once. Each holds a thread.
pub const RELAYS_A_HOST: usize = 4;
