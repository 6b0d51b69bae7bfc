//! A room's records as server-sent events.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use roomlog_core::{Error, Refusal};
use roomlog_event_store::{Follow, history_line};
use roomlog_room_host::Rejection;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::mpsc;

use crate::server::auth::bearer;
use crate::server::auth::identity::{Identity, token_expired};
use crate::server::extract::{NoParams, Params, RoomName};
use crate::server::fairness::allowance::Share;
use crate::server::fairness::quotas::Quotas;
use crate::server::problem::Problem;
use crate::server::state::ServerState;
use crate::server::{event_source, limits};

pub(super) const LAST_EVENT_ID: &str = "Last-Event-ID";

/// A silent stream sends a comment this often. nginx drops one that is silent for a minute.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

/// Where a stream starts.
#[derive(Deserialize, JsonSchema)]
pub(super) struct StreamQuery {
    /// The journal position of the last record that the caller has. A `Last-Event-ID` header overrides it.
    // One line, since a break would show in the OpenAPI document.
    after: Option<u64>,
}

/// Puts the caller's token in a cookie, for a browser's `EventSource`.
pub(super) async fn sign_in(headers: HeaderMap, _: Params<NoParams>) -> Result<Response, Problem> {
    // A server that goes by cookies of its own needs none of ours.
    let Some(token) = bearer::token(&headers) else {
        return Ok(StatusCode::NO_CONTENT.into_response());
    };
    let cookie = event_source::cookie_for(token, &headers)?;
    Ok((StatusCode::NO_CONTENT, [(header::SET_COOKIE, cookie)]).into_response())
}

pub(super) async fn events(
    State(server): State<Arc<ServerState>>,
    Extension(RoomName(room)): Extension<RoomName>,
    Extension(identity): Extension<Identity>,
    Extension(quotas): Extension<Arc<Quotas>>,
    Params(query): Params<StreamQuery>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let last_id = headers
        .get(LAST_EVENT_ID)
        .map(|id| String::from_utf8_lossy(id.as_bytes()));
    let after = match last_id.as_deref() {
        None | Some("") => query.after.unwrap_or(0),
        Some(event_source::ENDED) => return Ok(StatusCode::NO_CONTENT.into_response()),
        Some(id) => id
            .parse()
            .map_err(|_| Refusal::invalid("Last-Event-ID must be a journal position"))?,
    };

    let share = quotas.open_stream(&identity)?;
    server.wake();
    let follow = Follow::start(server.store(), &room, after, server.options.workers.poll).await?;

    // A task of its own, which ends on time even if nobody takes from the stream.
    let (batches, received) = mpsc::channel(1);
    let sender = Sender {
        server: server.clone(),
        quotas,
        identity,
        batches,
        to_event_source: event_source::is_asking(&headers),
    };
    server.tasks.spawn(async move {
        sender.run(follow).await;
        drop(share);
    });

    Ok(stream_response(received))
}

fn stream_response(mut batches: mpsc::Receiver<Batch>) -> Response {
    // Something must come at once, or proxies and clients do not see the stream as open.
    let opening = Event::default()
        .comment("roomlog")
        .retry(event_source::RETRY);
    let records = stream::poll_fn(move |context| batches.poll_recv(context)).flat_map(stream::iter);
    let events = stream::iter([opening])
        .chain(records)
        .map(Ok::<_, Infallible>);
    let body = Sse::new(events).keep_alive(KeepAlive::new().interval(KEEP_ALIVE));

    // Unless it is told, nginx holds an answer back until its buffer is full.
    let unbuffered = [("X-Accel-Buffering", "no")];
    (unbuffered, body).into_response()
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

/// The task that feeds one stream.
struct Sender {
    server: Arc<ServerState>,
    quotas: Arc<Quotas>,
    identity: Identity,
    batches: mpsc::Sender<Batch>,
    to_event_source: bool,
}

impl Sender {
    async fn run(&self, mut follow: Follow) {
        let last_event = tokio::select! {
            biased;
            () = self.batches.closed() => return,
            () = self.identity.expiry() => Problem::from(token_expired()).to_event(),
            () = self.server.stopping.cancelled() => {
                Problem::from(Rejection::draining()).to_event()
            }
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

    /// Goes on until the reader stalls or leaves, which gives none, or holds too much in large
    /// records, which gives the rejection to tell them.
    async fn send_records(&self, follow: &mut Follow) -> Result<Option<Rejection>, Error> {
        loop {
            // Nothing is read before the channel can take it.
            let reserving = tokio::time::timeout(limits::STALL_TIME, self.batches.reserve());
            let Ok(Ok(reserved)) = reserving.await else {
                return Ok(None);
            };

            let mut events = Vec::new();
            let mut bytes = 0;
            for record in follow.next().await? {
                let line = history_line(follow.room(), &record)?;
                bytes += line.len();
                events.push(Event::default().data(line).id(record.position.to_string()));
            }

            let held = match self.quotas.hold_bytes(&self.identity, counted_bytes(bytes)) {
                Ok(held) => held,
                Err(too_much) => return Ok(Some(too_much)),
            };
            reserved.send(Batch {
                events: events.into_iter(),
                _held: Some(held),
            });
            self.server.wake();
        }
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

/// What a batch of this size counts against its reader.
fn counted_bytes(bytes: usize) -> usize {
    if bytes <= limits::SMALL_BATCH {
        return 0;
    }
    // Two batches of any size can be on their way.
    bytes.min(limits::HELD_BYTES_AN_ACTOR / 2)
}
