//! The host's Prometheus metrics, and which of them each note of a room counts towards.

use std::time::Duration;

use prometheus::core::Collector;
use prometheus::{
    Histogram, HistogramOpts, IntCounter, IntCounterVec, IntGaugeVec, Opts, Registry,
    exponential_buckets,
};
use roomlog_snapshotter::Flaw;

use crate::machine::{AppendOutcome, Liveness, LivenessReason, Note, TICK};

const DORMANT_REASONS: [LivenessReason; 2] =
    [LivenessReason::GraceElapsed, LivenessReason::WorkDone];

const ABANDONED_REASONS: [LivenessReason; 4] = [
    LivenessReason::Attempts,
    LivenessReason::Deadline,
    LivenessReason::Outage,
    LivenessReason::Permanent,
];

const APPEND_OUTCOMES: [AppendOutcome; 5] = [
    AppendOutcome::Stored,
    AppendOutcome::Repeated,
    AppendOutcome::Lost,
    AppendOutcome::Unknown,
    AppendOutcome::Failed,
];

const FLAWS: [Flaw; 3] = [Flaw::Damaged, Flaw::OtherShape, Flaw::OtherHistory];

/// Six powers of ten, at two buckets to each.
const BUCKETS: usize = 13;

/// Every series is there from the start, at zero, so that an alert can tell "none" from "not
/// reporting".
pub(super) struct Metrics {
    pub registry: Registry,
    pub swap_seconds: Histogram,
    pub snapshots_written: IntCounter,
    pub suspended_while_active: IntCounter,
    rooms: IntGaugeVec,
    dormant: IntCounterVec,
    dormant_seconds: Histogram,
    abandoned: IntCounterVec,
    ticks: IntCounter,
    tick_overruns: IntCounter,
    stale_effects: IntCounter,
    prepare_seconds: Histogram,
    invalidated: IntCounter,
    appends: IntCounterVec,
    append_seconds: Histogram,
    hydrations: IntCounterVec,
    hydration_events: Histogram,
    hydration_seconds: Histogram,
    ignored_snapshots: IntCounterVec,
    ladder_steps: IntCounterVec,
    collapses_skipped: IntCounter,
}

struct Registrar(Registry);

impl Registrar {
    fn add<T: Collector + Clone + 'static>(&self, metric: prometheus::Result<T>) -> T {
        let metric = metric.expect("the metric is well formed");
        self.0
            .register(Box::new(metric.clone()))
            .expect("the name is new");
        metric
    }

    fn counter(&self, name: &str, help: &str) -> IntCounter {
        self.add(IntCounter::new(name, help))
    }

    fn counters(&self, name: &str, help: &str, label: &str, values: &[&str]) -> IntCounterVec {
        let counters = self.add(IntCounterVec::new(Opts::new(name, help), &[label]));
        for value in values {
            counters.with_label_values(&[value]);
        }
        counters
    }

    /// Its bounds go 1, 3, 10, 30 and so on, times `lowest`.
    fn histogram(&self, name: &str, help: &str, lowest: f64) -> Histogram {
        let buckets =
            exponential_buckets(lowest, 10_f64.sqrt(), BUCKETS).expect("the buckets rise");
        let rounded = buckets
            .into_iter()
            .map(|bound| format!("{bound:.0e}").parse().unwrap_or(bound));
        let options = HistogramOpts::new(name, help).buckets(rounded.collect());
        self.add(Histogram::with_opts(options))
    }
}

