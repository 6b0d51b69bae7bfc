//! A room's records as server-sent events.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use roomlog_core::Code;
use roomlog_core::{Error, Refusal};
use roomlog_event_store::{Follow, history_line};
use roomlog_room_host::Rejection;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::mpsc;

use super::access::Gate;
use super::allowance::Share;
use super::extract::Asked;
use super::problem::Problem;
use super::routes::Room;
use super::{Identity, Server, event_source, limits};

pub(super) const LAST_EVENT_ID: &str = "Last-Event-ID";

/// A silent stream sends a comment this often. nginx drops one that is silent for a minute.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

/// Where a stream starts.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Resume {
    /// The journal position of the last record that the caller has. A `Last-Event-ID` header overrides it.
    after: Option<u64>,
}

pub(super) async fn events(
    State(server): State<Server>,
    Extension(Room(room)): Extension<Room>,
    Extension(identity): Extension<Identity>,
    Extension(gate): Extension<Arc<Gate>>,
    Asked(resume): Asked<Resume>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let last_id = headers
        .get(LAST_EVENT_ID)
        .map(|id| String::from_utf8_lossy(id.as_bytes()));
    let after = match last_id.as_deref() {
        None | Some("") => resume.after.unwrap_or(0),
        Some(event_source::ENDED) => return Ok(StatusCode::NO_CONTENT.into_response()),
        Some(id) => id
            .parse()
            .map_err(|_| Refusal::invalid("Last-Event-ID must be a journal position"))?,
    };
    let seat = gate.stream_seat(&identity)?;
    server.wake_for(Duration::ZERO);
    let follow = roomlog_event_store::Follow::start(
        server.store(),
        &room,
        after,
        server.0.options.workers.poll,
    )
    .await?;

    // A task of its own, which ends on time even if nobody takes from the stream.
    let (batches, mut received) = mpsc::channel(1);
    let to_event_source = event_source::is_asking(&headers);
    let sender = Sender {
        server: server.clone(),
        gate,
        identity,
        batches,
        to_event_source,
    };
    server.0.tasks.spawn(async move {
        sender.run(follow).await;
        drop(seat);
    });

    // Something must come at once, or proxies and clients do not see the stream as open.
    let opening = Event::default()
        .comment("roomlog")
        .retry(event_source::RETRY);
    let events = stream::poll_fn(move |context| received.poll_recv(context)).flat_map(stream::iter);
    let events = stream::iter([opening])
        .chain(events)
        .map(Ok::<_, Infallible>);
    // Unless it is told, nginx holds an answer back until its buffer is full.
    let unbuffered = [("X-Accel-Buffering", "no")];
    Ok((
        unbuffered,
        Sse::new(events).keep_alive(KeepAlive::new().interval(KEEP_ALIVE)),
    )
        .into_response())
}

/// Events on their way. They count against their reader until the connection asks for more.
struct Batch {
    events: std::vec::IntoIter<Event>,
    _held: Option<Share>,
}

impl Iterator for Batch {
    type Item = Event;

    fn next(&mut self) -> Option<Event> {
        self.events.next()
    }
}

struct Sender {
    server: Server,
    gate: Arc<Gate>,
    identity: Identity,
    batches: mpsc::Sender<Batch>,
    to_event_source: bool,
}

impl Sender {
    async fn run(&self, mut follow: Follow) {
        let last_event = tokio::select! {
            biased;
            () = self.batches.closed() => return,
            () = self.identity.expiry() => Problem::from(Refusal::new(Code::Unauthenticated, "the token has expired")).to_event(),
            () = self.server.0.stopping.cancelled() => Problem::from(Rejection::draining()).to_event(),
            sent = self.send_records(&mut follow) => match sent {
                Ok(None) => return,
                Ok(Some(too_much)) => Problem::from(too_much).to_event(),
                Err(error) => self.failure(error),
            },
        };
        // A reader who is behind misses it, and hears of the same problem on reconnecting.
        let _ = self.batches.try_send(Batch {
            events: vec![last_event].into_iter(),
            _held: None,
        });
    }

    /// Goes on until the reader stalls or leaves, or holds too much in large records.
    async fn send_records(&self, follow: &mut Follow) -> Result<Option<Rejection>, Error> {
        // Nothing is read before there is room for it.
        while let Ok(Ok(room)) =
            tokio::time::timeout(limits::STALL_TIME, self.batches.reserve()).await
        {
            let mut events = Vec::new();
            let mut bytes = 0;
            for record in follow.next().await? {
                let line = history_line(follow.room(), &record)?;
                bytes += line.len();
                events.push(Event::default().data(line).id(record.position.to_string()));
            }
            // Two batches of any size can be on their way.
            let counted = if bytes > limits::SMALL_BATCH {
                bytes.min(limits::HELD_BYTES_AN_ACTOR / 2)
            } else {
                0
            };
            match self.gate.hold_bytes(&self.identity, counted) {
                Ok(held) => room.send(Batch {
                    events: events.into_iter(),
                    _held: Some(held),
                }),
                Err(too_much) => return Ok(Some(too_much)),
            }
            self.server.wake_for(Duration::ZERO);
        }
        Ok(None)
    }

    fn failure(&self, error: Error) -> Event {
        // A browser would else reconnect for ever, or after a restore go on in another history.
        let stop_browser = self.to_event_source && matches!(error, Error::Unreadable { .. });
        let event = Problem::from(error).to_event();
        if stop_browser {
            event.id(event_source::ENDED)
        } else {
            event
        }
    }
}
