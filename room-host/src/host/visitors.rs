//! A visitor whom a room's rules do not let in learns nothing of it, whichever host they ask.

use rand::SeedableRng;
use roomlog_core::cartridge::Dice;
use roomlog_core::{Admission, Code, Entrance, Refusal};

use super::shared::Shared;
use crate::door::Asker;
use crate::machine::Request;
use crate::messages::Rejection;

/// What the sender of a request may know of why it was rejected.
pub(super) async fn disclose(
    shared: &Shared,
    room: &str,
    request: &Request,
    rejection: Rejection,
) -> Rejection {
    let (Request::Visiting(_), Some(caller)) = (request, request.caller()) else {
        return rejection;
    };
    let entrance = match request.inner() {
        Request::Enter { entrance, .. } => Some(*entrance),
        _ => None,
    };

    let mut rejection = rejection;
    // A redirect says that the room exists. Nobody but its creator can name a new one.
    if matches!(rejection, Rejection::Moved(_)) && entrance != Some(Entrance::Create) {
        let is_visitor = true;
        let asker = Asker { caller, is_visitor };
        if let Err(kept_out) = check_from_afar(shared, room, asker, request.inner()).await {
            rejection = kept_out;
        }
    }

    match rejection.kind() {
        Code::NotFound | Code::RoomUnreadable => absent(entrance).into(),
        _ => rejection,
    }
}

async fn check_from_afar(
    shared: &Shared,
    room: &str,
    asker: Asker<'_>,
    request: &Request,
) -> Result<(), Rejection> {
    let store = shared.store();
    let (state, door) = shared.executor.peek(room).await?;
    let now = store.now();
    let Request::Enter {
        id,
        command,
        entrance,
        ..
    } = request
    else {
        door.admit(&state, asker, now)?;
        return Ok(());
    };
    door.admit_command(&state, asker, Some(*entrance), now)?;

    // A match tries room after room, and would else send its caller from host to host for ever.
    if store
        .journal()
        .receipt(store.key(room), id)
        .await?
        .is_none()
    {
        let command = state.cartridge().read_command(command.get())?;
        state.cartridge().check_entrance(*entrance, &command)?;
        let mut dice = Dice::from_seed(rand::random());
        let decision = state.decide(&command, state.occasion(asker.caller, now), &mut dice);
        if let Err(refusal) = decision.batch
            && refusal.code != Code::Panicked
        {
            return Err(refusal.into());
        }
    }
    Ok(())
}

fn absent(entrance: Option<Entrance>) -> Refusal {
    match entrance {
        Some(_) => Entrance::not_open(),
        None => Admission::no_such_room(),
    }
}
