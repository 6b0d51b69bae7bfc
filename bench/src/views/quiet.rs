//! How long a small room waits for its acknowledgements, alone and beside two large, busy ones.

use std::time::Duration;

use anyhow::{Result, bail};
use futures_util::future::try_join_all;
use tokio::time::{Instant, sleep_until};

use super::installation::{Installation, Program};
use super::room::{Room, actor, warm_up};
use super::units::{Game, LARGE, OWNED, OWNED_BY_HAND, SHARED, Size, Units};
use crate::bench::Bench;
use crate::fill;
use crate::report::{Report, milliseconds, percentile};
use crate::socket::{Kind, Socket};

const COMMANDS: u64 = 1000;

/// It does not divide a tick, so commands meet the busy rooms at every point of theirs.
const BETWEEN_COMMANDS: Duration = Duration::from_millis(31);

const QUIET: Size = Size {
    name: "50 entities",
    entities: 50,
    viewers: 1,
};

pub async fn measure(bench: &Bench, report: &mut Report) -> Result<()> {
    let cases: [(&str, &[Game]); 3] = [
        ("alone", &[]),
        ("beside declared views", &[OWNED; 2]),
        ("beside views by hand", &[OWNED_BY_HAND; 2]),
    ];
    for (case, neighbours) in cases {
        run(bench, report, &format!("quiet room, {case}"), neighbours).await?;
    }
    Ok(())
}

async fn run(bench: &Bench, report: &mut Report, work: &str, neighbours: &[Game]) -> Result<()> {
    let quiet = Units::new(bench, SHARED, QUIET);
    let mut history = quiet.history("quiet");
    let mut neighbours_by_name = Vec::new();
    for (number, game) in neighbours.iter().enumerate() {
        let name = format!("busy-{number}");
        let units = Units::new(bench, *game, LARGE);
        history += &units.history(&name);
        neighbours_by_name.push((name, units));
    }
    let installation = Installation::new(bench, Program::This, &history).await?;
    let host = installation.serve();

    let mut busy = Vec::new();
    for (name, units) in neighbours_by_name {
        busy.push((Room::join(&host, &name, units.size.viewers).await?, units));
    }
    let socket = Socket::join(&host.url, "quiet", &actor(0)).await?;

    let started = Instant::now();
    // On a task of its own, so that reading the busy rooms' patches delays none of its answers.
    let timing = tokio::spawn(time_commands(socket, quiet, bench.size(COMMANDS)));
    let plays = busy
        .iter_mut()
        .map(|(room, units)| room.play(u64::MAX, |nth| units.change(nth)));
    let mut waits = tokio::select! {
        waits = timing => waits??,
        Err(error) = try_join_all(plays) => bail!(error),
    };
    let elapsed = started.elapsed();

    waits.sort_by(f64::total_cmp);
    report.add(work, "p50", "ms", percentile(&waits, 50));
    report.add(work, "p99", "ms", percentile(&waits, 99));
    if !busy.is_empty() {
        let changes: u64 = busy.iter().map(|(room, _)| room.changes).sum();
        let rate = changes as f64 / elapsed.as_secs_f64();
        report.add(work, "the busy rooms", "changes/s", rate);
    }
    Ok(())
}

/// Milliseconds to each acknowledgement, after a warm-up.
async fn time_commands(mut socket: Socket, units: Units, commands: u64) -> Result<Vec<f64>> {
    let warm_up = warm_up(commands);
    let start = Instant::now();
    let mut waits = Vec::new();
    for nth in 0..warm_up + commands {
        let command = units.change(nth).command;
        let id = fill::command_id();

        // A command that the last one held up counts from when it was due, so a stall hides none.
        // Any other counts from when it is sent, since the timer is coarser than the wait.
        let mut since = start + BETWEEN_COMMANDS * nth as u32;
        if since > Instant::now() {
            sleep_until(since).await;
            since = Instant::now();
        }
        socket.command(&id, &command).await?;
        socket.expect(&[Kind::Ack]).await?;
        if nth >= warm_up {
            waits.push(milliseconds(since.elapsed()));
        }
    }
    Ok(waits)
}
