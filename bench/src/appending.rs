//! Writers that each store one event a commit.

use std::time::{Duration, SystemTime};

use anyhow::{Result, bail};
use futures_util::future::try_join_all;
use roomlog::__private::UntypedWriter;
use roomlog::{Origin, Writer};
use sqlx::PgPool;
use sqlx::postgres::PgPoolOptions;
use test_support::TestDatabase;
use workload::{Appender, Appends, Board, Event, Job, Store};

use crate::bench::Bench;
use crate::fill;
use crate::game::Game;
use crate::report::{RATE, Report};
use crate::script;

/// For several processes to connect and open their rooms.
const TIME_TO_GATHER: Duration = Duration::from_secs(3);

const BARE_TABLE: &str =
    "CREATE TABLE events (room text, seq bigint, data text, PRIMARY KEY (room, seq))";

struct Subject {
    name: &'static str,
    store: Store,
    on_postgres: bool,
}

#[rustfmt::skip]
const SUBJECTS: &[Subject] = &[
    Subject { name: "PostgreSQL", store: Store::Roomlog, on_postgres: true },
    Subject { name: "SQLite", store: Store::Roomlog, on_postgres: false },
    Subject { name: "cqrs-es", store: Store::CqrsEs, on_postgres: true },
    Subject { name: "UmaDB", store: Store::UmaDb, on_postgres: false },
    Subject { name: "bare INSERT", store: Store::BareInsert, on_postgres: true },
];

struct Work {
    name: &'static str,
    processes: u32,
    writers_a_process: u32,
}

#[rustfmt::skip]
const WORKS: &[Work] = &[
    Work { name: "append, 1 writer", processes: 1, writers_a_process: 1 },
    Work { name: "append, 16 writers", processes: 1, writers_a_process: 16 },
    Work { name: "append, 64 writers", processes: 1, writers_a_process: 64 },
    Work { name: "append, 64 writers in 4 processes", processes: 4, writers_a_process: 16 },
];

pub async fn measure(bench: &Bench, report: &mut Report) -> Result<()> {
    for work in WORKS {
        for _ in 0..bench.runs {
            for subject in SUBJECTS {
                let suits_work = subject.on_postgres || work.processes == 1;
                let is_built = subject.store != Store::UmaDb || bench.umadb;
                if suits_work && is_built {
                    let rate = measure_once(bench, work, subject).await?;
                    report.add(work.name, subject.name, RATE, rate);
                }
            }
        }
    }
    Ok(())
}

#[rustfmt::skip]
const LANGUAGES: &[Subject] = &[
    Subject { name: "Rust, PostgreSQL", store: Store::Roomlog, on_postgres: true },
    Subject { name: "script, PostgreSQL", store: Store::Script, on_postgres: true },
    Subject { name: "Rust, SQLite", store: Store::Roomlog, on_postgres: false },
    Subject { name: "script, SQLite", store: Store::Script, on_postgres: false },
];

pub async fn of_script(bench: &Bench, report: &mut Report) -> Result<()> {
    let work = Work {
        name: "64 writers, by language",
        processes: 1,
        writers_a_process: 64,
    };
    for _ in 0..bench.runs {
        for subject in LANGUAGES {
            let rate = measure_once(bench, &work, subject).await?;
            report.add(work.name, subject.name, RATE, rate);
        }
    }
    Ok(())
}

/// Returns the events a second of all the processes together.
async fn measure_once(bench: &Bench, work: &Work, subject: &Subject) -> Result<f64> {
    let database = if subject.on_postgres {
        TestDatabase::postgres().await
    } else {
        TestDatabase::sqlite()
    };
    if subject.store == Store::BareInsert {
        fill::run_sql(&database, BARE_TABLE).await?;
    }

    #[expect(
        clippy::disallowed_methods,
        reason = "processes of one machine agree on a start"
    )]
    let start = (work.processes > 1).then(|| SystemTime::now() + TIME_TO_GATHER);
    let jobs = (0..work.processes).map(|process| {
        let first_room = process * work.writers_a_process;
        let appends = Appends {
            location: database.location().into(),
            rooms: first_room..first_room + work.writers_a_process,
            start,
            duration: Duration::from_millis(bench.size(2000)),
        };
        bench.delegate(Job::Append(subject.store, appends))
    });
    let rates = try_join_all(jobs).await?;
    Ok(rates.iter().sum())
}

/// What a writer's process does.
pub async fn run_job(job: Job) -> Result<f64> {
    match job {
        Job::Append(Store::Roomlog, appends) => {
            let store = roomlog::Store::open(&appends.location).await?;
            let open = async |room: String| {
                Ok(RoomlogAppender {
                    store: store.clone(),
                    writer: Writer::open(&store, &room).await?,
                })
            };
            appends.run(open).await
        }
        Job::Append(Store::Script, appends) => {
            let store = roomlog::Store::open(&appends.location).await?;
            let game = script::game()?;
            let open = async |room: String| {
                Ok(ScriptAppender {
                    store: store.clone(),
                    writer: UntypedWriter::open(&store, &room, &game).await?,
                })
            };
            appends.run(open).await
        }
        Job::Append(Store::BareInsert, appends) => {
            let options = PgPoolOptions::new().test_before_acquire(false);
            let pool = options.connect(&appends.location).await?;
            let open = async |room| {
                Ok(BareAppender {
                    pool: pool.clone(),
                    room,
                    seq: 0,
                })
            };
            appends.run(open).await
        }
        other => bail!("{other:?} is a peer's"),
    }
}

struct RoomlogAppender {
    store: roomlog::Store,
    writer: Writer<Game>,
}

impl Appender for RoomlogAppender {
    fn earlier_events(&self) -> u64 {
        self.writer.head().position
    }

    async fn append(&mut self, event: Event) -> Result<()> {
        let id = fill::command_id();
        let origin = Origin::new("player-1", self.store.now());
        self.writer.commit(&id, &origin, &[event]).await?;
        Ok(())
    }

    async fn reload(self) -> Result<Board> {
        let room = &self.writer.head().room.name;
        let reopened = Writer::<Game>::open(&self.store, room).await?;
        Ok(reopened.state().board())
    }
}

struct ScriptAppender {
    store: roomlog::Store,
    writer: UntypedWriter,
}

impl Appender for ScriptAppender {
    async fn append(&mut self, event: Event) -> Result<()> {
        let id = fill::command_id();
        let origin = Origin::new("player-1", self.store.now());
        self.writer.commit(&id, &origin, &[event]).await?;
        Ok(())
    }

    async fn reload(self) -> Result<Board> {
        let game = self.writer.state().cartridge();
        script::replay(&self.store, game, &self.writer.head().room.name).await
    }
}

struct BareAppender {
    pool: PgPool,
    room: String,
    seq: i64,
}

impl Appender for BareAppender {
    async fn append(&mut self, event: Event) -> Result<()> {
        self.seq += 1;
        sqlx::query("INSERT INTO events VALUES ($1, $2, $3)")
            .bind(&self.room)
            .bind(self.seq)
            .bind(serde_json::to_string(&event)?)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    async fn reload(self) -> Result<Board> {
        let payloads: Vec<String> =
            sqlx::query_scalar("SELECT data FROM events WHERE room = $1 ORDER BY seq")
                .bind(&self.room)
                .fetch_all(&self.pool)
                .await?;

        let mut board = Board::default();
        for payload in payloads {
            board.fold(serde_json::from_str(&payload)?);
        }
        Ok(board)
    }
}
