//! What can happen in a race.
#![expect(missing_docs, reason = "fields are named for what they hold")]

use roomlog::Time;

use super::round::Round;
use super::state::Mode;

#[roomlog::data]
#[derive(PartialEq, Eq)]
pub enum Event {
    Joined {
        player: String,
    },
    RoundStarted {
        mode: Mode,
        round: Round,
        started_at: Time,
    },
    Entered {
        player: String,
        graph: String,
        round: String,
    },
    Went {
        player: String,
        to: String,
    },
    Finished {
        player: String,
        after_ms: u64,
    },
    Opened {
        listed: bool,
    },
    Left {
        player: String,
    },
    GaveUp {
        player: String,
    },
    AwaySet {
        player: String,
        away: bool,
    },
}
