//! What `docs/hosting.md` shows.
