//! What handlers ask of a request.

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::Uri;
use axum::http::request::Parts;
use roomlog_core::Code;
use roomlog_core::Refusal;
use roomlog_core::text::{excerpt, json_cause};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::Identity;
use super::problem::Problem;

/// A query string with no parameter that `T` lacks.
pub(super) struct Asked<T>(pub T);

/// For a route that takes no parameters.
#[derive(serde::Deserialize, JsonSchema)]
pub(super) struct Nothing {}

impl<T: DeserializeOwned + JsonSchema, S: Sync> FromRequestParts<S> for Asked<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        only_parameters_of::<T>(&parts.uri)?;
        Ok(Self(parameters(&parts.uri)?))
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
pub(super) struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Sync + Send> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        // The guard has read it already, within the limits.
        let bytes = Bytes::from_request(request, state)
            .await
            .map_err(|unread| Refusal::invalid(unread.body_text()))?;
        let parsed =
            serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes));
        Ok(Self(parsed.map_err(|error| {
            Refusal::invalid(format_args!(
                "the body is not valid: {}",
                json_cause(&error)
            ))
        })?))
    }
}

/// A query string, whose errors are problems.
pub(super) fn parameters<T: DeserializeOwned>(uri: &Uri) -> Result<T, Refusal> {
    axum::extract::Query::try_from_uri(uri)
        .map(|query| query.0)
        .map_err(|invalid| Refusal::invalid(invalid.body_text()))
}

/// Refuses a parameter that `T` does not have. A misspelt filter would else give the wrong rows without a word.
pub(super) fn only_parameters_of<T: JsonSchema>(uri: &Uri) -> Result<(), Refusal> {
    let (given, schema) = (
        parameters::<Vec<(String, String)>>(uri)?,
        schemars::schema_for!(T).to_value(),
    );
    match given
        .iter()
        .find(|(name, _)| schema["properties"].get(name).is_none())
    {
        Some((unknown, _)) => Err(Refusal::invalid(format_args!(
            "unknown parameter {}",
            excerpt(unknown)
        ))),
        None => Ok(()),
    }
}
