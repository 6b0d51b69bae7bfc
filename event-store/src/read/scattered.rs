//! Reading single records from here and there, whether they are rows or sealed.

use std::collections::HashMap;
use std::sync::Arc;

use roomlog_core::{Error, Record, Result, Room, RoomKey, Span};

use super::pages::{Detail, Page, Pages};
use crate::db::Db;
use crate::rooms::{Rooms, by_partition};

/// Shows `visit` the records at these positions, by room and in order. A room is left where it
/// cannot be read, and the others go on. Returns the error of each such room.
pub(super) async fn visit(
    db: &Db,
    positions: Vec<(Arc<Room>, u64)>,
    detail: Detail,
    mut visit: impl FnMut(&Page) -> Result<()>,
) -> Result<HashMap<RoomKey, Error>> {
    let mut unreadable = HashMap::new();
    for (_, positions) in by_partition(positions, |(room, _)| room.key) {
        let mut spans = coalesce(positions);
        while let Err(error) = visit_spans(db, &spans, detail, &mut visit).await {
            let Error::Unreadable { room, .. } = &error else {
                return Err(error);
            };
            let Some(last_own) = spans.iter().rposition(|span| span.room.name == *room) else {
                return Err(error);
            };
            unreadable.insert(spans[last_own].room.key, error);
            spans.drain(..=last_own);
        }
    }
    Ok(unreadable)
}

async fn visit_spans(
    db: &Db,
    spans: &[Span],
    detail: Detail,
    visit: &mut impl FnMut(&Page) -> Result<()>,
) -> Result<()> {
    let mut pages = Pages::new(db, spans.into(), detail);
    while let Some(page) = pages.next().await? {
        visit(&page)?;
    }
    Ok(())
}

fn coalesce(mut positions: Vec<(Arc<Room>, u64)>) -> Vec<Span> {
    positions.sort_by_key(|(room, position)| (room.key, *position));
    let mut spans: Vec<Span> = Vec::new();
    for (room, position) in positions {
        match spans.last_mut() {
            Some(span) if span.room.key == room.key && position <= span.last + 1 => {
                span.last = position;
            }
            _ => spans.push(Span {
                room,
                first: position,
                last: position,
            }),
        }
    }
    spans
}

/// Something of each of some records, by room and position.
pub(super) struct Picked<T> {
    pub found: HashMap<(RoomKey, u64), T>,
    /// Of the rooms that could not be read to the end.
    pub errors: HashMap<RoomKey, Error>,
}

/// Reads the wanted records, and keeps what `pick` takes from each. It leaves out positions that no
/// live room has reached.
pub(super) async fn pick<T>(
    db: &Db,
    rooms: &Rooms,
    wanted: &[(RoomKey, u64)],
    pick: impl Fn(Record) -> T,
) -> Result<Picked<T>> {
    let mut keys: Vec<_> = wanted.iter().map(|(room, _)| *room).collect();
    keys.sort_unstable();
    keys.dedup();
    let heads = rooms.heads(keys).await?;
    let heads: HashMap<_, _> = heads.iter().map(|head| (head.room.key, head)).collect();

    let reached = wanted.iter().filter_map(|&(room, position)| {
        let head = heads.get(&room)?;
        let is_reached = (1..=head.position).contains(&position);
        is_reached.then(|| (head.room.clone(), position))
    });

    let mut found = HashMap::new();
    let errors = visit(db, reached.collect(), Detail::Whole, |page| {
        for record in page.records_with_rooms() {
            let (room, record) = record?;
            found.insert((room.key, record.position), pick(record));
        }
        Ok(())
    })
    .await?;
    Ok(Picked { found, errors })
}
