//! What every WebSocket has, from the wire upwards: [`frames`], [`socket`] and its [`ending`].

pub(super) mod ending;
pub(super) mod frames;
#[cfg(feature = "fuzzing")]
pub(super) mod fuzzing;
mod handshake;
pub(super) mod socket;

use std::time::Duration;

use axum::extract::Request;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use hyper::upgrade::{OnUpgrade, Upgraded};
use roomlog_core::Refusal;

use super::fairness::slots::ConnectionSlot;
use super::problem::Problem;

/// A message counts against its sender's rate once more for each of these. Parsing them takes about
/// as long as a small command does.
pub(super) const BYTES_A_REQUEST: usize = 32 << 10;

/// A socket that is past the rate is not read for this long, so that it costs little.
pub(super) const PAUSE: Duration = Duration::from_millis(50);

/// How long the last messages and the closing handshake may take.
pub(super) const CLOSING_TIME: Duration = Duration::from_secs(2);

/// Answers the handshake, and then runs `serve` on the connection.
///
/// axum's own upgrade hides the stream, which the limits in [`frames`] and a clean close after an
/// error need.
pub(super) fn upgrade<F: Future<Output = ()> + Send>(
    mut request: Request,
    serve: impl FnOnce(Upgraded) -> F + Send + 'static,
) -> Result<Response, Problem> {
    let response = match handshake::accept(&request) {
        Ok(response) => response,
        Err(refusal) => {
            let supported = [(header::SEC_WEBSOCKET_VERSION, "13")];
            return Ok((supported, Problem::from(refusal)).into_response());
        }
    };
    let Some(upgrade) = request.extensions_mut().remove::<OnUpgrade>() else {
        return Err(Refusal::invalid("this connection cannot become a WebSocket").into());
    };

    let slot = request.extensions_mut().remove::<ConnectionSlot>();
    tokio::spawn(async move {
        if let Ok(stream) = upgrade.await {
            serve(stream).await;
        }
        // Naming it here keeps it taken for as long as the socket is open.
        drop(slot);
    });
    Ok(response)
}
