//! What `docs/documents.md` shows.
