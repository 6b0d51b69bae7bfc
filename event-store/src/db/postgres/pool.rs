//! Lending sessions, and taking them back.

use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::Duration;

use sqlx::postgres::PgConnectOptions;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep, timeout};

use super::loan::Loan;
use super::monitor::Monitor;
use super::servers::Servers;
use super::session::Session;
use crate::Time;
use crate::db::clock::ServerClock;
use crate::db::failure::describe;

/// A session that has sat idle this long is checked before use, in case the server has gone since.
const CHECK_AFTER: Duration = Duration::from_secs(1);

/// A session is replaced at this age, so that it follows a host's name and gives back its backend's memory.
const LIFETIME: Duration = Duration::from_secs(30 * 60);

/// The pause between tries while the server is away.
pub(super) const RETRY: Duration = Duration::from_millis(250);

/// A place is held for as long as its backend may be at work, so the server never has more of ours than there are places.
pub(in crate::db) struct Pool {
    pub(super) servers: Servers,
    pub(super) clock: ServerClock,
    size: u32,
    places: Arc<Semaphore>,
    idle: Mutex<Vec<Session>>,
    monitor: Mutex<Weak<Monitor>>,
    server_lost: Notify,
}

impl Pool {
    /// Fails at once if there is no connection to be had, where a later loan would wait for one.
    pub async fn open(servers: Servers, size: u32) -> Result<Arc<Self>, String> {
        let asked = Instant::now();
        let first = servers.connect().await.map_err(|failure| failure.message)?;
        let clock = ServerClock::guessed();
        clock.correct(first.backend.seen, asked);
        Ok(Arc::new(Self {
            servers,
            clock,
            size,
            places: Arc::new(Semaphore::new(size as usize)),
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
        self.servers.preferred()
    }

    /// Resolves when a connection turns out to be lost, and so probably is any other that is open now.
    pub fn server_lost(&self) -> impl Future<Output = ()> {
        self.server_lost.notified()
    }

    /// A session whose statements may each take `limit`, or why none came within that time.
    pub async fn lend(self: &Arc<Self>, limit: Duration) -> Result<Loan, String> {
        let mut last_failure = None;
        match timeout(limit, self.keep_trying(limit, &mut last_failure)).await {
            Ok(outcome) => outcome,
            Err(_) => Err(last_failure
                .unwrap_or_else(|| describe(&self.servers.label(), &sqlx::Error::PoolTimedOut))),
        }
    }

    async fn keep_trying(
        self: &Arc<Self>,
        limit: Duration,
        last_failure: &mut Option<String>,
    ) -> Result<Loan, String> {
        loop {
            let place = self.places.clone().acquire_owned().await;
            let place =
                place.map_err(|_| describe(&self.servers.label(), &sqlx::Error::PoolClosed))?;
            let session = match self.take_idle() {
                Some(session) => session,
                None => match self.servers.connect().await {
                    Ok(session) => session,
                    Err(failure) if failure.passing => {
                        *last_failure = Some(failure.message);
                        drop(place);
                        sleep(RETRY).await;
                        continue;
                    }
                    Err(failure) => return Err(failure.message),
                },
            };
            let is_new = session.configured.is_none();
            let is_due = session.used.elapsed() >= CHECK_AFTER || self.clock.is_stale();
            let is_ready = session.configured == Some(limit) && !is_due;
            let mut loan = Loan::new(self.clone(), session, place, limit);
            if is_ready {
                return Ok(loan);
            }
            match loan.prepare().await {
                Ok(()) => return Ok(loan),
                Err(fault) => *last_failure = Some(fault.describe(&self.servers.label())),
            }
            if is_new {
                drop(loan);
                sleep(RETRY).await;
            }
        }
    }

    /// The one that was used last, which is the likeliest to need no check.
    fn take_idle(&self) -> Option<Session> {
        let mut idle = self.idle();
        idle.retain(|session| session.opened.elapsed() < LIFETIME);
        idle.pop()
    }

    pub(super) fn take_back(&self, mut session: Session, place: OwnedSemaphorePermit) {
        session.used = Instant::now();
        self.idle().push(session);
        // Last, so that whoever is waiting for the place finds the session.
        drop(place);
    }

    /// Closes the idle sessions, each of which would else have to be found lost in its turn.
    pub(super) fn forget_server(&self) {
        self.idle().clear();
        self.server_lost.notify_waiters();
    }

    pub(super) fn monitor(&self) -> Arc<Monitor> {
        let mut shared = self
            .monitor
            .lock()
            .expect("nothing panics with the monitor locked");
        shared.upgrade().unwrap_or_else(|| {
            let monitor = Arc::new(Monitor::default());
            *shared = Arc::downgrade(&monitor);
            monitor
        })
    }

    /// Waits for every loan to end, and closes the sessions.
    pub async fn close(&self) {
        let all = self.places.acquire_many(self.size).await;
        self.places.close();
        drop(all);
        let sessions = std::mem::take(&mut *self.idle());
        for session in sessions {
            session.close().await;
        }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Session>> {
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
