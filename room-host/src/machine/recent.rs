//! A room's last few seconds, from which any state in them can be made again.
//!
//! It only saves a trip to the database: no outcome depends on what is still here.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use roomlog_core::{Event, Record, RoomState};
use smol_str::SmolStr;

use super::clocks::Moment;

/// A period lasts this long, which is the longest that an effect batch waits.
const PERIOD: Duration = Duration::from_secs(10);

/// In a quiet room it goes on until it has this many events. Each period keeps a state.
const PERIOD_EVENTS: usize = 32;

/// In a busy one it ends early at this size, which bounds both memory and the fold.
const PERIOD_BYTES: usize = 256 << 10;

/// States that are kept because something has just been decided on them.
const PINNED: usize = 4;

#[derive(Default)]
pub(super) struct RecentHistory {
    previous: Option<Period>,
    current: Option<Period>,
    pinned: VecDeque<Arc<RoomState>>,
}

struct Period {
    start: Arc<RoomState>,
    began: Moment,
    events: Vec<KeptEvent>,
    bytes: usize,
}

struct KeptEvent {
    kind: SmolStr,
    version: u32,
    data: Box<str>,
}

impl RecentHistory {
    /// `state` is the one that these records follow.
    pub fn add(&mut self, state: &Arc<RoomState>, records: &[Record], now: Moment) {
        if self
            .current
            .as_ref()
            .is_some_and(|period| period.is_over(now))
        {
            self.previous = self.current.take();
            let oldest = self.previous.as_ref().map(|period| period.start.seq());
            self.pinned.retain(|pinned| Some(pinned.seq()) >= oldest);
        }
        let period = self.current.get_or_insert_with(|| Period {
            start: state.clone(),
            began: now,
            events: Vec::new(),
            bytes: 0,
        });

        for record in records {
            period.bytes += size_of::<KeptEvent>() + record.data.len();
            // What a huge commit leads to is not worth keeping it for.
            if period.bytes > 2 * PERIOD_BYTES {
                break;
            }
            period.events.push(KeptEvent {
                kind: record.kind.clone(),
                version: record.version,
                data: (*record.data).into(),
            });
        }
    }

    pub fn pin(&mut self, state: &Arc<RoomState>) {
        if self.pinned.iter().any(|pinned| pinned.seq() == state.seq()) {
            return;
        }
        if self.pinned.len() == PINNED {
            self.pinned.pop_front();
        }
        self.pinned.push_back(state.clone());
    }

    /// None if it is too far back.
    pub fn state_at(&self, seq: u64) -> Option<Arc<RoomState>> {
        if let Some(pinned) = self.pinned.iter().find(|pinned| pinned.seq() == seq) {
            return Some(pinned.clone());
        }
        let mut periods = self.current.iter().chain(&self.previous);
        periods.find_map(|period| period.state_at(seq))
    }
}

impl Period {
    fn is_over(&self, now: Moment) -> bool {
        let is_old = now >= self.began + PERIOD && self.events.len() >= PERIOD_EVENTS;
        is_old || self.bytes >= PERIOD_BYTES
    }

    fn state_at(&self, seq: u64) -> Option<Arc<RoomState>> {
        let count = usize::try_from(seq.checked_sub(self.start.seq())?).ok()?;
        let events: Vec<Event> = self
            .events
            .get(..count)?
            .iter()
            .map(KeptEvent::event)
            .collect();

        let mut state = RoomState::clone(&self.start);
        state.fold(&events).ok()?;
        Some(Arc::new(state))
    }
}

impl KeptEvent {
    fn event(&self) -> Event<'_> {
        Event {
            kind: &self.kind,
            version: self.version,
            data: &self.data,
        }
    }
}
