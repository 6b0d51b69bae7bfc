//! Chat at a `tabletop`, which should cost no more for a map and its fog.

use anyhow::Result;
use serde_json::{Value, json};

use super::installation::{Installation, Program};
use super::room::{CHANGES, Change, Room, actor};
use crate::bench::Bench;
use crate::report::Report;

const SIDE: u64 = 100;
const CREATURES: u64 = 200;
const PLAYERS: usize = 6;

pub async fn measure(bench: &Bench, report: &mut Report) -> Result<()> {
    let creatures = bench.size(CREATURES).max(PLAYERS as u64);
    let creatures: String = (0..creatures).map(creature).collect();

    for (subject, map) in [("no map", String::new()), ("fog", map())] {
        let installation = Installation::new(bench, Program::This, &(map + &creatures)).await?;
        let host = installation.serve();
        let mut room = Room::join(&host, "table", PLAYERS).await?;
        let cost = room.cost(&host, bench.size(CHANGES), say).await?;
        cost.report(report, "chat", subject);
    }
    Ok(())
}

fn say(nth: u64) -> Change {
    let text = format!("This is message {nth}.");
    Change {
        sender: nth as usize % PLAYERS,
        command: json!({ "type": "Say", "text": text }),
        shown: text,
        secret: None,
    }
}

/// A dark hall with a pillar every five squares, and a light every twenty.
fn map() -> String {
    let walls: Vec<_> = grid(0, 5).collect();
    let lights: Vec<_> = grid(12, 20)
        .map(|cell| json!({ "cell": cell, "radius": 6 }))
        .collect();
    let map = json!({ "width": SIDE, "height": SIDE, "walls": walls, "lights": lights });
    line("MapDrawn", json!({ "map": map }))
}

fn grid(first: u64, step: usize) -> impl Iterator<Item = Value> {
    let places = move || (first..SIDE).step_by(step);
    places().flat_map(move |y| places().map(move |x| json!({ "x": x, "y": y })))
}

/// The first few are the players' characters, who carry torches. All stand between the pillars.
fn creature(number: u64) -> String {
    let id = format!("creature-{number}");
    let player = (number < PLAYERS as u64).then(|| actor(number as usize));
    let side = if player.is_some() {
        "character"
    } else {
        "monster"
    };
    // The pillars leave 20 by 20 bays, and a stride of 67 gives each creature its own.
    let bay = number * 67 % 400;
    let cell = json!({ "x": bay % 20 * 5 + 2, "y": bay / 20 * 5 + 3 });
    let added = json!({
        "creature": id,
        "name": id,
        "side": side,
        "player": player,
        "max_hp": 20,
        "armour": 12,
        "cell": cell,
    });

    let mut lines = line("CreatureAdded", added);
    if player.is_some() {
        let senses = json!({ "creature": id, "darkvision": 12, "torch": 6 });
        lines += &line("SensesSet", senses);
    }
    lines
}

fn line(kind: &str, data: Value) -> String {
    let line = json!({ "room": "table", "cartridge": "tabletop", "type": kind, "data": data });
    format!("{line}\n")
}
