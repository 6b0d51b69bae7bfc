//! Nothing acknowledged is lost, nothing is applied twice, and a room has one writer.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use roomlog::Store;
use roomlog_audit::proof::{VerifyOptions, verify};

use crate::history::{History, SeenAppend};
use crate::model::RoomModel;

pub fn one_writer_a_room(history: &History) -> Result<()> {
    ensure!(
        !history.appends.is_empty(),
        "no append was seen: has its statement changed?"
    );
    for SeenAppend { writer, owner } in &history.appends {
        ensure!(
            owner.as_deref() == Some(writer),
            "a room had two writers: {writer} appended while {owner:?} owned it"
        );
    }
    Ok(())
}

pub async fn is_intact(store: &Store, history: &History) -> Result<()> {
    let verified = verify(store, &VerifyOptions::default(), &|_| {}).await?;
    ensure!(
        verified.intact,
        "the journal does not verify: {:?}",
        verified.problems
    );
    ensure!(
        history.damage.is_empty(),
        "a sound room was called damaged: {:?}",
        history.damage
    );
    Ok(())
}

pub fn commands_are_stored_as_told(model: &RoomModel, history: &History) -> Result<()> {
    let room = model.name();
    let mut stored = BTreeMap::new();
    for last in model.records.iter().filter(|record| record.ends_commit()) {
        let id = last.command.as_str();
        let earlier = stored.insert(id, last.at);
        ensure!(earlier.is_none(), "{room}: {id} was applied twice");
    }

    for (id, fate) in history.fates(room) {
        let at = stored.get(id).copied();
        for acknowledgement in &fate.acknowledged {
            let told = model.open(&acknowledgement.at)?;
            ensure!(
                at == Some(told),
                "{room}: {id} is lost: told {told}, stored at {at:?}"
            );
        }
        if at.is_none() {
            continue;
        }

        let added = events_added_by(model, id);
        ensure!(
            added == fate.events,
            "{room}: {id} added {added} events, not {}",
            fate.events
        );
        let refused = fate.acknowledged.is_empty() && !fate.in_doubt;
        ensure!(
            !refused,
            "{room}: {id} was only ever refused, and is stored at {at:?}"
        );
    }
    Ok(())
}

/// The engine's own records do not count.
fn events_added_by(model: &RoomModel, id: &str) -> usize {
    let records = model.records.iter().filter(|record| record.command == id);
    records
        .filter(|record| !record.kind.starts_with("roomlog."))
        .count()
}
