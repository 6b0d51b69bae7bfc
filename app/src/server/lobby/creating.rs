//! A player's new room.
//!
//! Each actor has a fixed number of names a day, which only this database's hosts can work out. So
//! the names are unguessable, a retry finds its room, and the quota holds on all hosts together
//! with nothing to count.

use std::time::Duration;

use rand::SeedableRng;
use roomlog_core::cartridge::Dice;
use roomlog_core::{Caller, Cartridge, Code, Entrance, Refusal, RoomState, Time};
use roomlog_event_store::Store;
use roomlog_room_host::{Acknowledged, Rejection};
use serde_json::value::RawValue;

use crate::server::state::ServerState;

const DAY_MICROS: i64 = 24 * 3600 * 1_000_000;

pub(in crate::server) struct Creation<'a> {
    pub server: &'a ServerState,
    pub cartridge: &'a Cartridge,
    pub caller: &'a Caller,
    pub id: &'a str,
    pub command: &'a RawValue,
}

/// What has become of one of an actor's names.
enum NameUse {
    /// No room has it, or one that a crash left with no record.
    Free,
    /// Its room was created under this command id.
    Repeated,
    /// By another command, or by a room that has been archived or deleted.
    Used,
}

impl Creation<'_> {
    /// Returns the room's name.
    pub async fn run(&self) -> Result<(String, Acknowledged), Rejection> {
        let now = self.store().now();
        let today = now.micros().div_euclid(DAY_MICROS);

        // A retry may come after midnight.
        for room in self.names(today - 1) {
            match self.look_up(&room).await? {
                NameUse::Repeated => return self.enter(room).await,
                NameUse::Free => break,
                NameUse::Used => {}
            }
        }

        for room in self.names(today) {
            match self.look_up(&room).await? {
                NameUse::Repeated => return self.enter(room).await,
                NameUse::Used => continue,
                NameUse::Free => {}
            }
            self.try_out(now)?;
            self.server
                .host
                .create(&room, self.cartridge.name())
                .await?;
            match self.enter(room).await {
                // The same actor was quicker on another host.
                Err(Rejection::Refused(refusal)) if refusal.code == Code::RoomExists => {}
                outcome => return outcome,
            }
        }

        let midnight = Time::from_micros((today + 1) * DAY_MICROS);
        Err(self.quota_exceeded(midnight.since(now)))
    }

    fn store(&self) -> &Store {
        self.server.store()
    }

    fn names(&self, day: i64) -> impl Iterator<Item = String> {
        let key = self.store().position_key();
        (0..self.server.options.rooms_a_day).map(move |nth| {
            let slot = format!("{day} {nth}");
            key.derive(&["room", self.cartridge.name(), &self.caller.actor, &slot])
        })
    }

    async fn look_up(&self, room: &str) -> Result<NameUse, Rejection> {
        let store = self.store();
        let key = store.key(room);
        let rooms = store.rooms();
        let Some(head) = rooms.heads([key]).await?.pop() else {
            if rooms.marker(key).await?.is_some() || rooms.is_deleted(key).await? {
                return Ok(NameUse::Used);
            }
            return Ok(NameUse::Free);
        };
        if head.position == 0 {
            return Ok(NameUse::Free);
        }
        match store.journal().receipt(key, self.id).await? {
            Some(_) => Ok(NameUse::Repeated),
            None => Ok(NameUse::Used),
        }
    }

    /// Decides the command on an empty state first, so that a refusal leaves no room behind.
    fn try_out(&self, now: Time) -> Result<(), Rejection> {
        let command = self.cartridge.read_command(self.command.get())?;
        self.cartridge.check_entrance(Entrance::Create, &command)?;

        let state = RoomState::new(self.cartridge);
        let mut dice = Dice::from_seed(rand::random());
        let decision = state.decide(&command, state.occasion(self.caller, now), &mut dice);
        match decision.batch {
            Ok(batch) if batch.is_empty() => {
                Err(Refusal::invalid("a command that creates a room must store an event").into())
            }
            // Left for the room to refuse, since it keeps a panic's message from the caller.
            Err(panic) if panic.code == Code::Panicked => Ok(()),
            Err(refusal) => Err(refusal.into()),
            Ok(_) => Ok(()),
        }
    }

    async fn enter(&self, room: String) -> Result<(String, Acknowledged), Rejection> {
        let host = &self.server.host;
        let command = self.command.to_owned();
        let done = host
            .enter(&room, self.caller, self.id, command, Entrance::Create)
            .await?;
        Ok((room, done))
    }

    fn quota_exceeded(&self, wait: Duration) -> Rejection {
        let quota = self.server.options.rooms_a_day;
        let message = format!("you have created {quota} rooms today, which is the quota");
        Rejection::Later(Refusal::new(Code::QuotaExceeded, message), wait)
    }
}
