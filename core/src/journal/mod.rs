//! What a journal is made of.

mod address;
mod checks;
mod digest;
mod event;
mod head;
mod indexed_actors;
mod personal;
mod point;
mod record;
mod room;
mod tree;

pub use address::At;
pub use checks::{check_name, check_payload, check_reachable};
pub use digest::{Hash, Hasher, RequestDigest, Salt};
pub use event::{ENGINE_PREFIX, Event};
pub use head::{Head, StoredTypes};
pub use indexed_actors::{IndexedActors, STRETCH};
pub use personal::{PersonalText, Texts, commitments};
pub use point::Point;
pub use record::{CHECKOUT, Checkout, Entry, Record, major_of};
pub use room::{Room, RoomKey};
pub use tree::{Branch, Span, Tree};
