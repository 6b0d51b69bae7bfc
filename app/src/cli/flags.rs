//! Flags that several commands take.

use std::time::Duration;

use roomlog_event_store::WorkerOptions;

/// The pace of a worker.
#[derive(Clone, Copy, Debug, clap::Args)]
pub(super) struct Pace {
    /// How long a silent worker keeps its partitions
    #[arg(long, env = "ROOMLOG_LEASE", value_name = "DURATION")]
    #[arg(default_value = "15s", value_parser = lease)]
    lease: Duration,
    /// How often an idle worker looks for work
    #[arg(long, env = "ROOMLOG_POLL", value_name = "DURATION")]
    #[arg(default_value = "1s", value_parser = interval)]
    poll: Duration,
}

impl From<Pace> for WorkerOptions {
    fn from(Pace { lease, poll }: Pace) -> Self {
        Self { lease, poll }
    }
}

/// A duration that something waits for. Zero would spin, and centuries overflow a deadline.
pub(super) fn interval(text: &str) -> Result<Duration, String> {
    let duration = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    let sensible = Duration::from_millis(1)..=Duration::from_secs(24 * 3600);
    if sensible.contains(&duration) {
        Ok(duration)
    } else {
        Err("it must be from 1ms to 1d".into())
    }
}

/// A lease is also how long a worker may pause inside a transaction.
fn lease(text: &str) -> Result<Duration, String> {
    let lease = interval(text)?;
    if lease < Duration::from_millis(500) {
        return Err("it must be at least 500ms".into());
    }
    Ok(lease)
}
