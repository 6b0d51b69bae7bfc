//! Questions that a player may ask of the read models, which they cannot query themselves.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::{Path, State};
use axum::http::{Uri, header};
use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use roomlog_core::Caller;
use roomlog_core::Code;
use roomlog_core::text::excerpt;
use roomlog_core::{Error, Refusal};
use roomlog_projections::Projections;
use roomlog_room_host::Rejection;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::extract::{only_parameters_of, parameters};
use super::problem::Problem;
use super::reading::Named;
use super::{Identity, Server, limits};

/// Gives the answer as JSON.
type Handler = dyn Fn(Projections, Caller, &Uri) -> Result<BoxFuture<'static, Result<String, Error>>, Refusal>
    + Send
    + Sync;

#[derive(Clone)]
pub(crate) struct Lookup {
    pub name: &'static str,
    handler: Arc<Handler>,
}

impl Lookup {
    pub fn new<Q, A, F>(name: &'static str, answer: fn(Projections, Caller, Q) -> F) -> Self
    where
        Q: DeserializeOwned + JsonSchema + 'static,
        A: Serialize,
        F: Future<Output = Result<A, Error>> + Send + 'static,
    {
        let handler = move |read_models, caller, uri: &Uri| {
            only_parameters_of::<Q>(uri)?;
            let answer = answer(read_models, caller, parameters(uri)?);
            Ok(answer
                .map(|answer| serde_json::to_string(&answer?).map_err(Error::invalid))
                .boxed())
        };
        Self {
            name,
            handler: Arc::new(handler),
        }
    }
}

impl std::fmt::Debug for Lookup {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(self.name)
    }
}

pub(super) async fn answer(
    State(server): State<Server>,
    Extension(identity): Extension<Identity>,
    Path(Named { name }): Path<Named>,
    uri: Uri,
) -> Result<Response, Problem> {
    let lookup = server.0.lookups.iter().find(|lookup| lookup.name == name);
    let lookup = lookup.ok_or_else(|| {
        Refusal::new(
            Code::NotFound,
            format_args!("there is no lookup {}", excerpt(&name)),
        )
    })?;
    server.wake_for(Duration::ZERO);

    let read_models = server.projections().for_request(identity.room.as_deref());
    let answering = async { (lookup.handler)(read_models.clone(), identity.caller(), &uri)?.await };
    let json = match tokio::time::timeout(
        limits::LOOKUP_TIME,
        AssertUnwindSafe(answering).catch_unwind(),
    )
    .await
    {
        Ok(Ok(json)) => json?,
        // The panic's message may quote what the caller is not to know.
        Ok(Err(_)) => {
            return Err(Refusal::new(
                Code::Panicked,
                "the lookup failed; the host's log has the cause",
            )
            .into());
        }
        Err(_) => return Err(Rejection::soon(Code::Overloaded, "the lookup took too long").into()),
    };
    Ok((
        [(header::CONTENT_TYPE, "application/json")],
        read_models.resolve(json).await?,
    )
        .into_response())
}
