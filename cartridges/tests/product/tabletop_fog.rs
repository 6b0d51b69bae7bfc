//! What a player is sent depends on nothing that is hidden from them.

use std::time::Duration;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use roomlog::serde_json::{Value, json};
use roomlog::testing::Client;
use roomlog::{Caller, TestRoom};
use roomlog_cartridges::tabletop::{Command, Tabletop};
use roomlog_core::wire;
use roomlog_room_host::Intent;
use roomlog_room_host::machine::{Request, TICK};

pub type Room = TestRoom<Tabletop>;

pub fn command(json: Value) -> Command {
    wire::decode(&json.to_string()).unwrap()
}

pub fn gm_does(room: &mut Room, json: Value) {
    room.when(&Caller::gm("gm"), command(json)).accepted();
}

pub fn cell(x: u16, y: u16) -> Value {
    json!({ "x": x, "y": y })
}

pub fn add(room: &mut Room, id: &str, player: Option<&str>, cell: Value, hidden: bool) {
    let side = if player.is_some() {
        "character"
    } else {
        "monster"
    };
    gm_does(
        room,
        json!({ "type": "AddCreature", "creature": id, "name": id, "side": side, "player": player,
        "max_hp": 20, "armour": 10, "cell": cell, "hidden": hidden }),
    );
}

pub fn senses(room: &mut Room, id: &str, darkvision: u16, torch: u16) {
    gm_does(
        room,
        json!({ "type": "SetSenses", "creature": id, "darkvision": darkvision, "torch": torch }),
    );
}

pub fn step(id: &str, to: Value) -> Value {
    json!({ "type": "Move", "creature": id, "to": to })
}

/// A dark hall with a wall across it at x = 6. Ann's elf has darkvision, and Bob's knight a torch.
pub fn hall(budget: usize) -> (Room, [Client; 3]) {
    let mut room = Room::with_seed(1);
    room.rig.options.visibility_budget_bytes = budget;
    let walls = [0, 1, 2].map(|y| cell(6, y));
    gm_does(
        &mut room,
        json!({ "type": "DrawMap", "map": { "width": 10, "height": 3, "walls": walls } }),
    );
    add(&mut room, "elf", Some("ann"), cell(0, 1), false);
    add(&mut room, "knight", Some("bob"), cell(1, 1), false);
    senses(&mut room, "elf", 8, 0);
    senses(&mut room, "knight", 0, 1);
    let clients = [
        Caller::player("ann"),
        Caller::player("bob"),
        Caller::gm("gm"),
    ]
    .map(|caller| room.connect(&caller));
    (room, clients)
}

fn middle_rows(room: &mut Room, clients: [Client; 3]) -> [Value; 3] {
    clients.map(|client| room.view(client)["map"]["rows"][1].take())
}

#[test]
fn light_darkvision_blindness_and_memory_shape_each_map() {
    let (mut room, clients) = hall(1 << 20);
    assert_eq!(
        middle_rows(&mut room, clients),
        ["......#   ", "...       ", "......#..."]
    );
    room.when(&Caller::player("bob"), command(step("knight", cell(9, 1))))
        .accepted();
    assert_eq!(
        room.state().creature("knight").unwrap().cell.x,
        5,
        "a walk stops at a wall"
    );
    assert_eq!(
        middle_rows(&mut room, clients),
        ["......#   ", ".,, ..#   ", "......#..."]
    );

    gm_does(
        &mut room,
        json!({ "type": "AddCondition", "target": "elf", "condition": "blinded" }),
    );
    gm_does(
        &mut room,
        json!({ "type": "SetWall", "cell": cell(6, 1), "wall": false }),
    );
    assert_eq!(
        middle_rows(&mut room, clients),
        [".,,,,,+   ", ".,, ...   ", ".........."]
    );
    assert_eq!(
        room.view(clients[0])["creatures"]
            .as_object()
            .unwrap()
            .keys()
            .collect::<Vec<_>>(),
        ["elf"]
    );
}

#[test]
fn walls_that_touch_at_a_corner_let_nothing_through() {
    let (mut room, clients) = hall(1 << 20);
    let map =
        json!({ "width": 3, "height": 3, "daylight": true, "walls": [cell(1, 0), cell(0, 1)] });
    gm_does(
        &mut room,
        json!({ "type": "RemoveCreature", "creature": "knight" }),
    );
    gm_does(&mut room, step("elf", cell(0, 0)));
    gm_does(&mut room, json!({ "type": "DrawMap", "map": map }));
    add(&mut room, "lurker", None, cell(1, 1), false);
    room.when(&Caller::player("ann"), command(step("elf", cell(2, 2))))
        .accepted();
    assert_eq!(
        room.view(clients[0])["creatures"]["elf"]["cell"],
        cell(0, 0)
    );
    room.assert_never_received("ann", "lurker");
}

