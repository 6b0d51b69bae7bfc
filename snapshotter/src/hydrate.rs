//! Loading a room: the best snapshot that passes its checks, then the events after it.

use std::slice;

use roomlog_core::{At, Cartridge, Error, Hash, Head, Result, RoomState};
use roomlog_event_store::Progress;
use serde::Serialize;

use crate::cache::Bytes;
use crate::format::{self, Flaw};
use crate::snapshots::Snapshots;
use crate::sources::{self, Sources};
use crate::storage::{self, SnapshotInfo};

/// Checking and reading a snapshot larger than this would hold up other tasks.
const READ_IN_PLACE_BYTES: u64 = 1 << 20;

/// A snapshot up to this size is fetched along with other rooms', and held until its room has its
/// turn.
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Ignored {
    /// Where it was taken.
    pub at: At,
    /// What is wrong with it.
    pub flaw: Flaw,
}

/// What reading a listed snapshot gave.
pub(crate) enum SnapshotRead {
    Sound(RoomState),
    Flawed(Flaw),
    /// It has been deleted since it was listed.
    Pruned,
}

impl Snapshots {
    /// The room's state at `at`, which is checked to end a commit. `progress` is told of each
    /// event, folded or not.
    pub async fn hydrate(&self, head: &Head, at: At, progress: Progress<'_>) -> Result<Hydrated> {
        let sources = self.sources_of(head).await?;
        self.hydrate_from(sources, at, progress).await
    }

    /// What rooms of one partition load from at their heads, in the same order, by three queries.
    pub async fn gather(&self, heads: &[Head]) -> Result<Vec<Result<Sources>>> {
        let mut gathered = sources::list(self.store(), self.cartridges(), heads).await?;

        let mut to_prefetch = Vec::new();
        for sources in gathered.iter_mut().flatten() {
            if let Some(best) = sources.best()
                && best.size <= GATHERED_BYTES
                && !self.is_cached(best)
            {
                to_prefetch.push(sources);
            }
        }
        sources::prefetch(self.store().db(), to_prefetch).await?;
        Ok(gathered)
    }

    /// Like [`hydrate`](Self::hydrate), from what has been [gathered](Self::gather).
    pub async fn hydrate_from(
        &self,
        mut sources: Sources,
        at: At,
        progress: Progress<'_>,
    ) -> Result<Hydrated> {
        let journal = self.store().journal();
        if at != sources.head.at {
            journal.point(&sources.tree, at).await?;
        }

        let mut hydrated = self.restore(&mut sources, at).await?;
        progress(hydrated.state.seq());
        journal
            .replay(&sources.tree, &mut hydrated.state, at, progress)
            .await?;
        Ok(hydrated)
    }

    /// The states at these seqs of the head's lineage, which are in order. They may lie inside
    /// commits.
    pub async fn states_at(
        &self,
        head: &Head,
        seqs: &[u64],
        progress: Progress<'_>,
    ) -> Result<Vec<RoomState>> {
        let mut sources = self.sources_of(head).await?;
        let mut states: Vec<RoomState> = Vec::new();
        for &seq in seqs {
            let at = head.at.with_seq(seq);
            let snapshot_seq = sources.usable(at).next().map(|best| best.key.seq);
            let mut state = match states.last() {
                Some(last) if Some(last.seq()) >= snapshot_seq => last.clone(),
                _ => self.restore(&mut sources, at).await?.state,
            };
            let journal = self.store().journal();
            journal
                .replay(&sources.tree, &mut state, at, progress)
                .await?;
            states.push(state);
        }
        Ok(states)
    }

    /// The same state by replay alone, trusting no snapshot.
    pub async fn replay(&self, head: &Head, at: At, progress: Progress<'_>) -> Result<Hydrated> {
        let mut state = RoomState::new(self.cartridges().of(&head.room)?);

        let journal = self.store().journal();
        let tree = journal.tree(head).await?;
        journal.point(&tree, at).await?;
        journal.replay(&tree, &mut state, at, progress).await?;

        Ok(Hydrated {
            state,
            at,
            snapshot: None,
            replayed: at.seq,
            ignored: Vec::new(),
        })
    }

