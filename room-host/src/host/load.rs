//! Taking and hydrating rooms. After a deploy a thousand are asked for at once, so they share their
//! queries.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use roomlog_core::{Error, Head, Result, RoomKey, RoomState, Texts};
use roomlog_event_store::{Blob, Claimed, Progress, Store};
use roomlog_snapshotter::{Snapshots, Sources};

use super::batcher::Batcher;
use super::peers::Peers;
use super::slots::HydrationSlots;
use super::wakefulness::Wakefulness;
use crate::machine::{Load, Loaded};
use crate::options::HostOptions;

pub(super) struct Loader {
    pub slots: HydrationSlots,
    snapshots: Snapshots,
    claimant: Claimant,
    peers: Box<dyn Peers>,
    heads: Batcher<RoomKey, Option<Head>>,
    /// None for a room that someone else took first.
    claims: Batcher<Head, Option<Taken>>,
}

/// This host, as the one who takes rooms.
#[derive(Clone)]
struct Claimant {
    address: Arc<str>,
    wakefulness: Wakefulness,
    keepalive: Duration,
}

impl Claimant {
    async fn claim(&self, store: &Store, seen: &[Head]) -> Result<Vec<Claimed>> {
        let claimed = store.hosting().claim(seen, &self.address).await;
        if claimed.is_err() {
            // It may still land. Other hosts then leave the rooms' timers to this one, which finds
            // them only while it is awake.
            self.wakefulness.extend(self.keepalive);
        }
        claimed
    }
}

struct Taken {
    claimed: Claimed,
    sources: Result<Sources>,
    blobs: Vec<Blob>,
}

impl Loader {
    pub fn new(
        snapshots: Snapshots,
        address: Arc<str>,
        peers: Box<dyn Peers>,
        wakefulness: Wakefulness,
        options: &HostOptions,
    ) -> Self {
        // Whatever the keep-alive, there is time for a late claim to land and for a scan after it.
        let least_keepalive = 2 * (snapshots.store().db().timeout() + options.upkeep_interval);
        Self {
            slots: HydrationSlots::new(options),
            snapshots,
            claimant: Claimant {
                address,
                wakefulness,
                keepalive: options.keepalive_after_dormant.max(least_keepalive),
            },
            peers,
            heads: Batcher::default(),
            claims: Batcher::default(),
        }
    }

    pub async fn load(&self, room: &str, progress: Progress<'_>) -> Result<Load> {
        let taken = loop {
            let seen = self.head(room).await?;
            if let Some(owner) = &seen.owner
                && *owner != self.claimant.address
                && self.peers.answers(owner).await
            {
                return Ok(Load::Elsewhere(owner.clone()));
            }

            // A room that this host has no cartridge for is not taken.
            self.snapshots.cartridges().of(&seen.room)?;
            if let Some(taken) = self.take(seen).await? {
                break taken;
            }
        };

        let store = self.snapshots.store();
        let head = taken.claimed.head.clone();
        match self.hydrate(taken, progress).await {
            Ok(loaded) => Ok(Load::Here(Box::new(loaded))),
            // The next try finds out what became of it.
            Err(Error::Unreadable { .. }) if store.rooms().has_changed_hands(&head).await? => {
                let cause = "the room was archived, deleted or taken while it was being loaded";
                Err(Error::Unavailable(cause.into()))
            }
            // A newer binary may be able to read it, and must not be sent here.
            Err(unreadable @ Error::Unreadable { .. }) => {
                store.hosting().disown(&head).await?;
                Err(unreadable)
            }
            Err(error) => Err(error),
        }
    }

    /// The personal texts that the state refers to. A room can be played without them, so a state
    /// whose own `Serialize` fails does not stop it.
    pub async fn texts(&self, head: &Head, state: &RoomState) -> Result<Texts> {
        let texts = self.snapshots.store().texts();
        match state.to_json() {
            Ok(json) => texts.mentioned_in(head.room.key, [json.get()]).await,
            Err(cause) => {
                let room = &head.room.name;
                tracing::error!(%room, "its personal texts cannot be found: {cause}");
                Ok(Texts::default())
            }
        }
    }

    async fn head(&self, room: &str) -> Result<Head> {
        let store = self.snapshots.store().clone();
        let key = store.key(room);
        let read = move |keys| read_heads(store.clone(), keys);
        match self.heads.ask(key.part, key, read).await? {
            Some(head) if head.room.name == room => Ok(head),
            // Asking for the room alone gives the error that says why it is missing.
            _ => self.snapshots.store().head(room).await,
        }
    }

    async fn take(&self, seen: Head) -> Result<Option<Taken>> {
        let snapshots = self.snapshots.clone();
        let claimant = self.claimant.clone();
        let take = move |seen| take_all(snapshots.clone(), claimant.clone(), seen);
        self.claims.ask(seen.room.key.part, seen, take).await
    }

    async fn hydrate(&self, taken: Taken, progress: Progress<'_>) -> Result<Loaded> {
        let Claimed { head, has_texts } = taken.claimed;
        let _slot = self.slots.acquire(head.at, progress).await;

        let progress = |events| {
            self.slots.count_progress();
            progress(events);
        };
        let hydrated = self
            .snapshots
            .hydrate_from(taken.sources?, head.at, &progress)
            .await?;
        let texts = if has_texts {
            self.texts(&head, &hydrated.state).await?
        } else {
            Texts::default()
        };

        let store = self.snapshots.store();
        let cartridge = hydrated.state.cartridge();
        store.blobs().note_artefacts(&head, cartridge).await?;

        Ok(Loaded {
            head,
            hydrated,
            texts,
            blobs: taken.blobs,
        })
    }
}

async fn read_heads(store: Store, keys: Vec<RoomKey>) -> Result<Vec<Option<Head>>> {
    let heads = store.rooms().heads(keys.clone()).await?;
    let head_of = |key: &RoomKey| heads.iter().find(|head| head.room.key == *key).cloned();
    Ok(keys.iter().map(head_of).collect())
}

async fn take_all(
    snapshots: Snapshots,
    claimant: Claimant,
    seen: Vec<Head>,
) -> Result<Vec<Option<Taken>>> {
    let store = snapshots.store();
    let claimed = claimant.claim(store, &seen).await?;

    let heads: Vec<_> = claimed.iter().map(|claimed| claimed.head.clone()).collect();
    let keys: Vec<_> = heads.iter().map(|head| head.room.key).collect();
    let sources = snapshots.gather(&heads).await?;
    let blobs = store.blobs().of_rooms(&keys, None).await?;

    let mut by_room = HashMap::new();
    for ((claimed, sources), blobs) in claimed.into_iter().zip(sources).zip(blobs) {
        let key = claimed.head.room.key;
        let taken = Taken {
            claimed,
            sources,
            blobs,
        };
        by_room.insert(key, taken);
    }

    let in_order = seen.iter().map(|seen| by_room.remove(&seen.room.key));
    Ok(in_order.collect())
}
