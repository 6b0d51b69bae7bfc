use roomlog::serde_json::json;
use roomlog::{Caller, Refusal, TestRoom};
use roomlog_cartridges::document::{Document, Event};
use roomlog_core::RoomState;
use roomlog_sdk::Archivable;

/// The state's JSON after these events, checked to survive a snapshot.
fn after(events: &[(&str, &str)]) -> Result<String, Refusal> {
    let mut state = RoomState::new(&roomlog_sdk::cartridge::<Document>()?);
    events.iter().try_for_each(|(kind, data)| {
        state.fold(&[roomlog_core::Event {
            kind,
            version: 1,
            data,
        }])
    })?;
    let reloaded = Document::unarchive(
        &roomlog_sdk::game_of::<Document>(&state)
            .unwrap()
            .archive()
            .unwrap(),
    )
    .unwrap();
    assert_eq!(
        roomlog::serde_json::to_string(&reloaded).unwrap(),
        state.to_json()?.get()
    );
    Ok(state.to_json()?.get().into())
}

#[test]
fn values_are_kept_exactly() {
    for value in [
        "null",
        "9007199254740993",
        "1.0",
        "-0.0",
        "1e100",
        r#"{"b": 1,"a":2}"#,
        r#""\u0041""#,
    ] {
        let set = format!(r#"{{"key":"k","value":{value}}}"#);
        assert_eq!(
            after(&[("Set", &set)]).unwrap(),
            format!(r#"{{"entries":{{"k":{value}}}}}"#)
        );
    }
}

#[test]
fn splices_count_code_points_and_start_from_empty() {
    let events = [
        (
            "Splice",
            r#"{"key":"new","at":0,"delete":0,"insert":"\"hi\"\n"}"#,
        ),
        ("Set", r#"{"key":"old","value":"a🎲é\ud83c\udfb2z"}"#),
        ("Splice", r#"{"key":"old","at":2,"delete":2,"insert":"-"}"#),
        ("Splice", r#"{"key":"old","at":4,"delete":0,"insert":"!"}"#),
    ];
    assert_eq!(
        after(&events).unwrap(),
        r#"{"entries":{"new":"\"hi\"\n","old":"a🎲-z!"}}"#
    );
}

#[test]
fn impossible_edits_are_refused() {
    for (value, event, code) in [
        ("\"ab\"", ("Remove", r#"{"key":"other"}"#), "NoSuchEntry"),
        (
            "\"ab\"",
            ("Splice", r#"{"key":"k","at":3,"delete":0,"insert":""}"#),
            "OutOfRange",
        ),
        (
            "\"ab\"",
            (
                "Splice",
                r#"{"key":"k","at":1,"delete":18446744073709551615,"insert":""}"#,
            ),
            "OutOfRange",
        ),
        (
            "12",
            ("Splice", r#"{"key":"k","at":0,"delete":0,"insert":"x"}"#),
            "NotText",
        ),
    ] {
        let set = format!(r#"{{"key":"k","value":{value}}}"#);
        assert_eq!(after(&[("Set", &set), event]).unwrap_err().code, code);
    }
}

fn set(value: &str) -> Event {
    Event::Set {
        key: "title".into(),
        value: json!(value).into(),
    }
}

#[test]
fn a_command_is_its_event_and_everyone_sees_the_state() {
    let mut room = TestRoom::<Document>::given([set("cat")]);
    let clients = [Caller::player("ann"), Caller::gm("gm")].map(|viewer| room.connect(&viewer));
    let splice = Event::Splice {
        key: "title".into(),
        at: 3,
        delete: 0,
        insert: "s".into(),
    };
    room.when(&Caller::player("ann"), splice.clone())
        .then([splice]);
    for client in clients {
        assert_eq!(room.view(client), json!({ "entries": { "title": "cats" } }));
    }
}

#[test]
fn a_command_that_the_fold_refuses_leaves_no_trace() {
    let (mut room, ann) = (
        TestRoom::<Document>::given([set("cat")]),
        Caller::player("ann"),
    );
    let client = room.connect(&ann);
    room.when(&ann, Event::Remove { key: "body".into() })
        .refused("NoSuchEntry");
    room.when(
        &ann,
        Event::Splice {
            key: "body".into(),
            at: 1,
            delete: 0,
            insert: "x".into(),
        },
    )
    .refused("OutOfRange");
    room.when(&ann, set("dog")).then([set("dog")]);
    assert_eq!(room.view(client), json!({ "entries": { "title": "dog" } }));
}
