//! What the lobby shows stays true, through releases and take-backs.

use super::*;

#[roomlog::state(public)]
#[derive(Default)]
struct Table<const IS_OPEN: bool> {
    seats: u32,
}

#[roomlog::data]
enum Seating {
    Sit,
    Restart,
}

impl<const IS_OPEN: bool> Fold for Table<IS_OPEN> {
    const NAME: &str = "table";
    type Event = Seating;

    fn apply(&mut self, _: Seating) -> Result<(), Refusal> {
        self.seats += 1;
        Ok(())
    }
}

impl<const IS_OPEN: bool> Snapshot for Table<IS_OPEN> {
    const SCHEMA_VERSION: u32 = 1;
}

impl<const IS_OPEN: bool> Rules for Table<IS_OPEN> {
    type Command = Seating;
    type View = Declared;
    const CREATE_COMMANDS: &[&str] = &["Sit"];
    const JOIN_COMMANDS: &[&str] = &["Sit"];

    fn decide(
        &self,
        command: Seating,
        context: &mut Context<Self>,
    ) -> Result<Vec<Seating>, Refusal> {
        if matches!(command, Seating::Restart) {
            context.take_back(Savepoint::at_seq(0));
        }
        Ok(vec![command])
    }

    fn listing(&self) -> Option<Value> {
        IS_OPEN.then(|| json!({}))
    }
}

fn released<const WAS_OPEN: bool, const IS_OPEN: bool>() -> TestRoom<Table<IS_OPEN>> {
    let old = TestRoom::<Table<WAS_OPEN>>::given([Seating::Sit]);
    let mut room = TestRoom::default();
    let rules = roomlog_sdk::cartridge::<Table<IS_OPEN>>().unwrap();
    room.rig.journal = old.rig.journal.read_by(rules);
    room
}

#[test]
fn an_older_room_cannot_be_joined_before_the_lobby_shows_it() {
    let mut room = released::<false, true>();
    room.when_joining(&ann(), Seating::Sit).refused("NotOpen");
    room.when(&gm(), Seating::Sit).accepted();
    room.when_joining(&ann(), Seating::Sit).accepted();
}

#[test]
fn a_room_that_new_rules_do_not_list_leaves_the_lobby_when_it_is_loaded() {
    let mut room = released::<true, false>();
    room.when_joining(&ann(), Seating::Sit).refused("NotOpen");
    let last = room.records().last().unwrap();
    assert_eq!(last.data, r#"{"cartridge":"table","listing":null}"#);
    assert_eq!(last.cause.as_deref(), Some("unlisted:1@2"));
}

#[test]
fn a_rooms_creation_cannot_be_taken_back() {
    let mut room = TestRoom::<Table<true>>::default();
    room.when_creating(&ann(), Seating::Sit).accepted();
    room.when(&ann(), Seating::Restart).refused("Panicked");
}
