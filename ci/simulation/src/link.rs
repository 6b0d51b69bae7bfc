//! Each process's unreliable link to the database.

use std::io::ErrorKind;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use roomlog::{Error, Store, Time};
use roomlog_event_store::StoreOptions;
use roomlog_event_store::db::{Medium, Session};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use crate::bugs::Bug;
use crate::determinism::database_time;
use crate::mix::Ingredient;
use crate::session::LinkSession;
use crate::world::{World, lock};

/// How long a process waits for a statement.
pub const TIMEOUT: Duration = Duration::from_secs(1);

/// How far a process may be out in its idea of the database's clock, either way. A real one is out
/// by a round trip at most, or for five seconds after that clock is set.
pub const CLOCK_ERROR: Duration = Duration::from_secs(1);

/// One process's way to the database.
#[derive(Clone, Debug)]
pub struct Link {
    pub world: Arc<World>,
    pub name: Arc<str>,
    pub is_faulty: bool,
    pub died: CancellationToken,
    cut_off_until: Arc<Mutex<Instant>>,
    clock_error_micros: Arc<Mutex<i64>>,
}

pub fn connection_reset() -> sqlx::Error {
    sqlx::Error::Io(ErrorKind::ConnectionReset.into())
}

impl Link {
    /// A checker's link has no faults.
    pub fn reliable(world: &Arc<World>, name: &str) -> Self {
        Self {
            world: world.clone(),
            name: name.into(),
            is_faulty: false,
            died: CancellationToken::new(),
            cut_off_until: Arc::new(Instant::now().into()),
            clock_error_micros: Arc::default(),
        }
    }

    pub fn faulty(world: &Arc<World>, name: &str) -> Self {
        let link = Self {
            is_faulty: true,
            ..Self::reliable(world, name)
        };
        if world.has(Ingredient::WrongClocks) {
            link.step_clock();
        }
        link
    }

    pub fn step_clock(&self) {
        let most = CLOCK_ERROR.as_micros() as u64;
        self.set_clock_error(self.world.pick(0..2 * most) as i64 - most as i64);
    }

    pub fn set_clock_error(&self, micros: i64) {
        *lock(&self.clock_error_micros) = micros;
    }

    pub fn cut_off(&self, duration: Duration) {
        *lock(&self.cut_off_until) = Instant::now() + duration;
    }

    pub fn returns_at(&self) -> Instant {
        *lock(&self.cut_off_until)
    }

    pub async fn store(&self) -> Result<Store, Error> {
        let options = StoreOptions {
            partitions: 2,
            timeout: TIMEOUT,
            ..Default::default()
        };
        Store::over(Arc::new(self.clone()), &options).await
    }

    /// The way there or back.
    pub async fn travel(&self, loss: &'static str) -> sqlx::Result<()> {
        if !self.is_faulty {
            return Ok(());
        }

        let world = &self.world;
        let delays = if world.strikes(Ingredient::DelayedStatements, 1.0, "statements delayed") {
            0..2 * TIMEOUT.as_millis() as u64
        } else {
            0..3
        };
        let delay = Duration::from_millis(world.pick(delays));
        let arrival = self.returns_at().max(Instant::now() + delay);
        sleep_until(arrival).await;

        if self.died.is_cancelled() || world.strikes(Ingredient::LostStatements, 1.0, loss) {
            return Err(connection_reset());
        }
        Ok(())
    }
}

impl Medium for Link {
    fn connect(&self, writes: bool) -> BoxFuture<'_, sqlx::Result<Box<dyn Session>>> {
        async move {
            let mut writer = None;
            if writes {
                self.travel("connections refused").await?;
                let connection = self.world.database.writer.clone();
                let turn = timeout(TIMEOUT, connection.lock_owned()).await;
                writer = Some(turn.map_err(|_| sqlx::Error::PoolTimedOut)?);
            }
            Ok(Box::new(LinkSession::new(self.clone(), writer)) as _)
        }
        .boxed()
    }

    fn now(&self) -> Time {
        if Bug::OwnClock.is_planted() {
            #[expect(clippy::disallowed_methods, reason = "that is the bug")]
            return Time::now();
        }
        Time::from_micros(database_time().micros() + *lock(&self.clock_error_micros))
    }
}
