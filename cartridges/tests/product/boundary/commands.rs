//! Commands that outlive the rules that they were made for.

use std::collections::BTreeMap;
use std::time::Duration;

use roomlog::host::machine::{Answer, Request};
use roomlog::serde_json::value::RawValue;
use roomlog::serde_json::{Value, json};
use roomlog::{
    Caller, CommandUpcasters, Context, Fold, Origin, Refusal, Rules, Sensitive, Snapshot, TestRoom,
    Viewer,
};
use roomlog_core::{Commit, RequestDigest};

#[roomlog::data]
enum Event {
    Noted { note: String },
}

/// One release of a game that notes each command that it runs. `Later` sets a timer for another.
macro_rules! release {
    ($name:ident, $command:ident, later $later:expr, upcasters $upcasters:expr) => {
        #[roomlog::state]
        #[derive(Default)]
        struct $name {
            notes: Vec<String>,
        }

        impl Fold for $name {
            const NAME: &str = "notes";
            type Event = Event;

            fn apply(&mut self, Event::Noted { note }: Event) -> Result<(), Refusal> {
                self.notes.push(note);
                Ok(())
            }
        }

        impl Snapshot for $name {
            const SCHEMA_VERSION: u32 = 1;
        }

        impl Rules for $name {
            type Command = $command;
            type View = ();

            fn decide(
                &self,
                command: $command,
                context: &mut Context<Self>,
            ) -> Result<Vec<Event>, Refusal> {
                if let $command::Later = command {
                    context.set_timer("later", Duration::from_secs(60), &$later)?;
                    return Ok(Vec::new());
                }
                Ok(vec![Event::Noted {
                    note: format!("{command:?}"),
                }])
            }

            fn view(&self, _: &Viewer) {}

            fn command_upcasters(upcasters: &mut CommandUpcasters) {
                let register: fn(&mut CommandUpcasters) = $upcasters;
                register(upcasters);
            }
        }
    };
}

#[roomlog::data]
enum FirstCommand {
    Strike {
        target: String,
        bonus: Option<u32>,
    },
    March {
        path: Vec<FirstStep>,
    },
    Shout {
        words: Sensitive<String>,
        loud: bool,
        to: Option<String>,
    },
    Wait {
        time: u32,
    },
    Later,
}

#[roomlog::data]
struct FirstStep {
    x: u32,
}

/// `Strike` and `March` gain optional fields, `Shout` is renamed, and `Wait` goes from seconds to
/// milliseconds.
#[roomlog::data]
enum SecondCommand {
    Strike {
        weapon: Option<String>,
        target: String,
        bonus: Option<u32>,
        #[serde(default)]
        twice: bool,
    },
    March {
        path: Vec<SecondStep>,
    },
    Say {
        words: Sensitive<String>,
        loud: bool,
        to: Option<String>,
    },
    Wait {
        time: u32,
    },
    Later,
}

#[roomlog::data]
struct SecondStep {
    x: u32,
    y: Option<u32>,
}

release!(First, FirstCommand, later FirstCommand::Wait { time: 2 }, upcasters |_| {});
release!(Second, SecondCommand, later SecondCommand::Wait { time: 7 }, upcasters |upcasters| {
    let to_milliseconds = |old: Value| json!({ "time": old["time"].as_u64().map(|time| time * 1000) });
    upcasters.rename("Shout", 1, ("Say", 1), |old: Value| old).revise("Wait", 1, to_milliseconds);
});
release!(Renamed, RenamedCommand, later RenamedCommand::Later, upcasters |upcasters| {
    upcasters.rename("Wait", 1, ("Rest", 1), |old: Value| old);
});

#[roomlog::data]
enum RenamedCommand {
    Rest { time: u32 },
    Later,
}

/// `Wait` gets a field of another name, which may be left out.
#[roomlog::data]
enum LenientCommand {
    Wait { milliseconds: Option<u32> },
    Later,
}

#[roomlog::data]
struct FirstWait {
    time: u32,
}

release!(Lenient, LenientCommand, later LenientCommand::Later, upcasters |upcasters| {
    upcasters.revise("Wait", 1, |old: FirstWait| json!({ "milliseconds": old.time * 1000 }));
});

#[roomlog::data]
enum FloatCommand {
    Wait { time: f64 },
    Later,
}

release!(Floats, FloatCommand, later FloatCommand::Wait { time: f64::NAN }, upcasters |_| {});

fn deploy<Old: Rules, New: Rules>(old: TestRoom<Old>) -> TestRoom<New> {
    let mut room = TestRoom::default();
    room.rig.journal = old
        .rig
        .journal
        .read_by(roomlog_sdk::cartridge::<New>().unwrap());
    room
}

