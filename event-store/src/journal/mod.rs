//! What a journal is made of. No I/O.

mod address;
mod checks;
mod commit;
mod digest;
mod record;
mod room;
mod signposts;
mod tree;

pub use address::At;
pub use checks::{check_name, check_payload, check_reachable};
pub use commit::{Append, Commit, Origin};
pub(crate) use digest::Hasher;
pub use digest::{Hash, RequestDigest, Salt};
pub use record::{CHECKOUT, Checkout, Record};
pub use room::{Head, Room, RoomKey, StoredTypes};
pub use signposts::{STRETCH, Signposts};
pub use tree::{Branch, Tree};
