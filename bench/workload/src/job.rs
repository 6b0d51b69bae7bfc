//! What the benchmark asks of a store's process, and the loop that times its appends.

use std::ops::Range;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};

use crate::events::{Board, Event, event};
use crate::history::History;

/// Appends in this time open connections and prepare statements, and are not counted.
const WARM_UP: Duration = Duration::from_millis(500);

/// Reading a full database back would take far longer than the run.
const FILLED_ROOMS_CHECKED: usize = 2;

/// What a process of its own is asked to do. It prints events a second.
#[derive(Debug, Serialize, Deserialize)]
pub enum Job {
    Append(Store, Appends),
    /// Stores a history in cqrs-es.
    Fill {
        location: String,
        history: History,
    },
    /// Loads that history's first room.
    Replay {
        location: String,
        events: u64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Store {
    Roomlog,
    /// roomlog, with the game as a script.
    Script,
    BareInsert,
    CqrsEs,
    UmaDb,
}

/// One writer for each room, which stores an event a commit and waits for each.
#[derive(Debug, Serialize, Deserialize)]
pub struct Appends {
    pub location: String,
    pub rooms: Range<u32>,
    /// For a run of several processes.
    pub start: Option<SystemTime>,
    pub duration: Duration,
}

/// One room's writer.
pub trait Appender: Send + 'static {
    /// How many the room has, when it is opened.
    fn earlier_events(&self) -> u64 {
        0
    }

    /// Returns once the event is durable.
    fn append(&mut self, event: Event) -> impl Future<Output = Result<()>> + Send;

    /// The room, read back from the store.
    fn reload(self) -> impl Future<Output = Result<Board>> + Send;
}

impl Appends {
    /// Returns events a second, once each room is seen to hold exactly what was acknowledged.
    pub async fn run<A: Appender>(&self, open: impl AsyncFn(String) -> Result<A>) -> Result<f64> {
        let mut appenders = Vec::new();
        for room in self.rooms.clone() {
            appenders.push(open(format!("room-{room}")).await?);
        }

        #[expect(
            clippy::disallowed_methods,
            reason = "processes of one machine agree on a start"
        )]
        if let Some(start) = self.start {
            let wait = start
                .duration_since(SystemTime::now())
                .context("a process missed the start")?;
            tokio::time::sleep(wait).await;
        }

        let warm_at = Instant::now() + WARM_UP;
        let timed = warm_at..warm_at + self.duration;
        let writers = appenders
            .into_iter()
            .map(|appender| tokio::spawn(write(appender, timed.clone())));

        let mut counted = 0;
        for (nth, written) in try_join_all(writers).await?.into_iter().enumerate() {
            let written = written?;
            counted += written.in_time;
            if written.was_filled && nth >= FILLED_ROOMS_CHECKED {
                continue;
            }
            let stored = written.appender.reload().await?;
            ensure!(
                stored == Board::after(written.acknowledged),
                "a room lacks what was acknowledged"
            );
        }
        Ok(counted as f64 / self.duration.as_secs_f64())
    }
}

/// What one writer did.
struct Written<A> {
    appender: A,
    was_filled: bool,
    /// With those that the room had before.
    acknowledged: u64,
    /// The acknowledgements that came during the timed stretch.
    in_time: u64,
}

async fn write<A: Appender>(mut appender: A, timed: Range<Instant>) -> Result<Written<A>> {
    let mut acknowledged = appender.earlier_events();
    let was_filled = acknowledged > 0;
    let mut in_time = 0;
    while Instant::now() < timed.end {
        appender.append(event(acknowledged)).await?;
        acknowledged += 1;
        if timed.contains(&Instant::now()) {
            in_time += 1;
        }
    }
    Ok(Written {
        appender,
        was_filled,
        acknowledged,
        in_time,
    })
}