#[test]
fn a_small_budget_takes_darkvision_away_in_the_games_own_words() {
    let (mut room, clients) = hall(60);
    assert_eq!(middle_rows(&mut room, clients)[..2], ["...       "; 2]);
    let heard = clients.map(|client| {
        json!(room.rig.notices.get(&client.0))
            .to_string()
            .contains("gloom")
    });
    assert_eq!(heard, [true, false, true]);
}

#[test]
fn a_creature_that_cannot_be_seen_is_refused_like_one_that_is_not_there() {
    let answers = |populate: fn(&mut Room)| {
        let (mut room, _) = hall(1 << 20);
        populate(&mut room);
        let dice = json!({ "count": 1, "sides": 4 });
        let attempts = [
            step("it", cell(0, 0)),
            json!({ "type": "Attack", "by": "elf", "target": "it", "damage": dice }),
            json!({ "type": "Heal", "by": "elf", "target": "it", "dice": dice }),
            json!({ "type": "Finish", "by": "elf", "target": "it", "at_most_hp": 1 }),
            json!({ "type": "AddCondition", "by": "elf", "target": "it", "condition": "prone" }),
            json!({ "type": "RemoveCondition", "by": "elf", "target": "it", "condition": "prone" }),
            json!({ "type": "SetHidden", "creature": "it", "hidden": false }),
        ];
        attempts.map(|attempt| {
            let ticket = room.send(&Caller::player("ann"), command(attempt));
            room.advance(Duration::from_secs(1));
            room.rig.answers[&ticket]
                .as_ref()
                .err()
                .map(|why| format!("{}: {why}", why.code()))
        })
    };
    let absent = answers(|_| {});
    assert_eq!(
        answers(|room| add(room, "it", None, cell(2, 1), true)),
        absent,
        "hidden"
    );
    assert_eq!(
        answers(|room| add(room, "it", None, cell(8, 1), false)),
        absent,
        "behind the wall"
    );
    assert_ne!(
        answers(|room| add(room, "it", None, cell(2, 1), false)),
        absent,
        "in plain sight"
    );
}

#[test]
fn ticks_resyncs_checkouts_refusals_and_notices_hold_nothing_hidden() {
    const SECRETS: [&str; 3] = ["assassin", "ogre", "the duke did it"];
    for budget in [1 << 20, 1] {
        let ((mut room, clients), ann) = (hall(budget), Caller::player("ann"));
        let maps = middle_rows(&mut room, clients);
        add(&mut room, "assassin", None, cell(2, 1), true);
        add(&mut room, "ogre", None, cell(7, 1), false);
        ["assassin", "ogre"]
            .into_iter()
            .for_each(|id| senses(&mut room, id, 0, 5));
        gm_does(
            &mut room,
            json!({ "type": "SetNote", "title": "plot", "text": SECRETS[2] }),
        );
        assert_eq!(
            middle_rows(&mut room, clients),
            maps,
            "their torches show nothing"
        );
        let before = room.at();

        let blast = json!({ "type": "Blast", "by": "elf", "centre": cell(3, 1), "radius": 1, "damage": { "count": 1, "sides": 4 } });
        let blasting = room.send(&ann, command(blast.clone()));
        gm_does(&mut room, step("assassin", cell(3, 1)));
        room.outcome(blasting).accepted();
        let intents = vec![Intent {
            id: "late".into(),
            command: wire::encode(&command(blast.clone())).unwrap(),
        }];
        let flushed = room.rig.request(
            Request::Intents {
                caller: ann.clone(),
                at: before,
                intents,
            },
            false,
        );
        room.advance(TICK);
        let flushed = format!("{:?}", room.rig.answers[&flushed]);
        assert!(flushed.contains("refused: None"), "{flushed}");
        assert_eq!(
            room.when(&ann, command(blast)).accepted().len(),
            1,
            "only the roll: it passes the unseen by"
        );

        gm_does(
            &mut room,
            json!({ "type": "StartFight", "creatures": ["assassin", "ogre", "knight"] }),
        );
        for _ in 0..3 {
            room.when(&ann, command(step("elf", cell(0, 0))))
                .refused("NotYourTurn");
            assert_eq!(room.view(clients[0])["turns"]["order"], json!(["knight"]));
            gm_does(&mut room, json!({ "type": "EndTurn" }));
        }
        [false, true]
            .into_iter()
            .for_each(|visible| room.set_visible(clients[0], visible));
        room.checkout(before);

        for secret in SECRETS {
            assert!(room.view(clients[2]).to_string().contains(secret));
            ["ann", "bob"]
                .into_iter()
                .for_each(|actor| room.assert_never_received(actor, secret));
        }
        gm_does(
            &mut room,
            json!({ "type": "SetHidden", "creature": "assassin", "hidden": false }),
        );
        assert_eq!(
            room.view(clients[1])["creatures"]["assassin"]["cell"],
            cell(2, 1)
        );
    }
}

