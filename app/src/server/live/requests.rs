//! From a client's request to the room, and from the room's answer to a message.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{self, BoxFuture};
use roomlog_core::{At, Position};
use roomlog_room_host::{Connection, Intent, Notice, Rejection, Seen};

use crate::server::positions::Positions;
use crate::server::protocol::{ClientMessage, IntentResult, ServerMessage};

/// Gives none if there is nothing to tell the client.
pub(super) type PendingAnswer = BoxFuture<'static, Option<ServerMessage>>;

/// Queues a request in the room at once, so that requests keep their order however their answers
/// are polled. `elapsed_ms` is the connection's clock.
pub(super) fn submit(
    connection: &Connection,
    positions: &Positions,
    request: ClientMessage,
    elapsed_ms: u64,
) -> PendingAnswer {
    match request {
        ClientMessage::Command {
            id,
            command,
            at,
            made_ms,
        } => {
            let age = match made_ms {
                Some(made_ms) => Duration::from_millis(elapsed_ms.saturating_sub(made_ms)),
                None => Duration::ZERO,
            };
            let seen = at.map(|at| Seen {
                at: positions.open(&at, connection.is_public()),
                age,
            });
            let answer = connection.submit(&id, command, seen);
            let elapsed_ms = seen.map(|_| elapsed_ms);
            let positions = positions.clone();
            let to_message = move |answer: Result<_, _>| {
                let at = answer.map(|done| positions.of_command(&id, done));
                Some(acknowledge(id, at, elapsed_ms))
            };
            answer.map(to_message).boxed()
        }
        ClientMessage::Intents {
            id,
            at,
            after,
            intents,
        } => {
            let to_message = |answer| match answer {
                Ok(message) => Some(message),
                Err(rejection) => Some(ServerMessage::refused(id, rejection)),
            };
            let answer = submit_intents(connection, positions, &at, after, intents);
            answer.map(to_message).boxed()
        }
        ClientMessage::Checkout(checkout) => {
            let to_message = |answer| match answer {
                Ok(preview) => Some(ServerMessage::Notice(Notice::CheckoutReady(preview))),
                Err(rejection) => Some(ServerMessage::refused(None, rejection)),
            };
            let to = match checkout.destination(positions) {
                Ok(to) => to,
                Err(refusal) => return future::ready(to_message(Err(refusal.into()))).boxed(),
            };
            let reason = checkout.reason.as_deref();
            let prepared = connection.prepare_checkout(to, reason);
            prepared.map(to_message).boxed()
        }
        ClientMessage::Confirm { candidate } => {
            let stored = connection.commit_checkout(&candidate);
            let to_message = |answer: Result<At, _>| {
                let at = answer.map(Position::from);
                Some(acknowledge(candidate, at, None))
            };
            stored.map(to_message).boxed()
        }
        ClientMessage::CancelCheckout => {
            let to_message = |answer| match answer {
                Ok(_) => None,
                Err(rejection) => Some(ServerMessage::refused(None, rejection)),
            };
            connection.cancel_checkout().map(to_message).boxed()
        }
        ClientMessage::Ping { .. }
        | ClientMessage::Visibility { .. }
        | ClientMessage::Renew { .. } => {
            unreachable!("none of these is for the room")
        }
    }
}

/// Queues intents at once. A result does not say whether its intent stored anything, so each
/// position is sealed afresh.
pub(super) fn submit_intents(
    connection: &Connection,
    positions: &Positions,
    at: &Position,
    after: Vec<String>,
    intents: Vec<Intent>,
) -> impl Future<Output = Result<ServerMessage, Rejection>> + use<> {
    let is_public = connection.is_public();
    let answer = connection.intents_after(positions.open(at, is_public), after, intents);
    let positions = positions.clone();
    async move {
        let mut results = Vec::new();
        for result in answer.await? {
            results.push(IntentResult {
                id: result.id.into(),
                at: result.at.map(|at| positions.seal(at, is_public)),
                refused: result.refused,
            });
        }
        Ok(ServerMessage::Intents { results })
    }
}

fn acknowledge(
    id: String,
    answer: Result<Position, Rejection>,
    elapsed_ms: Option<u64>,
) -> ServerMessage {
    match answer {
        Ok(at) => ServerMessage::Ack { id, at, elapsed_ms },
        Err(rejection) => ServerMessage::refused(Some(id), rejection),
    }
}
