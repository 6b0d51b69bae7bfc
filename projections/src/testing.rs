//! Running a read model with no database.

use std::collections::BTreeMap;

use roomlog_core::{Entry, Record, Refusal};
use serde::de::DeserializeOwned;

use crate::across::fold_model::{FoldInput, FoldModel};
use crate::across::parts::Part;
use crate::across::rule::Rule;
use crate::across::sums::Sums;
use crate::across::{OrderedFold, Totals};
use crate::definition::Definition;
use crate::model::{RowChange, RunOutcome, in_row};
use crate::projection::{Follows, Projection, Source};
use crate::query::types::Row;
use crate::row_schema::RowSchema;
use crate::upcasting::Upcasting;

/// The rows, by key, that `P` makes of one room's whole journal, such as a test room's `records()`.
///
/// They have been through JSON and their indexes, as stored rows are. An error is what would park
/// the room.
pub fn rows<P: Projection>(journal: &[Record]) -> Result<BTreeMap<String, P::Row>, Refusal> {
    let definition = Definition::of::<P>()?;
    decoded_rows(&definition, &upcasting::<P>()?, &[("", journal)])
}

/// The totals, by key, that `T` makes of these rooms. Each is a name and a whole journal.
pub fn totals<T: Totals>(rooms: &[(&str, &[Record])]) -> Result<BTreeMap<String, T::Row>, Refusal> {
    let definition = Definition::totals::<T>()?;
    decoded_rows(&definition, &upcasting::<T::Of>()?, rooms)
}

/// The results, by key, that `F` folds these rooms to. Each is a name and a whole journal.
pub fn folded<F: OrderedFold>(
    rooms: &[(&str, &[Record])],
) -> Result<BTreeMap<String, F::Row>, Refusal> {
    let definition = Definition::ordered_fold::<F>()?;
    decoded_rows(&definition, &upcasting::<F::Of>()?, rooms)
}

/// The same for a read model of JSON rows, of any of the three kinds.
#[doc(hidden)]
pub fn json_rows(
    definition: &Definition,
    rooms: &[(&str, &[Record])],
) -> Result<BTreeMap<String, serde_json::Value>, Refusal> {
    decoded_rows(definition, &Upcasting::None, rooms)
}

fn upcasting<P: Projection>() -> Result<Upcasting, Refusal> {
    Ok(match P::Source::upcasters()? {
        Some(chains) => Upcasting::Unregistered(chains.into()),
        None => Upcasting::None,
    })
}

/// All of a read model's rows.
fn changes(
    definition: &Definition,
    upcasting: &Upcasting,
    rooms: &[(&str, &[Record])],
) -> Result<Vec<RowChange>, Refusal> {
    let Some(across) = &definition.across else {
        let [(_, journal)] = rooms else {
            return Err(Refusal::invalid("that read model has rows for one room"));
        };
        return room_rows(definition, upcasting, journal);
    };

    let mut parts = Vec::new();
    for (room, journal) in rooms {
        for RowChange { key, data, .. } in room_rows(&across.source, upcasting, journal)? {
            if let Some(data) = data.as_deref() {
                let room = room.to_string();
                let row = Row { room, key, data };
                parts.extend(across.rule.parts(row, &definition.schema)?);
            }
        }
    }
    parts.sort_by(|one, other| one.place.cmp(&other.place));

    match &across.rule {
        Rule::Totals { sums, .. } => total(sums, &parts, &definition.schema),
        Rule::Fold { start, .. } => fold(start.0(true), &parts, &definition.schema),
    }
}

fn room_rows(
    definition: &Definition,
    upcasting: &Upcasting,
    journal: &[Record],
) -> Result<Vec<RowChange>, Refusal> {
    let seen = match definition.follows {
        Follows::Journal => journal.iter().collect(),
        Follows::Timeline => current_lineage(journal),
    };
    let entries: Vec<_> = seen.into_iter().map(Entry::from).collect();

    let mut model = definition.start(upcasting.clone(), true);
    if let RunOutcome::Failed { index, cause } = model.run(&entries) {
        return Err(cause.at(entries[index].at));
    }
    model.rows().changes(&definition.schema)
}

fn total(sums: &Sums, parts: &[Part], schema: &RowSchema) -> Result<Vec<RowChange>, Refusal> {
    let mut changes = Vec::new();
    for group in parts.chunk_by(|one, other| one.place == other.place) {
        let values: Result<Vec<_>, _> = group.iter().map(|part| sums.read(&part.data)).collect();
        let total = sums.total(values?).map(|total| sums.write(&total));
        let key = sums.key_of(&group[0].data)?;
        changes.push(RowChange::new(key, total, schema)?);
    }
    Ok(changes)
}

fn fold(
    mut model: Box<dyn FoldModel>,
    parts: &[Part],
    schema: &RowSchema,
) -> Result<Vec<RowChange>, Refusal> {
    let inputs: Result<Vec<_>, _> = parts.iter().map(|part| FoldInput::of(&part.data)).collect();
    let inputs = inputs?;
    if let RunOutcome::Failed { index, cause } = model.run(&inputs) {
        return Err(in_row(&inputs[index].key, cause).at(&inputs[index].room));
    }
    model.changes(schema)
}

fn decoded_rows<R: DeserializeOwned>(
    definition: &Definition,
    upcasting: &Upcasting,
    rooms: &[(&str, &[Record])],
) -> Result<BTreeMap<String, R>, Refusal> {
    let mut rows = BTreeMap::new();
    for change in changes(definition, upcasting, rooms)? {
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
