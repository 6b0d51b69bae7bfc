//! Loading a room: the best snapshot that passes its checks, then the events after it.

use std::collections::HashMap;

use roomlog_core::Cartridge;
use roomlog_core::{At, Error, Head, Result, RoomState, Tree};
use roomlog_event_store::Progress;

use crate::cache::Bytes;
use crate::format;
use crate::table::{self, Listed};
use crate::{Flaw, Snapshots};

/// Checking and reading a snapshot larger than this would hold up other tasks.
const READ_IN_PLACE_BYTES: u64 = 1 << 20;

/// A snapshot up to this size is fetched along with other rooms', and held until its room has its turn.
const GATHERED_BYTES: u64 = 64 << 10;

/// A room's state at some address, and how it was come by.
#[derive(Debug)]
pub struct Hydrated {
    /// The state.
    pub state: RoomState,
    /// Its address.
    pub at: At,
    /// The snapshot that it started from.
    pub snapshot: Option<At>,
    /// The events folded on top.
    pub replayed: u64,
    /// Better-placed snapshots that failed a check.
    pub ignored: Vec<Ignored>,
}

/// A snapshot that failed a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Ignored {
    /// Where it was taken.
    pub at: At,
    /// What is wrong with it.
    pub flaw: Flaw,
}

/// What there is to load a room from.
#[derive(Debug)]
pub struct Sources {
    pub(crate) head: Head,
    pub(crate) tree: Tree,
    pub(crate) cartridge: Cartridge,
    /// Latest first.
    pub(crate) snapshots: Vec<Listed>,
    /// The bytes of the best snapshot for the head, if they were fetched along with other rooms'.
    pub(crate) prefetched: Option<Bytes>,
}

impl Sources {
    /// The room's branches.
    pub fn tree(&self) -> &Tree {
        &self.tree
    }

    /// The snapshot to try first for the head.
    pub(crate) fn best(&self) -> Option<&Listed> {
        self.usable(self.head.at).next()
    }

    /// The snapshots on the lineage of `at`, best first.
    pub(crate) fn usable(&self, at: At) -> impl Iterator<Item = &Listed> {
        self.snapshots
            .iter()
            .filter(move |listed| self.tree.leads_to(listed.key.at(), at))
    }
}

impl Snapshots {
    /// The room's state at `at`, which is checked to end a commit. `progress` is told of each event, folded or not.
    pub async fn hydrate(&self, head: &Head, at: At, progress: Progress<'_>) -> Result<Hydrated> {
        self.hydrate_from(
            self.sources(std::slice::from_ref(head)).await?.remove(0)?,
            at,
            progress,
        )
        .await
    }

    /// What rooms of one partition load from at their heads, in the same order, by four queries.
    pub async fn gather(&self, heads: &[Head]) -> Result<Vec<Result<Sources>>> {
        let mut gathered = self.sources(heads).await?;
        let wanted = |best: &Listed| {
            best.size <= GATHERED_BYTES
                && self
                    .cache
                    .as_ref()
                    .is_none_or(|cache| !cache.contains_key(&best.key))
        };
        self.prefetch(
            gathered
                .iter_mut()
                .flatten()
                .filter(|sources| sources.best().is_some_and(wanted))
                .collect(),
        )
        .await?;
        Ok(gathered)
    }

    /// Fetches each room's best snapshot.
    pub(crate) async fn prefetch(&self, mut rooms: Vec<&mut Sources>) -> Result<()> {
        rooms.retain(|sources| sources.best().is_some());
        let keys: Vec<_> = rooms
            .iter()
            .filter_map(|sources| Some(sources.best()?.key))
            .collect();
        let fetched = table::fetch(self.store.db(), &keys).await?;
        rooms
            .into_iter()
            .zip(fetched)
            .for_each(|(sources, bytes)| sources.prefetched = bytes);
        Ok(())
    }

    /// Like [`hydrate`](Self::hydrate), from what has been [gathered](Self::gather).
    pub async fn hydrate_from(
        &self,
        mut sources: Sources,
        at: At,
        progress: Progress<'_>,
    ) -> Result<Hydrated> {
        if at != sources.head.at {
            self.store.journal().point(&sources.tree, at).await?;
        }
        let mut hydrated = self.restore(&mut sources, at).await?;
        progress(hydrated.state.seq());
        let journal = self.store.journal();
        journal
            .replay(&sources.tree, &mut hydrated.state, at, progress)
            .await?;

        // A snapshot tells only who wrote its last event. If 0.1.0 let older rules write after a
        // migration, the state would be migrated twice.
        if let Some(snapshot) = hydrated.snapshot
            && hydrated.state.is_outdated()
        {
            let earlier = journal
                .highest_major(&sources.tree, snapshot, progress)
                .await?;
            hydrated.state.note_major(earlier);
            let checked = hydrated.state.check_not_newer();
            checked.map_err(|newer| sources.head.room.unreadable(at, newer))?;
        }
        Ok(hydrated)
    }

