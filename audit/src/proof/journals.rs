//! Checking the records of live rooms, many rooms to a query.

use std::sync::atomic::{AtomicU64, Ordering};

use roomlog_core::{Error, Record, Result, Span};
use roomlog_event_store::{Detail, Pages, SealedIndexes, Store};

use super::chain::ChainChecker;
use super::report::Problem;
use super::row::LiveRoom;

/// How far a room's records passed, and what was wrong.
pub(super) struct CheckedJournal {
    pub passed: u64,
    pub problem: Option<Problem>,
}

/// One stream of pages serves all the rooms, and starts again after a bad one.
pub(super) async fn check_journals(
    store: &Store,
    rooms: &[LiveRoom],
    records_read: &AtomicU64,
) -> Result<Vec<CheckedJournal>> {
    let mut journals = Vec::with_capacity(rooms.len());
    let mut indexes = Vec::new();
    while journals.len() < rooms.len() {
        let unread = &rooms[journals.len()..];
        check_until_bad_record(store, unread, records_read, &mut journals, &mut indexes).await?;
    }

    let faults = store.inspector().index_faults(indexes).await?;
    for (room, journal) in rooms.iter().zip(&mut journals) {
        if let Some(fault) = faults.get(&room.row.id()) {
            journal.problem.get_or_insert(room.row.problem(None, fault));
        }
    }
    Ok(journals)
}

async fn check_until_bad_record(
    store: &Store,
    rooms: &[LiveRoom],
    records_read: &AtomicU64,
    journals: &mut Vec<CheckedJournal>,
    indexes: &mut Vec<SealedIndexes>,
) -> Result<()> {
    let spans = rooms.iter().map(|room| Span {
        room: room.row.room.clone(),
        first: 1,
        last: room.row.records(),
    });
    let mut pages = store.journal().pages(spans.collect(), Detail::Audited);
    let mut records = Vec::new().into_iter();

    for room in rooms {
        let mut chain = ChainChecker::new(&room.row, room.anchored.as_ref());
        while !chain.has_all_records() {
            let Some(record) = records.next() else {
                let page = next_page(&mut pages).await;
                records_read.fetch_add(page.len() as u64, Ordering::Relaxed);
                records = page.into_iter();
                continue;
            };

            let followed = match record {
                Ok(record) => chain.follow(record),
                Err(Error::Unreadable { cause, .. }) => Err(chain.problem_with_next(&cause)),
                Err(other) => return Err(other),
            };
            if let Err(problem) = followed {
                journals.push(CheckedJournal {
                    passed: chain.passed(),
                    problem: Some(problem),
                });
                return Ok(());
            }
        }
        journals.push(CheckedJournal {
            passed: chain.passed(),
            problem: chain.finish().err(),
        });
        indexes.push(chain.sealed_indexes);
    }
    Ok(())
}

/// A page that cannot be read counts as one record that cannot be.
async fn next_page(pages: &mut Pages) -> Vec<Result<Record>> {
    match pages.next().await {
        Ok(page) => {
            let page = page.expect("the spans cover every room");
            page.records().collect()
        }
        Err(error) => vec![Err(error)],
    }
}
