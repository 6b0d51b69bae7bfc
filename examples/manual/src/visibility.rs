//! What `docs/visibility.md` shows.
