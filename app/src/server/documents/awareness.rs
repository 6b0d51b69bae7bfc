//! Who is in a room's documents, and where their cursors are. None of it is stored.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::limits::{AWARENESS_LIFETIME, CLIENTS_A_CONNECTION, CLIENTS_A_ROOM};
use super::member::MemberId;
use super::wire::ClientState;

/// One client in one document.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Presence {
    pub document: String,
    pub actor: String,
    #[serde(flatten)]
    pub client: ClientState,
}

/// A document's name, and a client's id.
pub(super) type PresenceKey = (String, u64);

impl Presence {
    pub(super) fn key(&self) -> PresenceKey {
        (self.document.clone(), self.client.client)
    }

    fn has_left(&self) -> bool {
        self.client.state.is_none()
    }
}

struct Entry {
    presence: Presence,
    /// None for a client of another host.
    member: Option<MemberId>,
    heard: Instant,
}

/// Those who have left are kept for a while. A stock client that comes back and hears that it has
/// left raises its clock, without which the others would ignore it.
#[derive(Default)]
pub(super) struct Awareness(BTreeMap<PresenceKey, Entry>);

impl Awareness {
    /// Whether a presence says more than that its client is still there.
    pub fn is_change(&self, presence: &Presence) -> bool {
        let known = self.0.get(&presence.key());
        known.is_none_or(|known| known.presence.client.state != presence.client.state)
    }

    /// Takes one round's presences, each with its connection if that is on this host. Returns the
    /// ones that were accepted.
    pub fn accept_all(
        &mut self,
        presences: Vec<(Presence, Option<MemberId>)>,
    ) -> Vec<(Presence, Option<MemberId>)> {
        let mut latest = BTreeMap::new();
        for (presence, member) in presences {
            latest.insert((member, presence.key()), presence);
        }

        let mut accepted = Vec::new();
        let mut tries = BTreeMap::<MemberId, usize>::new();
        for ((member, _), presence) in latest {
            if !self.is_newer(&presence, member) {
                continue;
            }
            // A try goes through all the room's clients, so a connection gets only two for each
            // client that it may speak for: one to leave, and one for another to come.
            if let Some(member) = member {
                let tried = tries.entry(member).or_default();
                *tried += 1;
                if *tried > 2 * CLIENTS_A_CONNECTION {
                    continue;
                }
            }
            if self.accept(&presence, member) {
                accepted.push((presence, member));
            }
        }
        accepted
    }

    /// Stock clients repeat all that they hear of others, and only a client's own actor may speak
    /// for it.
    fn is_newer(&self, presence: &Presence, member: Option<MemberId>) -> bool {
        match self.0.get(&presence.key()) {
            Some(known) => known.is_replaced_by(presence, member),
            None => !presence.has_left(),
        }
    }

    fn accept(&mut self, presence: &Presence, member: Option<MemberId>) -> bool {
        let has_room = self.0.contains_key(&presence.key()) || self.make_room();
        if !has_room || self.speaks_for_too_many(presence, member) {
            return false;
        }

        let entry = Entry {
            presence: presence.clone(),
            member,
            heard: Instant::now(),
        };
        self.0.insert(presence.key(), entry);
        true
    }

    /// Forgets the silent clients. Those whose connections here have ended are marked as having
    /// left, and returned.
    pub fn remove_absent(&mut self, is_connected: impl Fn(MemberId) -> bool) -> Vec<Presence> {
        self.0
            .retain(|_, entry| entry.heard.elapsed() < AWARENESS_LIFETIME);

        let mut left = Vec::new();
        for entry in self.0.values_mut() {
            let is_absent = entry.member.is_some_and(|member| !is_connected(member));
            if is_absent && !entry.presence.has_left() {
                entry.presence.client.state = None;
                left.push(entry.presence.clone());
            }
        }
        left
    }

    pub fn of_document(&self, document: &str) -> Vec<&ClientState> {
        let presences = self.0.values().map(|entry| &entry.presence);
        let own = presences.filter(|presence| presence.document == document);
        own.map(|presence| &presence.client).collect()
    }

    /// The presences of this host's own clients.
    pub fn local(&self) -> Vec<Presence> {
        let local = self.0.values().filter(|entry| entry.member.is_some());
        local.map(|entry| entry.presence.clone()).collect()
    }

    fn speaks_for_too_many(&self, presence: &Presence, member: Option<MemberId>) -> bool {
        let others = self.0.values().filter(|entry| {
            let is_other = entry.presence.client.client != presence.client.client;
            entry.member == member && is_other && !entry.presence.has_left()
        });
        member.is_some() && others.count() >= CLIENTS_A_CONNECTION
    }

    fn make_room(&mut self) -> bool {
        if self.0.len() >= CLIENTS_A_ROOM {
            self.0.retain(|_, entry| !entry.presence.has_left());
        }
        self.0.len() < CLIENTS_A_ROOM
    }
}

impl Entry {
    fn is_replaced_by(&self, new: &Presence, member: Option<MemberId>) -> bool {
        let known = &self.presence;
        let is_leaving = new.has_left() && !known.has_left() && member == self.member;
        let is_later = new.client.clock > known.client.clock
            || (is_leaving && new.client.clock == known.client.clock);
        new.actor == known.actor && is_later
    }
}
