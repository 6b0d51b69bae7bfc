//! What was erased or deleted is gone, whatever was under way at the time.

use anyhow::{Context, Result, ensure};
use roomlog::Store;
use roomlog_event_store::db::sql;

use crate::clients::{FORGOTTEN, text_of};
use crate::history::History;
use crate::link::CLOCK_ERROR;
use crate::model::RoomModel;
use crate::world::World;

/// What they say while the erasure runs may go or stay. So may what they say just after it, since a
/// text goes by the clock of its host.
pub async fn only_erased_texts_are_gone(
    model: &RoomModel,
    history: &History,
    world: &World,
    store: &Store,
) -> Result<()> {
    let Some(erasure) = history.erasure else {
        return Ok(());
    };
    let room = model.name();
    let on_disk = String::from_utf8_lossy(&world.database.bytes()?).into_owned();

    for (id, fate) in history.fates(room) {
        let Some(record) = model.commit_of(id).filter(|record| record.kind == "Said") else {
            continue;
        };
        let mut records = [record.clone()];
        store
            .texts()
            .attach(model.head.room.key, &mut records)
            .await?;
        let text = text_of(id);
        let is_stored = records[0]
            .personal
            .iter()
            .any(|kept| kept.json().contains(&text));

        let is_from_before = fate
            .acknowledged
            .iter()
            .any(|told| told.time < erasure.began);
        if record.actor == FORGOTTEN && is_from_before {
            world.note("texts erased", format_args!("{id}"));
            ensure!(!is_stored, "{room}: the text of {id} was not erased");
            ensure!(
                !on_disk.contains(&text),
                "{room}: the erased text of {id} is still on the disk"
            );
            for seen in history.views.iter().filter(|seen| seen.is_last) {
                ensure!(
                    seen.view["said"][id].is_null(),
                    "{room}: the erased text of {id} is still shown"
                );
            }
        } else if record.actor != FORGOTTEN || fate.first_sent > erasure.ended + 2 * CLOCK_ERROR {
            ensure!(
                is_stored,
                "{room}: the text of {id} is gone, and was not to be erased"
            );
        }
    }
    Ok(())
}

/// Its own row is the record of the deletion, and the feed's entries hold only its id.
const TABLES_OF_ROOMS: &str = "
    SELECT t.name FROM sqlite_schema t, pragma_table_info(t.name) c
    WHERE t.type = 'table' AND c.name = 'room' AND t.name NOT IN ('roomlog_rooms', 'roomlog_feed')";

pub async fn nothing_is_left_of(room: &str, history: &History, store: &Store) -> Result<()> {
    let key = store.key(room);
    let recorded = store.deletions().of(key).await?;
    let deletion = recorded.context("the deletion is not recorded")?.deletion;
    let told: usize = history
        .fates(room)
        .filter(|(_, fate)| !fate.acknowledged.is_empty())
        .map(|(_, fate)| fate.events)
        .sum();
    ensure!(
        told as u64 <= deletion.position,
        "{room}: {told} events were acknowledged, and the deletion counts {}",
        deletion.position
    );

    let tables: Vec<(String,)> = store.db().read(sql(TABLES_OF_ROOMS)).await?;
    for (table,) in tables {
        let select = sql(format!("SELECT room FROM {table} WHERE room = $1"));
        let rows: Vec<(i64,)> = store.db().read(select.bind(key.id)).await?;
        ensure!(
            rows.is_empty(),
            "{room} was deleted, and has rows left in {table}"
        );
    }
    Ok(())
}