    pub(crate) async fn sources_of(&self, head: &Head) -> Result<Sources> {
        let heads = slice::from_ref(head);
        let mut found = sources::list(self.store(), self.cartridges(), heads).await?;
        found.remove(0)
    }

    /// The start of a load: the state from the best sound snapshot, with `replayed` counting what
    /// is left to fold.
    pub(crate) async fn restore(&self, sources: &mut Sources, at: At) -> Result<Hydrated> {
        // The prefetched bytes are those of the first snapshot to try, and only for the head.
        let mut prefetched = sources.prefetched.take().filter(|_| at == sources.head.at);
        let mut ignored = Vec::new();

        for snapshot in sources.usable(at) {
            let taken_at = snapshot.key.at();
            let read = self.read_snapshot(&sources.cartridge, snapshot, prefetched.take());
            match read.await? {
                SnapshotRead::Sound(state) => {
                    return Ok(Hydrated {
                        state,
                        at,
                        snapshot: Some(taken_at),
                        replayed: at.seq - taken_at.seq,
                        ignored,
                    });
                }
                SnapshotRead::Flawed(flaw) => {
                    let room = &sources.head.room.name;
                    tracing::warn!(%room, at = %taken_at, "ignoring a snapshot: {flaw}");
                    ignored.push(Ignored { at: taken_at, flaw });
                }
                SnapshotRead::Pruned => {}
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

    /// Cached bytes get the same checks as stored ones.
    pub(crate) async fn read_snapshot(
        &self,
        cartridge: &Cartridge,
        snapshot: &SnapshotInfo,
        prefetched: Option<Bytes>,
    ) -> Result<SnapshotRead> {
        let key = snapshot.key;
        let record = self.hash_under(snapshot).await?;
        let in_memory = prefetched.or_else(|| self.cache()?.get(&key));
        if let Some(bytes) = in_memory
            && let Ok(state) = decode(cartridge, snapshot, record, bytes).await?
        {
            return Ok(SnapshotRead::Sound(state));
        }

        let mut fetched = storage::fetch(self.store().db(), &[key]).await?;
        let Some(bytes) = fetched.remove(0) else {
            return Ok(SnapshotRead::Pruned);
        };

        match decode(cartridge, snapshot, record, bytes.clone()).await? {
            Ok(state) => {
                if let Some(cache) = self.cache() {
                    cache.insert(key, bytes);
                }
                Ok(SnapshotRead::Sound(state))
            }
            Err(flaw) => {
                if let Some(cache) = self.cache() {
                    cache.invalidate(&key);
                }
                Ok(SnapshotRead::Flawed(flaw))
            }
        }
    }

    /// The hash of the record that the journal has at the snapshot's address; zeros if it has none.
    async fn hash_under(&self, snapshot: &SnapshotInfo) -> Result<Hash> {
        let mut mark = snapshot.mark;
        if mark.is_none() {
            let place = (snapshot.key.branch.room, snapshot.position);
            mark = self.store().journal().marks(&[place]).await?.remove(0)?;
        }
        let own = mark.filter(|mark| mark.at == snapshot.key.at());
        Ok(own.map(|mark| mark.hash).unwrap_or_default())
    }

    fn is_cached(&self, snapshot: &SnapshotInfo) -> bool {
        self.cache()
            .is_some_and(|cache| cache.contains_key(&snapshot.key))
    }
}

async fn decode(
    cartridge: &Cartridge,
    snapshot: &SnapshotInfo,
    record: Hash,
    bytes: Bytes,
) -> Result<Result<RoomState, Flaw>> {
    let SnapshotInfo { key, size, .. } = *snapshot;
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
