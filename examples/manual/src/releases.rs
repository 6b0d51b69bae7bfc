//! What `docs/releases.md` shows.
