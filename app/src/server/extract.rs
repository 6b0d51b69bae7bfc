//! The axum extractors that handlers share, whose rejections are [`Problem`]s.

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Query, Request};
use axum::http::Uri;
use axum::http::request::Parts;
use roomlog_core::text::{excerpt, json_cause};
use roomlog_core::{Code, Refusal};
use roomlog_event_store::Store;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::auth::identity::Identity;
use super::headers::prefers_erased_marked;
use super::problem::Problem;
use super::state::ServerState;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The room in a request's path, which the caller's token allows. The guard leaves it as an
/// extension.
#[derive(Clone)]
pub(super) struct RoomName(pub String);

/// The `{name}` in a request's path.
#[derive(Deserialize)]
pub(super) struct NameInPath {
    pub name: String,
}

/// A query string with no parameter that `T` lacks.
pub(super) struct Params<T>(pub T);

/// For a route that takes no parameters.
#[derive(Deserialize, JsonSchema)]
pub(super) struct NoParams {}

impl<T: DeserializeOwned + JsonSchema, S: Sync> FromRequestParts<S> for Params<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        only_parameters_of::<T>(&parts.uri)?;
        Ok(Self(parameters(&parts.uri)?))
    }
}

/// The store, as the caller wants its erased texts shown.
pub(super) struct AuditStore(pub Store);

impl FromRequestParts<Arc<ServerState>> for AuditStore {
    type Rejection = Infallible;

    async fn from_request_parts(
        parts: &mut Parts,
        server: &Arc<ServerState>,
    ) -> Result<Self, Infallible> {
        Ok(Self(if prefers_erased_marked(&parts.headers) {
            server.store().marking_erased()
        } else {
            server.store().clone()
        }))
    }
}

/// Refuses a token that is for one room.
pub(super) struct WholeDatabase;

impl<S: Sync> FromRequestParts<S> for WholeDatabase {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        match parts.extensions.get::<Identity>() {
            Some(Identity { room: None, .. }) => Ok(Self),
            _ => Err(Refusal::new(
                Code::Forbidden,
                "this token is for one room, and that is about them all",
            )
            .into()),
        }
    }
}

/// A JSON body, whatever its `Content-Type` says. Unlike axum's, its errors are problems.
pub(super) struct JsonBody<T>(pub T);

impl<T: DeserializeOwned, S: Sync + Send> FromRequest<S> for JsonBody<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        // The guard has read it already, within the limits.
        let bytes = Bytes::from_request(request, state)
            .await
            .map_err(|unread| Refusal::invalid(unread.body_text()))?;
        let json = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&bytes);

        let value = serde_json::from_slice(json).map_err(|error| {
            let cause = json_cause(&error);
            Refusal::invalid(format_args!("the body is not valid: {cause}"))
        })?;
        Ok(Self(value))
    }
}

/// A query string, whose errors are problems.
pub(super) fn parameters<T: DeserializeOwned>(uri: &Uri) -> Result<T, Refusal> {
    match Query::try_from_uri(uri) {
        Ok(Query(parameters)) => Ok(parameters),
        Err(invalid) => {
            let text = invalid.body_text();
            let cause = text.trim_start_matches("Failed to deserialize query string: ");
            Err(Refusal::invalid(cause))
        }
    }
}

/// Refuses a parameter that `T` does not have. A misspelt filter would else give the wrong rows
/// without a word.
pub(super) fn only_parameters_of<T: JsonSchema>(uri: &Uri) -> Result<(), Refusal> {
    let given: Vec<(String, String)> = parameters(uri)?;
    if given.is_empty() {
        return Ok(());
    }

    let schema = schemars::schema_for!(T).to_value();
    for (name, value) in &given {
        let Some(property) = schema["properties"].get(name) else {
            let name = excerpt(name);
            return Err(Refusal::invalid(format_args!("unknown parameter {name}")));
        };
        if let Some(wanted) = unmet_type(&property["type"], value) {
            let value = excerpt(value);
            return Err(Refusal::invalid(format_args!(
                "`{name}` must be {wanted}, not {value}"
            )));
        }
    }
    Ok(())
}

/// What `value` should be and is not, in plainer words than serde's. `types` is a JSON Schema's
/// `type`: one name, or a list of that and null.
fn unmet_type(types: &serde_json::Value, value: &str) -> Option<&'static str> {
    match types.as_str().or(types[0].as_str())? {
        "integer" if value.parse::<i128>().is_err() => Some("a whole number"),
        "number" if value.parse::<f64>().is_err() => Some("a number"),
        "boolean" if value.parse::<bool>().is_err() => Some("true or false"),
        _ => None,
    }
}
