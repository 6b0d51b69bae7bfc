//! Running a projection with no database.

use std::collections::BTreeMap;

use roomlog_core::{Entry, Record, Refusal};

use crate::definition::Definition;
use crate::model::RunOutcome;
use crate::projection::{Follows, Projection, Source};
use crate::upcasting::Upcasting;

/// The rows, by key, that `P` makes of one room's whole journal, such as a test room's `records()`.
///
/// They have been through JSON and their indexes, as stored rows are. An error is what would park
/// the room.
pub fn rows<P: Projection>(journal: &[Record]) -> Result<BTreeMap<String, P::Row>, Refusal> {
    let seen = match P::FOLLOWS {
        Follows::Journal => journal.iter().collect(),
        Follows::Timeline => current_lineage(journal),
    };
    let entries: Vec<_> = seen.into_iter().map(Entry::from).collect();

    let definition = Definition::of::<P>()?;
    let upcasting = match P::Source::upcasters()? {
        Some(chains) => Upcasting::Unregistered(chains.into()),
        None => Upcasting::None,
    };
    let mut model = definition.start(upcasting, true);
    if let RunOutcome::Failed { index, cause } = model.run(&entries) {
        return Err(cause.at(entries[index].at));
    }

    let mut rows = BTreeMap::new();
    for change in model.changes(&definition.schema)? {
        if let Some(data) = change.data {
            let row = serde_json::from_str(&data).map_err(Refusal::invalid)?;
            rows.insert(change.key, row);
        }
    }
    Ok(rows)
}

fn current_lineage(journal: &[Record]) -> Vec<&Record> {
    // Each branch's lineage, in the order of their numbers, which start at 1.
    let mut lineages = vec![Vec::new()];
    for record in journal {
        if let Some(checkout) = record.checkout() {
            let parent = &lineages[checkout.to.branch as usize - 1];
            let kept = parent[..checkout.to.seq as usize].to_vec();
            lineages.push(kept);
        } else {
            let current = lineages.last_mut().expect("there is a first branch");
            current.push(record);
        }
    }
    lineages.pop().unwrap_or_default()
}
