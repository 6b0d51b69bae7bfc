//! What a player can ask of a race.
#![expect(missing_docs, reason = "fields are named for what they hold")]

use super::state::Mode;

#[roomlog::data]
pub enum Command {
    /// Makes a new room a lobby, with the sender in it. Anyone can find one that is `listed`.
    Open {
        #[serde(default)]
        listed: bool,
    },
    /// Joins the lobby, and its round if others are racing one.
    Join,
    /// Leaves the lobby.
    Leave,
    /// Starts the countdown. `round` is an id; a daily takes none. While others race it needs `interrupt`.
    Start {
        mode: Mode,
        round: Option<String>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        interrupt: bool,
    },
    /// Crosses to a neighbouring place.
    Go { to: String },
    /// Ends the sender's race, and stays for the next.
    GiveUp,
    /// The host sends it when a racer has been gone for a while, or is back.
    SetAway { player: String, away: bool },
}
