//! A whole game, and what can be done with it afterwards.

use crate::support::*;

on_both_backends!(a_game_with_a_take_back_is_rated_reviewed_verified_and_copied);

async fn a_game_with_a_take_back_is_rated_reviewed_verified_and_copied(database: &TestDatabase) {
    let host = serve(database, "");
    let players = [(); 4].map(|()| Guest::of(&host));
    let room = players[0].creates(&host, &open(1, false));
    for player in &players[1..] {
        player.joins(&host, &room, &sit()).ok();
    }
    let _connected = players
        .each_ref()
        .map(|player| host.live(&room, &player.token));
    let view = |seat: usize| players[seat].get(&host, &room, "view").ok()["view"].take();
    let send = |seat: usize, command: Value| players[seat % 4].sends(&host, &room, &command).ok();
    let play_a_card = || {
        let seat = view(0)["play"]["turn"].as_u64().unwrap() as usize;
        send(
            seat,
            json!({ "type": "Play", "card": view(seat)["playable"][0] }),
        );
        seat
    };

    for (seat, player) in players.iter().enumerate() {
        let hand = view(seat)["hands"][&player.actor].take();
        send(
            seat,
            json!({ "type": "Pass", "cards": hand.as_array().unwrap()[..3] }),
        );
    }
    let asker = play_a_card();
    send(asker, json!({ "type": "Say", "text": "a slip" }));
    send(asker, json!({ "type": "AskBack" }));
    let agree = json!({ "type": "Vote", "agrees": true });
    send(asker + 1, agree.clone());
    send(asker + 2, agree.clone());
    let last_vote = || {
        host.command(&room, &players[(asker + 3) % 4].token, "last vote", &agree)
            .ok()
    };
    assert_eq!(last_vote(), last_vote());

    players[0]
        .get(&host, &room, "review")
        .problem(403, "Forbidden");
    for _ in 0..52 {
        play_a_card();
    }
    assert_eq!(view(0)["play"]["phase"], "over");

    let review = players[0].get(&host, &room, "review").ok();
    assert_eq!(
        (&review["shows"], &review["next"]),
        (&json!("full"), &Value::Null)
    );
    // Four sit, four pass, one take-back and every card. What was taken back is not among them.
    assert_eq!(review["steps"].as_array().unwrap().len(), 4 + 4 + 1 + 52);
    assert!(review["steps"][8].to_string().contains("a slip"));
    Guest::of(&host)
        .get(&host, &room, "review")
        .problem(403, "Forbidden");

    wait_until("the game was rated", || {
        let board = host.get("/v1/lookups/leaderboard", &players[0].token).ok();
        board["my_rank"].is_u64() && board["top"].to_string().contains("Ann")
    });

    let original = hearts(database);
    original.get("audit verify");
    let elsewhere = database.sibling().await;
    let copy = hearts(&elsewhere);
    copy.import(&original.run("export").stdout);
    copy.get("audit verify");
    let state = |binary: &Binary| binary.get(&format!("state {room}"))["state"].take();
    assert_eq!(state(&copy), state(&original));
    assert_eq!(state(&copy)["chat"][0]["text"], "a slip");
}
