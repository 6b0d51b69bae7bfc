//! Starting a game: creating a room, finding one, and being let in.
//!
//! What the lobby knows is in the rooms' own journals, as events of the engine, and [`index`] is
//! the read model of those. It may lag. A room itself says whether it takes someone.

pub(super) mod creating;
pub(crate) mod index;
pub(super) mod invitations;
pub(super) mod matching;
