//! Running a projection with no database.

use std::collections::BTreeMap;

use roomlog_core::{Entry, Record, Refusal};

use crate::definition::Run;
use crate::projection::Upcasting;
use crate::{Definition, Follows, Projection, Source};

/// The rows, by key, that `P` makes of one room's whole journal, such as a test room's `records()`.
///
/// They have been through JSON and their indexes, as stored rows are. An error is what would park the room.
pub fn rows<P: Projection>(journal: &[Record]) -> Result<BTreeMap<String, P::Row>, Refusal> {
    let mut lineages = vec![Vec::<&Record>::new()];
    for record in journal {
        match record.checkout() {
            Some(checkout) => lineages.push(
                lineages[checkout.to.branch as usize - 1][..checkout.to.seq as usize].to_vec(),
            ),
            None => lineages
                .last_mut()
                .expect("there is a first branch")
                .push(record),
        }
    }
    let seen = if P::FOLLOWS == Follows::Journal {
        journal.iter().collect()
    } else {
        lineages.pop().unwrap_or_default()
    };
    let entries: Vec<_> = seen.into_iter().map(Entry::from).collect();
    let definition = Definition::of::<P>()?;
    let upcasting = match P::Source::upcasters()? {
        Some(chains) => Upcasting::Unregistered(chains.into()),
        None => Upcasting::None,
    };
    let mut model = definition.start(upcasting, true);
    if let Run::Failed(index, cause) = model.run(&entries) {
        return Err(cause.at(entries[index].at));
    }
    let stored = model
        .changes(&definition.shape)?
        .into_iter()
        .filter_map(|change| Some((change.key, change.data?)));
    stored
        .map(|(key, data)| Ok((key, serde_json::from_str(&data).map_err(Refusal::invalid)?)))
        .collect()
}
