//! What a socket's messages cost of its actor's rate, and what becomes of one that goes past it.

use std::sync::Arc;
use std::time::Duration;

use roomlog_room_host::Rejection;
use tokio::time::Instant;

use crate::server::auth::identity::Identity;
use crate::server::fairness::quotas::Quotas;
use crate::server::websocket::ending::Ending;
use crate::server::websocket::{BYTES_A_REQUEST, PAUSE};

/// A socket is closed after this many refusals: five seconds of nothing else. A client that heeds
/// one never gets there.
const MOST_REFUSALS: u32 = 100;

/// Refusals are forgotten after this long without one.
const REFUSALS_FORGOTTEN: Duration = Duration::from_secs(10);

/// One heartbeat in this time is free, so that staying connected takes nothing from an actor's
/// commands.
const FREE_HEARTBEAT_EVERY: Duration = Duration::from_secs(1);

pub(super) struct Rate {
    quotas: Arc<Quotas>,
    identity: Identity,
    paused_until: Option<Instant>,
    refusals: u32,
    last_refusal: Instant,
    next_free_heartbeat: Instant,
}

impl Rate {
    pub fn new(quotas: Arc<Quotas>, identity: Identity) -> Self {
        let now = Instant::now();
        Self {
            quotas,
            identity,
            paused_until: None,
            refusals: 0,
            last_refusal: now,
            next_free_heartbeat: now,
        }
    }

    /// Counts a message that makes the host handle this many bytes. Its size can earn it a pause,
    /// but no refusal.
    pub fn count(&mut self, bytes: usize) -> Result<(), Rejection> {
        if let Err(limited) = self.quotas.count_request(&self.identity) {
            self.note_refusal();
            return Err(limited);
        }

        for _ in 0..bytes / BYTES_A_REQUEST {
            if self.quotas.count_request(&self.identity).is_err() {
                self.pause();
                break;
            }
        }
        Ok(())
    }

    pub fn count_heartbeat(&mut self, bytes: usize) -> Result<(), Rejection> {
        let now = Instant::now();
        if now < self.next_free_heartbeat || bytes >= BYTES_A_REQUEST {
            return self.count(bytes);
        }
        self.next_free_heartbeat = now + FREE_HEARTBEAT_EVERY;
        Ok(())
    }

    /// Counts something that was refused and is still to be done, if there is room for it by now.
    pub fn count_deferred(&mut self) -> bool {
        let counted = self.quotas.count_request(&self.identity).is_ok();
        if !counted {
            self.pause();
        }
        counted
    }

    pub fn check_flooding(&self) -> Result<(), Ending> {
        if self.refusals >= MOST_REFUSALS {
            Err(Ending::Flooding)
        } else {
            Ok(())
        }
    }

    pub fn paused_until(&self) -> Option<Instant> {
        self.paused_until
    }

    pub fn resume(&mut self) {
        self.paused_until = None;
    }

    fn pause(&mut self) {
        self.paused_until = Some(Instant::now() + PAUSE);
    }

    fn note_refusal(&mut self) {
        if self.last_refusal.elapsed() >= REFUSALS_FORGOTTEN {
            self.refusals = 0;
        }
        self.refusals += 1;
        self.last_refusal = Instant::now();
        self.pause();
    }
}
