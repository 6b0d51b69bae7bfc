//! Holding null texts to the recorded erasures, and those to an anchor. No I/O.

use std::collections::BTreeMap;

use roomlog_core::text::excerpt;
use roomlog_core::{Time, check_name};
use roomlog_event_store::RecordedErasure;

use super::Problem;

/// Null texts of one subject in one room, which only an erasure can account for.
///
/// They are judged last. An erasure is recorded before it takes a text, so by then each honest one is there to see.
#[derive(Clone, Debug)]
pub(super) struct NullTexts {
    pub subject: String,
    /// The first one's record, if it is known which they are.
    pub position: Option<u64>,
    pub need: Need,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Need {
    /// The subject must have had this many erasures.
    Count(u64),
    /// The subject must have an erasure that is not among this many of the anchor's, from the first.
    NoneOfTheFirst(usize),
}

/// The erasures that an anchor covers, each with its place in the anchor.
pub(super) struct Covered<'a>(BTreeMap<(&'a str, Time), (usize, &'a RecordedErasure)>);

impl<'a> Covered<'a> {
    pub fn new(anchored: &'a [RecordedErasure]) -> Self {
        let placed = anchored.iter().enumerate();
        Self(
            placed
                .map(|(place, erasure)| {
                    ((erasure.subject.as_str(), erasure.time), (place, erasure))
                })
                .collect(),
        )
    }

    /// None unless the anchor has this very erasure. Its time decides nothing, since a forger picks that.
    pub fn place_of(&self, erasure: &RecordedErasure) -> Option<usize> {
        let (place, anchored) = self.0.get(&(erasure.subject.as_str(), erasure.time))?;
        (*anchored == erasure).then_some(*place)
    }
}

/// Erasures that roomlog could not have recorded, and those of the anchor that are no longer recorded as they were.
pub(super) fn check_records(
    recorded: &[RecordedErasure],
    anchored: &[RecordedErasure],
) -> Vec<Problem> {
    let malformed = recorded
        .iter()
        .filter(|erasure| !is_well_formed(erasure))
        .map(|erasure| (erasure, "is malformed"));
    let still_there = Covered::new(recorded);
    let lost = anchored
        .iter()
        .filter(|erasure| still_there.place_of(erasure).is_none());
    let lost = lost.map(|erasure| {
        (
            erasure,
            "is in the anchor, but its record is gone or altered",
        )
    });
    let problem = |(erasure, fault): (&RecordedErasure, &str)| {
        let (subject, actor) = (excerpt(&erasure.subject), excerpt(&erasure.actor));
        Problem::new(
            None,
            None,
            format_args!(
                "the erasure of {subject} by {actor} at {} {fault}",
                erasure.time
            ),
        )
    };
    malformed.chain(lost).map(problem).collect()
}

fn is_well_formed(erasure: &RecordedErasure) -> bool {
    let has_a_spelling = erasure.time.to_string().parse() == Ok(erasure.time);
    has_a_spelling
        && check_name("subject", &erasure.subject).is_ok()
        && check_name("actor", &erasure.actor).is_ok()
}

/// For each room, the first null text that no erasure accounts for.
pub(super) fn check_null_texts(
    rooms: &[(String, Vec<NullTexts>)],
    recorded: &[RecordedErasure],
    anchored: &[RecordedErasure],
) -> Vec<Problem> {
    let covered = Covered::new(anchored);
    let mut by_subject = BTreeMap::<&str, Vec<&RecordedErasure>>::new();
    for erasure in recorded {
        by_subject
            .entry(&erasure.subject)
            .or_default()
            .push(erasure);
    }
    let is_accounted_for = |texts: &NullTexts| {
        let erasures = by_subject
            .get(texts.subject.as_str())
            .map_or(&[][..], Vec::as_slice);
        match texts.need {
            Need::Count(count) => erasures.len() as u64 >= count,
            Need::NoneOfTheFirst(old) => erasures
                .iter()
                .any(|it| covered.place_of(it).is_none_or(|place| place >= old)),
        }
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
