//! What `docs/projections.md` shows.
