//! Appending to a database that is already full. Every room that it holds is written to, so the
//! indexes in use are far larger than `shared_buffers`.

use std::time::Duration;

use anyhow::Result;
use test_support::TestDatabase;
use workload::{Appends, History, Job, Store};

use crate::bench::Bench;
use crate::fill::{self, Storage};
use crate::report::{RATE, Report};

const WORK: &str = "append, 64 writers, full database";
const ROOMS: u32 = 64;
const RECORDS: u64 = 10_000_000;

pub async fn measure(bench: &Bench, report: &mut Report) -> Result<()> {
    let history = History::InTurn {
        rooms: ROOMS.into(),
        events: bench.size(RECORDS),
    };
    let own = TestDatabase::postgres().await;
    let lines = fill::lines_in_order(history.events()).map(fill::with_command_id);
    let filled = fill::import_as(Storage::Rows, &own, lines).await?;

    let peer = TestDatabase::postgres().await;
    let location = peer.location().into();
    bench.delegate(Job::Fill { location, history }).await?;
    fill::settle(&peer).await?;

    for _ in 0..bench.runs {
        let rate = append(bench, Store::Roomlog, &own).await?;
        report.add(WORK, "PostgreSQL, rows", RATE, rate);
        let rate = append(bench, Store::CqrsEs, &peer).await?;
        report.add(WORK, "cqrs-es", RATE, rate);
    }

    let rate = fill::seal(&own, filled.snapshots.store()).await?;
    report.add("compact, full database", "PostgreSQL", RATE, rate);
    for _ in 0..bench.runs {
        let rate = append(bench, Store::Roomlog, &own).await?;
        report.add(WORK, "PostgreSQL", RATE, rate);
    }
    Ok(())
}

async fn append(bench: &Bench, store: Store, database: &TestDatabase) -> Result<f64> {
    let appends = Appends {
        location: database.location().into(),
        rooms: 0..ROOMS,
        start: None,
        duration: Duration::from_millis(bench.size(2000)),
    };
    bench.delegate(Job::Append(store, appends)).await
}
