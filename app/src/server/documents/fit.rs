//! Cutting an update down to the insertions that go on from those which a document has.
//!
//! Left to itself, yrs takes an insertion after a gap in its client's clocks. But it leaves that
//! out of what it calls new, so it would never be stored, and what was built on it would be lost.

use yrs::encoding::write::Write;
use yrs::updates::decoder::Decode;
use yrs::{ClientID, StateVector, Update};

use super::closing::Closing;
use super::scan::{HAS_ORIGIN, Id, Outline, Place, Struct};

/// An update with only those insertions, and all of its deletions.
pub(super) struct Fitted {
    pub update: Update,
    /// Its insertions, sorted by their first ids.
    pub runs: Vec<Run>,
    /// What the document had.
    pub known: StateVector,
}

/// The part of a struct that the document lacks.
pub(super) struct Run {
    pub first: Id,
    pub length: u32,
    pub is_empty: bool,
    pub place: Place,
}

pub(super) fn fit(update: &[u8], outline: &Outline, known: StateVector) -> Result<Fitted, Closing> {
    let mut clients = 0_usize;
    let mut insertions = Vec::new();
    let mut runs = Vec::new();
    for (&client, structs) in &outline.structs {
        let next_clock = known.get(&ClientID::new(client));
        let structs = going_on_from(next_clock, structs);
        let Some(first) = structs.first() else {
            continue;
        };

        clients += 1;
        insertions.write_var(structs.len());
        insertions.write_var(client);
        insertions.write_var(first.clocks.start);
        for one in structs {
            let run = new_part(one, client, next_clock);
            match (one.place, run.place) {
                // yrs would still believe the parent that a struct with a known start names, and a
                // false one corrupts the document's memory. So an origin takes the parent's place.
                // Any will do, since yrs drops the start.
                (Place::In(_), Place::Between(..)) => {
                    insertions.write_u8(update[one.bytes.start] | HAS_ORIGIN);
                    insertions.write_var(client);
                    insertions.write_var(one.clocks.start);
                    insertions.write_all(&update[one.content..one.bytes.end]);
                }
                _ => insertions.write_all(&update[one.bytes.clone()]),
            }
            runs.push(run);
        }
    }

    let mut fitted = Vec::new();
    fitted.write_var(clients);
    fitted.write_all(&insertions);
    fitted.write_all(&update[outline.deletions..]);
    Ok(Fitted {
        update: Update::decode_v1(&fitted)?,
        runs,
        known,
    })
}

/// From the struct that has this clock, up to the first gap.
fn going_on_from(clock: u32, structs: &[Struct]) -> &[Struct] {
    let Some(first) = structs.iter().position(|one| one.clocks.contains(&clock)) else {
        return &[];
    };
    let rest = &structs[first..];
    let gap = rest.iter().position(|one| one.place == Place::Skipped);
    &rest[..gap.unwrap_or(rest.len())]
}

fn new_part(one: &Struct, client: u64, next_clock: u32) -> Run {
    let clock = one.clocks.start.max(next_clock);
    let mut place = one.place;
    // The new end of a struct goes after its known start, whatever it says.
    if clock > one.clocks.start {
        let left = Some(Id {
            client,
            clock: clock - 1,
        });
        place = match place {
            Place::In(_) => Place::Between(left, None),
            Place::Between(_, right) => Place::Between(left, right),
            Place::Skipped | Place::Collected => place,
        };
    }
    Run {
        first: Id { client, clock },
        length: one.clocks.end - clock,
        is_empty: one.is_empty,
        place,
    }
}
