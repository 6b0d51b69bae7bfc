//! Checking the records and texts of live rooms, many to a query.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use roomlog_core::{Error, Result, Span};
use roomlog_event_store::{Detail, Store};

use super::Problem;
use super::chain::Chain;
use super::prefix::{AnchoredTexts, Prefix};
use super::row::RoomRow;
use super::texts::{RoomTexts, read_texts};

/// A live room, and what the anchor says of it.
#[derive(Clone)]
pub(super) struct LiveRoom {
    pub row: RoomRow,
    pub anchored: Option<Prefix>,
}

impl LiveRoom {
    pub fn anchored_texts(&self) -> Option<&AnchoredTexts> {
        self.anchored.as_ref()?.texts.as_ref()
    }
}

/// How far a room's records passed, and what was wrong.
pub(super) struct Journal {
    pub passed: u64,
    pub problem: Option<Problem>,
}

/// The texts of rooms of one partition, in the order of the rooms' ids.
pub(super) async fn texts_of(store: &Store, rooms: &[LiveRoom]) -> Result<Vec<RoomTexts>> {
    let Some(first) = rooms.first() else {
        return Ok(Vec::new());
    };
    let start = |room: &LiveRoom| {
        (
            room.row.room.key.id,
            RoomTexts::new(room.row.records(), room.anchored_texts()),
        )
    };
    let mut texts: BTreeMap<_, _> = rooms.iter().map(start).collect();
    read_texts(store, first.row.room.key.part, &mut texts).await?;
    Ok(texts.into_values().collect())
}

/// Their journals. One stream of pages serves them all, and starts again after a bad room. `read` counts records.
pub(super) async fn journals_of(
    store: &Store,
    rooms: &[LiveRoom],
    read: &AtomicU64,
) -> Result<Vec<Journal>> {
    let mut journals = Vec::with_capacity(rooms.len());
    while journals.len() < rooms.len() {
        walk_until_bad(store, &rooms[journals.len()..], read, &mut journals).await?;
    }
    Ok(journals)
}

async fn walk_until_bad(
    store: &Store,
    rooms: &[LiveRoom],
    read: &AtomicU64,
    journals: &mut Vec<Journal>,
) -> Result<()> {
    let spans = rooms.iter().map(|LiveRoom { row, .. }| Span {
        room: row.room.clone(),
        first: 1,
        last: row.records(),
    });
    let mut pages = store.journal().pages(spans.collect(), Detail::Whole);
    let mut records = Vec::new().into_iter();
    for room in rooms {
        let mut chain = Chain::new(&room.row, room.anchored.as_ref());
        while !chain.is_read() {
            let followed = match records.next() {
                Some(Ok(record)) => chain.follow(record),
                Some(Err(Error::Unreadable { cause, .. })) => Err(chain.next_is_bad(&cause)),
                Some(Err(other)) => return Err(other),
                None => {
                    let page = match pages.next().await {
                        Ok(page) => page
                            .expect("the spans cover every room")
                            .records()
                            .collect(),
                        Err(error) => vec![Err(error)],
                    };
                    read.fetch_add(page.len() as u64, Ordering::Relaxed);
                    records = page.into_iter();
                    Ok(())
                }
            };
            if let Err(problem) = followed {
                journals.push(Journal {
                    passed: chain.passed(),
                    problem: Some(problem),
                });
                return Ok(());
            }
        }
        journals.push(Journal {
            passed: chain.passed(),
            problem: chain.finish().err(),
        });
    }
    Ok(())
}
