//! One room's play.

use std::time::Duration;

use anyhow::Result;
use tokio::time::{Instant, sleep_until};
use workload::{Event, event};

use crate::fill;
use crate::report::milliseconds;
use crate::socket::{Kind, Socket};

pub const SECOND: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Played {
    /// They are still open.
    pub sockets: Vec<Socket>,
    /// Milliseconds to each command's acknowledgement.
    pub waits: Vec<f64>,
}

/// A command a second, from each seat in turn. Waits count from when a command was due, so a stall
/// hides none.
pub async fn play(
    mut sockets: Vec<Socket>,
    start: Instant,
    earlier_events: u64,
    commands: u64,
) -> Result<Played> {
    let mut waits = Vec::new();
    for nth in 0..commands {
        let Event::Acted(action) = event(earlier_events + nth);
        let mut command = serde_json::to_value(action)?;
        command["type"] = "Acted".into();
        let due = start + SECOND * nth as u32;
        sleep_until(due).await;

        sockets.rotate_left(1);
        let sender = &mut sockets[0];
        sender.command(&fill::command_id(), &command).await?;
        let first = sender.expect(&[Kind::Ack, Kind::Patch]).await?;
        let patch_came_first = first.kind == Kind::Patch;
        if patch_came_first {
            sender.expect(&[Kind::Ack]).await?;
        }
        waits.push(milliseconds(due.elapsed()));

        let first_without_patch = if patch_came_first { 1 } else { 0 };
        for socket in &mut sockets[first_without_patch..] {
            socket.expect(&[Kind::Patch]).await?;
        }
    }
    Ok(Played { sockets, waits })
}
