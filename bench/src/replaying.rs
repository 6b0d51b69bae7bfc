//! Loading one room from its events alone.

use std::time::Instant;

use anyhow::{Result, ensure};
use futures_util::TryStreamExt;
use roomlog::Store;
use sqlx::{PgPool, Row};
use test_support::TestDatabase;
use workload::{Board, Event, History, Job, event, history};

use crate::bench::Bench;
use crate::fill::{self, Storage};
use crate::game::{replay, replay_with_upcasters};
use crate::report::{RATE, Report};
use crate::script;

/// The room that is loaded.
const ROOM: &str = "room-0";

/// Import stores a room's lines in runs. This puts rows where one commit after another would have.
const IN_ORDER_OF_TIME: &str = "
    CREATE INDEX by_time ON roomlog_records (time);
    CLUSTER roomlog_records USING by_time;
    DROP INDEX by_time";

/// The room's events, from the table of cqrs-es.
const SELECT: &str = "SELECT payload FROM events \
    WHERE aggregate_type = 'game' AND aggregate_id = 'room-0' \
    ORDER BY sequence";

pub async fn measure(bench: &Bench, report: &mut Report) -> Result<()> {
    let events = bench.size(200_000);
    let expected = Board::after(events);
    let payloads: Vec<_> = (0..events)
        .map(|nth| serde_json::to_string(&event(nth)))
        .collect::<Result<_, _>>()?;

    for (work, others) in [("replay, contiguous", 0), ("replay, interleaved", 4)] {
        let is_contiguous = others == 0;
        let databases = fill::backends().await;
        let mut stores = Vec::new();
        for (backend, database) in &databases {
            stores.push((backend, fill_and_warm(database, events, others).await?));
        }
        let peer = fill_peer(bench, events, others).await?;
        let pool = PgPool::connect(peer.location()).await?;

        let mut timer = LoadTimer {
            report,
            work,
            expected: &expected,
        };
        for _ in 0..bench.runs {
            for (backend, store) in &stores {
                let subject = format!("{backend}, rows");
                timer.time(&subject, replay(store, ROOM)).await?;
            }
            timer.time("bare SELECT", select(&pool)).await?;
        }

        for ((_, database), (_, store)) in databases.iter().zip(&stores) {
            fill::seal(database, store).await?;
            replay(store, ROOM).await?;
        }
        for _ in 0..bench.runs {
            for (backend, store) in &stores {
                timer.time(backend, replay(store, ROOM)).await?;
                if is_contiguous {
                    let subject = format!("{backend}, two upcasters");
                    let load = replay_with_upcasters(store, ROOM);
                    timer.time(&subject, load).await?;
                }
            }

            let location = peer.location().into();
            let rate = bench.delegate(Job::Replay { location, events }).await?;
            timer.report.add(work, "cqrs-es", RATE, rate);

            if is_contiguous {
                let load = async { fold(&payloads) };
                timer.time("parsing and folding alone", load).await?;
            }
        }
    }
    Ok(())
}

/// The same sealed room, with the game as a script.
pub async fn of_script(bench: &Bench, report: &mut Report) -> Result<()> {
    let events = bench.size(200_000);
    let game = script::game()?;
    let databases = fill::backends().await;
    let mut stores = Vec::new();
    for (backend, database) in &databases {
        let store = fill_and_warm(database, events, 0).await?;
        fill::seal(database, &store).await?;
        script::replay(&store, &game, ROOM).await?;
        stores.push((backend, store));
    }
    let peer = fill_peer(bench, events, 0).await?;

    let mut timer = LoadTimer {
        report,
        work: "replay of a script",
        expected: &Board::after(events),
    };
    for _ in 0..bench.runs {
        for (backend, store) in &stores {
            timer
                .time(backend, script::replay(store, &game, ROOM))
                .await?;
        }
        let location = peer.location().into();
        let rate = bench.delegate(Job::Replay { location, events }).await?;
        timer.report.add(timer.work, "cqrs-es", RATE, rate);
    }
    Ok(())
}

/// Times loads of the room, checks their states, and reports their rates.
struct LoadTimer<'a> {
    report: &'a mut Report,
    work: &'a str,
    expected: &'a Board,
}

impl LoadTimer<'_> {
    async fn time(
        &mut self,
        subject: &str,
        load: impl Future<Output = Result<Board>>,
    ) -> Result<()> {
        let started = Instant::now();
        let board = load.await?;
        ensure!(board == *self.expected, "{subject} gave another state");
        let rate = board.actions as f64 / started.elapsed().as_secs_f64();

        self.report.add(self.work, subject, RATE, rate);
        Ok(())
    }
}

async fn fill_and_warm(database: &TestDatabase, events: u64, others: u64) -> Result<Store> {
    let lines = fill::lines_in_order(history(events, others));
    let snapshots = fill::import_as(Storage::Rows, database, lines)
        .await?
        .snapshots;
    if database.is_postgres() && others > 0 {
        fill::run_sql(database, IN_ORDER_OF_TIME).await?;
        fill::settle(database).await?;
    }

    let store = snapshots.store().clone();
    replay(&store, ROOM).await?;
    Ok(store)
}

async fn fill_peer(bench: &Bench, events: u64, others: u64) -> Result<TestDatabase> {
    let database = TestDatabase::postgres().await;
    let job = Job::Fill {
        location: database.location().into(),
        history: History::Interleaved { events, others },
    };
    bench.delegate(job).await?;
    fill::settle(&database).await?;
    Ok(database)
}

async fn select(pool: &PgPool) -> Result<Board> {
    let mut rows = sqlx::query(SELECT).fetch(pool);
    let mut board = Board::default();
    while let Some(row) = rows.try_next().await? {
        let payload = row.try_get_unchecked(0)?;
        board.fold(serde_json::from_str::<Event>(payload)?);
    }
    Ok(board)
}

fn fold(payloads: &[String]) -> Result<Board> {
    let mut board = Board::default();
    for payload in payloads {
        board.fold(serde_json::from_str(payload)?);
    }
    Ok(board)
}