impl Metrics {
    pub fn new() -> Self {
        let registry = Registry::new_custom(Some("roomlog".into()), None);
        let all = Registrar(registry.expect("the prefix is not empty"));

        let rooms = Opts::new("rooms", "Rooms on this host");
        let rooms = all.add(IntGaugeVec::new(rooms, &["liveness"]));
        let livenesses = [Liveness::Active, Liveness::Dormant, Liveness::Abandoned];
        for label in livenesses.into_iter().filter_map(liveness_label) {
            rooms.with_label_values(&[label]);
        }

        Self {
            rooms,
            dormant: all.counters(
                "room_dormant_total",
                "Rooms that went Dormant",
                "reason",
                &DORMANT_REASONS.map(LivenessReason::as_str),
            ),
            dormant_seconds: all.histogram(
                "room_dormant_duration_seconds",
                "How long rooms stayed Dormant",
                0.1,
            ),
            suspended_while_active: all.counter(
                "campaign_branch_suspended_while_rooms_active_total",
                "Times that the database was suspended or restarted while a room was Active",
            ),
            abandoned: all.counters(
                "room_hydration_abandoned_total",
                "Loads given up",
                "reason",
                &ABANDONED_REASONS.map(LivenessReason::as_str),
            ),
            ticks: all.counter("ticks_total", "Ticks that had something to show"),
            tick_overruns: all.counter("tick_overrun_total", "Ticks that ran a whole period late"),
            stale_effects: all.counter(
                "effect_batch_stale_total",
                "Effect batches voided; some are expected in busy rounds",
            ),
            prepare_seconds: all.histogram(
                "checkout_prepare_duration_seconds",
                "Building a checkout candidate",
                1e-4,
            ),
            invalidated: all.counter(
                "checkout_candidate_invalidated_total",
                "Candidates that were stale when confirmed",
            ),
            swap_seconds: all.histogram(
                "checkout_swap_duration_seconds",
                "Swapping a checkout in, with its views",
                1e-6,
            ),
            appends: all.counters(
                "appends_total",
                "Appends",
                "outcome",
                &APPEND_OUTCOMES.map(AppendOutcome::as_str),
            ),
            append_seconds: all.histogram("append_duration_seconds", "Waiting for an append", 1e-4),
            hydrations: all.counters(
                "hydrations_total",
                "Rooms loaded",
                "source",
                &["snapshot", "replay"],
            ),
            hydration_events: all.histogram(
                "hydration_replayed_events",
                "Events folded to load a room",
                10.0,
            ),
            hydration_seconds: all.histogram("hydration_duration_seconds", "Loading a room", 1e-4),
            ignored_snapshots: all.counters(
                "snapshots_ignored_total",
                "Snapshots that failed a check",
                "flaw",
                &FLAWS.map(flaw_label),
            ),
            snapshots_written: all.counter("snapshots_written_total", "Routine snapshots stored"),
            ladder_steps: all.counters(
                "degradation_ladder_step_total",
                "Rooms going to a rung of the visibility ladder",
                "rung",
                &["0", "1", "2", "3"],
            ),
            collapses_skipped: all.counter(
                "delta_collapse_skipped_subtractive_total",
                "Second rungs skipped, with only subtractive deltas left",
            ),
            registry: all.0,
        }
    }

    pub fn count(&self, note: &Note) {
        match note {
            Note::Became(Liveness::Dormant, reason) => increment(&self.dormant, reason.as_str()),
            Note::Became(Liveness::Abandoned, reason) => {
                increment(&self.abandoned, reason.as_str())
            }
            Note::Loaded {
                snapshot,
                replayed,
                ignored,
                took,
            } => {
                let source = match snapshot {
                    Some(_) => "snapshot",
                    None => "replay",
                };
                increment(&self.hydrations, source);
                self.hydration_events.observe(*replayed as f64);
                self.hydration_seconds.observe(took.as_secs_f64());
                for ignored in ignored {
                    increment(&self.ignored_snapshots, flaw_label(ignored.flaw));
                }
            }
            Note::Ticked(late) => {
                self.ticks.inc();
                if *late >= TICK {
                    self.tick_overruns.inc();
                }
            }
            Note::Appended(outcome, took) => {
                increment(&self.appends, outcome.as_str());
                self.append_seconds.observe(took.as_secs_f64());
            }
            Note::Climbed(rung) => increment(&self.ladder_steps, &(*rung as u8).to_string()),
            Note::CollapseSkipped => self.collapses_skipped.inc(),
            Note::EffectStale => self.stale_effects.inc(),
            Note::Prepared(took) => self.prepare_seconds.observe(took.as_secs_f64()),
            Note::Invalidated => self.invalidated.inc(),
            Note::Became(..) | Note::Trouble(..) | Note::Swapped => {}
        }
    }

    pub fn room_entered(&self, liveness: Liveness) {
        if let Some(label) = liveness_label(liveness) {
            self.rooms.with_label_values(&[label]).inc();
        }
    }

    pub fn room_left(&self, liveness: Liveness, lasted: Duration) {
        if let Some(label) = liveness_label(liveness) {
            self.rooms.with_label_values(&[label]).dec();
        }
        if liveness == Liveness::Dormant {
            self.dormant_seconds.observe(lasted.as_secs_f64());
        }
    }
}

fn increment(counters: &IntCounterVec, label: &str) {
    counters.with_label_values(&[label]).inc();
}

/// A Deactivated room is no longer on the host, and is not counted.
fn liveness_label(liveness: Liveness) -> Option<&'static str> {
    match liveness {
        Liveness::Active => Some("active"),
        Liveness::Dormant => Some("dormant"),
        Liveness::Abandoned => Some("abandoned"),
        Liveness::Deactivated => None,
    }
}

fn flaw_label(flaw: Flaw) -> &'static str {
    match flaw {
        Flaw::Damaged => "damaged",
        Flaw::OtherShape => "other_shape",
        Flaw::OtherHistory => "other_history",
    }
}
