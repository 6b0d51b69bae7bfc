//! Changes that leave every hash as it was.

use super::*;

on_both_backends!(
    a_column_that_would_hide_a_record_from_searches_is_caught,
    a_timer_that_is_hidden_or_made_up_in_the_rooms_row_is_caught,
);

async fn a_column_that_would_hide_a_record_from_searches_is_caught(database: &TestDatabase) {
    let roomlog = stock(database);
    let mut changes = vec![
        r#"entities = '[ "ann"]'"#.to_owned(),
        r#"entities = '["\u0061nn"]'"#.to_owned(),
    ];
    if !database.is_postgres() {
        changes.extend(
            ["actor", "type", "signpost", "time"]
                .map(|column| format!("{column} = CAST({column} AS BLOB)")),
        );
    }
    for (number, change) in changes.iter().enumerate() {
        let room = format!("room-{number}");
        roomlog.import(&chat(&room));
        tamper(
            database,
            &room,
            &[&format!(
                "UPDATE roomlog_records SET {change} WHERE ROOM AND position = 1"
            )],
        )
        .await;
        assert_only_problem(
            &roomlog.refused(&format!("audit verify --room {room}")),
            room,
            "malformed",
        );
    }
}

#[tokio::test]
async fn a_record_between_two_positions_is_caught_on_sqlite() {
    let database = TestDatabase::sqlite();
    stock(&database).import(&chat("r"));
    let copy =
        "INSERT INTO roomlog_records (part, room, position, branch, seq, time, commit_index, commit_size, version,
            signpost, type, data, actor, command, cause, cartridge_version, entities, request, hash)
        SELECT part, room, 2.5, branch, seq, time, commit_index, commit_size, version,
            signpost, type, data, 'eve', 'forged', cause, cartridge_version, entities, request, hash
        FROM roomlog_records WHERE ROOM AND position = 2";
    tamper(&database, "r", &[copy]).await;
    assert_only_problem(
        &stock(&database).refused("audit verify"),
        "r",
        "not whole numbers",
    );
}

async fn a_timer_that_is_hidden_or_made_up_in_the_rooms_row_is_caught(database: &TestDatabase) {
    let roomlog = stock(database);
    let set = |name: &str, due: &str| {
        let data = json!({ "name": name, "due": due, "command": { "type": "Remove", "key": "a" } });
        json!({ "room": "timed", "cartridge": "document", "type": "roomlog.TimerSet", "data": data })
    };
    let lines = [
        set("kept", "2100-01-03T00:00:00Z"),
        set("cancelled", "2100-01-02T00:00:00Z"),
        set("undone", "2100-01-01T00:00:00Z"),
        json!({ "room": "timed", "checkout": "1@2" }),
        json!({ "room": "timed", "type": "roomlog.TimerCancelled", "data": { "name": "cancelled" } }),
    ];
    roomlog.import(&(lines.map(|line| format!("{line}\n")).concat() + &chat("untimed")));
    roomlog.get("audit verify");
    for (room, due) in [("timed", "NULL"), ("untimed", "1")] {
        tamper(
            database,
            room,
            &[&format!(
                "UPDATE roomlog_rooms SET next_due = {due} WHERE ROOM"
            )],
        )
        .await;
        assert_only_problem(
            &roomlog.refused(&format!("audit verify --room {room}")),
            room,
            "next timer",
        );
    }
}
