//! Loading a large `document` on a new host, for a command that stores and shows nothing.

use anyhow::{Result, ensure};
use test_support::{Served, wait_until};

use super::installation::{Installation, Program};
use super::room::actor;
use super::units::{DOCUMENT, LARGE, OLD_DOCUMENT, REFUSAL, Units, refused_command};
use crate::bench::Bench;
use crate::fill;
use crate::report::Report;
use crate::socket::token;

pub async fn measure(bench: &Bench, report: &mut Report) -> Result<()> {
    let mut subjects = vec![(DOCUMENT, Program::This)];
    if let Some(old) = bench.old.as_deref() {
        subjects.push((OLD_DOCUMENT, Program::Released(old)));
    }

    for (game, program) in subjects {
        let units = Units::new(bench, game, LARGE);
        let installation = Installation::new(bench, program, &units.history("room")).await?;

        let host = installation.serve();
        let work = format!("{}, by replay", LARGE.name);
        report.add(&work, game.subject, "ms", load(&host)?);
        ensure!(replayed(&host) == units.size.entities, "it did not replay");
        let is_stored = || host.metric("snapshots_written_total") > 0.0;
        wait_until("the snapshot is stored", is_stored);
        stop(host);

        let host = installation.serve();
        let work = format!("{}, from a snapshot", LARGE.name);
        report.add(&work, game.subject, "ms", load(&host)?);
        ensure!(replayed(&host) == 0, "the snapshot was not used");
    }
    Ok(())
}

/// Returns the milliseconds that the host counts for the load.
fn load(host: &Served) -> Result<f64> {
    let token = token(&actor(0), "room")?;
    let reply = host.command("room", &token, &fill::command_id(), &refused_command());
    ensure!(reply.text.contains(REFUSAL), "the host said {}", reply.text);
    Ok(1e3 * host.metric("hydration_duration_seconds_sum"))
}

fn replayed(host: &Served) -> u64 {
    host.metric("hydration_replayed_events_sum") as u64
}

/// A host gives up the room as it drains, so the next host need not ask after it.
fn stop(host: Served) {
    host.process.signal("TERM");
    host.process.finish();
}
