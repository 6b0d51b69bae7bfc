//! What `docs/across-rooms.md` shows.
