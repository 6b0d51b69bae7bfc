//! What `docs/cartridges.md` shows.
