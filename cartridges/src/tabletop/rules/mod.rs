use roomlog::{Caller, Context, Refusal, Rules};

use super::{Command, Event, Tabletop, View};

impl Rules for Tabletop {
    type Command = Command;
    type View = View;

    fn decide(&self, Command::Say { text }: Command, context: &mut Context<Self>) -> Result<Vec<Event>, Refusal> {
        Ok(vec![Event::Said { by: context.caller().actor.to_string(), text }])
    }

    fn view(&self, viewer: &Caller) -> View {
        View::of(self, viewer)
    }
}
