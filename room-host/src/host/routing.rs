//! Getting a request to its room's task, which is started if need be.

use std::sync::Arc;

use roomlog_core::check_name;

use super::mailbox::{ClientChannels, Mailbox};
use super::shared::Shared;
use super::{task, visitors};
use crate::machine::{Answer, Input, Request, Ticket};
use crate::messages::{Acknowledged, Rejection};

/// A room's task may end just as a request reaches it. The request then goes to the next task.
const TRIES: usize = 3;

/// Takes the value out of the kind of answer that a request gets.
macro_rules! answered {
    ($answer:expr, $pattern:pat => $value:expr) => {
        match $answer {
            $pattern => Ok($value),
            other => unreachable!("{other:?} does not answer that request"),
        }
    };
}
pub(super) use answered;

/// Keeps a client or a piece of work in a room until it is dropped.
#[derive(Debug)]
pub struct Hold {
    pub(super) ticket: Ticket,
    pub(super) mailbox: Mailbox,
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.mailbox.signal(Input::Leave(self.ticket));
    }
}

/// The request as it is sent for a visitor, or for anyone else.
pub(super) fn on_behalf(is_visitor: bool, request: Request) -> Request {
    if is_visitor {
        Request::Visiting(Box::new(request))
    } else {
        request
    }
}

/// For a request that is over once it is answered.
pub(super) async fn ask(
    shared: &Arc<Shared>,
    room: &str,
    request: Request,
) -> Result<Answer, Rejection> {
    let (answer, _) = ask_mailbox(shared, room, request).await?;
    Ok(answer)
}

/// The same for a command.
pub(super) async fn command(
    shared: &Arc<Shared>,
    room: &str,
    request: Request,
) -> Result<Acknowledged, Rejection> {
    let (answer, mailbox) = ask_mailbox(shared, room, request).await?;
    Ok(acknowledged(answer, mailbox.is_public()))
}

pub(super) fn acknowledged(answer: Answer, is_public: bool) -> Acknowledged {
    let (Answer::At(at) | Answer::Unchanged(at)) = answer else {
        unreachable!("{answer:?} does not answer a command");
    };
    Acknowledged {
        at,
        is_stored: matches!(answer, Answer::At(_)),
        is_public,
    }
}

/// Also returns the mailbox that answered.
async fn ask_mailbox(
    shared: &Arc<Shared>,
    room: &str,
    request: Request,
) -> Result<(Answer, Mailbox), Rejection> {
    for _ in 0..TRIES {
        let mailbox = mailbox_of(shared, room)?;
        let answer = mailbox.send(mailbox.new_ticket(), request.clone(), false, None)?;
        if let Some(answer) = answer.await {
            return match answer {
                Ok(answer) => Ok((answer, mailbox)),
                Err(rejection) => Err(visitors::disclose(shared, room, &request, rejection).await),
            };
        }
    }
    Err(Rejection::OutcomeUnknown)
}

/// For a join or a hold, which stays in the room. `channels` is called for each try.
pub(super) async fn enter(
    shared: &Arc<Shared>,
    room: &str,
    request: Request,
    mut channels: impl FnMut() -> Option<ClientChannels>,
) -> Result<Hold, Rejection> {
    for _ in 0..TRIES {
        let mailbox = mailbox_of(shared, room)?;
        let ticket = mailbox.new_ticket();
        let answer = mailbox.send(ticket, request.clone(), false, channels())?;

        // Made before the wait, so that one who gives up waiting leaves the room.
        let hold = Hold { ticket, mailbox };
        match answer.await {
            Some(Ok(_)) => return Ok(hold),
            Some(Err(rejection)) => {
                drop(hold);
                return Err(visitors::disclose(shared, room, &request, rejection).await);
            }
            None => {}
        }
    }
    Err(Rejection::OutcomeUnknown)
}

pub(super) async fn hold(shared: &Arc<Shared>, room: &str) -> Result<Hold, Rejection> {
    enter(shared, room, Request::Hold, || None).await
}

fn mailbox_of(shared: &Arc<Shared>, room: &str) -> Result<Mailbox, Rejection> {
    check_name("room name", room)?;
    if shared.draining.is_cancelled() {
        return Err(Rejection::draining());
    }
    shared
        .directory
        .get_or_spawn(room, || task::spawn(shared, room))
}
