//! The read models' metrics. They are read while the database is awake anyway, so that a scrape never wakes it.

use prometheus::{GaugeVec, Opts};
use roomlog_projections::Status;
use tokio::time::Instant;

use super::Server;

/// Reading the status goes through every room, so it gets at most this share of the time.
const SHARE: u32 = 50;

type Reading = fn(&Status) -> f64;

const GAUGES: [(&str, &str, Reading); 5] = [
    (
        "projection_lag_records",
        "Records that a build does not reflect yet",
        |status| status.lag as f64,
    ),
    (
        "projection_lag_seconds",
        "The age of the oldest append that it has not looked at",
        |status| status.lag_seconds,
    ),
    (
        "projection_parked_rooms",
        "Rooms that it has failed on",
        |status| status.parked as f64,
    ),
    (
        "projection_lease_holders",
        "Workers that hold its partitions",
        |status| status.holders.len() as f64,
    ),
    (
        "projection_leased_partitions",
        "Partitions that a worker holds",
        |status| status.holders.values().sum::<u32>().into(),
    ),
];

pub(super) fn watch(server: &Server) {
    let gauges = GAUGES.map(|(name, help, reading)| {
        let gauge = GaugeVec::new(Opts::new(name, help), &["name", "version", "state"])
            .expect("the metric is well formed");
        server
            .host()
            .metrics()
            .register(Box::new(gauge.clone()))
            .expect("the name is new");
        (gauge, reading)
    });
    let watched = server.clone();
    server.0.tasks.spawn(
        server
            .0
            .stopping
            .clone()
            .run_until_cancelled_owned(async move {
                let (wakefulness, interval) = (
                    watched.host().wakefulness(),
                    watched.0.options.host.upkeep_interval,
                );
                let mut owed = true;
                loop {
                    let (started, mut was_awake) = (Instant::now(), wakefulness.is_awake());
                    let status = watched
                        .0
                        .projections
                        .status()
                        .await
                        .inspect_err(|error| tracing::warn!("the lag cannot be read: {error}"));
                    // No reading is better than an old one that says all is well.
                    gauges.iter().for_each(|(gauge, _)| gauge.reset());
                    if let Ok(all) = status {
                        // Workers finish a backlog even while the host sleeps, and a lease holder keeps the database awake.
                        was_awake |= all.iter().any(|status| !status.holders.is_empty());
                        for (gauge, reading) in &gauges {
                            for status in &all {
                                let labels = [
                                    status.name.clone(),
                                    status.version.to_string(),
                                    format!("{:?}", status.state).to_lowercase(),
                                ];
                                gauge.with_label_values(&labels).set(reading(status));
                            }
                        }
                    }
                    tokio::time::sleep(interval.max(started.elapsed() * SHARE)).await;
                    // One more reading follows the last activity, or a lag that has since gone would stand for ever.
                    if !std::mem::replace(&mut owed, was_awake) && !was_awake {
                        wakefulness.wakes().await;
                    }
                }
            }),
    );
}
