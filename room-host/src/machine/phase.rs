//! Whether the room is being loaded, served or refused.

use super::clocks::Moment;
use super::loading::{Abandoned, Loading};
use super::next::Next;
use super::outbox::Outbox;
use super::room::LoadedRoom;

pub(super) enum Phase {
    Loading(Loading),
    Serving(Box<LoadedRoom>),
    Abandoned(Abandoned),
    Finished,
}

impl Phase {
    pub fn room(&self) -> Option<&LoadedRoom> {
        match self {
            Self::Serving(room) => Some(room),
            _ => None,
        }
    }

    pub fn room_mut(&mut self) -> Option<&mut LoadedRoom> {
        match self {
            Self::Serving(room) => Some(room),
            _ => None,
        }
    }

    /// Does what is due while the room is not loaded.
    pub fn advance(&mut self, now: Moment, outbox: &mut Outbox) -> Next {
        match self {
            Self::Loading(loading) => loading.advance(now, outbox),
            Self::Abandoned(abandoned) if now >= abandoned.until => {
                self.finish(outbox);
                Next::Continue
            }
            _ => Next::Continue,
        }
    }

    /// Cancels the load, or discards the room, that the old phase held.
    pub fn change_to(&mut self, phase: Self, outbox: &mut Outbox) {
        match std::mem::replace(self, phase) {
            Self::Loading(loading) => loading.cancel(outbox),
            Self::Serving(room) => outbox.discard(room),
            Self::Abandoned(_) | Self::Finished => {}
        }
    }

    pub fn finish(&mut self, outbox: &mut Outbox) {
        self.change_to(Self::Finished, outbox);
        outbox.exit();
    }
}
