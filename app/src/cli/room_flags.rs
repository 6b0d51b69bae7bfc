//! The flags of `serve` that set [`HostOptions`], with the library's defaults.

use std::time::Duration;

use clap::builder::RangedI64ValueParser;
use clap::value_parser;
use roomlog_room_host::HostOptions;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Rooms")]
pub(super) struct RoomFlags {
    /// How long a room stays Active after its last foreground client hides or leaves
    #[arg(long, env = "ROOMLOG_ROOM_DORMANT_AFTER_MS", value_name = "MS")]
    #[arg(default_value_t = millis(defaults().dormant_after))]
    #[arg(value_parser = at_least(0))]
    room_dormant_after_ms: u32,
    /// How long the database is kept awake after a room goes Dormant, or could not be taken
    #[arg(long, env = "ROOMLOG_KEEPALIVE_AFTER_DORMANT_MS", value_name = "MS")]
    #[arg(default_value_t = millis(defaults().keepalive_after_dormant))]
    #[arg(value_parser = at_least(0))]
    keepalive_after_dormant_ms: u32,
    /// How often an awake host pings the database and looks for overdue timers
    #[arg(long, env = "ROOMLOG_UPKEEP_INTERVAL_MS", value_name = "MS")]
    #[arg(default_value_t = millis(defaults().upkeep_interval))]
    #[arg(value_parser = at_least(10))]
    upkeep_interval_ms: u32,
    /// How often an idle Active room checks that it is still this host's
    #[arg(long, env = "ROOMLOG_RECHECK_INTERVAL_MS", value_name = "MS")]
    #[arg(default_value_t = millis(defaults().recheck_interval))]
    #[arg(value_parser = at_least(10))]
    recheck_interval_ms: u32,
    /// How long a checkout candidate waits to be confirmed
    #[arg(long, env = "ROOMLOG_CHECKOUT_CANDIDATE_TTL_MS", value_name = "MS")]
    #[arg(default_value_t = millis(defaults().candidate_ttl))]
    #[arg(value_parser = at_least(1))]
    checkout_candidate_ttl_ms: u32,
    /// How long a request for a checkout waits for a newer one
    #[arg(long, env = "ROOMLOG_CHECKOUT_DEBOUNCE_MS", value_name = "MS")]
    #[arg(default_value_t = millis(defaults().checkout_debounce))]
    #[arg(value_parser = at_least(0))]
    checkout_debounce_ms: u32,
    /// The wait after a room first fails to load
    #[arg(long, env = "ROOMLOG_HYDRATION_FIRST_BACKOFF_MS", value_name = "MS")]
    #[arg(default_value_t = millis(defaults().hydration_first_backoff))]
    #[arg(value_parser = at_least(1))]
    hydration_first_backoff_ms: u32,
    /// The longest wait between tries
    #[arg(long, env = "ROOMLOG_HYDRATION_LONGEST_BACKOFF_MS", value_name = "MS")]
    #[arg(default_value_t = millis(defaults().hydration_longest_backoff))]
    #[arg(value_parser = at_least(1))]
    hydration_longest_backoff_ms: u32,
    /// How long a load may go without progress
    #[arg(long, env = "ROOMLOG_HYDRATION_DEADLINE_MS", value_name = "MS")]
    #[arg(default_value_t = millis(defaults().hydration_deadline))]
    #[arg(value_parser = at_least(10))]
    hydration_deadline_ms: u32,
    /// How long a room that cannot be read refuses callers without trying again
    #[arg(long, env = "ROOMLOG_HYDRATION_ABSORPTION_MS", value_name = "MS")]
    #[arg(default_value_t = millis(defaults().hydration_absorption))]
    #[arg(value_parser = at_least(0))]
    hydration_absorption_ms: u32,
    /// Checkout candidates that a room may build in a minute
    #[arg(long, env = "ROOMLOG_CHECKOUTS_A_MINUTE", value_name = "N")]
    #[arg(default_value_t = defaults().checkouts_a_minute)]
    #[arg(value_parser = at_least(1))]
    checkouts_a_minute: u32,
    /// Loads of a room that may break off part-way
    #[arg(long, env = "ROOMLOG_HYDRATION_ATTEMPTS", value_name = "N")]
    #[arg(default_value_t = defaults().hydration_attempts)]
    #[arg(value_parser = at_least(1))]
    hydration_attempts: u32,
    /// Long rooms loading at once
    #[arg(long, env = "ROOMLOG_HYDRATION_CONCURRENCY", value_name = "N")]
    #[arg(default_value_t = defaults().hydration_concurrency as u32)]
    #[arg(value_parser = at_least(1))]
    hydration_concurrency: u32,
    /// Rooms loaded or loading at once
    #[arg(long, env = "ROOMLOG_MAX_ROOMS", value_name = "N")]
    #[arg(default_value_t = defaults().max_rooms as u32)]
    #[arg(value_parser = at_least(1))]
    max_rooms: u32,
    /// Events between routine snapshots
    #[arg(long, env = "ROOMLOG_SNAPSHOT_EVERY", value_name = "N")]
    #[arg(default_value_t = defaults().snapshot_every as u32)]
    #[arg(value_parser = at_least(1))]
    snapshot_every: u32,
    /// What one room's visibility masks may take, in bytes
    #[arg(long, env = "ROOMLOG_VISIBILITY_BUDGET_BYTES", value_name = "N")]
    #[arg(default_value_t = defaults().visibility_budget_bytes as u32)]
    #[arg(value_parser = at_least(1))]
    visibility_budget_bytes: u32,
    /// Snapshots to keep in memory, in bytes
    #[arg(long, env = "ROOMLOG_SNAPSHOT_CACHE_BYTES", value_name = "N")]
    #[arg(default_value_t = defaults().snapshot_cache_bytes as u32)]
    #[arg(value_parser = at_least(1))]
    snapshot_cache_bytes: u32,
}

impl From<RoomFlags> for HostOptions {
    fn from(flags: RoomFlags) -> Self {
        Self {
            dormant_after: duration(flags.room_dormant_after_ms),
            keepalive_after_dormant: duration(flags.keepalive_after_dormant_ms),
            upkeep_interval: duration(flags.upkeep_interval_ms),
            recheck_interval: duration(flags.recheck_interval_ms),
            candidate_ttl: duration(flags.checkout_candidate_ttl_ms),
            checkout_debounce: duration(flags.checkout_debounce_ms),
            hydration_first_backoff: duration(flags.hydration_first_backoff_ms),
            hydration_longest_backoff: duration(flags.hydration_longest_backoff_ms),
            hydration_deadline: duration(flags.hydration_deadline_ms),
            hydration_absorption: duration(flags.hydration_absorption_ms),
            checkouts_a_minute: flags.checkouts_a_minute,
            hydration_attempts: flags.hydration_attempts,
            hydration_concurrency: flags.hydration_concurrency as usize,
            max_rooms: flags.max_rooms as usize,
            snapshot_every: flags.snapshot_every.into(),
            visibility_budget_bytes: flags.visibility_budget_bytes as usize,
            snapshot_cache_bytes: flags.snapshot_cache_bytes.into(),
            ..defaults()
        }
    }
}

fn defaults() -> HostOptions {
    HostOptions::default()
}

fn at_least(least: i64) -> RangedI64ValueParser<u32> {
    value_parser!(u32).range(least..)
}

fn millis(duration: Duration) -> u32 {
    duration.as_millis() as u32
}

fn duration(millis: u32) -> Duration {
    Duration::from_millis(millis.into())
}
