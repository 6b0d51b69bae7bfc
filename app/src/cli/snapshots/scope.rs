//! The flags that say which rooms count, and when one is ready.

use std::time::Duration;

use roomlog_core::Time;
use roomlog_snapshotter::{GateOptions, Scope};

/// Which rooms a command is about.
#[derive(Clone, Debug, clap::Args)]
pub(in crate::cli) struct ScopeFlags {
    /// Every room, however long it has been idle
    #[arg(long, conflicts_with = "active_within")]
    all: bool,
    /// Rooms whose last record is no older than this [default: 30d]
    #[arg(long, value_name = "DURATION")]
    #[arg(value_parser = humantime::parse_duration)]
    active_within: Option<Duration>,
    /// Only rooms of this cartridge
    #[arg(long, value_name = "NAME")]
    cartridge: Option<String>,
}

impl ScopeFlags {
    /// `now` is the database's time, as records' times are.
    pub fn at(self, now: Time) -> Scope {
        let active_since = if self.all {
            None
        } else {
            Some(now - self.active_within.unwrap_or(Scope::DEFAULT_ACTIVE_WITHIN))
        };
        Scope {
            active_since,
            cartridge: self.cartridge,
        }
    }
}

#[derive(Debug, clap::Args)]
pub(super) struct Readiness {
    #[command(flatten)]
    pub scope: ScopeFlags,
    /// A room is ready if loading it folds at most this many events
    #[arg(long, env = "ROOMLOG_MAX_TAIL", value_name = "N")]
    #[arg(default_value_t = GateOptions::default().max_tail)]
    pub max_tail: u64,
}