/// Where it left the room, or the refusal's code.
fn send<C: Rules>(room: &mut TestRoom<C>, id: &str, command: &str) -> String {
    let request = Request::Command {
        caller: Caller::player("ann"),
        id: id.into(),
        command: RawValue::from_string(command.into()).unwrap(),
    };
    let ticket = room.rig.request(request, false);
    match &room.rig.answers[&ticket] {
        Ok(Answer::At(at)) => at.to_string(),
        Ok(other) => panic!("{other:?}"),
        Err(rejection) => rejection.code().into(),
    }
}

const STRIKE: &str = r#"{"target":"orc","type":"Strike"}"#;

#[test]
fn a_retry_gets_its_first_answer_across_a_deploy() {
    let commands = [
        STRIKE,
        r#"{"type":"Strike","target":"orc","bonus":null}"#,
        r#"{"type":"March","path":[{"x":1},{"x":2}]}"#,
        r#"{"loud":true,"words":"my secret","type":"Shout"}"#,
        r#"{"type":"Wait","time":3}"#,
        r#"{"type":"Wait","$version":1,"time":4}"#,
    ];
    let mut first = TestRoom::<First>::default();
    let answers = commands.map(|command| send(&mut first, command, command));
    assert_eq!(answers, ["1@1", "1@2", "1@3", "1@4", "1@5", "1@6"]);

    let mut second = deploy::<_, Second>(first);
    assert_eq!(
        commands.map(|command| send(&mut second, command, command)),
        answers
    );
    assert_eq!(second.records().len(), 6);
}

#[test]
fn a_retry_gets_its_first_answer_after_going_back() {
    let mut second = TestRoom::<Second>::default();
    assert_eq!(send(&mut second, "c1", STRIKE), "1@1");
    let newer = r#"{"type":"Wait","$version":2,"time":5}"#;
    assert_eq!(send(&mut second, "c2", newer), "1@2");

    let mut first = deploy::<_, First>(second);
    assert_eq!(send(&mut first, "c1", STRIKE), "1@1");
    assert_eq!(send(&mut first, "c2", newer), "1@2");
    assert_eq!(send(&mut first, "c3", newer), "InvalidInput");
}

#[test]
fn a_retry_may_spell_out_a_default_or_leave_it_out() {
    let spelt_out = r#"{"type":"Strike","target":"orc","bonus":null,"twice":false}"#;
    let mut room = TestRoom::<Second>::default();
    assert_eq!(
        [STRIKE, spelt_out].map(|command| send(&mut room, "c1", command)),
        ["1@1"; 2]
    );
    assert_eq!(
        [spelt_out, STRIKE].map(|command| send(&mut room, "c2", command)),
        ["1@2"; 2]
    );
}

