//! What `docs/sign-in.md` shows.
