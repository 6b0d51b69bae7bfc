//! Loading one room from its events alone.

use std::time::Instant;

use anyhow::{Result, ensure};
use futures_util::TryStreamExt;
use roomlog::Store;
use sqlx::{PgPool, Row};
use test_support::TestDatabase;
use workload::{Board, Event, Job, event, history};

use crate::game::{Evolved, Game};
use crate::report::{RATE, Report};
use crate::{Bench, backends, fill};

/// Import stores a room's lines in runs. This puts rows where one commit after another would have.
const IN_ORDER_OF_TIME: &str = "CREATE INDEX by_time ON roomlog_records (time); CLUSTER roomlog_records USING by_time; DROP INDEX by_time";

pub async fn measure(bench: &Bench, report: &mut Report) -> Result<()> {
    let events = bench.size(200_000);
    let expected = Board::after(events);
    let timed =
        async |work,
               subject: &str,
               load: std::pin::Pin<Box<dyn Future<Output = Result<Board>> + '_>>| {
            let started = Instant::now();
            let board = load.await?;
            ensure!(board == expected, "{subject} gave another state");
            anyhow::Ok((
                work,
                subject.to_owned(),
                events as f64 / started.elapsed().as_secs_f64(),
            ))
        };
    let payloads: Vec<_> = (0..events)
        .map(|nth| serde_json::to_string(&event(nth)))
        .collect::<Result<_, _>>()?;

    for (work, others) in [("replay, contiguous", 0), ("replay, interleaved", 4)] {
        let (databases, mut stores) = (backends().await, Vec::new());
        for (backend, database) in &databases {
            let lines = history(events, others)
                .enumerate()
                .map(|(order, event)| fill::line(order, event));
            let store = fill::import(database, lines).await?.0.store().clone();
            if database.is_postgres() && others > 0 {
                fill::run_sql(database, IN_ORDER_OF_TIME).await?;
                fill::settle(database).await?;
            }
            replay(&store, "room-0").await?;
            stores.push((backend, store));
        }
        let peer = TestDatabase::postgres().await;
        bench
            .delegate(Job::Fill {
                location: peer.location().into(),
                events,
                others,
            })
            .await?;
        fill::settle(&peer).await?;
        let pool = PgPool::connect(peer.location()).await?;

        for _ in 0..bench.runs {
            let mut samples = Vec::new();
            for (backend, store) in &stores {
                samples.push(timed(work, backend, Box::pin(replay(store, "room-0"))).await?);
                if others == 0 {
                    samples.push(
                        timed(
                            work,
                            &format!("{backend}, two upcasters"),
                            Box::pin(upcast(store)),
                        )
                        .await?,
                    );
                }
            }
            let rate = bench
                .delegate(Job::Replay {
                    location: peer.location().into(),
                    events,
                })
                .await?;
            samples.push((work, "cqrs-es".into(), rate));
            samples.push(timed(work, "bare SELECT", Box::pin(select(&pool))).await?);
            if others == 0 {
                samples.push(
                    timed(
                        work,
                        "parsing and folding alone",
                        Box::pin(async { fold(&payloads) }),
                    )
                    .await?,
                );
            }
            samples
                .into_iter()
                .for_each(|(work, subject, rate)| report.add(work, &subject, RATE, rate));
        }
    }
    Ok(())
}

pub async fn replay(store: &Store, room: &str) -> Result<Board> {
    let head = store.head(room).await?;
    let state = store
        .journal()
        .state_at(&head, &roomlog_sdk::cartridge::<Game>()?, head.at)
        .await?;
    Ok(roomlog_sdk::game_of::<Game>(&state)
        .expect("it was just made")
        .board())
}

async fn upcast(store: &Store) -> Result<Board> {
    let head = store.head("room-0").await?;
    let state = store
        .journal()
        .state_at(&head, &roomlog_sdk::cartridge::<Evolved>()?, head.at)
        .await?;
    Ok(roomlog_sdk::game_of::<Evolved>(&state)
        .expect("it was just made")
        .0
        .board())
}

async fn select(pool: &PgPool) -> Result<Board> {
    let select = "SELECT payload FROM events WHERE aggregate_type = 'game' AND aggregate_id = 'room-0' ORDER BY sequence";
    let (mut rows, mut board) = (sqlx::query(select).fetch(pool), Board::default());
    while let Some(row) = rows.try_next().await? {
        board.fold(serde_json::from_str::<Event>(row.try_get_unchecked(0)?)?);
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
