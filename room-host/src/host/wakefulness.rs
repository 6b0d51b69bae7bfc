//! Keeping a serverless database awake while rooms need it, and no longer.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;

/// Whether the database should be awake: while any room is Active, and for a while after some
/// things.
///
/// Whatever sends statements by itself goes by this, so that an idle host lets a serverless
/// database sleep.
#[derive(Clone, Debug)]
pub struct Wakefulness(watch::Sender<Demand>);

#[derive(Clone, Copy, Debug)]
struct Demand {
    active_rooms: i64,
    until: Instant,
    /// How often the number of Active rooms has fallen to none.
    lulls: u64,
}

impl Default for Wakefulness {
    fn default() -> Self {
        Self(watch::Sender::new(Demand {
            active_rooms: 0,
            until: Instant::now(),
            lulls: 0,
        }))
    }
}

impl Wakefulness {
    /// Whether it should be now.
    pub fn is_awake(&self) -> bool {
        self.0.borrow().is_awake()
    }

    /// Waits until it should be.
    pub async fn wakes(&self) {
        let _ = self.0.subscribe().wait_for(Demand::is_awake).await;
    }

    /// Keeps it awake for at least this long, as for a request that needs data.
    pub fn extend(&self, duration: Duration) {
        self.change(0, duration);
    }

    pub(super) fn change(&self, active_rooms: i64, keep_alive: Duration) {
        self.0.send_modify(|demand| {
            demand.active_rooms += active_rooms;
            if active_rooms < 0 && demand.active_rooms == 0 {
                demand.lulls += 1;
            }
            demand.until = demand.until.max(Instant::now() + keep_alive);
        });
    }

    /// Names the current stretch of time in which some room has always been Active; none outside
    /// one.
    pub(super) fn active_spell(&self) -> Option<u64> {
        let demand = self.0.borrow();
        (demand.active_rooms > 0).then_some(demand.lulls)
    }

    /// Changes with every change of any room's liveness.
    pub(super) fn changes(&self) -> watch::Receiver<impl Sized + use<>> {
        self.0.subscribe()
    }
}

impl Demand {
    fn is_awake(&self) -> bool {
        self.active_rooms > 0 || Instant::now() < self.until
    }
}