    /// The same state by replay alone, trusting no snapshot.
    pub async fn replay(&self, head: &Head, at: At, progress: Progress<'_>) -> Result<Hydrated> {
        let mut state = RoomState::new(self.cartridges.of(&head.room)?);
        let tree = self.store.journal().tree(head).await?;
        self.store.journal().point(&tree, at).await?;
        self.store
            .journal()
            .replay(&tree, &mut state, at, progress)
            .await?;
        Ok(Hydrated {
            state,
            at,
            snapshot: None,
            replayed: at.seq,
            ignored: Vec::new(),
        })
    }

    /// The sources of rooms of one partition, in the same order, by three queries. An unreadable room fails alone.
    pub(crate) async fn sources(&self, heads: &[Head]) -> Result<Vec<Result<Sources>>> {
        let version = |head: &Head| {
            Some((
                head.room.key,
                self.cartridges
                    .of(&head.room)
                    .ok()?
                    .snapshot_format()
                    .version(),
            ))
        };
        let mut listed = HashMap::<_, Vec<_>>::new();
        for snapshot in table::list(
            &self.store,
            &heads.iter().filter_map(version).collect::<Vec<_>>(),
        )
        .await?
        {
            listed
                .entry(snapshot.key.branch.room)
                .or_default()
                .push(snapshot);
        }
        let sources = heads
            .iter()
            .zip(self.store.journal().trees(heads).await?)
            .map(|(head, tree)| {
                let mut snapshots = listed.remove(&head.room.key).unwrap_or_default();
                snapshots.sort_by_key(|listed| std::cmp::Reverse(listed.key.seq));
                let cartridge = self.cartridges.of(&head.room)?.clone();
                Ok(Sources {
                    head: head.clone(),
                    tree: tree?,
                    cartridge,
                    snapshots,
                    prefetched: None,
                })
            });
        Ok(sources.collect())
    }

    /// The start of a load: the state from the best sound snapshot, with `replayed` counting what is left to fold.
    pub(crate) async fn restore(&self, sources: &mut Sources, at: At) -> Result<Hydrated> {
        let (mut ignored, mut prefetched) = (
            Vec::new(),
            sources.prefetched.take().filter(|_| at == sources.head.at),
        );
        for listed in sources.usable(at) {
            match self
                .read(&sources.cartridge, listed, prefetched.take())
                .await?
            {
                Some(Ok(mut state)) => {
                    state.note_major(listed.major);
                    let (snapshot, replayed) = (Some(listed.key.at()), at.seq - listed.key.seq);
                    return Ok(Hydrated {
                        state,
                        at,
                        snapshot,
                        replayed,
                        ignored,
                    });
                }
                Some(Err(flaw)) => {
                    tracing::warn!(room = %sources.head.room.name, at = %listed.key.at(), "ignoring a snapshot: {flaw}");
                    ignored.push(Ignored {
                        at: listed.key.at(),
                        flaw,
                    });
                }
                None => {}
            }
        }
        Ok(Hydrated {
            state: RoomState::new(&sources.cartridge),
            at,
            snapshot: None,
            replayed: at.seq,
            ignored,
        })
    }

    /// None if the snapshot has been pruned since it was listed. Cached bytes get the same checks as stored ones.
    pub(crate) async fn read(
        &self,
        cartridge: &Cartridge,
        listed: &Listed,
        at_hand: Option<Bytes>,
    ) -> Result<Option<Result<RoomState, Flaw>>> {
        if let Some(bytes) = at_hand.or_else(|| self.cache.as_ref()?.get(&listed.key))
            && let Ok(state) = decode(cartridge, listed, bytes).await?
        {
            return Ok(Some(Ok(state)));
        }
        let Some(bytes) = table::fetch(self.store.db(), &[listed.key])
            .await?
            .remove(0)
        else {
            return Ok(None);
        };
        let state = decode(cartridge, listed, bytes.clone()).await?;
        match (&self.cache, &state) {
            (Some(cache), Ok(_)) => cache.insert(listed.key, bytes),
            (Some(cache), Err(_)) => cache.invalidate(&listed.key),
            (None, _) => {}
        }
        Ok(Some(state))
    }
}

async fn decode(
    cartridge: &Cartridge,
    listed: &Listed,
    bytes: Bytes,
) -> Result<Result<RoomState, Flaw>> {
    let Listed {
        key, record, size, ..
    } = *listed;
    if size <= READ_IN_PLACE_BYTES {
        return Ok(format::decode(cartridge, key, record, &bytes));
    }
    let cartridge = cartridge.clone();
    let decoding =
        tokio::task::spawn_blocking(move || format::decode(&cartridge, key, record, &bytes));
    decoding
        .await
        .map_err(|stopped| Error::Unavailable(stopped.to_string()))
}
