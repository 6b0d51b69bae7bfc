//! Going through the rooms in bulk, in bounded memory.

use futures_util::{TryStreamExt, stream};
use roomlog_core::{Error, Head, Result};

use crate::Snapshots;
use crate::hydrate::Sources;

/// Rooms whose heads, trees and lists of snapshots are read together.
const PAGE: usize = 512;

/// Snapshots are fetched together up to this many bytes.
const PREFETCH_BYTES: u64 = 4 << 20;

/// Partitions that are gone through at once, so that the database and this process both have work.
const LANES: usize = 3;

/// Problems that a report lists. Its counts include the rest.
pub(crate) const LISTED: usize = 100;

/// Something wrong with one room.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, schemars::JsonSchema)]
pub struct RoomProblem {
    /// The room's name.
    pub room: String,
    /// An event's address, or a journal position.
    pub place: String,
    /// What is wrong there.
    pub cause: String,
}

impl RoomProblem {
    /// Keeps a room's own fault for a report, and passes on any other error.
    pub(super) fn of(error: Error) -> Result<Self> {
        match error {
            Error::Unreadable { room, place, cause } => Ok(Self {
                room: room.into(),
                place,
                cause,
            }),
            other => Err(other),
        }
    }
}

/// A fair random sample of a stream.
pub(super) struct Sample<T> {
    pub items: Vec<T>,
    size: usize,
    seen: usize,
}

impl<T> Sample<T> {
    pub fn new(size: usize) -> Self {
        Self {
            items: Vec::new(),
            size,
            seen: 0,
        }
    }

    pub fn offer(&mut self, item: T) {
        self.seen += 1;
        if self.items.len() < self.size {
            self.items.push(item);
        } else if let Some(slot) = self.items.get_mut(rand::random_range(0..self.seen)) {
            *slot = item;
        }
    }
}

impl Snapshots {
    /// Visits each room that is `wanted`, with its best snapshot's bytes already fetched.
    pub(super) async fn survey<Visit: Future<Output = Result<()>>>(
        &self,
        wanted: impl Fn(&Head) -> bool,
        visit: impl Fn(Head, Result<Sources>) -> Visit,
    ) -> Result<()> {
        let partitions = stream::iter((0..self.store.partitions().into()).map(Ok));
        partitions
            .try_for_each_concurrent(LANES, |part| self.survey_partition(part, &wanted, &visit))
            .await
    }

    async fn survey_partition<Visit: Future<Output = Result<()>>>(
        &self,
        part: i64,
        wanted: &impl Fn(&Head) -> bool,
        visit: &impl Fn(Head, Result<Sources>) -> Visit,
    ) -> Result<()> {
        let mut after = -1;
        loop {
            let mut heads = self.store.rooms().in_partition(part, after, PAGE).await?;
            let Some(last) = heads.last() else {
                return Ok(());
            };
            after = last.room.key.id;
            heads.retain(wanted);
            let mut rooms: Vec<_> = self.sources(&heads).await?.into_iter().zip(heads).collect();
            while !rooms.is_empty() {
                let fetched = self.prefetch_some(&mut rooms).await?;
                for (sources, head) in rooms.drain(..fetched).collect::<Vec<_>>() {
                    visit(head, sources).await?;
                }
            }
        }
    }

    /// Fetches the best snapshots of the first few rooms, and returns how many rooms that covers.
    async fn prefetch_some(&self, rooms: &mut [(Result<Sources>, Head)]) -> Result<usize> {
        let mut bytes = 0;
        let affordable = rooms.iter().take_while(|(sources, _)| {
            let before = bytes;
            bytes += sources
                .iter()
                .filter_map(Sources::best)
                .map(|best| best.size)
                .sum::<u64>();
            before < PREFETCH_BYTES
        });
        let covered = affordable.count();
        self.prefetch(
            rooms[..covered]
                .iter_mut()
                .flat_map(|(sources, _)| sources)
                .collect(),
        )
        .await?;
        Ok(covered)
    }
}
