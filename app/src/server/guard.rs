//! What stands around every route that takes a token: who may, how much they may hold, and which
//! queue they wait in.

use std::sync::Arc;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{FromRequestParts, RawPathParams, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderValue, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use roomlog_core::{Code, Refusal};
use roomlog_room_host::Rejection;

use super::auth::identity::{Access, Identity};
use super::extract::RoomName;
use super::fairness::allowance::Share;
use super::fairness::queues::Work;
use super::headers::prefers_manual_redirect;
use super::problem::Problem;
use super::sign_in::SignIn;
use super::state::ServerState;
use super::{event_source, limits};

/// The guard of one route.
#[derive(Clone)]
pub(super) struct Guard {
    pub server: Arc<ServerState>,
    pub sign_in: Arc<SignIn>,
    pub allowed: &'static [Access],
    pub work: Option<Work>,
    pub takes_body: bool,
    pub is_event_stream: bool,
}

pub(super) async fn guard(State(guard): State<Guard>, request: Request, next: Next) -> Response {
    let path_and_query = match request.uri().path_and_query() {
        Some(path_and_query) => path_and_query.to_string(),
        None => String::new(),
    };
    let wants_location = !prefers_manual_redirect(request.headers());
    let from_event_source = guard.is_event_stream && event_source::is_asking(request.headers());

    let mut response = guard.run(request, next).await.into_response();

    if let Some(problem) = response.extensions_mut().remove::<Problem>() {
        if let Some(owner) = &problem.owner
            && wants_location
            && let Ok(location) = format!("{owner}{path_and_query}").parse()
        {
            response.headers_mut().insert(header::LOCATION, location);
        }
        if from_event_source {
            response = event_source::refuse(problem);
        }
    }

    let no_store = HeaderValue::from_static("no-store");
    response
        .headers_mut()
        .insert(header::CACHE_CONTROL, no_store);
    response
}

impl Guard {
    async fn run(&self, request: Request, next: Next) -> Result<Response, Problem> {
        let (mut parts, mut body) = request.into_parts();
        let identity = self.admit(&mut parts).await?;
        let _under_way = self.sign_in.quotas.begin_request(&identity)?;

        let mut held = self.sign_in.quotas.hold_bytes(&identity, 0)?;
        if self.takes_body {
            let reading = self.read_body(body, &mut held);
            let Ok(read) = tokio::time::timeout(limits::BODY_TIME, reading).await else {
                return Err(Refusal::new(Code::RequestTimeout, "the body came too slowly").into());
            };
            body = Body::from(read?);
        }

        let only_reads = parts.method.is_safe();
        let answering = async {
            let _permit = match self.work {
                Some(work) => Some(self.server.queues.acquire(work, &identity.actor).await),
                None => None,
            };
            next.run(Request::from_parts(parts, body)).await
        };
        if !only_reads {
            return Ok(answering.await);
        }

        // A read can be given up at any point, and asked for again.
        let response = tokio::select! {
            biased;
            response = answering => response,
            () = self.server.stopping.cancelled() => return Err(Rejection::draining().into()),
        };
        self.hold_until_sent(response, &identity).await
    }

    /// Checks the caller, and leaves who they are and what room they ask about for the handler.
    async fn admit(&self, parts: &mut Parts) -> Result<Identity, Problem> {
        let mut cookie = None;
        if self.is_event_stream {
            cookie = event_source::token(&parts.headers);
        }
        let identity = self.sign_in.identify(parts, cookie).await?;
        if !self.allowed.contains(&identity.access) {
            return Err(Refusal::new(Code::Forbidden, "this token's role may not do that").into());
        }

        let path = RawPathParams::from_request_parts(parts, &()).await;
        let path = path.map_err(|invalid| Refusal::invalid(invalid.body_text()))?;
        // A router that this one is nested in may have a `{room}` too. Ours is the last.
        if let Some((_, room)) = path.iter().filter(|(name, _)| *name == "room").last() {
            identity.check_room(room)?;
            parts.extensions.insert(RoomName(room.into()));
        }

        self.sign_in.quotas.count_request(&identity)?;
        parts.extensions.insert(identity.clone());
        parts.extensions.insert(self.sign_in.quotas.clone());
        Ok(identity)
    }

    /// A body counts against its sender as it arrives, so one that is only announced takes nothing
    /// from others.
    async fn read_body(&self, body: Body, held: &mut Share) -> Result<Vec<u8>, Problem> {
        let mut chunks = body.into_data_stream();
        let mut bytes = Vec::new();
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|error| {
                Refusal::invalid(format_args!("the body cannot be read: {error}"))
            })?;

            let size = bytes.len() + chunk.len();
            if size > self.server.message_limit() {
                return Err(Refusal::new(
                    Code::TooLarge,
                    "the body is larger than an event may be",
                )
                .into());
            }
            if size > limits::BUFFER_BYTES {
                held.grow_to(size)?;
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }

    /// Counts a large answer against its reader until the last of it has been sent.
    async fn hold_until_sent(
        &self,
        response: Response,
        identity: &Identity,
    ) -> Result<Response, Problem> {
        let size = response.body().size_hint().exact().unwrap_or(0) as usize;
        if size <= limits::BUFFER_BYTES {
            return Ok(response);
        }

        // An answer of any size can be had, one at a time.
        let counted = size.min(limits::HELD_BYTES_AN_ACTOR);
        let share = self.sign_in.quotas.hold_bytes(identity, counted)?;

        let (parts, body) = response.into_parts();
        let bytes = axum::body::to_bytes(body, size)
            .await
            .expect("it is in memory, and of that size");
        let held = Bytes::from_owner(HeldAnswer {
            bytes,
            _share: share,
        });
        Ok(Response::from_parts(parts, Body::from(held)))
    }
}

struct HeldAnswer {
    bytes: Bytes,
    _share: Share,
}

impl AsRef<[u8]> for HeldAnswer {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
