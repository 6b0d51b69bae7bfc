//! Cutting an update down to the insertions that go on from those which a document has.
//!
//! Left to itself, yrs takes an insertion after a gap in its client's clocks. But it leaves that
//! out of what it calls new, so it would never be stored, and what was built on it would be lost.

use yrs::encoding::write::Write;
use yrs::{ClientID, StateVector};

use super::scan::{Form, HAS_ORIGIN, Outline, Struct};

/// The update with only those insertions, and all of its deletions.
pub(super) fn fit(update: &[u8], outline: &Outline, known: &StateVector) -> Vec<u8> {
    let mut clients = 0_usize;
    let mut insertions = Vec::new();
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
            match one.form {
                // The new end of a struct goes after its known start. yrs would still believe the
                // parent that it names, and a false one corrupts the document's memory. So an
                // origin takes the parent's place. Any will do, since yrs drops the start.
                Form::NamesParent { content } if one.clocks.start < next_clock => {
                    insertions.write_u8(update[one.bytes.start] | HAS_ORIGIN);
                    insertions.write_var(client);
                    insertions.write_var(one.clocks.start);
                    insertions.write_all(&update[content..one.bytes.end]);
                }
                _ => insertions.write_all(&update[one.bytes.clone()]),
            }
        }
    }

    let mut fitted = Vec::new();
    fitted.write_var(clients);
    fitted.write_all(&insertions);
    fitted.write_all(&update[outline.deletions..]);
    fitted
}

/// From the struct that has this clock, up to the first gap.
pub(super) fn going_on_from(clock: u32, structs: &[Struct]) -> &[Struct] {
    let Some(first) = structs.iter().position(|one| one.clocks.contains(&clock)) else {
        return &[];
    };
    let rest = &structs[first..];
    let gap = rest.iter().position(|one| one.form == Form::Skip);
    &rest[..gap.unwrap_or(rest.len())]
}
