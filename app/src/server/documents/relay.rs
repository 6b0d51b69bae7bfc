//! Telling the other hosts that have a room's documents open.
//!
//! Edits go through the database, and this says only that there are some. So no host polls, and an
//! open document lets the database sleep.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use roomlog_event_store::Store;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::{Semaphore, mpsc};

use super::awareness::{Presence, PresenceKey};
use super::context::Context;
use super::limits::RELAYS_A_HOST;

/// A host that fails this often in a row is taken to be gone. If it is not, it puts itself back
/// on the room's list.
const TRIES: u32 = 6;

/// The pause doubles after each failure.
const FIRST_PAUSE: Duration = Duration::from_millis(250);

/// What one host tells another of a room.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct News {
    /// Whether to look at the database.
    pub changed: bool,
    pub presences: Vec<Presence>,
}

/// The bearer token for a room's news. Only this database's hosts can work it out.
pub(crate) fn relay_secret(store: &Store, room: &str) -> String {
    store.position_key().derive(&["documents", room])
}

/// News that waits for one host. Later news of a client replaces earlier.
#[derive(Default)]
struct Unsent {
    changed: bool,
    presences: BTreeMap<PresenceKey, Presence>,
}

/// Another host, and the way to wake its [`Courier`].
struct Peer {
    unsent: Arc<Mutex<Unsent>>,
    wake: mpsc::Sender<()>,
}

impl Peer {
    fn tell(&self, changed: bool, presences: &[Presence]) {
        let mut unsent = self.unsent.lock().expect("merging does not panic");
        unsent.changed |= changed;
        for presence in presences {
            unsent.presences.insert(presence.key(), presence.clone());
        }
        // If that is full, the courier is about to look anyway.
        let _ = self.wake.try_send(());
    }
}

pub(super) struct Relay {
    context: Arc<Context>,
    room: String,
    peers: HashMap<String, Peer>,
}

impl Relay {
    pub fn new(context: &Arc<Context>, room: &str) -> Self {
        Self {
            context: context.clone(),
            room: room.into(),
            peers: HashMap::new(),
        }
    }

    /// Follows the room's list of hosts. One that is new is told to read the database, and who
    /// this host's clients are.
    pub fn set_hosts(&mut self, hosts: Vec<String>, clients: impl Fn() -> Vec<Presence>) {
        self.peers
            .retain(|host, peer| hosts.contains(host) && !peer.wake.is_closed());

        for host in hosts {
            if host == self.context.address || self.peers.contains_key(&host) {
                continue;
            }
            let (wake, woken) = mpsc::channel(1);
            let courier = Courier {
                context: self.context.clone(),
                room: self.room.clone(),
                host: host.clone(),
                unsent: Arc::default(),
            };
            let unsent = courier.unsent.clone();
            tokio::spawn(courier.run(woken));

            let peer = Peer { unsent, wake };
            peer.tell(true, &clients());
            self.peers.insert(host, peer);
        }
    }

    pub fn tell(&self, changed: bool, presences: &[Presence]) {
        if changed || !presences.is_empty() {
            for peer in self.peers.values() {
                peer.tell(changed, presences);
            }
        }
    }
}

/// Takes one room's news to one host.
struct Courier {
    context: Arc<Context>,
    room: String,
    host: String,
    unsent: Arc<Mutex<Unsent>>,
}

impl Courier {
    async fn run(self, mut woken: mpsc::Receiver<()>) {
        while woken.recv().await.is_some() {
            let unsent = std::mem::take(&mut *self.unsent.lock().expect("merging does not panic"));
            let news = News {
                changed: unsent.changed,
                presences: unsent.presences.into_values().collect(),
            };
            if !self.deliver(&news).await {
                let store = &self.context.store;
                let room = store.key(&self.room);
                // If this fails, it is tried again after the next edit.
                let _ = store.document_hosts().remove(room, &self.host).await;
                return;
            }
        }
    }

    async fn deliver(&self, news: &News) -> bool {
        let body: Arc<str> = serde_json::to_string(news).expect("news is JSON").into();
        for failures in 0..TRIES {
            if self.post(body.clone()).await {
                return true;
            }
            tokio::time::sleep(FIRST_PAUSE * 2_u32.pow(failures)).await;
        }
        false
    }

    async fn post(&self, body: Arc<str>) -> bool {
        let new_limit = || Arc::new(Semaphore::new(RELAYS_A_HOST));
        let relays = &self.context.relays;
        let limit = relays.get_or_insert_with(&self.host.as_str().into(), new_limit);
        let _turn = limit.value.acquire().await;

        let room = utf8_percent_encode(&self.room, NON_ALPHANUMERIC);
        let secret = relay_secret(&self.context.store, &self.room);
        let url = format!("{}/v1/rooms/{room}/document-news", self.host);
        self.context.network.post(url, secret, body).await
    }
}
