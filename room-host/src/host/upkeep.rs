//! What a host does by itself while the database is awake: keep it so, and adopt rooms whose timers
//! are overdue.

use std::sync::Arc;
use std::time::Duration;

use roomlog_core::{Result, Time};
use tokio::time::sleep;

use super::adoption::Adoptions;
use super::shared::Shared;
use crate::machine::CLOCK_WATCH;

/// How soon a round that the database failed is tried again.
const RETRY: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Upkeep {
    /// None unless some room was Active throughout the last ping.
    last_ping: Option<Ping>,
    adoptions: Adoptions,
}

#[derive(Clone, Copy)]
struct Ping {
    active_spell: u64,
    server_started: Time,
}

pub(super) async fn run(shared: Arc<Shared>) {
    shared.draining.run_until_cancelled(rounds(&shared)).await;
}

async fn rounds(shared: &Arc<Shared>) {
    let interval = shared.options.upkeep_interval;
    let mut upkeep = Upkeep::default();
    let mut failing = false;
    loop {
        match upkeep.round(shared).await {
            Ok(()) => {
                failing = false;
                let routine = async {
                    sleep(interval).await;
                    shared.wakefulness.wakes().await;
                };
                tokio::select! {
                    biased;
                    () = routine => {}
                    () = upkeep.wait_for_timer(shared) => {}
                }
            }
            // There may be timers that it does not know of, so there is no sleeping yet.
            Err(error) => {
                if !failing {
                    tracing::warn!("upkeep failed: {error}");
                }
                failing = true;
                sleep(interval.min(RETRY)).await;
            }
        }
    }
}

impl Upkeep {
    /// It scans even if the ping fails.
    async fn round(&mut self, shared: &Arc<Shared>) -> Result<()> {
        let pinged = self.ping(shared).await;
        self.adoptions.scan(shared).await?;
        shared.follow_upgrade().await;
        pinged
    }

    /// Waits until a timer needs a scan. It sends the database nothing.
    async fn wait_for_timer(&mut self, shared: &Shared) {
        loop {
            let wait = self.adoptions.next_scan_in(shared.store().now());
            if wait == Some(Duration::ZERO) {
                return;
            }
            tokio::select! {
                biased;
                due = shared.sleeping_timers.take() => self.adoptions.expect_timer(due),
                () = sleep(wait.unwrap_or_default().min(CLOCK_WATCH)), if wait.is_some() => {}
            }
        }
    }

    /// A serverless database that was suspended comes back as a server that has only just started.
    async fn ping(&mut self, shared: &Shared) -> Result<()> {
        let spell_before = shared.wakefulness.active_spell();
        let server_started = shared.store().hosting().server_started().await?;
        let spell_after = shared.wakefulness.active_spell();

        let last_ping = self.last_ping.take();
        let active_spell = match spell_before {
            Some(spell) if spell_after == spell_before => spell,
            _ => return Ok(()),
        };
        self.last_ping = Some(Ping {
            active_spell,
            server_started,
        });

        if let Some(last) = last_ping
            && last.active_spell == active_spell
            && last.server_started != server_started
        {
            tracing::error!("the database was suspended or restarted while rooms were Active");
            shared.metrics.suspended_while_active.inc();
        }
        Ok(())
    }
}
