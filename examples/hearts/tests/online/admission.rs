//! Who is let into a room, and what the others can learn of it.

use crate::support::*;

on_both_backends!(
    a_stranger_cannot_tell_a_private_room_from_none_on_any_host,
    one_who_leaves_is_shown_no_more_and_one_who_watches_cannot_play,
    an_expelled_actor_stays_out_over_a_restart_until_they_are_let_back_in,
);

/// All that a guest can get by naming a room.
fn probe(host: &Served, guest: &Guest, room: &str) -> Vec<String> {
    let commands = format!("/v1/rooms/{room}/commands");
    let leave = json!({ "command": { "type": "Leave" } });
    let replies = [
        guest.get(host, room, "view"),
        guest.get(host, room, "review"),
        guest.post(host, &commands, &leave),
        guest.post(
            host,
            &commands,
            &json!({ "command": { "type": "Nonsense" } }),
        ),
        guest.post_as(host, &commands, "opening", &leave),
        guest.post_as(host, &commands, "\"quoted\"", &leave),
        guest.joins(host, room, &sit()),
        guest.post_as(host, &format!("/v1/rooms/{room}/join"), "opening", &sit()),
        guest.post(host, &format!("/v1/rooms/{room}/invitations"), &json!({})),
    ];

    let mut live = host.live(room, &guest.token);
    live.expect("welcome");
    let mut seen = vec![live.read().to_string()];
    for reply in replies {
        assert!([404, 409].contains(&reply.status), "{}", reply.text);
        seen.push(reply.text);
    }
    seen
}

async fn a_stranger_cannot_tell_a_private_room_from_none_on_any_host(database: &TestDatabase) {
    let [owner, other] = [(); 2].map(|()| serve(database, ""));
    let [ann, stranger] = [(); 2].map(|()| Guest::of(&owner));
    let created = ann.post_as(&owner, ROOMS, "opening", &open(1, true)).ok();
    let room = created["room"].as_str().unwrap();

    let of_none = probe(&owner, &stranger, "none");
    assert_eq!(probe(&owner, &stranger, room), of_none);
    assert_eq!(probe(&other, &stranger, room), of_none);
    ann.get(&other, room, "view").problem(307, "Moved");

    let trusted = token(&hearts(database), "someone", "player", "");
    owner.get(&format!("/v1/rooms/{room}/view"), &trusted).ok();
}

async fn one_who_leaves_is_shown_no_more_and_one_who_watches_cannot_play(database: &TestDatabase) {
    let host = serve(database, "");
    let [ann, bob] = [(); 2].map(|()| Guest::of(&host));
    let private = ann.creates(&host, &open(1, true));
    let mut live = host.live(&private, &ann.token);
    live.expect("view");

    let leave = json!({ "type": "Leave" });
    let left = host.command(&private, &ann.token, "leaving", &leave).ok();
    assert_eq!(live.read()["code"], "Forbidden");
    assert_eq!(
        host.command(&private, &ann.token, "leaving", &leave).ok(),
        left
    );
    let other = serve(database, "");
    other
        .command(&private, &ann.token, "leaving", &leave)
        .problem(307, "Moved");
    other
        .command(&private, &bob.token, "leaving", &leave)
        .problem(404, "NotFound");

    let public = ann.creates(&host, &open(1, false));
    bob.get(&host, &public, "view").ok();
    bob.sends(&host, &public, &sit()["command"])
        .problem(403, "Forbidden");
    let invitations = format!("/v1/rooms/{public}/invitations");
    bob.post(&host, &invitations, &json!({}))
        .problem(403, "Forbidden");
}

async fn an_expelled_actor_stays_out_over_a_restart_until_they_are_let_back_in(
    database: &TestDatabase,
) {
    let host = serve(database, "");
    let [ann, bob] = [(); 2].map(|()| Guest::of(&host));
    let room = ann.creates(&host, &open(1, false));
    bob.joins(&host, &room, &sit()).ok();
    let [mut anns, mut bobs] = [&ann, &bob].map(|guest| host.live(&room, &guest.token));
    while anns.view["connected"] != json!([true, true]) {
        anns.read();
    }

    let operator = token(&hearts(database), "operator", "operator", "");
    let expelled = format!("/v1/rooms/{room}/expelled/{}", bob.actor);
    assert_eq!(
        host.send("PUT", &expelled, &operator, &Value::Null).status,
        204
    );
    assert_eq!(bobs.expect("closing")["code"], "Forbidden");
    anns.expect("patch");
    assert_eq!(anns.view["connected"], json!([true, false]));

    drop(host);
    let host = serve(database, "");
    bob.get(&host, &room, "view").problem(403, "Forbidden");
    bob.joins(&host, &room, &sit()).problem(403, "Forbidden");
    assert_eq!(
        ann.get(&host, &room, "view").ok()["view"]["connected"],
        json!([false, false])
    );

    assert_eq!(
        host.send("DELETE", &expelled, &operator, &Value::Null)
            .status,
        204
    );
    bob.get(&host, &room, "view").ok();
}
