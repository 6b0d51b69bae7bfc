//! From a client's request to the room, and from the room's answer to a message.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use roomlog_core::At;
use roomlog_room_host::{Connection, Notice, Rejection, Seen};

use crate::server::protocol::{ClientMessage, ServerMessage};

/// Gives none if there is nothing to tell the client.
pub(super) type PendingAnswer = BoxFuture<'static, Option<ServerMessage>>;

/// Queues a request in the room at once, so that requests keep their order however their answers
/// are polled. `elapsed_ms` is the connection's clock.
pub(super) fn submit(
    connection: &Connection,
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
            let seen = at.map(|at| Seen { at, age });
            let answer = connection.submit(&id, command, seen);
            let elapsed_ms = seen.map(|_| elapsed_ms);
            answer
                .map(move |answer| Some(acknowledge(id, answer.map(|done| done.at), elapsed_ms)))
                .boxed()
        }
        ClientMessage::Intents { id, at, intents } => {
            let to_message = |answer| match answer {
                Ok(results) => Some(ServerMessage::Intents { results }),
                Err(rejection) => Some(ServerMessage::refused(id, rejection)),
            };
            connection.intents(at, intents).map(to_message).boxed()
        }
        ClientMessage::Checkout(checkout) => {
            let to_message = |answer| match answer {
                Ok(preview) => Some(ServerMessage::Notice(Notice::CheckoutReady(preview))),
                Err(rejection) => Some(ServerMessage::refused(None, rejection)),
            };
            let reason = checkout.reason.as_deref();
            let prepared = connection.prepare_checkout(checkout.destination(), reason);
            prepared.map(to_message).boxed()
        }
        ClientMessage::Confirm { candidate } => {
            let stored = connection.commit_checkout(&candidate);
            stored
                .map(|answer| Some(acknowledge(candidate, answer, None)))
                .boxed()
        }
        ClientMessage::CancelCheckout => {
            let to_message = |answer| match answer {
                Ok(_) => None,
                Err(rejection) => Some(ServerMessage::refused(None, rejection)),
            };
            connection.cancel_checkout().map(to_message).boxed()
        }
        ClientMessage::Ping { .. } | ClientMessage::Visibility { .. } => {
            unreachable!("neither is a request")
        }
    }
}

fn acknowledge(
    id: String,
    answer: Result<At, Rejection>,
    elapsed_ms: Option<u64>,
) -> ServerMessage {
    match answer {
        Ok(at) => ServerMessage::Ack { id, at, elapsed_ms },
        Err(rejection) => ServerMessage::refused(Some(id), rejection),
    }
}
