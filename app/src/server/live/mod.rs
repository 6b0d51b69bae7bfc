//! One WebSocket to a room. From the wire upwards: [`frames`], [`socket`], [`link`] and
//! [`session`].

mod ending;
mod frames;
pub(super) mod greeting;
mod handshake;
mod link;
mod rate;
mod renewal;
mod requests;
mod session;
mod socket;

use std::sync::Arc;

use axum::Extension;
use axum::extract::{Request, State};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use hyper::upgrade::OnUpgrade;
use roomlog_core::Refusal;

use self::greeting::Greeting;
use self::link::Link;
use self::rate::Rate;
use self::renewal::Credentials;
use self::session::Session;
use self::socket::Socket;
use super::auth::identity::Identity;
use super::extract::{RoomName, parameters};
use super::fairness::slots::ConnectionSlot;
use super::problem::Problem;
use super::sign_in::SignIn;
use super::state::ServerState;

/// axum's own upgrade hides the stream, which the limits in [`frames`] and a clean close after an
/// error need.
pub(super) async fn upgrade(
    State(server): State<Arc<ServerState>>,
    Extension(RoomName(room)): Extension<RoomName>,
    Extension(identity): Extension<Identity>,
    Extension(sign_in): Extension<Arc<SignIn>>,
    slot: Option<Extension<ConnectionSlot>>,
    mut request: Request,
) -> Result<Response, Problem> {
    let greeting: Greeting = parameters(request.uri())?;
    let quotas = sign_in.quotas.clone();
    let share = quotas.open_connection(&identity)?;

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

    let credentials = Credentials::new(sign_in, &request, identity.clone());
    tokio::spawn(async move {
        let Ok(stream) = upgrade.await else { return };
        let _running = server.tasks.token();

        let (receive_limit, send_limit) = server.large_messages.for_socket(&identity.actor);
        let socket = Socket::new(stream, server.message_limit(), receive_limit).await;
        let rate = Rate::new(quotas, identity);
        let link = Link::new(socket, send_limit, rate, server.store().clone());
        let session = Session::new(link, server, credentials, &room);
        session.run(&greeting).await;

        // Naming them here keeps them taken for as long as the socket is open.
        drop(share);
        drop(slot);
    });
    Ok(response)
}
