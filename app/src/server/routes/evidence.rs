//! The routes that verify journals, and list what has been removed from them.

use std::io::Write;
use std::sync::Arc;

use axum::extract::State;
use axum::response::Response;
use axum::{Extension, Json};
use roomlog_audit::proof::{self, Verification, VerifyOptions};
use roomlog_audit::receipts;
use roomlog_core::{Error, check_name};
use roomlog_event_store::RecordedDeletion;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::named_list::named_list;
use crate::server::auth::identity::Identity;
use crate::server::extract::{JsonBody, NoParams, Params, WholeDatabase};
use crate::server::problem::Problem;
use crate::server::state::ServerState;

const DELETIONS_A_PAGE: usize = 100;

/// What to verify.
#[derive(Deserialize, JsonSchema)]
pub(super) struct VerifyQuery {
    /// Only this room.
    room: Option<String>,
}

/// What to hold the rooms to.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct AnchorUpload {
    /// The text of an anchor's file.
    anchor: String,
    /// The key that must have signed it, in hexadecimal.
    public_key: Option<String>,
    /// The text of a file of receipts.
    receipts: Option<String>,
}

pub(super) async fn verify(
    State(server): State<Arc<ServerState>>,
    Extension(identity): Extension<Identity>,
    Params(VerifyQuery { room }): Params<VerifyQuery>,
) -> Result<Json<Verification>, Problem> {
    let options = VerifyOptions {
        room: identity.confine(room)?,
        ..Default::default()
    };
    let verification = proof::verify(server.store(), &options, &|_| {}).await?;
    Ok(Json(verification))
}

/// The result lists the erasures of all rooms, so a token for one room will not do.
pub(super) async fn verify_against_anchor(
    State(server): State<Arc<ServerState>>,
    _: WholeDatabase,
    Params(VerifyQuery { room }): Params<VerifyQuery>,
    JsonBody(upload): JsonBody<AnchorUpload>,
) -> Result<Json<Verification>, Problem> {
    let unwritable = |error| Error::Unavailable(format!("no scratch file: {error}"));
    let mut file = NamedTempFile::new().map_err(unwritable)?;
    file.write_all(upload.anchor.as_bytes())
        .map_err(unwritable)?;

    let public_key = upload.public_key.map(|key| key.parse()).transpose()?;
    let receipts = receipts::parse(&upload.receipts.unwrap_or_default())?;
    let options = VerifyOptions {
        room,
        anchor: Some(file.path().into()),
        anchor_name: Some("that was sent".into()),
        public_key,
        receipts: receipts.into_iter().collect(),
        ..Default::default()
    };
    let verification = proof::verify(server.store(), &options, &|_| {}).await?;
    Ok(Json(verification))
}

pub(super) async fn erasures(
    State(server): State<Arc<ServerState>>,
    _: WholeDatabase,
    _: Params<NoParams>,
) -> Result<Response, Problem> {
    let mut erasures = server.store().erasures().all().await?;
    erasures.sort_by_key(|erasure| std::cmp::Reverse(erasure.time));
    Ok(named_list("erasures", erasures))
}

/// Which deletions to list.
#[derive(Deserialize, JsonSchema)]
pub(super) struct DeletionsQuery {
    /// The `next` of the page before.
    after: Option<String>,
}

/// A page of deletions, by the room's name.
#[derive(Serialize, JsonSchema)]
pub(super) struct Deletions {
    deletions: Vec<RecordedDeletion>,
    /// What to pass as `after` for the next page; null after the last.
    next: Option<String>,
}

pub(super) async fn deletions(
    State(server): State<Arc<ServerState>>,
    _: WholeDatabase,
    Params(DeletionsQuery { after }): Params<DeletionsQuery>,
) -> Result<Json<Deletions>, Problem> {
    if let Some(after) = &after {
        check_name("room name", after)?;
    }
    let after = after.unwrap_or_default();
    // One more than a page tells whether there is another page.
    let mut deletions = server
        .store()
        .deletions()
        .by_name(&after, DELETIONS_A_PAGE + 1)
        .await?;

    let mut next = None;
    if deletions.len() > DELETIONS_A_PAGE {
        deletions.truncate(DELETIONS_A_PAGE);
        next = deletions.last().map(|last| last.deletion.room.clone());
    }
    Ok(Json(Deletions { deletions, next }))
}
