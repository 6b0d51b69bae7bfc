//! What a player can ask of a race.
#![expect(missing_docs, reason = "fields are named for what they hold")]

use super::state::Mode;

#[roomlog::data]
pub enum Command {
    /// Joins a lobby, before its round or during it.
    Join,
    /// Starts the countdown. `round` is an id; a daily takes none.
    Start { mode: Mode, round: Option<String> },
    /// Crosses to a neighbouring place.
    Go { to: String },
}
