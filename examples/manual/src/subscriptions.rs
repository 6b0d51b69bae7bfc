//! What `docs/subscriptions.md` shows.
