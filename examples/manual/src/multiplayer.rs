//! What `docs/multiplayer.md` shows.
