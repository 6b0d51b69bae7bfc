//! What a database's sessions share: their limit, those that are idle, the clock and the monitor.

use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::Duration;

use sqlx::postgres::PgConnectOptions;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;

use super::monitor::Monitor;
use super::servers::Servers;
use super::session::PgSession;
use crate::db::clock::ServerClock;
use crate::db::failure::describe;
use roomlog_core::Time;

/// A session is replaced at this age, so that it follows a host's name and gives back its backend's
/// memory.
const MAX_SESSION_AGE: Duration = Duration::from_secs(30 * 60);

/// The pause between tries while the server is away.
pub(super) const RETRY_INTERVAL: Duration = Duration::from_millis(250);

pub(in crate::db) struct Pool {
    pub(super) servers: Servers,
    pub(super) clock: ServerClock,
    size: u32,
    /// A permit is held for as long as its backend may be at work, so the server never has more
    /// than `size` backends of ours.
    permits: Arc<Semaphore>,
    idle: Mutex<Vec<PgSession>>,
    monitor: Mutex<Weak<Monitor>>,
    server_lost: Notify,
}

impl Pool {
    /// Fails at once if there is no connection to be had, where a later statement would wait for
    /// one.
    pub async fn open(servers: Servers, size: u32) -> Result<Arc<Self>, String> {
        let asked = Instant::now();
        let first = servers.connect().await.map_err(|error| error.message)?;
        let clock = ServerClock::guessed();
        clock.correct(first.backend.seen_at(), asked);

        Ok(Arc::new(Self {
            servers,
            clock,
            size,
            permits: Arc::new(Semaphore::new(size as usize)),
            idle: Mutex::new(vec![first]),
            monitor: Mutex::default(),
            server_lost: Notify::new(),
        }))
    }

    /// The server's clock.
    pub fn now(&self) -> Time {
        self.clock.now()
    }

    /// For a connection outside the pool.
    pub fn connect_options(&self) -> PgConnectOptions {
        self.servers.preferred_options()
    }

    /// Resolves when a connection turns out to be lost, and so probably is any other that is open
    /// now.
    pub fn server_lost(&self) -> impl Future<Output = ()> {
        self.server_lost.notified()
    }

    pub(super) async fn acquire_permit(&self) -> Result<OwnedSemaphorePermit, String> {
        let permit = self.permits.clone().acquire_owned().await;
        permit.map_err(|_| describe(&self.servers.label(), &sqlx::Error::PoolClosed))
    }

    /// The session that was used last, which is the likeliest to need no check.
    pub(super) fn take_idle(&self) -> Option<PgSession> {
        let mut idle = self.idle();
        idle.retain(|session| session.opened.elapsed() < MAX_SESSION_AGE);
        idle.pop()
    }

    pub(super) fn put_idle(&self, mut session: PgSession, permit: OwnedSemaphorePermit) {
        session.last_used = Instant::now();
        self.idle().push(session);
        // Last, so that whoever is waiting for the permit finds the session.
        drop(permit);
    }

    /// Closes the idle sessions, each of which would else have to be found lost in its turn.
    pub(super) fn report_server_lost(&self) {
        self.idle().clear();
        self.server_lost.notify_waiters();
    }

    pub(super) fn monitor(&self) -> Arc<Monitor> {
        let mut shared = self
            .monitor
            .lock()
            .expect("nothing panics with the monitor locked");
        if let Some(monitor) = shared.upgrade() {
            return monitor;
        }

        let monitor = Arc::new(Monitor::default());
        *shared = Arc::downgrade(&monitor);
        monitor
    }

    /// Waits until no session is in use, and closes them.
    pub async fn close(&self) {
        let all_permits = self.permits.acquire_many(self.size).await;
        self.permits.close();
        drop(all_permits);

        let sessions = std::mem::take(&mut *self.idle());
        for session in sessions {
            session.close().await;
        }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<PgSession>> {
        self.idle
            .lock()
            .expect("nothing panics with the sessions locked")
    }
}

impl std::fmt::Debug for Pool {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        // The servers' options hold a password.
        f.debug_struct("Pool").finish_non_exhaustive()
    }
}
