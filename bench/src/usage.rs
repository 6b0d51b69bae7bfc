//! The CPU time that Linux counts for a process.

use std::collections::BTreeMap;
use std::fs::{read_dir, read_to_string};
use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tokio::time::timeout;

const TICKS_A_SECOND: f64 = 100.0;

/// A thread's count goes when it ends. A pool ends one only after it has been idle for longer than
/// this, so its last reading has all of its work.
const BETWEEN_READINGS: Duration = Duration::from_secs(1);

/// The process's own count is rounded twice, and a running thread's is a little behind.
const SLACK_SECONDS: f64 = 0.05;

/// What a process used while some work was done.
pub struct Usage {
    pub cpu: Duration,
    pub elapsed: Duration,
}

impl Usage {
    pub fn percent_of_a_core(&self) -> f64 {
        100.0 * self.cpu.div_duration_f64(self.elapsed)
    }
}

/// What a process uses while `work` is done. It is the sum of its threads' counts, which are in
/// nanoseconds. The process's own is in hundredths of a second, and only checks that no thread was
/// missed.
pub async fn during<T>(process: u32, work: impl Future<Output = Result<T>>) -> Result<(T, Usage)> {
    let mut threads = Threads::default();
    let cpu_before = threads.cpu(process)?;
    let coarse_before = coarse_seconds(process)?;
    let started = Instant::now();

    let mut work = pin!(work);
    let output = loop {
        match timeout(BETWEEN_READINGS, &mut work).await {
            Ok(output) => break output?,
            Err(_) => threads.read(process)?,
        }
    };

    let elapsed = started.elapsed();
    let coarse = coarse_seconds(process)? - coarse_before;
    let cpu = threads.cpu(process)? - cpu_before;
    ensure!(
        coarse <= cpu.as_secs_f64() + SLACK_SECONDS,
        "the process used {coarse:.2} s of CPU, but its threads account for {cpu:?}"
    );
    Ok((output, Usage { cpu, elapsed }))
}

/// Each thread's nanoseconds, as last read.
#[derive(Default)]
struct Threads(BTreeMap<std::ffi::OsString, u64>);

impl Threads {
    fn cpu(&mut self, process: u32) -> Result<Duration> {
        self.read(process)?;
        Ok(Duration::from_nanos(self.0.values().sum()))
    }

    fn read(&mut self, process: u32) -> Result<()> {
        for thread in read_dir(format!("/proc/{process}/task"))? {
            let thread = thread?;
            // It may have just ended.
            if let Ok(counts) = read_to_string(thread.path().join("schedstat")) {
                let running = counts.split(' ').next().context("schedstat is empty")?;
                self.0.insert(thread.file_name(), running.parse()?);
            }
        }
        Ok(())
    }
}

fn coarse_seconds(process: u32) -> Result<f64> {
    let stat = read_to_string(format!("/proc/{process}/stat"))?;
    // The program's name, in parentheses, may have spaces.
    let after_name = stat.rsplit(')').next().unwrap_or_default();
    let user_and_system = after_name.split_whitespace().skip(11).take(2);

    let mut ticks = 0.0;
    for field in user_and_system {
        ticks += field.parse::<f64>()?;
    }
    Ok(ticks / TICKS_A_SECOND)
}
