//! The read models' metrics. They are read while the database is awake anyway, so that a scrape
//! never wakes it.

use std::collections::BTreeSet;
use std::sync::Arc;

use prometheus::{GaugeVec, Opts, Registry};
use roomlog_projections::Status;
use tokio::time::Instant;

use crate::server::state::ServerState;

/// Reading the status goes through every room, so the pause after it is at least this many times as
/// long.
const PAUSE_FACTOR: u32 = 50;

pub(super) fn start(server: &Arc<ServerState>) {
    let gauges = Gauges::register(server.host.metrics());
    let updating = keep_updated(server.clone(), gauges);
    let stopping = server.stopping.clone();
    server
        .tasks
        .spawn(stopping.run_until_cancelled_owned(updating));
}

async fn keep_updated(server: Arc<ServerState>, mut gauges: Gauges) {
    let wakefulness = server.host.wakefulness();
    let interval = server.options.host.upkeep_interval;
    let mut was_awake_before = true;

    loop {
        let started = Instant::now();
        let host_was_awake = wakefulness.is_awake();
        let statuses = match server.projections.status().await {
            Ok(statuses) => statuses,
            Err(error) => {
                tracing::warn!("the lag cannot be read: {error}");
                // No reading is better than an old one that says all is well.
                Vec::new()
            }
        };
        gauges.replace(&statuses);

        // Workers finish a backlog even while the host sleeps, and a lease holder keeps the
        // database awake.
        let has_lease_holder = statuses.iter().any(|status| !status.holders.is_empty());
        let was_awake = host_was_awake || has_lease_holder;

        tokio::time::sleep(interval.max(started.elapsed() * PAUSE_FACTOR)).await;

        // One more reading follows the last activity, or a lag that has since gone would stand for
        // ever.
        if !was_awake && !was_awake_before {
            wakefulness.wakes().await;
        }
        was_awake_before = was_awake;
    }
}

struct Gauges {
    /// The labels of each series that has a value.
    series: BTreeSet<[String; 3]>,
    lag_records: GaugeVec,
    lag_seconds: GaugeVec,
    parked_rooms: GaugeVec,
    lease_holders: GaugeVec,
    leased_partitions: GaugeVec,
}

impl Gauges {
    fn register(registry: &Registry) -> Self {
        let gauge = |name: &str, help: &str| {
            let gauge = GaugeVec::new(Opts::new(name, help), &["name", "version", "state"])
                .expect("the metric is well formed");
            registry
                .register(Box::new(gauge.clone()))
                .expect("the name is new");
            gauge
        };

        Self {
            series: BTreeSet::new(),
            lag_records: gauge(
                "projection_lag_records",
                "Records that a build does not reflect yet",
            ),
            lag_seconds: gauge(
                "projection_lag_seconds",
                "The age of the oldest append that it has not looked at",
            ),
            parked_rooms: gauge("projection_parked_rooms", "Rooms that it has failed on"),
            lease_holders: gauge(
                "projection_lease_holders",
                "Workers that hold its partitions",
            ),
            leased_partitions: gauge(
                "projection_leased_partitions",
                "Partitions that a worker holds",
            ),
        }
    }

    /// Removes only the series that have gone. If all were reset first, a scrape could miss some.
    fn replace(&mut self, statuses: &[Status]) {
        let mut gone = std::mem::take(&mut self.series);
        for status in statuses {
            let labels = [
                status.name.clone(),
                status.version.to_string(),
                format!("{:?}", status.state).to_lowercase(),
            ];
            let set = |gauge: &GaugeVec, value: f64| gauge.with_label_values(&labels).set(value);
            let leased: u32 = status.holders.values().sum();

            set(&self.lag_records, status.lag as f64);
            set(&self.lag_seconds, status.lag_seconds);
            set(&self.parked_rooms, status.parked as f64);
            set(&self.lease_holders, status.holders.len() as f64);
            set(&self.leased_partitions, leased.into());
            gone.remove(&labels);
            self.series.insert(labels);
        }

        let gauges = [
            &self.lag_records,
            &self.lag_seconds,
            &self.parked_rooms,
            &self.lease_holders,
            &self.leased_partitions,
        ];
        for labels in gone {
            for gauge in gauges {
                let _ = gauge.remove_label_values(&labels);
            }
        }
    }
}
