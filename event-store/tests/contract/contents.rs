//! What a record may hold, and that it comes back exactly.

use futures_util::future::{join, join_all};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use roomlog_core::{Limits, Origin, Result, RoomState, Time, check_payload};
use roomlog_event_store::{Appended, Store};

use crate::support::*;

sealed_too!(
    payloads_come_back_byte_for_byte,
    doubles_replay_bit_for_bit,
    text_that_a_backend_could_not_keep_is_refused_and_harms_no_other_room,
    names_that_look_like_syntax_come_back_unchanged,
);

fn nested(depth: usize) -> String {
    "[".repeat(depth) + &"]".repeat(depth)
}

async fn store_raw(store: &Store, room: &str, actor: &str, data: &str) -> Result<Appended> {
    let head = store.rooms().take(&store.room(room, "board")?).await?;
    let mut commit = commit("c1");
    commit.raw_event(
        &mut RoomState::new(&board()),
        &Origin::new(actor, ann().time),
        roomlog_core::Event {
            kind: "Note",
            version: 1,
            data,
        },
    )?;
    store.appender().append(commit.after(&head)?).await
}

async fn payloads_come_back_byte_for_byte(database: &TestDatabase) {
    let payloads = [
        "9007199254740993",
        "18446744073709551615",
        "123456789012345678901234567890",
        "1.0",
        "-0.0",
        "1e100",
        "1E+2",
        "null",
        r#""""#,
        r#"{"z":1,"a":2,"a":3}"#,
        "{ \"spaced\" :\t[ 1 , 2 ] }",
        r#""\u0000 \u001f \n \/ \\ \ud83c\udfb2 \u00e9""#,
        "\"é 🎲 \u{7f} \u{2028} \u{feff} \u{ffff} ' $1 {rows}\"",
        &nested(Limits::default().json_depth),
    ];
    let store = open(database).await;
    let mut room = writer(&store, "r").await;
    room.commit("c1", &ann(), &payloads.map(note))
        .await
        .unwrap();
    assert_eq!(room.state().notes, payloads);
    assert_eq!(replayed(&store, "r").await.notes, payloads);
    assert_eq!(
        journal(&store, "r")
            .await
            .iter()
            .map(|record| &record.data)
            .collect::<Vec<_>>(),
        payloads
    );

    import(
        &store,
        payloads.map(|data| line("imported", data, "")).concat(),
    )
    .await
    .unwrap();
    assert_eq!(replayed(&store, "imported").await.notes, payloads);
}

async fn doubles_replay_bit_for_bit(database: &TestDatabase) {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let random = (0..2000)
        .map(|_| f64::from_bits(random.random()))
        .filter(|double| double.is_finite());
    let doubles: Vec<_> = random
        .chain([0.0, -0.0, 1.0, 1e100, 5e-324, f64::MAX, f64::MIN])
        .collect();
    let store = open(database).await;
    let mut room = writer(&store, "r").await;
    room.commit(
        "c1",
        &ann(),
        &doubles
            .iter()
            .copied()
            .map(Event::Measure)
            .collect::<Vec<_>>(),
    )
    .await
    .unwrap();
    assert_says(
        refusal(room.commit("c2", &ann(), &[Event::Measure(f64::NAN)]).await),
        "does not fit Measure",
    );
    assert_eq!(
        room.state().measures,
        doubles
            .iter()
            .map(|double| double.to_bits())
            .collect::<Vec<_>>()
    );
    assert_eq!(&replayed(&store, "r").await, room.state());
}

async fn text_that_a_backend_could_not_keep_is_refused_and_harms_no_other_room(
    database: &TestDatabase,
) {
    let store = open(database).await;
    let (deep, bottomless, long) = (
        nested(Limits::default().json_depth + 1),
        nested(100_000),
        "x".repeat(256),
    );
    let bad = [
        ("r", "ann", "\"\0\"", "control character"),
        ("r", "ann", r#""\ud800""#, "lone surrogate"),
        ("r", "ann", r#"{"\udc00":1}"#, "lone surrogate"),
        ("r", "ann", &deep, "more than 64 levels"),
        ("r", "ann", &bottomless, "more than 64 levels"),
        ("r", "a\0", "1", "the actor"),
        ("r", "a\u{1f}", "1", "the actor"),
        ("r", "", "1", "is empty"),
        ("r\0", "ann", "1", "the room name"),
        ("r\n", "ann", "1", "the room name"),
        (&long, "ann", "1", "longer than 255 bytes"),
    ];
    let others = ["a", "b", "c", "d"];
    let (refused, stored) = join(
        join_all(bad.map(|(room, actor, data, _)| store_raw(&store, room, actor, data))),
        join_all(others.map(|room| store_raw(&store, room, "ann", "1"))),
    )
    .await;
    for (outcome, (.., cause)) in refused.into_iter().zip(bad) {
        assert_says(refusal(outcome), cause);
    }
    assert_eq!(stored, vec![Ok(Appended::Stored); others.len()]);
    assert_eq!(stored_records(&store).await, 4);
}

async fn names_that_look_like_syntax_come_back_unchanged(database: &TestDatabase) {
    let store = open(database).await;
    for name in [
        "NULL",
        "007",
        "1e3",
        "[1]",
        r#"a"b\c"#,
        r"\u0000",
        "{x,y}",
        "'; --",
        " ",
        "🎲",
        &"x".repeat(255),
    ] {
        let origin = Origin {
            cause: Some(name.into()),
            ..Origin::new(name, ann().time)
        };
        let entity = format!("{name}\0\n\u{1f}");
        let receipt = writer(&store, name)
            .await
            .commit(name, &origin, &[put(&entity, 1)])
            .await
            .unwrap();
        let record = journal(&store, name).await.remove(0);
        assert_eq!(
            [
                &record.actor,
                &record.command,
                &record.cause.unwrap(),
                &record.entities[0]
            ],
            [name, name, name, &entity]
        );
        assert_eq!(
            store.journal().receipt(store.key(name), name).await,
            Ok(Some(receipt))
        );
    }
}

#[test]
fn a_payload_is_one_json_value_on_one_line_within_the_limit() {
    let sized = |bytes: usize| format!("{:?}", "x".repeat(bytes - 2));
    assert_eq!(
        check_payload(&sized(Limits::default().payload_bytes), &Limits::default()),
        Ok(())
    );
    assert_says(
        refusal(check_payload(
            &sized(Limits::default().payload_bytes + 1),
            &Limits::default(),
        )),
        "the limit is 1048576",
    );
    for data in ["", " 1", "[1,\n2]", "[1,\r2]", "1 2", "{", "NaN", "1e999"] {
        assert_says(
            refusal(check_payload(data, &Limits::default())),
            "the payload",
        );
    }
}

#[test]
fn a_time_that_no_history_file_could_hold_is_refused() {
    for micros in [i64::MIN, i64::MAX] {
        let origin = Origin::new("ann", Time::from_micros(micros));
        assert_says(
            refusal(commit("c1").event(&mut RoomState::new(&board()), &origin, &note(1))),
            "the time",
        );
    }
}
