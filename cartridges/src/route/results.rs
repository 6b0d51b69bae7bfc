//! How each race ended for those who finished it.

use roomlog::{Entry, Projection, Refusal, Rows, Time};

use super::event::Event;
use super::state::{Mode, Race};

/// The key of the row that stands for the room's latest round.
const ROUND: &str = "round";

/// The projection `route_results`.
#[derive(Debug)]
pub struct RouteResults;

/// A row of [`RouteResults`]: a finish, keyed by its seq. The row `round` has no player, and is what
/// the next finish will go by.
#[roomlog::data]
pub struct Finish {
    /// The actor.
    pub player: Option<String>,
    /// The round's id.
    pub round: String,
    /// If it is a daily: its day in UTC, as in 2027-01-31.
    pub day: Option<String>,
    /// The racers who had entered it by then.
    pub racers: u32,
    /// Those who had finished, with this one.
    pub place: u32,
    /// From the shared start.
    pub after_ms: u64,
}

impl Projection for RouteResults {
    const NAME: &str = "route_results";
    const INDEXES: &[&str] = &["player"];
    type Source = Race;
    type Row = Finish;

    fn project(event: Event, record: &Entry, rows: &mut Rows<Finish>) -> Result<(), Refusal> {
        match event {
            Event::RoundStarted { mode, round, .. } => {
                // The day that chose the round, although its countdown may end on the next.
                let day = (mode == Mode::Daily).then(|| day_of(record.time));
                rows.insert(ROUND, Finish::of_nobody(round.id, day))?;
            }
            Event::Entered { .. } => {
                if let Some(round) = rows.get_mut(ROUND)? {
                    round.racers += 1;
                }
            }
            Event::Finished { player, after_ms } => {
                if let Some(round) = rows.get_mut(ROUND)? {
                    round.place += 1;
                    let finish = Finish {
                        player: Some(player),
                        after_ms,
                        ..round.clone()
                    };
                    rows.insert(&format!("{:012}", record.at.seq), finish)?;
                }
            }
            _ => {}
        }
        Ok(())
    }
}

impl Finish {
    fn of_nobody(round: String, day: Option<String>) -> Self {
        Self {
            player: None,
            round,
            day,
            racers: 0,
            place: 0,
            after_ms: 0,
        }
    }
}

pub(super) fn day_of(time: Time) -> String {
    let text = time.to_string();
    text.split('T').next().unwrap_or_default().into()
}
