//! Writers that each store one event a commit.

use std::time::{Duration, SystemTime};

use anyhow::{Result, bail};
use roomlog::{Origin, Writer};
use sqlx::PgPool;
use test_support::TestDatabase;
use workload::{Appender, Appends, Board, Event, Job, Store};

use crate::game::Game;
use crate::report::{RATE, Report};
use crate::{Bench, fill};

/// For several processes to connect and open their rooms.
const TIME_TO_GATHER: Duration = Duration::from_secs(3);

pub async fn measure(bench: &Bench, report: &mut Report) -> Result<()> {
    let all = [
        ("PostgreSQL", Store::Roomlog, true),
        ("SQLite", Store::Roomlog, false),
        ("cqrs-es", Store::CqrsEs, true),
        ("UmaDB", Store::UmaDb, false),
        ("bare INSERT", Store::BareInsert, true),
    ];
    for (work, writers, processes) in [
        ("append, 1 writer", 1, 1),
        ("append, 16 writers", 16, 1),
        ("append, 64 writers", 64, 1),
        ("append, 64 writers in 4 processes", 16, 4),
    ] {
        let takes_part = |(_, store, postgres): &&(_, _, bool)| {
            (*postgres || processes == 1) && (bench.umadb || *store != Store::UmaDb)
        };
        for &(subject, store, postgres) in
            (0..bench.runs).flat_map(|_| all.iter().filter(takes_part))
        {
            let database = if postgres {
                TestDatabase::postgres().await
            } else {
                TestDatabase::sqlite()
            };
            if store == Store::BareInsert {
                let table = "CREATE TABLE events (room text, seq bigint, data text, PRIMARY KEY (room, seq))";
                fill::run_sql(&database, table).await?;
            }
            #[expect(
                clippy::disallowed_methods,
                reason = "processes of one machine agree on a start"
            )]
            let start = (processes > 1).then(|| SystemTime::now() + TIME_TO_GATHER);
            let jobs = (0..processes).map(|process| {
                let (location, rooms) = (
                    database.location().into(),
                    process * writers..(process + 1) * writers,
                );
                let duration = Duration::from_millis(bench.size(2000));
                bench.delegate(Job::Append(
                    store,
                    Appends {
                        location,
                        rooms,
                        start,
                        duration,
                    },
                ))
            });
            report.add(
                work,
                subject,
                RATE,
                futures_util::future::try_join_all(jobs).await?.iter().sum(),
            );
        }
    }
    Ok(())
}

pub async fn job(job: Job) -> Result<f64> {
    match job {
        Job::Append(Store::Roomlog, appends) => {
            let store = roomlog::Store::open(&appends.location).await?;
            appends
                .run(async |room| Ok(Logged(store.clone(), Writer::open(&store, &room).await?)))
                .await
        }
        Job::Append(Store::BareInsert, appends) => {
            let options = sqlx::postgres::PgPoolOptions::new().test_before_acquire(false);
            let pool = options.connect(&appends.location).await?;
            appends
                .run(async |room| {
                    Ok(Bare {
                        pool: pool.clone(),
                        room,
                        seq: 0,
                    })
                })
                .await
        }
        other => bail!("{other:?} is a peer's"),
    }
}

struct Logged(roomlog::Store, Writer<Game>);

impl Appender for Logged {
    async fn append(&mut self, event: Event) -> Result<()> {
        self.1
            .commit(
                &fill::command_id(),
                &Origin::new("player-1", self.0.now()),
                &[event],
            )
            .await?;
        Ok(())
    }

    async fn reload(self) -> Result<Board> {
        Ok(Writer::<Game>::open(&self.0, &self.1.head().room.name)
            .await?
            .state()
            .board())
    }
}

struct Bare {
    pool: PgPool,
    room: String,
    seq: i64,
}

impl Appender for Bare {
    async fn append(&mut self, event: Event) -> Result<()> {
        self.seq += 1;
        let insert = sqlx::query("INSERT INTO events VALUES ($1, $2, $3)")
            .bind(&self.room)
            .bind(self.seq);
        insert
            .bind(serde_json::to_string(&event)?)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    async fn reload(self) -> Result<Board> {
        let select =
            sqlx::query_scalar::<_, String>("SELECT data FROM events WHERE room = $1 ORDER BY seq");
        let mut board = Board::default();
        for data in select.bind(&self.room).fetch_all(&self.pool).await? {
            board.fold(serde_json::from_str(&data)?);
        }
        Ok(board)
    }
}
