//! What a host does by itself while the database is awake: keep it so, and adopt rooms whose timers are overdue.

use std::time::Duration;

use roomlog_core::{Result, Time};

use super::Host;
use super::adoption::Adoptions;
use crate::machine::CLOCK_WATCH;

/// How soon a round that the database failed is tried again.
const RETRY: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Upkeep {
    /// When the server had started, as of the last ping in this spell of Active rooms.
    last_ping: Option<(u64, Time)>,
    adoptions: Adoptions,
}

pub(super) async fn run(host: Host) {
    host.0.draining.run_until_cancelled(rounds(&host)).await;
}

async fn rounds(host: &Host) {
    let interval = host.0.options.upkeep_interval;
    let mut upkeep = Upkeep::default();
    let mut failing = false;
    loop {
        match upkeep.round(host).await {
            Ok(()) => {
                failing = false;
                let routine = async {
                    tokio::time::sleep(interval).await;
                    host.wakefulness().wakes().await;
                };
                tokio::select! {
                    biased;
                    () = routine => {}
                    () = upkeep.alarm(host) => {}
                }
            }
            // There may be timers that it does not know of, so there is no sleeping yet.
            Err(error) => {
                if !failing {
                    tracing::warn!("upkeep failed: {error}");
                }
                failing = true;
                tokio::time::sleep(interval.min(RETRY)).await;
            }
        }
    }
}

impl Upkeep {
    async fn round(&mut self, host: &Host) -> Result<()> {
        let pinged = self.ping(host).await;
        self.adoptions.scan(host).await.and(pinged)
    }

    /// Waits until a timer needs a scan. It sends the database nothing.
    async fn alarm(&self, host: &Host) {
        loop {
            match self.adoptions.next_scan_in(host.0.snapshots.store().now()) {
                None => std::future::pending().await,
                Some(Duration::ZERO) => return,
                Some(wait) => tokio::time::sleep(wait.min(CLOCK_WATCH)).await,
            }
        }
    }

    /// A serverless database that was suspended comes back as a server that has only just started.
    async fn ping(&mut self, host: &Host) -> Result<()> {
        let spell = host.wakefulness().active_spell();
        let started = host.0.snapshots.store().hosting().server_started().await?;
        let ping = spell
            .filter(|_| spell == host.wakefulness().active_spell())
            .map(|spell| (spell, started));
        if let (Some(before), Some(now)) = (std::mem::replace(&mut self.last_ping, ping), ping)
            && before.0 == now.0
            && before.1 != now.1
        {
            tracing::error!("the database was suspended or restarted while rooms were Active");
            host.0.metrics.suspended_while_active.inc();
        }
        Ok(())
    }
}
