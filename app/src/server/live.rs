//! One WebSocket to a room. From the wire upwards: [`frames`], [`socket`], [`link`] and [`session`].

mod ending;
mod frames;
mod handshake;
mod link;
mod rate;
mod session;
mod socket;
mod turns;

use std::sync::Arc;

use axum::Extension;
use axum::extract::{Request, State};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use hyper::upgrade::OnUpgrade;
use roomlog_core::Refusal;

pub(super) use self::handshake::{SUBPROTOCOL, subprotocols};
use self::link::Link;
use self::rate::Rate;
use self::session::Session;
use self::socket::Socket;
pub(super) use self::turns::LargeMessageTurns;
use super::access::Gate;
use super::extract::parameters;
use super::listen::Place;
use super::problem::Problem;
use super::protocol::PROTOCOL;
use super::routes::Room;
use super::{Identity, Server};

/// The query of a WebSocket's URL.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Greeting {
    /// The protocol that the client speaks; by default the host's own.
    protocol: Option<u32>,
    /// False for a client that connects from the background.
    visible: Option<bool>,
}

/// axum's own upgrade hides the stream, which the limits in [`frames`] and a clean close after an error need.
pub(super) async fn upgrade(
    State(server): State<Server>,
    Extension(Room(room)): Extension<Room>,
    Extension(identity): Extension<Identity>,
    Extension(gate): Extension<Arc<Gate>>,
    place: Option<Extension<Place>>,
    mut request: Request,
) -> Result<Response, Problem> {
    let greeting: Greeting = parameters(request.uri())?;
    let seat = gate.seat(&identity)?;
    let response = match handshake::accept(&request) {
        Ok(response) => response,
        Err(refusal) => {
            return Ok((
                [(header::SEC_WEBSOCKET_VERSION, "13")],
                Problem::from(refusal),
            )
                .into_response());
        }
    };
    let upgrade = request.extensions_mut().remove::<OnUpgrade>();
    let upgrade =
        upgrade.ok_or_else(|| Refusal::invalid("this connection cannot become a WebSocket"))?;
    tokio::spawn(async move {
        let Ok(stream) = upgrade.await else { return };
        let _running = server.0.tasks.token();
        let turns = server.0.large_message_turns.of(&identity.actor);
        let outgoing = turns.outgoing.clone();
        let socket = Socket::new(stream, server.message_limit(), turns).await;
        let link = Link::new(
            socket,
            outgoing,
            Rate::new(gate, identity.clone()),
            server.store().clone(),
        );
        Session::new(link, server, identity)
            .run(&room, &greeting)
            .await;
        drop((seat, place));
    });
    Ok(response)
}

impl Greeting {
    fn protocol(&self) -> u32 {
        self.protocol.unwrap_or(PROTOCOL)
    }
}
