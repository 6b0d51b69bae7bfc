//! The way of guests into a test's room.

use roomlog_core::{Caller, Entrance};

use super::messages::Messages;
use super::room::TestRoom;
use super::then::Then;
use crate::machine::Request;

impl<C: Messages> TestRoom<C> {
    /// A guest creates the room, which is empty so far, with this command.
    pub fn when_creating(&mut self, caller: &Caller, command: C::Command) -> Then<C> {
        self.enter(caller, &command, Entrance::Create)
    }

    /// A guest joins from the lobby's list.
    pub fn when_joining(&mut self, caller: &Caller, command: C::Command) -> Then<C> {
        self.enter(caller, &command, Entrance::Listed)
    }

    /// A guest joins with an invitation.
    pub fn when_invited(&mut self, caller: &Caller, command: C::Command) -> Then<C> {
        self.enter(caller, &command, Entrance::Invited)
    }

    fn enter(&mut self, caller: &Caller, command: &C::Command, entrance: Entrance) -> Then<C> {
        let id = self.next_id();
        let request = Request::Enter {
            caller: caller.clone(),
            id: id.as_str().into(),
            command: C::encode_command(command),
            entrance,
        };
        let ticket = self.send_request(&id, caller, Request::Visiting(Box::new(request)));
        self.outcome(ticket)
    }
}
