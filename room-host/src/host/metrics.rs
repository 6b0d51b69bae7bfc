use std::time::Duration;

use prometheus::core::Collector;
use prometheus::{
    Histogram, HistogramOpts, IntCounter, IntCounterVec, IntGaugeVec, Opts, Registry,
    exponential_buckets,
};
use roomlog_snapshotter::Flaw;

use crate::machine::{Liveness, Note, TICK};

/// Every series is there from the start, at zero, so that an alert can tell "none" from "not reporting".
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
        values
            .iter()
            .for_each(|value| drop(counters.with_label_values(&[value])));
        counters
    }

    fn histogram(&self, name: &str, help: &str, lowest: f64) -> Histogram {
        let buckets = exponential_buckets(lowest, 10_f64.sqrt(), 13).expect("the buckets rise");
        let rounded = buckets
            .into_iter()
            .map(|bound| format!("{bound:.0e}").parse().unwrap_or(bound));
        self.add(Histogram::with_opts(
            HistogramOpts::new(name, help).buckets(rounded.collect()),
        ))
    }
}

impl Metrics {
    pub fn new() -> Self {
        let all = Registrar(
            Registry::new_custom(Some("roomlog".into()), None).expect("the prefix is not empty"),
        );
        let rooms = all.add(IntGaugeVec::new(
            Opts::new("rooms", "Rooms on this host"),
            &["liveness"],
        ));
        ["active", "dormant", "abandoned"]
            .iter()
            .for_each(|liveness| drop(rooms.with_label_values(&[liveness])));
        Self {
            rooms,
            dormant: all.counters(
                "room_dormant_total",
                "Rooms that went Dormant",
                "reason",
                &["grace_elapsed", "work_done"],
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
                &["attempts", "deadline", "outage", "permanent"],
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
                &["stored", "repeated", "lost", "unknown", "failed"],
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
                &["damaged", "other_shape", "other_history"],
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
        let one =
            |counters: &IntCounterVec, value: &str| counters.with_label_values(&[value]).inc();
        match note {
            Note::Became(Liveness::Dormant, reason) => one(&self.dormant, reason),
            Note::Became(Liveness::Abandoned, reason) => one(&self.abandoned, reason),
            Note::Loaded {
                snapshot,
                replayed,
                ignored,
                took,
            } => {
                one(
                    &self.hydrations,
                    if snapshot.is_some() {
                        "snapshot"
                    } else {
                        "replay"
                    },
                );
                self.hydration_events.observe(*replayed as f64);
                self.hydration_seconds.observe(took.as_secs_f64());
                for ignored in ignored {
                    one(
                        &self.ignored_snapshots,
                        match ignored.flaw {
                            Flaw::Damaged => "damaged",
                            Flaw::OtherShape => "other_shape",
                            Flaw::OtherHistory => "other_history",
                        },
                    );
                }
            }
            Note::Ticked(late) => {
                self.ticks.inc();
                self.tick_overruns.inc_by((*late >= TICK).into());
            }
            Note::Appended(outcome, took) => {
                one(&self.appends, outcome);
                self.append_seconds.observe(took.as_secs_f64());
            }
            Note::Climbed(rung) => one(&self.ladder_steps, &(*rung as u8).to_string()),
            Note::CollapseSkipped => self.collapses_skipped.inc(),
            Note::EffectStale => self.stale_effects.inc(),
            Note::Prepared(took) => self.prepare_seconds.observe(took.as_secs_f64()),
            Note::Invalidated => self.invalidated.inc(),
            Note::Became(..) | Note::Trouble(..) | Note::Swapped => {}
        }
    }

    pub fn transition(&self, from: Option<(Liveness, Duration)>, to: Option<Liveness>) {
        for (liveness, change) in [(from.map(|(from, _)| from), -1), (to, 1)] {
            if let Some(liveness) = liveness.filter(|liveness| *liveness != Liveness::Deactivated) {
                self.rooms
                    .with_label_values(&[format!("{liveness:?}").to_lowercase()])
                    .add(change);
            }
        }
        if let Some((Liveness::Dormant, lasted)) = from {
            self.dormant_seconds.observe(lasted.as_secs_f64());
        }
    }
}
