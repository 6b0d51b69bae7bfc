//! A room's viewers, who change it in turn and check what they are shown.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use test_support::Served;
use tokio::time::{Instant, sleep_until};

use crate::fill;
use crate::report::Report;
use crate::socket::{Kind, Received, Socket};
use crate::usage;

/// The least time between changes: a tick, and Colyseus's default patch rate.
pub const PACE: Duration = Duration::from_millis(50);

/// As many as lie between two routine snapshots, so that any run of them has one.
pub const CHANGES: u64 = 500;

/// A command, and how to know it in a patch.
pub struct Change {
    pub sender: usize,
    pub command: Value,
    /// Text that everyone must be shown.
    pub shown: String,
    /// Text that the sender must be shown, and nobody else.
    pub secret: Option<String>,
}

/// What one change cost, on average.
pub struct Cost {
    cpu: Duration,
    /// To all viewers together.
    bytes: f64,
}

impl Cost {
    pub fn new(cpu: Duration, bytes: u64, changes: u64) -> Self {
        Self {
            cpu: cpu / changes as u32,
            bytes: bytes as f64 / changes as f64,
        }
    }

    pub fn report(&self, report: &mut Report, work: &str, subject: &str) {
        report.add(work, subject, "µs of CPU", self.cpu.as_secs_f64() * 1e6);
        report.add(work, &format!("{subject}, sent"), "bytes", self.bytes);
    }
}

pub fn actor(seat: usize) -> String {
    format!("player-{seat}")
}

/// The changes that come before so many measured ones.
pub fn warm_up(changes: u64) -> u64 {
    changes.div_ceil(10)
}

pub struct Room {
    pub sockets: Vec<Socket>,
    /// How many changes they have made.
    pub changes: u64,
}

impl Room {
    pub async fn join(host: &Served, name: &str, viewers: usize) -> Result<Self> {
        let mut sockets = Vec::new();
        for seat in 0..viewers {
            sockets.push(Socket::join(&host.url, name, &actor(seat)).await?);
        }
        Ok(Self {
            sockets,
            changes: 0,
        })
    }

    /// Plays a warm-up, and then measures this many changes.
    pub async fn cost(
        &mut self,
        host: &Served,
        changes: u64,
        nth_change: impl Fn(u64) -> Change,
    ) -> Result<Cost> {
        self.play(warm_up(changes), &nth_change).await?;

        let snapshots_before = host.metric("snapshots_written_total");
        let bytes_before = self.bytes_received();
        let play = self.play(changes, &nth_change);
        let ((), used) = usage::during(host.process.0.id(), play).await?;
        let bytes = self.bytes_received() - bytes_before;

        let snapshots = host.metric("snapshots_written_total") - snapshots_before;
        ensure!(
            snapshots as u64 >= changes / CHANGES,
            "{changes} changes had no routine snapshot"
        );
        Ok(Cost::new(used.cpu, bytes, changes))
    }

    pub async fn play(&mut self, changes: u64, nth_change: impl Fn(u64) -> Change) -> Result<()> {
        for _ in 0..changes {
            let next = Instant::now() + PACE;
            self.make(nth_change(self.changes)).await?;
            self.changes += 1;
            sleep_until(next).await;
        }
        Ok(())
    }

    /// Ends once every viewer has the change, so the next one has a tick of its own.
    async fn make(&mut self, change: Change) -> Result<()> {
        let sender = &mut self.sockets[change.sender];
        sender.command(&fill::command_id(), &change.command).await?;

        // The sender is read first, since only they would hear of a refusal.
        let mut awaited = vec![Kind::Ack, Kind::Patch, Kind::View];
        while !awaited.is_empty() {
            let received = sender.expect(&awaited).await?;
            if received.kind == Kind::Ack {
                awaited.retain(|kind| *kind != Kind::Ack);
            } else {
                change.check(change.sender, &received)?;
                awaited.retain(|kind| *kind == Kind::Ack);
            }
        }

        for (seat, socket) in self.sockets.iter_mut().enumerate() {
            if seat != change.sender {
                change.check(seat, &socket.expect(&[Kind::Patch, Kind::View]).await?)?;
            }
        }
        Ok(())
    }

    fn bytes_received(&self) -> u64 {
        let counts = self.sockets.iter().map(|socket| socket.bytes_received);
        counts.sum()
    }
}

impl Change {
    fn check(&self, seat: usize, frame: &Received) -> Result<()> {
        let shown = frame.fields()?.shown.context("a frame is empty")?.get();
        let command = &self.command;
        ensure!(
            shown.contains(&self.shown),
            "viewer {seat} was not shown {command}"
        );
        if let Some(secret) = &self.secret {
            ensure!(
                shown.contains(secret) == (seat == self.sender),
                "the secret of {command} must go to its sender alone, but see viewer {seat}"
            );
        }
        Ok(())
    }
}
