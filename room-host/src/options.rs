//! A host's settings, and their defaults.

use std::time::Duration;

use roomlog_core::Limits;

/// How a host treats its rooms.
#[derive(Clone, Debug)]
pub struct HostOptions {
    /// How long a room stays Active after its last foreground client hides or leaves.
    pub dormant_after: Duration,
    /// How long the database is kept awake after a room goes Dormant, or could not be taken. Tune
    /// it with `dormant_after`: players feel the sum.
    pub keepalive_after_dormant: Duration,
    /// How often the database is pinged while it is kept awake, and asked for timers. A room
    /// whose next timer is more than twice this away is let go until then.
    pub upkeep_interval: Duration,
    /// How often an Active room that stores nothing checks that it is still this host's.
    pub recheck_interval: Duration,
    /// How long a checkout candidate waits to be confirmed.
    pub candidate_ttl: Duration,
    /// How long a request for a checkout waits for a newer one, as when a GM scrubs along the
    /// timeline.
    pub checkout_debounce: Duration,
    /// Candidates that one room may build in a minute, rebuilds included.
    pub checkouts_a_minute: u32,
    /// Loads of a room that may break off part-way before it is Abandoned. Those that an outage
    /// stops sooner are free.
    pub hydration_attempts: u32,
    /// The wait after the first failed try. It doubles each time.
    pub hydration_first_backoff: Duration,
    /// The longest wait between tries, and so how long a room may stay out after the database is
    /// back.
    pub hydration_longest_backoff: Duration,
    /// How long a load may go without progress before the room is Abandoned.
    pub hydration_deadline: Duration,
    /// How long a room that cannot be read refuses callers without trying again.
    pub hydration_absorption: Duration,
    /// Long rooms that may be loading at once. Short ones have as many slots of their own.
    pub hydration_concurrency: usize,
    /// Rooms that may be loaded or loading at once. Each costs a task and its state.
    pub max_rooms: usize,
    /// Events between routine snapshots.
    pub snapshot_every: u64,
    /// Bytes of snapshots to keep in memory.
    pub snapshot_cache_bytes: u64,
    /// Bytes that one room's visibility masks may take before its players' sight is reduced.
    pub visibility_budget_bytes: usize,
    /// What a commit may hold. A host goes by its store's limits instead, so this counts only in
    /// the test kit.
    pub limits: Limits,
}

impl HostOptions {
    /// A timer that is due within this time keeps its room Active. Any other host that is awake
    /// sees a later one before it is due.
    pub(crate) fn timer_lead(&self) -> Duration {
        (self.upkeep_interval * 2).max(Duration::from_secs(2))
    }
}

impl Default for HostOptions {
    fn default() -> Self {
        Self {
            dormant_after: Duration::from_secs(120),
            keepalive_after_dormant: Duration::from_secs(600),
            upkeep_interval: Duration::from_secs(5),
            recheck_interval: Duration::from_secs(5),
            candidate_ttl: Duration::from_secs(300),
            checkout_debounce: Duration::from_millis(150),
            checkouts_a_minute: 10,
            hydration_attempts: 6,
            hydration_first_backoff: Duration::from_millis(100),
            hydration_longest_backoff: Duration::from_secs(1),
            hydration_deadline: Duration::from_secs(30),
            hydration_absorption: Duration::from_secs(30),
            hydration_concurrency: 4,
            max_rooms: 100_000,
            // Half of the gate's longest tail, so that a room that is being played stays ready.
            snapshot_every: 500,
            snapshot_cache_bytes: 64 << 20,
            visibility_budget_bytes: 256 << 10,
            limits: Limits::default(),
        }
    }
}
