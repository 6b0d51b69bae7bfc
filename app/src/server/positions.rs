//! Who gets positions in the clear, and whose are believed.

use roomlog_core::{At, Caller, Position, Refusal};
use roomlog_event_store::Store;
use roomlog_room_host::{Acknowledged, Frame};
use smol_str::SmolStr;

/// Turns one room's positions into what one caller may have, and back. Cheap to clone, and it never
/// asks the database.
///
/// The [`Host`](crate::host::Host) deals in `B@S`, which counts hidden events. A player gets a token
/// in its place, unless the cartridge declares that all of its state is public.
///
/// ```no_run
/// use roomlog::server::Server;
/// use roomlog::{Caller, Position};
///
/// async fn where_is(server: &Server, room: &str, caller: &Caller) -> anyhow::Result<Position> {
///     let frame = server.host().view(room, caller).await?;
///     Ok(server.positions(room, caller).of_frame(&frame))
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Positions {
    store: Store,
    room: SmolStr,
    is_for_gm: bool,
}

impl Positions {
    pub(super) fn new(store: &Store, room: &str, caller: &Caller) -> Self {
        Self {
            store: store.clone(),
            room: room.into(),
            is_for_gm: caller.is_gm(),
        }
    }

    /// The `at` to send with a view or a patch.
    pub fn of_frame(&self, frame: &Frame) -> Position {
        self.seal(frame.at, frame.is_public)
    }

    /// The `at` to answer the command `id` with. A retry of a stored one gets the same.
    pub fn of_command(&self, id: &str, done: Acknowledged) -> Position {
        if done.is_stored && self.are_sealed(done.is_public) {
            let key = self.store.position_key();
            return key.seal_stored(&self.room, id, done.at);
        }
        self.seal(done.at, done.is_public)
    }

    /// Any other position, such as an intent's result. `is_public` is the
    /// [connection's](crate::host::Connection::is_public).
    pub fn seal(&self, at: At, is_public: bool) -> Position {
        if self.are_sealed(is_public) {
            return self.store.position_key().seal(&self.room, at);
        }
        at.into()
    }

    /// What to pass to the room for the `at` of the caller's command or intents.
    ///
    /// It is [`At::NOWHERE`] for a token that does not open. So it is for `B@S` from someone who
    /// gets tokens, who could else try numbers to learn when something happened.
    pub fn open(&self, position: &Position, is_public: bool) -> At {
        if matches!(position, Position::Plain(_)) && self.are_sealed(is_public) {
            return At::NOWHERE;
        }
        self.open_target(position).unwrap_or(At::NOWHERE)
    }

    /// The target of a checkout, which only a GM may ask for.
    pub(super) fn open_target(&self, position: &Position) -> Result<At, Refusal> {
        self.store.position_key().open(&self.room, position)
    }

    fn are_sealed(&self, is_public: bool) -> bool {
        !self.is_for_gm && !is_public
    }
}
