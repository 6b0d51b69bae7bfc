//! What `docs/documents.md` shows.

use roomlog::{Caller, Context, Declared, DocumentAccess, Fold, Refusal, Rules, Snapshot};

#[roomlog::state(public)]
#[derive(Default)]
struct Campaign {
    is_over: bool,
}

#[roomlog::data]
enum Command {
    End,
}

#[roomlog::data]
enum Event {
    Ended,
}

impl Fold for Campaign {
    const NAME: &str = "campaign";
    type Event = Event;

    fn apply(&mut self, Event::Ended: Event) -> Result<(), Refusal> {
        self.is_over = true;
        Ok(())
    }
}

impl Snapshot for Campaign {
    const SCHEMA_VERSION: u32 = 1;
}

impl Rules for Campaign {
    type Command = Command;
    type View = Declared;

    fn decide(&self, _: Command, context: &mut Context<Self>) -> Result<Vec<Event>, Refusal> {
        context.caller().must_be_gm()?;
        Ok(vec![Event::Ended])
    }

    fn document(&self, name: &str, caller: &Caller) -> DocumentAccess {
        match name {
            "notes" if !self.is_over => DocumentAccess::Write,
            "lore" if caller.is_gm() => DocumentAccess::Write,
            "notes" | "lore" => DocumentAccess::Read,
            _ => DocumentAccess::No,
        }
    }
}

#[test]
fn players_write_notes_until_the_campaign_ends() {
    let ann = Caller::player("ann");
    let mut room = roomlog::TestRoom::<Campaign>::default();
    assert_eq!(room.state().document("notes", &ann), DocumentAccess::Write);
    assert_eq!(room.state().document("lore", &ann), DocumentAccess::Read);

    room.when(&Caller::gm("gm"), Command::End).accepted();
    assert_eq!(room.state().document("notes", &ann), DocumentAccess::Read);
}
