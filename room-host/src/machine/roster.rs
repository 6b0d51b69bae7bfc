//! The clients of one room: how many there may be, and which of them the rules let in.

use std::collections::{BTreeMap, BTreeSet};

use roomlog_core::{Admission, Caller, Code, Connected, Refusal, Time};

use super::client::Client;
use super::io::Ticket;
use super::room::LoadedRoom;
use crate::messages::Rejection;

/// Connections to one room. A tick makes a view for each.
const MOST_CLIENTS: usize = 1024;

/// Of those, the ones that may only watch. The rest are kept for players.
const MOST_WATCHING: usize = 768;

/// One visitor's, so that no player can take the places of the others.
const MOST_OF_A_VISITOR: usize = 16;

/// Each client is listed under the ticket that it joined with, from before it is admitted.
#[derive(Default)]
pub(super) struct Roster(BTreeMap<Ticket, Client>);

impl Roster {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, ticket: Ticket) -> Option<&Client> {
        self.0.get(&ticket)
    }

    pub fn get_mut(&mut self, ticket: Ticket) -> Option<&mut Client> {
        self.0.get_mut(&ticket)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Ticket, &Client)> {
        self.0.iter().map(|(ticket, client)| (*ticket, client))
    }

    pub fn clients(&self) -> impl Iterator<Item = &Client> {
        self.0.values()
    }

    pub fn foreground(&self) -> impl Iterator<Item = &Client> {
        self.clients().filter(|client| client.visible)
    }

    pub fn foreground_mut(&mut self) -> impl Iterator<Item = &mut Client> {
        self.0.values_mut().filter(|client| client.visible)
    }

    pub fn foreground_viewers(&self) -> BTreeSet<Caller> {
        self.foreground()
            .map(|client| client.viewer.clone())
            .collect()
    }

    /// The admitted connections of GMs, hidden ones too.
    pub fn gms(&self) -> impl Iterator<Item = (Ticket, &Caller)> {
        self.iter()
            .filter(|(_, client)| client.is_admitted && client.viewer.is_gm())
            .map(|(ticket, client)| (ticket, &client.viewer))
    }

    /// The actors that the rules and the views see as present.
    pub fn connected(&self) -> Connected {
        self.admitted()
            .map(|client| client.viewer.actor.clone())
            .collect()
    }

    pub fn add(&mut self, ticket: Ticket, client: Client) -> Result<(), Rejection> {
        if self.0.len() >= MOST_CLIENTS {
            return Err(Rejection::overloaded());
        }
        self.0.insert(ticket, client);
        Ok(())
    }

    pub fn remove(&mut self, ticket: Ticket) -> Option<Client> {
        self.0.remove(&ticket)
    }

    /// Gives a client whom the rules let in a place, if there is one of its kind.
    pub fn admit(&mut self, ticket: Ticket, admission: Admission) -> Result<(), Rejection> {
        let Some(requester) = self.get(ticket).map(Client::requester) else {
            return Ok(());
        };
        let is_own = |client: &&Client| client.viewer.actor == requester.caller.actor;
        if requester.is_visitor && self.admitted().filter(is_own).count() >= MOST_OF_A_VISITOR {
            let message = "you have too many connections to this room";
            return Err(Rejection::soon(Code::RateLimited, message));
        }
        let is_watching = admission == Admission::Watch;
        if is_watching && self.watchers() >= MOST_WATCHING {
            return Err(Rejection::overloaded());
        }

        if let Some(client) = self.get_mut(ticket) {
            client.is_admitted = true;
            client.is_watching = is_watching;
        }
        Ok(())
    }

    /// Asks again about every admitted client. Returns those who must go, each with why.
    pub fn review(&mut self, room: &LoadedRoom, time: Time) -> Vec<(Ticket, Refusal)> {
        let mut unwelcome = Vec::new();
        for (ticket, client) in &mut self.0 {
            if !client.is_admitted {
                continue;
            }
            match room.access.admit(&room.state, client.requester(), time) {
                Ok(admission) => client.is_watching = admission == Admission::Watch,
                // They know that there is such a room.
                Err(refusal) if refusal.code == Code::NotFound => {
                    let message = "the room's rules no longer let you in";
                    unwelcome.push((*ticket, Refusal::new(Code::Forbidden, message)));
                }
                Err(refusal) => unwelcome.push((*ticket, refusal)),
            }
        }
        unwelcome
    }

    fn watchers(&self) -> usize {
        self.admitted().filter(|client| client.is_watching).count()
    }

    fn admitted(&self) -> impl Iterator<Item = &Client> {
        self.clients().filter(|client| client.is_admitted)
    }
}
