//! Tables of `tabletop` for the tests of this folder: a hall, with a wall across it.

use roomlog::Caller;
use roomlog::host::wire;
use roomlog::serde_json::{Value, json};
use roomlog_cartridges::tabletop::{Cell, Command, Event, Map, Side};

use super::random::Random;

pub const WALL: u16 = 6;
const WIDTH: u16 = 10;
const HEIGHT: u16 = 3;

pub fn gm() -> Caller {
    Caller::gm("gm")
}

pub fn ann() -> Caller {
    Caller::player("ann")
}

pub fn bob() -> Caller {
    Caller::player("bob")
}

pub fn command(json: Value) -> Command {
    wire::decode(&json.to_string()).unwrap()
}

pub fn cell(x: u16, y: u16) -> Cell {
    Cell { x, y }
}

/// One from `left` up to `right`.
pub fn cell_between(random: &mut Random, left: u16, right: u16) -> Cell {
    let x = left + random.below((right - left).into()) as u16;
    cell(x, random.below(HEIGHT.into()) as u16)
}

pub fn any_cell(random: &mut Random) -> Cell {
    cell_between(random, 0, WIDTH)
}

pub fn hall(daylight: bool) -> Event {
    let map = Map {
        width: WIDTH,
        height: HEIGHT,
        daylight,
        walls: (0..HEIGHT).map(|y| cell(WALL, y)).collect(),
        lights: Vec::new(),
    };
    Event::MapDrawn { map }
}

pub fn monster(id: &str, max_hp: u32, armour: u32, cell: Cell) -> Event {
    Event::CreatureAdded {
        creature: id.into(),
        name: id.into(),
        side: Side::Monster,
        player: None,
        max_hp,
        armour,
        cell,
    }
}

pub fn hidden(id: &str) -> Event {
    Event::HiddenSet {
        creature: id.into(),
        hidden: true,
    }
}

/// Ann's elf has darkvision, and Bob's knight a torch. A goblin faces them.
pub fn party() -> Vec<Event> {
    let mut events = vec![monster("goblin", 12, 8, cell(2, 1))];
    for (id, player, darkvision, torch) in [("elf", "ann", 3, 0), ("knight", "bob", 0, 2)] {
        events.push(Event::CreatureAdded {
            creature: id.into(),
            name: id.into(),
            side: Side::Character,
            player: Some(player.into()),
            max_hp: 60,
            armour: 10,
            cell: cell(1, 1),
        });
        events.push(Event::SensesSet {
            creature: id.into(),
            darkvision,
            torch,
        });
    }
    events
}

pub fn step(id: &str, to: Cell) -> Command {
    Command::Move {
        creature: id.into(),
        to,
    }
}

pub fn attack(by: &str, target: &str) -> Command {
    command(json!({ "type": "Attack", "by": by, "target": target, "damage": d4() }))
}

fn d4() -> Value {
    json!({ "count": 1, "sides": 4 })
}

/// Anything but a macro that a player may try with a creature.
pub fn deed(random: &mut Random, by: &str, target: &str) -> Command {
    let condition = random.pick(&["prone", "blinded"]);
    match random.below(10) {
        0 | 1 => step(by, any_cell(random)),
        2..=4 => attack(by, target),
        5 => command(json!({ "type": "Heal", "by": by, "target": target, "dice": d4() })),
        6 => command(json!({
            "type": "AddCondition", "by": by, "target": target, "condition": condition, "seconds": 1,
        })),
        7 => command(json!({
            "type": "RemoveCondition", "by": by, "target": target, "condition": condition,
        })),
        8 => Command::EndTurn,
        _ => command(json!({ "type": "Say", "text": format!("look out, {target}") })),
    }
}

pub fn any_macro(random: &mut Random, by: &str, target: &str) -> Command {
    if random.one_in(2) {
        return Command::Finish {
            by: by.into(),
            target: target.into(),
            at_most_hp: 10,
        };
    }
    let centre = any_cell(random);
    command(json!({ "type": "Blast", "by": by, "centre": centre, "radius": 3, "damage": d4() }))
}

/// Anything that anyone may try.
pub fn any_move(random: &mut Random) -> (Caller, Command) {
    let target = random.pick(&["elf", "knight", "goblin", "goblin", "imp"]);
    let cell = any_cell(random);
    let is_on = random.one_in(2);
    let json = match random.below(16) {
        0 | 1 => return (ann(), deed(random, "elf", target)),
        2 | 3 => return (bob(), deed(random, "knight", target)),
        4..=6 => return (gm(), step(target, cell)),
        7 => json!({ "type": "SetWall", "cell": cell, "wall": is_on }),
        8 => json!({ "type": "SetHidden", "creature": target, "hidden": is_on }),
        9 => {
            json!({ "type": "SetSenses", "creature": target, "darkvision": 2, "torch": random.below(4) })
        }
        10 => json!({ "type": "GiveItem", "creature": target, "item": "coin", "count": 1 }),
        11 => {
            json!({ "type": "SetNote", "title": target, "text": if is_on { "beware" } else { "" } })
        }
        12 if is_on => json!({ "type": "StartFight", "creatures": ["elf", "goblin", "knight"] }),
        12 => json!({ "type": "EndFight" }),
        13 => json!({ "type": "RemoveCreature", "creature": "imp" }),
        14 => {
            return (
                random.pick(&[ann, bob])(),
                command(json!({ "type": "SetName", "name": target })),
            );
        }
        _ => json!({
            "type": "AddCreature", "creature": "imp", "name": "Imp", "side": "monster",
            "player": random.pick(&[None, Some("ann"), Some("bob")]),
            "max_hp": 5, "armour": 5, "cell": cell,
        }),
    };
    (gm(), command(json))
}
