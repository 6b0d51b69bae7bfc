//! Running a read model with no database.

use std::collections::BTreeMap;

use roomlog_core::{Entry, Record, Refusal};
use serde::de::DeserializeOwned;

use crate::across::fold_model::Step;
use crate::across::parts::Part;
use crate::across::rule::Rule;
use crate::across::{OrderedFold, Totals};
use crate::definition::Definition;
use crate::model::{RowChange, RunOutcome, in_row};
use crate::projection::{Follows, Projection, Source};
use crate::query::types::Row;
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

    decode_all(model.rows().changes(&definition.schema)?)
}

/// The totals, by key, that `T` makes of these rooms. Each is a name and a whole journal.
pub fn totals<T: Totals>(rooms: &[(&str, &[Record])]) -> Result<BTreeMap<String, T::Row>, Refusal> {
    let definition = Definition::totals::<T>()?;
    let (Rule::Totals { sums, .. }, parts) = parts::<T::Of>(&definition, rooms)? else {
        unreachable!("totals have sums");
    };

    let mut changes = Vec::new();
    for group in parts.chunk_by(|one, other| one.place == other.place) {
        let values: Result<Vec<_>, _> = group.iter().map(|part| sums.read(&part.data)).collect();
        let total = sums.total(values?).map(|total| sums.write(&total));
        let key = sums.key_of(&group[0].data)?;
        changes.push(RowChange::new(key, total, &definition.schema)?);
    }
    decode_all(changes)
}

/// The results, by key, that `F` folds these rooms to. Each is a name and a whole journal.
pub fn folded<F: OrderedFold>(
    rooms: &[(&str, &[Record])],
) -> Result<BTreeMap<String, F::Row>, Refusal> {
    let definition = Definition::ordered_fold::<F>()?;
    let (Rule::Fold { start, .. }, parts) = parts::<F::Of>(&definition, rooms)? else {
        unreachable!("a fold has a start");
    };

    let steps: Result<Vec<_>, _> = parts.iter().map(|part| Step::of(&part.data)).collect();
    let steps = steps?;
    let mut model = start(true);
    if let RunOutcome::Failed { index, cause } = model.run(&steps) {
        return Err(in_row(&steps[index].key, cause).at(&steps[index].room));
    }
    decode_all(model.changes(&definition.schema)?)
}

/// The rule of a read model across rooms, and its parts in order of place.
fn parts<'a, P: Projection>(
    definition: &'a Definition,
    rooms: &[(&str, &[Record])],
) -> Result<(&'a Rule, Vec<Part>), Refusal> {
    let rule = &definition.across.as_ref().expect("it is across rooms").rule;
    let mut parts = Vec::new();
    for (room, journal) in rooms {
        for (key, data) in rows::<P>(journal)? {
            let data = serde_json::to_string(&data).map_err(Refusal::invalid)?;
            let row = Row {
                room: room.to_string(),
                key,
                data: data.as_str(),
            };
            parts.extend(rule.parts(row, &definition.schema)?);
        }
    }
    parts.sort_by(|one, other| one.place.cmp(&other.place));
    Ok((rule, parts))
}

fn decode_all<R: DeserializeOwned>(
    changes: Vec<RowChange>,
) -> Result<BTreeMap<String, R>, Refusal> {
    let mut rows = BTreeMap::new();
    for change in changes {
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