#[test]
fn another_command_under_the_same_id_is_still_refused() {
    let mut first = TestRoom::<First>::default();
    send(&mut first, "c1", STRIKE);
    send(
        &mut first,
        "c2",
        r#"{"type":"March","path":[{"x":1},{"x":2}]}"#,
    );
    let mut second = deploy::<_, Second>(first);
    for (id, other) in [
        ("c1", r#"{"type":"Strike","target":"elf"}"#),
        ("c1", r#"{"type":"Strike","target":"orc","bonus":0}"#),
        ("c1", r#"{"type":"Strike","target":"orc","twice":true}"#),
        ("c1", r#"{"type":"Strike","target":"orc","weapon":"axe"}"#),
        ("c2", r#"{"type":"March","path":[{"x":1},{"x":2,"y":5}]}"#),
    ] {
        assert_eq!(send(&mut second, id, other), "CommandIdReused", "{other}");
    }
}

#[test]
fn a_retry_of_what_0_1_0_stored_gets_its_first_answer() {
    // It digested every field that the rules had, given or not.
    let digest = RequestDigest::of("ann", r#"{"type":"Strike","target":"orc","bonus":null}"#);
    let mut first = TestRoom::<First>::default();
    let head = first.rig.journal.take();
    let mut state = first.rig.journal.state_at(head.at).unwrap();
    let mut commit = Commit::new("c1", digest).unwrap();
    let event = Event::Noted {
        note: String::new(),
    };
    commit
        .event(&mut state, &Origin::new("ann", first.rig.now()), &event)
        .unwrap();
    first
        .rig
        .journal
        .append(&commit.after(&head).unwrap())
        .unwrap();

    assert_eq!(send(&mut first, "c1", STRIKE), "1@1");
    assert_eq!(send(&mut deploy::<_, Second>(first), "c1", STRIKE), "1@1");
}

/// Sets the timer under one release, and lets it fire under another.
fn fire<Old: Rules, New: Rules>() -> TestRoom<New> {
    let mut old = TestRoom::<Old>::default();
    assert_eq!(send(&mut old, "c1", r#"{"type":"Later"}"#), "1@1");
    let mut new = deploy::<_, New>(old);
    new.crash_and_reload();
    new.advance(Duration::from_secs(60));
    new
}

#[test]
fn a_timer_runs_its_command_through_the_upcasters_since_it_was_set() {
    assert_eq!(
        fire::<First, Second>().state().notes,
        ["Wait { time: 2000 }"]
    );
    assert_eq!(fire::<Second, Second>().state().notes, ["Wait { time: 7 }"]);
    assert_eq!(fire::<First, Renamed>().state().notes, ["Rest { time: 2 }"]);
}

#[test]
fn a_client_sends_the_newest_version_unless_it_names_another() {
    let mut room = TestRoom::<Second>::default();
    send(&mut room, "c1", r#"{"type":"Wait","time":3}"#);
    send(&mut room, "c2", r#"{"type":"Wait","time":3,"$version":1}"#);
    send(
        &mut room,
        "c3",
        r#"{"type":"Shout","words":"hello","loud":false}"#,
    );
    let expected = [
        "Wait { time: 3 }",
        "Wait { time: 3000 }",
        "Say { words: Sensitive(…), loud: false, to: None }",
    ];
    assert_eq!(room.state().notes, expected);
    for unknown in [
        r#"{"type":"Wait","time":3,"$version":3}"#,
        r#"{"type":"Wait","$version":"x"}"#,
    ] {
        assert_eq!(send(&mut room, "c4", unknown), "InvalidInput");
    }
}

#[test]
fn an_old_clients_field_is_not_dropped_because_the_newest_version_fits_without_it() {
    let mut room = TestRoom::<Lenient>::default();
    for command in [
        r#"{"type":"Wait","time":600}"#,
        r#"{"type":"Wait","milliseconds":5,"stray":true}"#,
        r#"{"type":"Wait"}"#,
    ] {
        send(&mut room, command, command);
    }
    let expected = [
        "Wait { milliseconds: Some(600000) }",
        "Wait { milliseconds: Some(5) }",
        "Wait { milliseconds: None }",
    ];
    assert_eq!(room.state().notes, expected);
}

#[test]
fn a_timer_that_older_rules_cannot_read_waits_for_the_newer_ones() {
    let mut older = fire::<Second, First>();
    assert_eq!(older.records().len(), 1);
    assert_eq!(send(&mut older, "c2", STRIKE), "1@2");

    let mut newer = deploy::<_, Second>(older);
    newer.crash_and_reload();
    newer.advance(Duration::from_secs(60));
    assert_eq!(newer.state().notes[1..], ["Wait { time: 7 }"]);
}

#[test]
fn a_timer_is_not_set_for_a_command_that_could_not_be_read_back() {
    let mut room = TestRoom::<Floats>::default();
    assert_eq!(send(&mut room, "c1", r#"{"type":"Later"}"#), "InvalidInput");
}

#[roomlog::data]
struct Cell {
    x: u8,
}

#[roomlog::data]
enum NestedCommand {
    Later,
    Fire {
        x: u8,
    },
    Place {
        cells: Vec<Cell>,
    },
    Rate {
        friends: Sensitive<BTreeMap<String, u8>>,
    },
}

release!(Nested, NestedCommand, later NestedCommand::Later, upcasters |_| {});

#[test]
fn a_misfit_names_its_field_but_no_key_of_a_map() {
    let cartridge = roomlog_sdk::cartridge::<Nested>().unwrap();
    for (command, ending) in [
        (json!({ "type": "Fire", "x": 300 }), "expected u8, at /x"),
        (json!({ "type": "Fire" }), "missing field `x`"),
        (
            json!({ "type": "Place", "cells": [{ "x": 1 }, { "x": 300 }] }),
            "expected u8, at /cells/1/x",
        ),
        (
            json!({ "type": "Rate", "friends": { "Jo Elm": 300 } }),
            "schema gives, at /friends",
        ),
    ] {
        let refusal = cartridge.read_command(&command.to_string()).err().unwrap();
        assert!(refusal.message.ends_with(ending), "{refusal}");
    }
}

#[test]
fn a_sensitive_text_is_made_from_either_kind_of_string() {
    assert_eq!(
        Sensitive::from(String::from("hello")),
        Sensitive::from("hello")
    );
}
