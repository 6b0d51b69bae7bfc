//! What happens between fights.

use rand::RngExt;

use super::content::{CHECK_DICE, CHECKS, COURTYARD_SIDE, GM, PARTY_SIZE, REST_DICE, TALK};
use super::generator::{Generator, Play};
use crate::tabletop::event::Event;
use crate::tabletop::map::{Cell, Map};
use crate::tabletop::state::player_entity;

/// Gives a character to the first player who has none.
pub fn recruit(generator: &mut Generator, party: &[String]) -> Play {
    let seated: Vec<String> = party.iter().map(|id| generator.actor_of(id)).collect();
    let player = (1..=PARTY_SIZE)
        .map(|seat| format!("player-{seat}"))
        .find(|player| !seated.contains(player))
        .expect("a party that is not full has a free seat");

    if !generator.state.names.contains(&player_entity(&player)) {
        let name = generator.personal(&player, player.replace("player-", "Guest "));
        generator.emit(Event::PlayerNamed {
            player: player.clone(),
            name,
        });
    }

    let creature = generator.spawn(Some(player));
    generator.emit(Event::ItemGained {
        creature,
        item: "potion".into(),
        count: 2,
    });
    generator.finish_play(GM)
}

/// A courtyard, with a gate in its east wall.
pub fn set_scene(generator: &mut Generator, party: &[String]) -> Play {
    let east_wall = (0..COURTYARD_SIDE).map(|y| Cell {
        x: COURTYARD_SIDE,
        y,
    });
    let map = Map {
        width: COURTYARD_SIDE + 6,
        height: COURTYARD_SIDE,
        daylight: true,
        walls: east_wall.collect(),
        lights: Vec::new(),
    };
    generator.emit(Event::MapDrawn { map });

    let gate = Cell {
        x: COURTYARD_SIDE,
        y: COURTYARD_SIDE / 2,
    };
    generator.emit(Event::WallSet {
        cell: gate,
        wall: false,
    });

    generator.emit(Event::SensesSet {
        creature: party[0].clone(),
        darkvision: 12,
        torch: 0,
    });
    generator.emit(Event::NoteSet {
        title: "gate".into(),
        text: "The steward left it open on purpose.".into(),
    });
    generator.finish_play(GM)
}

/// One of the party walks, talks, rests or makes a skill check.
pub fn explore(generator: &mut Generator, party: &[String]) -> Play {
    let id = generator.pick(party);
    let actor = generator.actor_of(&id);
    let character = generator.creature(&id);
    let is_hurt = character.hp < character.max_hp;

    match generator.random.random_range(0..10) {
        0..=3 => {
            let towards = generator.pick_cell();
            generator.walk(&id, towards);
        }
        4..=6 => {
            let words = generator.pick(TALK);
            let text = generator.personal(&actor, words.to_owned());
            generator.emit(Event::Said {
                by: actor.clone(),
                text,
            });
        }
        _ if is_hurt => {
            let amount = generator.roll(&id, "rest", REST_DICE);
            generator.emit(Event::Healed { target: id, amount });
        }
        _ => {
            let check = generator.pick(CHECKS);
            generator.roll(&id, check, CHECK_DICE);
        }
    }
    generator.finish_play(&actor)
}
