//! cqrs-es at its best: each writer keeps its sequence, where `CqrsFramework` would reload the
//! room for each command.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Instant;

use anyhow::{Result, ensure};
use cqrs_es::event_sink::EventSink;
use cqrs_es::persist::{EventStoreAggregateContext, PersistedEventStore};
use cqrs_es::{Aggregate, DomainEvent, EventStore};
use postgres_es::PostgresEventRepository;
use serde::{Deserialize, Serialize};
use sqlx::postgres::PgPoolOptions;
use sqlx::{Executor, PgPool};
use workload::{Appender, Appends, Board, Event, History, event};

/// The table that postgres-es documents. The lock lets several processes start together.
const SCHEMA: &str = "
    SELECT pg_advisory_xact_lock(1);
    CREATE TABLE IF NOT EXISTS events (
        aggregate_type text NOT NULL,
        aggregate_id text NOT NULL,
        sequence bigint NOT NULL CHECK (sequence >= 0),
        event_type text NOT NULL,
        event_version text NOT NULL,
        payload json NOT NULL,
        metadata json NOT NULL,
        PRIMARY KEY (aggregate_type, aggregate_id, sequence)
    )";

const LAST_SEQUENCE: &str = "SELECT coalesce(max(sequence), 0) FROM events
    WHERE aggregate_type = 'game' AND aggregate_id = $1";

#[derive(Default, Serialize, Deserialize)]
struct Game(Board);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
struct Stored(Event);

impl DomainEvent for Stored {
    fn event_type(&self) -> String {
        "Acted".into()
    }

    fn event_version(&self) -> String {
        "1".into()
    }
}

impl Aggregate for Game {
    const TYPE: &'static str = "game";
    type Command = Stored;
    type Event = Stored;
    type Error = Infallible;
    type Services = ();

    async fn handle(
        &mut self,
        command: Stored,
        (): &(),
        sink: &EventSink<Self>,
    ) -> Result<(), Infallible> {
        sink.write(command, self).await;
        Ok(())
    }

    fn apply(&mut self, Stored(event): Stored) {
        self.0.fold(event);
    }
}

struct Room {
    store: PersistedEventStore<PostgresEventRepository, Game>,
    name: String,
    sequence: usize,
}

impl Room {
    fn new(pool: &PgPool, name: String) -> Self {
        Self {
            store: PersistedEventStore::new_event_store(PostgresEventRepository::new(pool.clone())),
            name,
            sequence: 0,
        }
    }
}

impl Appender for Room {
    fn earlier_events(&self) -> u64 {
        self.sequence as u64
    }

    async fn append(&mut self, event: Event) -> Result<()> {
        let context = EventStoreAggregateContext {
            aggregate_id: self.name.clone(),
            aggregate: Game::default(),
            current_sequence: self.sequence,
            current_snapshot: None,
        };
        let events = vec![Stored(event)];
        let committed = self.store.commit(events, context, HashMap::new()).await?;
        self.sequence += committed.len();
        Ok(())
    }

    async fn reload(self) -> Result<Board> {
        Ok(self.store.load_aggregate(&self.name).await?.aggregate.0)
    }
}

async fn connect(location: &str) -> Result<PgPool> {
    // Its default pool pings before each use, which roomlog's does not. More than its ten
    // connections are no faster.
    let pool = PgPoolOptions::new()
        .test_before_acquire(false)
        .connect(location)
        .await?;
    pool.execute(SCHEMA).await?;
    Ok(pool)
}

pub async fn append(appends: &Appends) -> Result<f64> {
    let pool = connect(&appends.location).await?;
    let open = async |name: String| {
        let last = sqlx::query_scalar(LAST_SEQUENCE).bind(&name);
        let sequence: i64 = last.fetch_one(&pool).await?;
        Ok(Room {
            sequence: sequence as usize,
            ..Room::new(&pool, name)
        })
    };
    appends.run(open).await
}

pub async fn fill(location: &str, history: History) -> Result<f64> {
    let mut connection = connect(location).await?.acquire().await?;
    let started = Instant::now();

    let mut copy = connection.copy_in_raw("COPY events FROM STDIN").await?;
    let mut rows = String::new();
    for (room, nth) in history.events() {
        let sequence = nth + 1;
        let payload = serde_json::to_string(&event(nth))?;
        rows += &format!("game\t{room}\t{sequence}\tActed\t1\t{payload}\t{{}}\n");
        if rows.len() > 1 << 20 {
            copy.send(std::mem::take(&mut rows).into_bytes()).await?;
        }
    }
    copy.send(rows.into_bytes()).await?;
    let copied = copy.finish().await?;
    Ok(copied as f64 / started.elapsed().as_secs_f64())
}

/// The first load warms the connection and the allocator, as roomlog's are.
pub async fn replay(location: &str, events: u64) -> Result<f64> {
    let pool = connect(location).await?;
    Room::new(&pool, "room-0".into()).reload().await?;

    let started = Instant::now();
    let board = Room::new(&pool, "room-0".into()).reload().await?;
    let rate = events as f64 / started.elapsed().as_secs_f64();

    ensure!(
        board == Board::after(events),
        "the replay gave another state"
    );
    Ok(rate)
}
