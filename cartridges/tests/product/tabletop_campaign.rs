//! Running a campaign: its seats, its notes, and what a GM is kept from doing by mistake.

use roomlog::serde_json::{Value, json};
use roomlog::{Admission, Caller, DocumentAccess, Rules};

use crate::tabletop_fog::{Room, add, cell, command, gm_does, hall, step};

fn refused_to_gm(room: &mut Room, json: Value, code: &str) {
    room.when(&Caller::gm("gm"), command(json)).refused(code);
}

fn save(title: &str, text: &str, was: Option<(&str, &str)>) -> Value {
    let was = was.map(|(title, text)| json!({ "title": title, "text": text }));
    json!({ "type": "SaveNote", "title": title, "text": text, "was": was })
}

#[test]
fn saving_a_note_overwrites_nothing_unseen() {
    let (mut room, [_, _, gm]) = hall(1 << 20);
    gm_does(&mut room, save("Door", "trapped", None));
    gm_does(&mut room, save("Chest", "empty", None));

    refused_to_gm(&mut room, save("Door", "safe", None), "NoteExists");
    let retitled = save("Door", "empty", Some(("Chest", "empty")));
    refused_to_gm(&mut room, retitled, "NoteExists");
    let outdated = save("Door", "safe", Some(("Door", "locked")));
    refused_to_gm(&mut room, outdated, "NoteChanged");

    gm_does(&mut room, save("Gate", "safe", Some(("Door", "trapped"))));
    let notes = json!({ "Chest": "empty", "Gate": "safe" });
    assert_eq!(room.view(gm)["notes"], notes);
}

#[test]
fn a_title_is_limited_in_characters_of_any_width() {
    let (mut room, [_, _, gm]) = hall(1 << 20);
    for letter in ["a", "ж", "語"] {
        let longest = letter.repeat(64);
        gm_does(&mut room, save(&longest, "text", None));
        assert_eq!(room.view(gm)["notes"][&longest], "text");
        let longer = save(&letter.repeat(65), "text", None);
        refused_to_gm(&mut room, longer, "InvalidInput");
    }
}

#[test]
fn a_seat_outlives_a_checkout_and_so_does_a_dismissal() {
    let (mut room, _) = hall(1 << 20);
    let [ann, cy] = ["ann", "cy"].map(Caller::player);
    let join = || command(json!({ "type": "Join", "name": "A friend" }));
    let before = room.at();
    assert_eq!(room.state().admit(&cy), Admission::No);

    room.when_invited(&cy, join()).accepted();
    gm_does(&mut room, json!({ "type": "Dismiss", "player": "ann" }));
    room.checkout(before);
    assert_eq!(room.state().admit(&cy), Admission::Play);
    assert_eq!(room.state().admit(&ann), Admission::No);
    room.when_invited(&ann, join()).refused("Forbidden");
    room.when(&ann, command(step("elf", cell(0, 0))))
        .refused("Forbidden");
    assert_eq!(room.state().document("notes", &ann), DocumentAccess::No);
}

#[test]
fn no_creature_is_ever_off_the_map() {
    let (mut room, [_, _, gm]) = hall(1 << 20);
    let outside = json!({
        "type": "AddCreature", "creature": "imp", "name": "Imp", "side": "monster",
        "max_hp": 1, "armour": 1, "cell": cell(10, 0),
    });
    refused_to_gm(&mut room, outside, "OffTheMap");

    add(&mut room, "imp", None, cell(9, 2), false);
    let smaller = json!({ "width": 4, "height": 2 });
    gm_does(&mut room, json!({ "type": "DrawMap", "map": smaller }));
    assert_eq!(room.view(gm)["creatures"]["imp"]["cell"], cell(3, 1));
}

#[test]
fn the_dead_do_not_strike_even_for_the_gm() {
    let (mut room, _) = hall(1 << 20);
    add(&mut room, "goblin", None, cell(2, 1), false);
    let blow = |by, target| {
        let damage = json!({ "count": 1, "sides": 2, "bonus": 50 });
        json!({ "type": "Attack", "by": by, "target": target, "bonus": 99, "damage": damage })
    };
    gm_does(&mut room, blow("elf", "goblin"));

    refused_to_gm(&mut room, blow("goblin", "elf"), "Dead");
    gm_does(&mut room, step("goblin", cell(3, 1)));
}
