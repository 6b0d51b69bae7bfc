//! What handlers ask of a request besides its body.

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use roomlog_event_store::Refusal;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::Identity;
use super::problem::{Problem, only_parameters_of, parameters};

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
            _ => Err(Refusal::new("Forbidden", "this token is for one room, and that is about them all").into()),
        }
    }
}
