//! What a player may learn of a room that hides things, and what an auditor can ask about that.

mod auditing;
mod positions;
mod table;
mod twins;
