//! What a room reports of itself, for metrics and diagnostics.

use std::time::Duration;

use roomlog_core::At;
use roomlog_core::disclosure::Rung;
use roomlog_snapshotter::Ignored;

/// Something worth counting or logging.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Note {
    /// The liveness changed.
    Became(Liveness, LivenessReason),
    /// A load succeeded.
    Loaded {
        /// The snapshot that it started from, if any.
        snapshot: Option<At>,
        /// How many events it folded.
        replayed: u64,
        /// The snapshots that it could not use.
        ignored: Vec<Ignored>,
        /// How long it took.
        took: Duration,
    },
    /// Something went wrong. The text has the details.
    Trouble(Trouble, String),
    /// A tick ran, this long after it was due.
    Ticked(Duration),
    /// An append ended, after this long.
    Appended(AppendOutcome, Duration),
    /// An effect batch was void.
    EffectStale,
    /// A candidate took this long to build.
    Prepared(Duration),
    /// A candidate was stale when it was confirmed.
    Invalidated,
    /// The room went to this rung of the visibility ladder.
    Climbed(Rung),
    /// It passed over the second rung, because only subtractive deltas were left.
    CollapseSkipped,
    /// A checkout was swapped in.
    Swapped,
}

/// Whether a room is ticking, resting or gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Liveness {
    /// It has a foreground client, pending work, or time left in its grace period.
    Active,
    /// It is loaded, and all its clients are hidden. It does not tick.
    Dormant,
    /// It has no client, and is let go.
    Deactivated,
    /// It could not be loaded. This is none of the other three.
    Abandoned,
}

/// Why a room's [`Liveness`] changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LivenessReason {
    /// Active: it is being loaded.
    Hydration,
    /// Active: a client is in the foreground.
    Foreground,
    /// Active: it is in the grace period after a request, or after a client hid or left.
    Request,
    /// Active: something waits to be stored.
    Work,
    /// Active: a timer is due soon.
    Timer,
    /// Active: the rules wait for someone who is gone.
    Presence,
    /// Active: a checkout has been asked for.
    Checkout,
    /// Active: it is held, or someone waits for a view.
    Hold,
    /// Dormant or Deactivated: its grace period is over.
    GraceElapsed,
    /// Dormant or Deactivated: its last work is done.
    WorkDone,
    /// Deactivated: the host is shutting down.
    Drain,
    /// Deactivated: another host has it.
    Moved,
    /// Deactivated: there is no such room.
    NotFound,
    /// Abandoned: too many loads broke off part-way.
    Attempts,
    /// Abandoned: its load went too long without progress.
    Deadline,
    /// Abandoned: the database is not available.
    Outage,
    /// Abandoned: another try would fail in the same way.
    Permanent,
}

impl LivenessReason {
    /// Its name in metrics and diagnostics.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Hydration => "hydration",
            Self::Foreground => "foreground",
            Self::Request => "request",
            Self::Work => "work",
            Self::Timer => "timer",
            Self::Presence => "presence",
            Self::Checkout => "checkout",
            Self::Hold => "hold",
            Self::GraceElapsed => "grace_elapsed",
            Self::WorkDone => "work_done",
            Self::Drain => "drain",
            Self::Moved => "moved",
            Self::NotFound => "not_found",
            Self::Attempts => "attempts",
            Self::Deadline => "deadline",
            Self::Outage => "outage",
            Self::Permanent => "permanent",
        }
    }
}

/// What went wrong in a room.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    /// A try at loading it failed.
    LoadFailed,
    /// It could not be migrated to the current rules.
    MigrationFailed,
    /// The database failed or refused an append.
    AppendFailed,
    /// A script failed on a command, which changed nothing.
    ScriptFailed,
    /// A timer's command was refused. The timer fires all the same.
    TimerRefused,
    /// A command for someone's coming or going was refused.
    PresenceRefused,
    /// The cartridge could not make a view.
    ViewFailed,
    /// A checkout candidate could not be built.
    CheckoutFailed,
    /// Its state is dropped and loaded again.
    Reloading,
}

impl Trouble {
    /// Its name in logs and diagnostics.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::LoadFailed => "load_failed",
            Self::MigrationFailed => "migration_failed",
            Self::AppendFailed => "append_failed",
            Self::ScriptFailed => "script_failed",
            Self::TimerRefused => "timer_refused",
            Self::PresenceRefused => "presence_refused",
            Self::ViewFailed => "view_failed",
            Self::CheckoutFailed => "checkout_failed",
            Self::Reloading => "reloading",
        }
    }
}

/// How an append ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AppendOutcome {
    /// It is durable.
    Stored,
    /// Its command id was stored already.
    Repeated,
    /// Another writer got in first.
    Lost,
    /// It may have been stored.
    Unknown,
    /// The database failed or refused it.
    Failed,
}

impl AppendOutcome {
    /// Its name in metrics.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Stored => "stored",
            Self::Repeated => "repeated",
            Self::Lost => "lost",
            Self::Unknown => "unknown",
            Self::Failed => "failed",
        }
    }
}
