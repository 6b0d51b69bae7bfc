//! Finding rooms whose timers are overdue, and loading them. A loaded room fires its own.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use roomlog_core::{Code, Head, Result, RoomKey, Time};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::routing;
use super::shared::Shared;
use crate::messages::Rejection;

/// Rooms with timers that one query lists, and that are being adopted at once.
const PAGE: usize = 256;

/// A room that this host cannot read is left alone this long, unless its timer changes.
const UNREADABLE_BACK_OFF: Duration = Duration::from_secs(60);

/// How soon to look again at a timer that is overdue and being seen to, in case that fails.
const FOLLOW_UP: Duration = Duration::from_secs(1);

/// The least time between two scans.
const SCAN_GAP: Duration = Duration::from_millis(100);

/// The earliest timer of the rooms that this host has let go since it was last asked. A sleeping
/// host does not scan, and would else never learn of it.
#[derive(Default)]
pub(super) struct SleepingTimers {
    earliest: Mutex<Option<Time>>,
    added: Notify,
}

impl SleepingTimers {
    pub fn add(&self, due: Time) {
        let mut earliest = self.lock();
        *earliest = Some(earliest.map_or(due, |known| known.min(due)));
        self.added.notify_one();
    }

    /// Waits for one. Cancelling it loses nothing.
    pub async fn take(&self) -> Time {
        loop {
            self.added.notified().await;
            if let Some(due) = self.lock().take() {
                return due;
            }
        }
    }

    fn lock(&self) -> MutexGuard<'_, Option<Time>> {
        self.earliest.lock().expect("nothing panics with it locked")
    }
}

#[derive(Default)]
pub(super) struct Adoptions {
    /// The earliest timer that is known and was not yet due.
    next_timer: Option<Time>,
    follow_up: Option<Instant>,
    running: JoinSet<(RoomKey, Result<(), Rejection>)>,
    tried: HashMap<RoomKey, Tried>,
}

struct Tried {
    due: Time,
    /// None while it is under way.
    left_alone_until: Option<Instant>,
}

impl Adoptions {
    /// How long until the next scan is needed, with the database's clock at `time`.
    pub fn next_scan_in(&self, time: Time) -> Option<Duration> {
        let timer = self.next_timer.map(|due| due.since(time));
        let follow_up = self
            .follow_up
            .map(|when| when.saturating_duration_since(Instant::now()));
        [timer, follow_up].into_iter().flatten().min()
    }

    pub fn expect_timer(&mut self, due: Time) {
        self.next_timer = Some(self.next_timer.map_or(due, |known| known.min(due)));
    }

    pub async fn scan(&mut self, shared: &Arc<Shared>) -> Result<()> {
        self.collect_outcomes(shared);
        self.next_timer = None;
        self.follow_up = None;

        let store = shared.store();
        let cartridges = shared.snapshots.cartridges();
        let mut after = (Time::from_micros(i64::MIN), 0);
        loop {
            let heads = store.hosting().rooms_with_timers(after, PAGE).await?;
            // After the query, which may have corrected the clock.
            let time = store.now();
            for head in &heads {
                let due = head.next_due.unwrap_or(time);
                after = (due, head.room.key.id);
                if cartridges.get(&head.room.cartridge).is_err() {
                    continue;
                }
                if due > time {
                    self.next_timer = Some(due.max(time + SCAN_GAP));
                    return Ok(());
                }
                if self.running.len() >= PAGE {
                    self.follow_up = Some(Instant::now() + SCAN_GAP);
                    return Ok(());
                }
                self.adopt(shared, head, due);
            }
            if heads.len() < PAGE {
                return Ok(());
            }
        }
    }

    fn adopt(&mut self, shared: &Arc<Shared>, head: &Head, due: Time) {
        let key = head.room.key;
        let tried = self.tried.get(&key).filter(|tried| tried.due == due);
        if tried.is_some_and(|tried| tried.left_alone_until.is_some()) {
            return;
        }
        self.follow_up = Some(Instant::now() + FOLLOW_UP);
        if tried.is_some() || shared.directory.contains(&head.room.name) {
            return;
        }

        let under_way = Tried {
            due,
            left_alone_until: None,
        };
        self.tried.insert(key, under_way);

        let shared = shared.clone();
        let room = head.room.name.clone();
        self.running.spawn(async move {
            // Once the room is loaded, its timer keeps it Active.
            let loaded = routing::hold(&shared, &room).await.map(drop);
            (key, loaded)
        });
    }

    fn collect_outcomes(&mut self, shared: &Shared) {
        let now = Instant::now();
        while let Some(Ok((key, outcome))) = self.running.try_join_next() {
            let back_off = match outcome {
                // It was archived after the scan, and may come back with the same timer.
                Err(Rejection::Refused(refusal)) if refusal.code == Code::NotFound => {
                    Duration::ZERO
                }
                Err(Rejection::Refused(_)) => UNREADABLE_BACK_OFF,
                // Its owner should fire it, but may be about to die.
                Err(Rejection::Moved(_)) => shared.options.upkeep_interval,
                Ok(()) | Err(Rejection::Later(..) | Rejection::OutcomeUnknown) => Duration::ZERO,
            };
            if let Some(tried) = self.tried.get_mut(&key) {
                tried.left_alone_until = Some(now + back_off);
            }
        }
        self.tried
            .retain(|_, tried| tried.left_alone_until.is_none_or(|until| now < until));
    }
}