#[test]
fn each_map_has_fog_of_its_own() {
    let (mut room, [_, bob, _]) = hall(1 << 20);
    let row = |room: &mut Room| room.view(bob)["map"]["rows"][1].take();
    row(&mut room);
    gm_does(&mut room, step("knight", cell(5, 1)));
    let explored = row(&mut room);
    assert_eq!(explored, ".,, ..#   ");

    let before = room.at();
    let second = json!({ "width": 10, "height": 3 });
    gm_does(&mut room, json!({ "type": "DrawMap", "map": second }));
    assert_eq!(row(&mut room), ".   ...   ");

    room.checkout(before);
    assert_eq!(row(&mut room), explored);
}

#[test]
fn a_player_opens_only_a_door_that_they_stand_by() {
    let (mut room, [ann, _, gm]) = hall(1 << 20);
    gm_does(&mut room, json!({ "type": "AddDoor", "cell": cell(6, 1) }));
    gm_does(&mut room, json!({ "type": "AddDoor", "cell": cell(8, 0) }));
    let doors = |room: &mut Room, client| room.view(client)["map"]["doors"].take();
    assert_eq!(doors(&mut room, ann), json!([cell(6, 1)]));
    assert_eq!(doors(&mut room, gm).as_array().unwrap().len(), 2);

    let open =
        |y| command(json!({ "type": "OpenDoor", "by": "elf", "cell": cell(6, y), "open": true }));
    let player = Caller::player("ann");
    room.when(&player, open(1)).refused("OutOfReach");
    gm_does(&mut room, step("elf", cell(5, 1)));
    room.when(&player, open(0)).refused("NoSuchDoor");
    room.when(&player, open(1)).accepted();
    assert_eq!(room.view(ann)["map"]["rows"][1], "..........");
}

#[test]
fn the_story_names_exactly_those_whom_each_player_saw() {
    let mut seen = [0, 0];
    for seed in 0..60 {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mut anywhere = || cell(random.random_range(0..10), random.random_range(0..3));
        let (mut room, clients) = hall(1 << 20);
        add(&mut room, "ogre", None, anywhere(), seed % 7 == 0);
        for id in ["elf", "knight"] {
            gm_does(&mut room, step(id, anywhere()));
        }
        let light = json!({ "type": "SetLight", "cell": anywhere(), "radius": seed % 4 });
        gm_does(&mut room, light);
        if seed % 5 == 0 {
            let blinding =
                json!({ "type": "AddCondition", "target": "elf", "condition": "blinded" });
            gm_does(&mut room, blinding);
        }

        for target in ["ogre", "elf", "knight"] {
            let dice = json!({ "count": 1, "sides": 4 });
            gm_does(
                &mut room,
                json!({ "type": "Heal", "target": target, "dice": dice }),
            );
            for client in clients {
                let view = room.view(client);
                let deeds = view["story"]["deeds"].as_array().unwrap();
                let is_told = deeds
                    .iter()
                    .any(|deed| deed["targets"][0]["name"] == target);
                let is_in_sight = view["creatures"].get(target).is_some();
                assert_eq!(is_told, is_in_sight, "seed {seed}: {target} in {view}");
                seen[usize::from(is_told)] += 1;
            }
        }
    }
    assert!(seen.iter().all(|count| *count > 50), "{seen:?}");
}

#[test]
fn a_blow_from_the_dark_has_no_name() {
    let (mut room, [ann, _, gm]) = hall(1 << 20);
    add(&mut room, "assassin", None, cell(2, 1), true);
    let damage = json!({ "count": 1, "sides": 2, "bonus": 50 });
    let blow = json!({ "type": "Attack", "by": "assassin", "target": "knight", "bonus": 99, "damage": damage });
    gm_does(&mut room, blow);

    let [for_ann, for_gm] = [ann, gm].map(|client| room.view(client)["story"]["deeds"][0].take());
    assert_eq!(
        [&for_ann["by"], &for_gm["by"]],
        [&Value::Null, &json!("assassin")]
    );
    assert_eq!(for_gm["targets"][0]["dies"], true);
    room.assert_never_received("ann", "assassin");
}
