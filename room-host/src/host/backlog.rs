//! Limits on the requests that wait for an answer. Each counts against its room and its sender
//! until it has one.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use roomlog_core::{Caller, Code};
use smol_str::SmolStr;

use crate::machine::{MOST_WAITING, Request};
use crate::messages::{Intent, Rejection};

/// As much as the largest commit.
const ROOM_BYTES: usize = 32 << 20;

/// One actor may take half of a room's requests, and the other half stays for the rest.
const ACTOR_REQUESTS_IN_A_ROOM: usize = MOST_WAITING / 2;

/// Half of a room's too, and in all rooms together, so that more rooms give one actor no more
/// memory.
const ACTOR_BYTES: usize = ROOM_BYTES / 2;

#[derive(Clone, Debug, Default)]
pub(super) struct Backlog(Arc<Mutex<HashMap<Account, Usage>>>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Account {
    Room(SmolStr),
    Actor(SmolStr),
    ActorInRoom { actor: SmolStr, room: SmolStr },
}

#[derive(Debug, Default)]
struct Usage {
    requests: usize,
    bytes: usize,
}

/// One request's share of the limits, until it is dropped.
#[derive(Debug)]
pub(super) struct Reservation {
    backlog: Backlog,
    accounts: Vec<Account>,
    bytes: usize,
}

impl Backlog {
    /// A lone request is admitted whatever its size, which has a limit of its own.
    pub fn admit(&self, room: &SmolStr, request: &Request) -> Result<Reservation, Rejection> {
        let bytes = command_bytes(request);
        let mut accounts = vec![Account::Room(room.clone())];
        if let Some(Caller { actor, .. }) = request.caller() {
            accounts.push(Account::Actor(actor.clone()));
            accounts.push(Account::ActorInRoom {
                actor: actor.clone(),
                room: room.clone(),
            });
        }

        let mut usages = self.usages();
        for account in &accounts {
            if let Some(usage) = usages.get(account) {
                account.check(usage, bytes)?;
            }
        }
        for account in &accounts {
            let usage = usages.entry(account.clone()).or_default();
            usage.requests += 1;
            usage.bytes += bytes;
        }

        Ok(Reservation {
            backlog: self.clone(),
            accounts,
            bytes,
        })
    }

    fn usages(&self) -> MutexGuard<'_, HashMap<Account, Usage>> {
        self.0
            .lock()
            .expect("nothing panics with the backlog locked")
    }
}

impl Account {
    fn check(&self, usage: &Usage, more_bytes: usize) -> Result<(), Rejection> {
        let would_exceed =
            |limit| more_bytes > 0 && usage.bytes > 0 && usage.bytes + more_bytes > limit;
        let too_much_of_yours =
            || Rejection::soon(Code::RateLimited, "you have too much waiting already");
        match self {
            Self::Room(_) if usage.requests >= MOST_WAITING || would_exceed(ROOM_BYTES) => {
                Err(Rejection::overloaded())
            }
            Self::Actor(_) if would_exceed(ACTOR_BYTES) => Err(too_much_of_yours()),
            Self::ActorInRoom { .. } if usage.requests >= ACTOR_REQUESTS_IN_A_ROOM => {
                Err(too_much_of_yours())
            }
            _ => Ok(()),
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let mut usages = self.backlog.usages();
        for account in &self.accounts {
            let Some(usage) = usages.get_mut(account) else {
                continue;
            };
            usage.requests -= 1;
            usage.bytes -= self.bytes;
            if usage.requests == 0 {
                usages.remove(account);
            }
        }
    }
}

/// Names count too, since their length is checked only once they reach the room.
fn command_bytes(request: &Request) -> usize {
    match request.inner() {
        Request::Command { id, command, .. }
        | Request::Enter { id, command, .. }
        | Request::CommandFromView { id, command, .. } => id.len() + command.get().len(),
        Request::Intents { intents, .. } => intent_bytes(intents),
        Request::IntentsAfter { after, intents, .. } => {
            let ids: usize = after.iter().map(|id| size_of_val(id) + id.len()).sum();
            ids + intent_bytes(intents)
        }
        Request::Prepare { reason, .. } => reason.as_ref().map_or(0, SmolStr::len),
        Request::Confirm { candidate, .. } => candidate.len(),
        _ => 0,
    }
}

fn intent_bytes(intents: &[Intent]) -> usize {
    let bytes =
        |intent: &Intent| size_of_val(intent) + intent.id.len() + intent.command.get().len();
    intents.iter().map(bytes).sum()
}
