//! One WebSocket to a room. [`link`] reads and writes its messages, and [`session`] joins it to
//! the room.

pub(super) mod greeting;
mod link;
mod rate;
mod renewal;
mod requests;
mod session;

use std::sync::Arc;

use axum::Extension;
use axum::extract::{Request, State};
use axum::response::Response;

use self::greeting::Greeting;
use self::link::Link;
use self::rate::Rate;
use self::renewal::Credentials;
use self::session::Session;
use super::auth::identity::Identity;
use super::extract::{RoomName, parameters};
use super::problem::Problem;
use super::sign_in::SignIn;
use super::state::ServerState;
use super::websocket::{self, socket::Socket};

pub(super) async fn upgrade(
    State(server): State<Arc<ServerState>>,
    Extension(RoomName(room)): Extension<RoomName>,
    Extension(identity): Extension<Identity>,
    Extension(sign_in): Extension<Arc<SignIn>>,
    request: Request,
) -> Result<Response, Problem> {
    let greeting: Greeting = parameters(request.uri())?;
    let quotas = sign_in.quotas.clone();
    let share = quotas.open_connection(&identity)?;
    let credentials = Credentials::new(sign_in, &request, identity.clone());

    websocket::upgrade(request, move |stream| async move {
        let _running = server.tasks.token();
        let _share = share;

        let (receive_limit, send_limit) = server.large_messages.for_socket(&identity.actor);
        let socket = Socket::new(stream, server.message_limit(), receive_limit).await;
        let rate = Rate::new(quotas, identity);
        let link = Link::new(socket, send_limit, rate, server.store().clone());
        let session = Session::new(link, server, credentials, &room);
        session.run(&greeting).await;
    })
}
