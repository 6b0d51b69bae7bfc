//! What voids a macro or an intent, and what does not.

use roomlog::host::machine::{Answer, Batch, Request};
use roomlog::host::{Premise, Reads};
use roomlog::{Context, Declared, Fold, Refusal, Rules, Snapshot, TestRoom};

use super::keep::{
    Command, Event, Keep, KeepByHand, Read, ann, blindly, bob, elf, later, now, orc, room,
};

/// A macro and an intent must come to the same.
#[track_caller]
fn assert_fate<C: Rules<Command = Command, Event = Event>>(
    read: &Read,
    change: &Event,
    survives: bool,
) {
    let mut room = room::<C>();
    let away = room.go_offline(&ann());
    let waiting = room.send(&ann(), later(read.clone()));
    room.when(&bob(), blindly(change.clone())).accepted();

    let batch = room.outcome(waiting);
    let [intent] = room.send_intents(&away, [now(read.clone(), Event::Noted)]);
    println!("{}: {read:?} after {change:?}", C::NAME);
    if survives {
        batch.then([Event::Noted]);
        intent.then([Event::Noted]);
    } else {
        batch.refused("script:stale");
        intent.refused("IntentStale");
    }
}

#[track_caller]
fn assert_premise(read: Read, survived: &[Event], voided_by: &[Event]) {
    for (changes, survives) in [(survived, true), (voided_by, false)] {
        for change in changes {
            assert_fate::<Keep>(&read, change, survives);
            assert_fate::<KeepByHand>(&read, change, survives);
        }
    }
}

#[test]
fn hit_points_survive_a_move_and_are_void_when_they_change() {
    assert_premise(
        Read::Hp(orc()),
        &[Event::Moved(orc()), Event::Healed(elf()), Event::Noted],
        &[Event::Healed(orc()), Event::Removed(orc())],
    );
}

#[test]
fn an_absent_entity_is_a_premise() {
    assert_premise(
        Read::Presence("imp".into()),
        &[Event::Added("ogre".into())],
        &[Event::Added("imp".into())],
    );
}

#[test]
fn a_scan_is_a_premise_of_the_names_and_the_fields_that_it_reads() {
    assert_premise(
        Read::EveryHp,
        &[
            Event::Moved(orc()),
            Event::Healed("spider".into()),
            Event::Removed("spider".into()),
        ],
        &[
            Event::Healed(elf()),
            Event::Added("imp".into()),
            Event::Removed(elf()),
        ],
    );
}

#[test]
fn a_plain_field_is_a_premise_although_its_event_changes_an_entity_too() {
    assert_premise(
        Read::Weather,
        &[Event::Moved(orc())],
        &[Event::RainedOn(orc())],
    );
}

#[test]
fn a_reference_and_what_it_leads_to_are_premises() {
    assert_premise(
        Read::FriendsHp(orc()),
        &[Event::Healed(orc()), Event::Moved(elf())],
        &[Event::Healed(elf()), Event::Befriended(orc(), orc())],
    );
}

#[test]
fn an_item_of_a_map_is_a_premise_and_its_neighbours_are_not() {
    assert_premise(
        Read::Item(orc(), "key".into()),
        &[
            Event::Gained(orc(), "coin".into()),
            Event::Gained(elf(), "key".into()),
        ],
        &[Event::Gained(orc(), "key".into())],
    );
}

/// Its luck is in no JSON.
#[roomlog::state]
#[derive(Default)]
struct Luck {
    #[visible(everyone)]
    wishes: roomlog::Watched<u32>,
    #[serde(skip)]
    luck: u32,
}

#[roomlog::data]
enum Fortune {
    Turned,
    Wished { luck: u32 },
}

impl Fold for Luck {
    const NAME: &str = "luck";
    type Event = Fortune;

    fn apply(&mut self, event: Fortune) -> Result<(), Refusal> {
        match event {
            Fortune::Turned => self.luck += 1,
            Fortune::Wished { .. } => *self.wishes.get_mut() += 1,
        }
        Ok(())
    }
}

impl Snapshot for Luck {
    const SCHEMA_VERSION: u32 = 1;
}

impl Rules for Luck {
    type Command = Fortune;
    type View = Declared;

    fn decide(
        &self,
        command: Fortune,
        context: &mut Context<Self>,
    ) -> Result<Vec<Fortune>, Refusal> {
        if matches!(command, Fortune::Turned) {
            return Ok(vec![command]);
        }
        context.defer(std::time::Duration::ZERO);
        Ok(vec![Fortune::Wished { luck: self.luck }])
    }
}

#[test]
fn a_field_that_serde_skips_is_a_premise() {
    let wish = || Fortune::Wished { luck: 0 };
    let mut room = TestRoom::<Luck>::default();
    let first = room.send(&ann(), wish());
    let second = room.send(&bob(), wish());
    room.outcome(first).accepted();
    room.outcome(second).accepted();

    let waiting = room.send(&ann(), wish());
    room.when(&bob(), Fortune::Turned).accepted();
    room.outcome(waiting).refused("script:stale");
}

/// Whether a batch from outside the room, which read this, is applied after a change.
fn script_survives<C: Rules>(
    room: &mut TestRoom<C>,
    read: fn(&C),
    change: C::Command,
    event: C::Event,
) -> bool {
    let ((), reads): ((), Reads) = roomlog_sdk::read_game(&room.state(), read).unwrap();
    let at = room.at();
    room.when(&bob(), change).accepted();

    let effect = Request::Effect {
        actor: "script".into(),
        id: format!("script-{at}").into(),
        premise: Premise {
            at,
            reads: Some(reads),
        },
        batch: Batch::of([event]).unwrap(),
    };
    let ticket = room.rig.request(effect, false);
    matches!(room.rig.answers[&ticket], Ok(Answer::At(_)))
}

#[test]
fn a_script_is_void_for_any_change_to_what_it_read_seen_or_not() {
    let spider = || "spider".to_string();
    let read = |keep: &Keep| assert!(*keep.things.read("spider").unwrap().x() < 9);
    let mut room = room::<Keep>();
    assert!(script_survives(
        &mut room,
        read,
        blindly(Event::Healed(spider())),
        Event::Noted
    ));
    assert!(!script_survives(
        &mut room,
        read,
        blindly(Event::Moved(spider())),
        Event::Noted
    ));

    let read = |state: &Luck| assert_eq!(state.luck, 0);
    let mut room = TestRoom::<Luck>::default();
    assert!(!script_survives(
        &mut room,
        read,
        Fortune::Turned,
        Fortune::Turned
    ));
}
