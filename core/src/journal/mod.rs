//! What a journal is made of.

mod address;
mod checks;
mod digest;
mod indexed_actors;
mod point;
mod record;
mod room;
mod tree;

pub use address::At;
pub use checks::{check_name, check_payload, check_reachable};
pub use digest::{Hash, Hasher, RequestDigest, Salt};
pub use indexed_actors::{IndexedActors, STRETCH};
pub use point::Point;
pub use record::{CHECKOUT, Checkout, Entry, Record, major_of};
pub use room::{Head, Room, RoomKey, StoredTypes};
pub use tree::{Branch, Span, Tree};
