//! A visitor whom a room's rules do not let in learns nothing of it, whichever host they ask.

use rand::SeedableRng;
use roomlog_core::cartridge::Dice;
use roomlog_core::{Admission, Code, Entrance, Refusal, RoomState};
use roomlog_event_store::Store;

use super::shared::Shared;
use crate::access::Requester;
use crate::machine::Request;
use crate::messages::Rejection;
use crate::submitted::Submitted;

/// What the sender of a request may know of why it was rejected.
pub(super) async fn disclose(
    shared: &Shared,
    room: &str,
    request: &Request,
    mut rejection: Rejection,
) -> Rejection {
    let (Request::Visiting(_), Some(caller)) = (request, request.caller()) else {
        return rejection;
    };
    let entrance = match request.inner() {
        Request::Enter { entrance, .. } => Some(*entrance),
        _ => None,
    };

    // A redirect says that the room exists. Nobody but its creator can name a new one.
    if matches!(rejection, Rejection::Moved(_)) && entrance != Some(Entrance::Create) {
        let requester = Requester {
            caller,
            is_visitor: true,
        };
        let checked = check_without_owning(shared, room, requester, request.inner()).await;
        if let Err(kept_out) = checked {
            rejection = kept_out;
        }
    }

    match rejection.kind() {
        Code::NotFound | Code::RoomUnreadable => absent(entrance).into(),
        _ => rejection,
    }
}

async fn check_without_owning(
    shared: &Shared,
    room: &str,
    requester: Requester<'_>,
    request: &Request,
) -> Result<(), Rejection> {
    let store = shared.store();
    let (state, access) = shared.executor.load_without_taking(room).await?;
    let now = store.now();
    // A command that was stored keeps its answer, which the room's own host will give.
    if is_stored(store, room, &state, request).await? {
        return Ok(());
    }
    let Request::Enter {
        command, entrance, ..
    } = request
    else {
        access.admit(&state, requester, now)?;
        return Ok(());
    };
    access.admit_command(&state, requester, Some(*entrance), now)?;

    // A match tries room after room, and would else send its caller from host to host for ever.
    let command = state.cartridge().read_command(command.get())?;
    state.cartridge().check_entrance(*entrance, &command)?;
    let mut dice = Dice::from_seed(rand::random());
    let decision = state.decide(&command, state.occasion(requester.caller, now), &mut dice);
    match decision.batch {
        Err(refusal) if refusal.code != Code::Panicked => Err(refusal.into()),
        _ => Ok(()),
    }
}

async fn is_stored(
    store: &Store,
    room: &str,
    state: &RoomState,
    request: &Request,
) -> Result<bool, Rejection> {
    let (Request::Command {
        caller,
        id,
        command,
    }
    | Request::Enter {
        caller,
        id,
        command,
        ..
    }) = request
    else {
        return Ok(false);
    };
    let Some(receipt) = store.journal().receipt(store.key(room), id).await? else {
        return Ok(false);
    };
    let submission = Submitted::read(state.cartridge(), &caller.actor, command).submission;
    Ok(submission.repeats(receipt.request))
}

fn absent(entrance: Option<Entrance>) -> Refusal {
    match entrance {
        Some(_) => Entrance::not_open(),
        None => Admission::no_such_room(),
    }
}
