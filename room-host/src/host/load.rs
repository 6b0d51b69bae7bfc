//! Taking and hydrating rooms. After a deploy a thousand are asked for at once, so they share their queries.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use roomlog_core::cartridge::Artefact;
use roomlog_core::{At, Error, Head, Result, RoomKey, RoomState, Texts};
use roomlog_event_store::{ARTEFACT, Blob, Claimed, Progress};
use roomlog_snapshotter::{Snapshots, Sources};
use tokio::sync::SemaphorePermit;

use super::Shared;
use super::together::Together;
use crate::fog::EXPLORED;
use crate::machine::{Load, Loaded};

/// A room with no more events than this is short, even with no snapshot.
const SHORT_ROOM: u64 = 20_000;

#[derive(Default)]
pub(super) struct Loads {
    heads: Together<RoomKey, Option<Head>>,
    /// None for a room that someone else took first.
    claims: Together<Head, Option<Taken>>,
}

struct Taken {
    claimed: Claimed,
    sources: Result<Sources>,
    explored: Vec<Blob>,
}

impl Shared {
    pub(super) async fn load(&self, room: &str, progress: Progress<'_>) -> Result<Load> {
        let taken = loop {
            let seen = self.head(room).await?;
            if let Some(owner) = seen.owner.clone().filter(|owner| *owner != self.address)
                && self.peers.answers(&owner).await
            {
                return Ok(Load::Elsewhere(owner));
            }
            self.snapshots.cartridges().of(&seen.room)?;
            let (snapshots, address) = (self.snapshots.clone(), self.address.clone());
            let take = move |seen| take_all(snapshots.clone(), address.clone(), seen);
            if let Some(taken) = self
                .loads
                .claims
                .ask(seen.room.key.part, seen, take)
                .await?
            {
                break taken;
            }
        };
        let head = taken.claimed.head.clone();
        match self.hydrate(taken, progress).await {
            Ok(loaded) => Ok(Load::Here(Box::new(loaded))),
            // A newer binary may be able to read it, and must not be sent here.
            Err(unreadable @ Error::Unreadable { .. }) => self
                .snapshots
                .store()
                .hosting()
                .disown(&head)
                .await
                .and(Err(unreadable)),
            Err(error) => Err(error),
        }
    }

    async fn head(&self, room: &str) -> Result<Head> {
        let (store, key) = (
            self.snapshots.store().clone(),
            self.snapshots.store().key(room),
        );
        let heads = move |keys: Vec<RoomKey>| {
            let store = store.clone();
            async move {
                let heads = store.rooms().heads(keys.clone()).await?;
                Ok(keys
                    .iter()
                    .map(|key| heads.iter().find(|head| head.room.key == *key).cloned())
                    .collect())
            }
        };
        match self
            .loads
            .heads
            .ask(key.part, key, heads)
            .await?
            .filter(|head| head.room.name == room)
        {
            Some(head) => Ok(head),
            // This says why there is none.
            None => self.snapshots.store().head(room).await,
        }
    }

    async fn hydrate(&self, taken: Taken, progress: Progress<'_>) -> Result<Loaded> {
        let Taken {
            claimed: Claimed { head, has_texts },
            sources,
            explored,
        } = taken;
        let (store, _place) = (
            self.snapshots.store(),
            self.place_for(head.at, progress).await,
        );
        let progress = |events| {
            self.load_progress.fetch_add(1, Ordering::Relaxed);
            progress(events);
        };
        let sources = sources?;
        let hydrated = self
            .snapshots
            .hydrate_from(sources, head.at, &progress)
            .await?;
        let texts = if has_texts {
            self.texts(&head, &hydrated.state).await?
        } else {
            Texts::default()
        };
        let note = |Artefact { name, version }: &Artefact| Blob {
            kind: ARTEFACT.into(),
            key: format!("{name} {version}"),
            bytes: Vec::new(),
        };
        store
            .blobs()
            .put(
                &head,
                &hydrated
                    .state
                    .cartridge()
                    .manifest()
                    .artefacts
                    .iter()
                    .map(note)
                    .collect::<Vec<_>>(),
            )
            .await?;
        Ok(Loaded {
            head,
            hydrated,
            texts,
            explored,
        })
    }

    /// Waits for a place to hydrate in. While other loads are getting further, the wait counts as progress.
    pub(super) async fn place_for(&self, at: At, progress: Progress<'_>) -> SemaphorePermit<'_> {
        let mut place = Box::pin(self.lanes[usize::from(at.seq > SHORT_ROOM)].acquire());
        loop {
            let before = self.load_progress.load(Ordering::Relaxed);
            if let Ok(place) =
                tokio::time::timeout(self.options.hydration_deadline / 4, &mut place).await
            {
                return place.expect("the lanes are never closed");
            }
            if self.load_progress.load(Ordering::Relaxed) != before {
                progress(0);
            }
        }
    }

    /// The personal texts that the state refers to. A room can be played without them, so a state
    /// whose own `Serialize` fails does not stop it.
    pub(super) async fn texts(&self, head: &Head, state: &RoomState) -> Result<Texts> {
        match state.to_json() {
            Ok(json) => {
                self.snapshots
                    .store()
                    .texts()
                    .mentioned_in(head.room.key, [json.get()])
                    .await
            }
            Err(cause) => {
                tracing::error!(room = %head.room.name, "its personal texts cannot be found: {cause}");
                Ok(Texts::default())
            }
        }
    }
}

async fn take_all(
    snapshots: Snapshots,
    address: Arc<str>,
    seen: Vec<Head>,
) -> Result<Vec<Option<Taken>>> {
    let claimed = snapshots.store().hosting().claim(&seen, &address).await?;
    let heads: Vec<_> = claimed.iter().map(|claimed| claimed.head.clone()).collect();
    let keys: Vec<_> = heads.iter().map(|head| head.room.key).collect();
    let (sources, explored) = (
        snapshots.gather(&heads).await?,
        snapshots
            .store()
            .blobs()
            .of_rooms(&keys, Some(EXPLORED))
            .await?,
    );
    let all = claimed.into_iter().zip(sources).zip(explored);
    let mut taken: std::collections::HashMap<_, _> = keys
        .into_iter()
        .zip(all.map(|((claimed, sources), explored)| Taken {
            claimed,
            sources,
            explored,
        }))
        .collect();
    Ok(seen
        .iter()
        .map(|seen| taken.remove(&seen.room.key))
        .collect())
}
