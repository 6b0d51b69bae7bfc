//! Each person gets what they may see, and no trace of the rest. The comparison with a twin, in
//! `twin.rs`, covers what these do not think of.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use roomlog::{At, Position};
use serde_json::Value;

use crate::clients::{FORGOTTEN, text_of};
use crate::history::{History, SeenView};
use crate::model::RoomModel;
use crate::process::GM;
use crate::world::World;

fn views_of<'a>(model: &'a RoomModel, history: &'a History) -> impl Iterator<Item = &'a SeenView> {
    history
        .views
        .iter()
        .filter(|seen| seen.room == model.name())
}

/// `B@S` would count the hidden events.
pub fn players_get_only_tokens(model: &RoomModel, history: &History) -> Result<()> {
    let mut positions = Vec::new();
    for seen in views_of(model, history).filter(|seen| seen.actor != GM) {
        positions.push(&seen.at);
    }
    for (_, fate) in history
        .fates(model.name())
        .filter(|(id, _)| id.starts_with("player"))
    {
        positions.extend(fate.acknowledged.iter().map(|told| &told.at));
    }
    for position in positions {
        ensure!(
            matches!(position, Position::Token(_)),
            "{}: a player was told the position {position}",
            model.name()
        );
    }
    Ok(())
}

/// Takes out what does not follow from the journal, once the texts are found to be the right ones.
fn without_memory_and_texts(view: &Value) -> Result<Value> {
    let mut view = view.clone();
    let fields = view.as_object_mut().expect("a view is an object");
    fields.remove("explored");

    let said = fields.get_mut("said").and_then(Value::as_object_mut);
    for (id, text) in said.into_iter().flatten() {
        let may_be_erased = text.is_null() && id.starts_with(FORGOTTEN);
        ensure!(
            *text == text_of(id) || may_be_erased,
            "the text of {id} was shown as {text}"
        );
        *text = Value::Null;
    }
    Ok(view)
}

pub fn views_are_what_may_be_seen(model: &RoomModel, history: &History) -> Result<()> {
    let room = model.name();
    for seen in views_of(model, history) {
        let at = model.open(&seen.at)?;
        let actor = &seen.actor;
        let shown = without_memory_and_texts(&seen.view)?;
        let expected = model.facts(at)?.view(actor, seen.build);
        ensure!(
            shown == expected,
            "{room}: the view of {actor} at {at} differs from replay: {shown}, not {expected}"
        );
        ensure!(
            !seen.is_unchanged,
            "{room}: {actor} was sent a patch for a change that they cannot see, at {at}"
        );
    }
    Ok(())
}

/// A preview leads from the GM's own view to their view at the target, and holds nothing else.
pub fn previews_are_what_may_be_seen(model: &RoomModel, history: &History) -> Result<()> {
    let room = model.name();
    for seen in history.previews.iter().filter(|seen| seen.room == room) {
        let view_at = |field: &str| -> Result<Value> {
            let at = serde_json::from_value(seen.preview[field].clone())?;
            Ok(model.facts(at)?.view(GM, seen.build))
        };
        let patch: json_patch::Patch = serde_json::from_value(seen.preview["diff"].clone())?;
        let mut view = view_at("from")?;
        json_patch::patch(&mut view, &patch)?;

        for text in view
            .get_mut("said")
            .and_then(Value::as_object_mut)
            .into_iter()
            .flat_map(|said| said.values_mut())
        {
            *text = Value::Null;
        }
        ensure!(
            view == view_at("to")?,
            "{room}: a preview differs from replay: {}",
            seen.preview
        );
    }
    Ok(())
}

fn explored_in(seen: &SeenView) -> BTreeSet<u64> {
    let cells = seen.view["explored"].as_array().into_iter().flatten();
    cells.filter_map(Value::as_u64).collect()
}

/// No crash or checkout takes back a cell that a player was shown, and they know none that was never
/// lit.
pub fn explored_cells_stay(model: &RoomModel, history: &History) -> Result<()> {
    let room = model.name();
    let mut states = Vec::new();
    for record in model
        .records
        .iter()
        .filter(|record| record.kind == "TorchMoved")
    {
        states.push(model.facts(record.at)?);
    }

    for last in views_of(model, history).filter(|seen| seen.is_last) {
        let actor = &last.actor;
        let remembered = explored_in(last);
        for seen in views_of(model, history).filter(|seen| seen.actor == *actor) {
            let shown = explored_in(seen);
            ensure!(
                shown.is_subset(&remembered),
                "{room}: {actor} explored {shown:?}, and remembers only {remembered:?}"
            );
        }
        for cell in remembered {
            let was_lit = states.iter().any(|facts| facts.is_lit(cell));
            ensure!(
                was_lit,
                "{room}: {actor} knows the cell {cell}, which was never lit"
            );
        }
    }
    Ok(())
}

/// An attack from offline is stale if its target has come to look different, and only then.
pub fn intents_go_by_what_was_seen(
    model: &RoomModel,
    history: &History,
    world: &World,
) -> Result<()> {
    let room = model.name();
    for intent in history.intents.iter().filter(|intent| intent.room == room) {
        let id = &intent.id;
        let made_at = model.open(&intent.made_at)?;
        let sighting_at = |at| anyhow::Ok(model.facts(at)?.sighting_of(&intent.monster));
        let seen = sighting_at(made_at)?;

        if let Some(record) = model.commit_of(id) {
            world.note("attacks from offline applied", format_args!("{id}"));
            let holds = record.at.branch == made_at.branch && sighting_at(record.at)? == seen;
            ensure!(holds, "{room}: {id} was applied on a stale premise");
        } else if intent.refusal_code.as_deref() == Some("IntentStale") {
            world.note("attacks from offline stale", format_args!("{id}"));
            let tip = model
                .tips()
                .nth(made_at.branch as usize - 1)
                .expect("the view was checked");
            let mut has_changed = false;
            for seq in made_at.seq..=tip.seq {
                has_changed |= sighting_at(At { seq, ..made_at })? != seen;
            }
            ensure!(
                has_changed,
                "{room}: {id} was stale, though its target looks the same"
            );
        }
    }
    Ok(())
}
