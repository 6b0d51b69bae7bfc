//! Something scarce that actors take shares of, and are refused when there is none left.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use roomlog_core::Code;
use roomlog_room_host::Rejection;
use smol_str::SmolStr;

/// A limit for each actor, and one for all. Only the actors who hold a share are remembered.
pub(crate) struct Allowance {
    /// What is counted, for refusals.
    what: &'static str,
    for_an_actor: usize,
    for_all: usize,
    used: Mutex<Used>,
}

#[derive(Default)]
struct Used {
    by_actor: HashMap<SmolStr, usize>,
    by_all: usize,
}

/// Given back when it is dropped.
pub(crate) struct Share {
    allowance: Arc<Allowance>,
    actor: SmolStr,
    amount: usize,
}

impl Allowance {
    pub fn new(what: &'static str, for_an_actor: usize, for_all: usize) -> Arc<Self> {
        Arc::new(Self {
            what,
            for_an_actor,
            for_all,
            used: Mutex::default(),
        })
    }

    pub fn take(self: &Arc<Self>, actor: &SmolStr, amount: usize) -> Result<Share, Rejection> {
        let mut share = Share {
            allowance: self.clone(),
            actor: actor.clone(),
            amount: 0,
        };
        share.grow_to(amount)?;
        Ok(share)
    }

    fn used(&self) -> MutexGuard<'_, Used> {
        self.used.lock().expect("counting does not panic")
    }
}

impl Share {
    pub fn grow_to(&mut self, amount: usize) -> Result<(), Rejection> {
        let more = amount.saturating_sub(self.amount);
        if more == 0 {
            return Ok(());
        }

        let allowance = &self.allowance;
        let mut used = allowance.used();
        let by_actor = used.by_actor.get(&self.actor).copied().unwrap_or(0) + more;
        if by_actor > allowance.for_an_actor {
            let message = format!("you have too many {}", allowance.what);
            return Err(Rejection::soon(Code::RateLimited, &message));
        }
        if used.by_all + more > allowance.for_all {
            let message = format!("this host has too many {}", allowance.what);
            return Err(Rejection::soon(Code::Overloaded, &message));
        }

        used.by_actor.insert(self.actor.clone(), by_actor);
        used.by_all += more;
        self.amount = amount;
        Ok(())
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        if self.amount == 0 {
            return;
        }

        let mut used = self.allowance.used();
        used.by_all -= self.amount;

        let Some(by_actor) = used.by_actor.get_mut(&self.actor) else {
            return;
        };
        *by_actor -= self.amount;
        if *by_actor == 0 {
            used.by_actor.remove(&self.actor);
        }
    }
}
