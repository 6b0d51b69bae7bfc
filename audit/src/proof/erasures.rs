//! Holding null texts to the recorded erasures, and those to an anchor. No I/O.

use std::collections::BTreeMap;

use roomlog_core::text::excerpt;
use roomlog_core::{Time, check_name};
use roomlog_event_store::RecordedErasure;

use super::report::Problem;

/// Null texts of one subject in one room, which only an erasure can account for.
///
/// They are judged last. An erasure is recorded before it takes a text, so by then each honest one
/// is there to see.
#[derive(Clone, Debug)]
pub(super) struct NullTexts {
    pub subject: String,
    /// The first one's record, if it is known which they are.
    pub position: Option<u64>,
    pub requires: ErasureRequirement,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum ErasureRequirement {
    /// The subject must have had this many erasures.
    Count(u64),
    /// The subject must have an erasure that is not among this many of the anchor's, from the
    /// first.
    NoneOfTheFirst(usize),
}

impl ErasureRequirement {
    /// `erasures` are all those of the subject.
    fn is_met_by(self, erasures: &[&RecordedErasure], anchored: &ErasureIndex<'_>) -> bool {
        match self {
            Self::Count(count) => erasures.len() as u64 >= count,
            Self::NoneOfTheFirst(count) => erasures.iter().any(|erasure| {
                let place = anchored.place_of(erasure);
                place.is_none_or(|place| place >= count)
            }),
        }
    }
}

/// A list of erasures, such as an anchor's, in which each can be looked up.
pub(super) struct ErasureIndex<'a> {
    erasures: &'a [RecordedErasure],
    /// By subject and time.
    places: BTreeMap<(&'a str, Time), usize>,
}

impl<'a> ErasureIndex<'a> {
    pub fn new(erasures: &'a [RecordedErasure]) -> Self {
        let mut places = BTreeMap::new();
        for (place, erasure) in erasures.iter().enumerate() {
            places.insert((erasure.subject.as_str(), erasure.time), place);
        }
        Self { erasures, places }
    }

    /// None unless the list has this very erasure. Its time decides nothing, since a forger picks
    /// that.
    pub fn place_of(&self, erasure: &RecordedErasure) -> Option<usize> {
        let place = *self.places.get(&(erasure.subject.as_str(), erasure.time))?;
        (self.erasures[place] == *erasure).then_some(place)
    }
}

/// Erasures that roomlog could not have recorded, and those of the anchor that are no longer
/// recorded as they were.
pub(super) fn check_recorded(
    recorded: &[RecordedErasure],
    anchored: &[RecordedErasure],
) -> Vec<Problem> {
    let mut problems = Vec::new();
    for erasure in recorded {
        if !is_well_formed(erasure) {
            problems.push(problem_with(erasure, "is malformed"));
        }
    }

    let recorded = ErasureIndex::new(recorded);
    for erasure in anchored {
        if recorded.place_of(erasure).is_none() {
            let fault = "is in the anchor, but its record is gone or altered";
            problems.push(problem_with(erasure, fault));
        }
    }
    problems
}

fn problem_with(erasure: &RecordedErasure, fault: &str) -> Problem {
    let subject = excerpt(&erasure.subject);
    let actor = excerpt(&erasure.actor);
    let time = erasure.time;
    let cause = format!("the erasure of {subject} by {actor} at {time} {fault}");
    Problem::new(None, None, cause)
}

fn is_well_formed(erasure: &RecordedErasure) -> bool {
    let time_round_trips = erasure.time.to_string().parse() == Ok(erasure.time);
    time_round_trips
        && check_name("subject", &erasure.subject).is_ok()
        && check_name("actor", &erasure.actor).is_ok()
}

/// For each room, the first null text that no erasure accounts for.
pub(super) fn check_null_texts(
    rooms: &[(String, Vec<NullTexts>)],
    recorded: &[RecordedErasure],
    anchored: &[RecordedErasure],
) -> Vec<Problem> {
    let anchored = ErasureIndex::new(anchored);
    let mut by_subject = BTreeMap::<&str, Vec<&RecordedErasure>>::new();
    for erasure in recorded {
        let erasures = by_subject.entry(&erasure.subject).or_default();
        erasures.push(erasure);
    }
    let is_accounted_for = |texts: &NullTexts| {
        let erasures = by_subject.get(texts.subject.as_str()).map(Vec::as_slice);
        let erasures = erasures.unwrap_or_default();
        texts.requires.is_met_by(erasures, &anchored)
    };

    let mut problems = Vec::new();
    for (room, null_texts) in rooms {
        let unexplained = null_texts.iter().filter(|texts| !is_accounted_for(texts));
        if let Some(first) = unexplained.min_by_key(|texts| texts.position.unwrap_or(u64::MAX)) {
            let subject = excerpt(&first.subject);
            let cause =
                format!("a personal text of {subject} is null, but no recorded erasure covers it");
            problems.push(Problem::new(Some(room), first.position, cause));
        }
    }
    problems
}
