//! Creating, listing and joining rooms.

use std::sync::Barrier;

use crate::support::*;

on_both_backends!(
    a_room_is_created_once_listed_and_filled_by_matches,
    the_quota_holds_over_hosts_and_refused_settings_leave_nothing,
    of_those_who_race_for_the_last_seat_one_gets_it,
    a_private_room_takes_only_a_good_invitation,
    a_match_is_sent_on_to_the_host_of_the_room,
);

async fn a_room_is_created_once_listed_and_filled_by_matches(database: &TestDatabase) {
    let host = serve(database, "");
    let [ann, bob, cy, di, ed] = [(); 5].map(|()| Guest::of(&host));
    bob.post(&host, MATCH, &sit()).problem(409, "NotOpen");

    let created = ann.post_as(&host, ROOMS, "first", &open(50, false)).ok();
    assert_eq!(
        ann.post_as(&host, ROOMS, "first", &open(50, false)).ok(),
        created
    );
    ann.post_as(&host, ROOMS, "first", &open(51, false))
        .problem(422, "CommandIdReused");
    let short = created["room"].as_str().unwrap();
    assert_eq!(short.len(), 32);
    let long = ed.creates(&host, &open(100, false));

    let listed = bob.sees_listed(&host, "", &[short, &long]);
    let listing = json!({ "host": "Ann", "players": 1, "target": 50, "turn_seconds": 600 });
    assert_eq!(listed[0]["listing"], listing);
    bob.sees_listed(&host, "?filter=%7B%22target%22:100%7D", &[&long]);

    assert_eq!(bob.post(&host, MATCH, &sit()).ok()["room"], short);
    assert_eq!(cy.post(&host, MATCH, &sit()).ok()["room"], short);
    let last_seat = di.post_as(&host, MATCH, "last", &sit()).ok();
    bob.sees_listed(&host, "", &[&long]);
    // The room is no longer listed, and a retry must not take a seat in another.
    assert_eq!(di.post_as(&host, MATCH, "last", &sit()).ok(), last_seat);
    let mine = host.get("/v1/lobbies/hearts/mine", &di.token).ok();
    assert_eq!(mine["rooms"].as_array().unwrap().len(), 1);
    assert_eq!(mine["rooms"][0]["room"], short);

    let mut choosy = sit();
    choosy["filter"] = json!({ "target": 50 });
    Guest::of(&host)
        .post(&host, MATCH, &choosy)
        .problem(409, "NotOpen");

    let hearts = hearts(database);
    hearts.get(&format!(
        "privacy erase --subject {} --actor admin",
        ed.actor
    ));
    assert!(bob.sees_listed(&host, "", &[&long])[0]["listing"]["host"].is_null());
    hearts.get("audit verify");
}

async fn the_quota_holds_over_hosts_and_refused_settings_leave_nothing(database: &TestDatabase) {
    let hosts = [(); 2].map(|()| serve(database, "--rooms-a-day 2"));
    let ann = Guest::of(&hosts[0]);
    ann.post(&hosts[0], ROOMS, &open(0, false))
        .problem(400, "InvalidInput");
    ann.post(&hosts[0], ROOMS, &sit()).problem(403, "Forbidden");
    let auditor = token(&hearts(database), "auditor", "auditor", "");
    assert_eq!(hosts[0].get("/v1/rooms", &auditor).ok()["rooms"], json!([]));

    // Midnight may come between two tries, and brings two more.
    let tries = (0..5).map(|nth| ann.post(&hosts[nth % 2], ROOMS, &open(1, false)));
    let (created, refused): (Vec<_>, Vec<_>) = tries.partition(|reply| reply.status == 200);
    assert!(created.len() >= 2);
    let problem = refused[0].problem(429, "QuotaExceeded");
    assert!(
        problem["detail"]
            .as_str()
            .unwrap()
            .contains("2 rooms today")
    );
    Guest::of(&hosts[0]).creates(&hosts[0], &open(1, false));
}

async fn of_those_who_race_for_the_last_seat_one_gets_it(database: &TestDatabase) {
    let host = serve(database, "");
    let room = Guest::of(&host).creates(&host, &open(1, false));
    for _ in 0..2 {
        Guest::of(&host).joins(&host, &room, &sit()).ok();
    }

    let racers = [(); 6].map(|()| Guest::of(&host));
    let start = Barrier::new(racers.len());
    let race = |racer: &Guest| {
        start.wait();
        racer.joins(&host, &room, &sit())
    };
    let replies = std::thread::scope(|scope| {
        let running = racers.each_ref().map(|racer| scope.spawn(|| race(racer)));
        running.map(|thread| thread.join().unwrap())
    });

    let losers: Vec<_> = replies.iter().filter(|reply| reply.status != 200).collect();
    assert_eq!(losers.len(), 5);
    for loser in losers {
        loser.problem(409, "NotOpen");
    }
}

async fn a_private_room_takes_only_a_good_invitation(database: &TestDatabase) {
    let host = serve(database, "");
    let [ann, bob] = [(); 2].map(|()| Guest::of(&host));
    let [room, other] = [(); 2].map(|()| ann.creates(&host, &open(1, true)));
    bob.sees_listed(&host, "", &[]);
    let invited = |room: &str, body: Value| {
        let made = ann.post(&host, &format!("/v1/rooms/{room}/invitations"), &body);
        let mut join = sit();
        join["invitation"] = made.ok()["invitation"].take();
        join
    };

    for (join, cause) in [
        (invited(&other, json!({})), "no invitation to this room"),
        (invited(&room, json!({ "seconds": 0 })), "expired"),
    ] {
        let problem = bob.joins(&host, &room, &join).problem(403, "Forbidden");
        assert!(problem["detail"].as_str().unwrap().contains(cause));
    }

    let join = invited(&room, json!({}));
    let mut chatting = join.clone();
    chatting["command"] = json!({ "type": "Say", "text": "hello" });
    bob.joins(&host, &room, &chatting).problem(403, "Forbidden");
    bob.joins(&host, &room, &join).ok();
    assert_eq!(
        bob.get(&host, &room, "view").ok()["view"]["seats"][1]["actor"],
        bob.actor
    );
}

async fn a_match_is_sent_on_to_the_host_of_the_room(database: &TestDatabase) {
    let [owner, other] = [(); 2].map(|()| serve(database, ""));
    let [ann, bob] = [(); 2].map(|()| Guest::of(&other));
    let room = ann.creates(&owner, &open(1, false));
    bob.sees_listed(&other, "", &[&room]);

    assert_eq!(
        bob.post(&other, MATCH, &sit()).problem(307, "Moved")["owner"],
        owner.url
    );
    let mut nameless = sit();
    nameless["command"]["name"] = "".into();
    bob.post(&other, MATCH, &nameless)
        .problem(400, "InvalidInput");
    assert_eq!(bob.post(&owner, MATCH, &sit()).ok()["room"], room);
}
