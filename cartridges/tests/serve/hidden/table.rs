//! A host with `tabletop` rooms, a GM and the player `ann`.

use roomlog::Position;
use roomlog::serde_json::{Value, json};
use test_support::Live;

use crate::support::*;

pub struct Table {
    pub roomlog: Binary,
    pub host: Served,
    pub gm: String,
    pub ann: String,
}

impl Table {
    /// In each room `ann` plays `hero`, and sees `ogre`.
    pub fn with_rooms(database: &TestDatabase, rooms: &[&str]) -> Self {
        let roomlog = stock(database.location());
        let table = Self {
            host: Served::start(&roomlog, ""),
            gm: token(&roomlog, "gm", "gm", ""),
            ann: token(&roomlog, "ann", "player", ""),
            roomlog,
        };

        let mut hero = monster("hero");
        hero["side"] = json!("character");
        hero["player"] = json!("ann");
        for room in rooms {
            table.host.create(room, "tabletop", &table.gm);
            table.gm_does(room, &hero);
            table.gm_does(room, &monster("ogre"));
        }
        table
    }

    /// Returns where it left the room.
    pub fn gm_does(&self, room: &str, command: &Value) -> String {
        let id = format!("{:x}", rand::random::<u128>());
        text(&self.host.command(room, &self.gm, &id, command).ok()["at"])
    }

    pub fn anns_view(&self, room: &str) -> Value {
        let path = format!("/v1/rooms/{room}/view");
        self.host.get(&path, &self.ann).ok()
    }

    /// Her socket, once it has its view.
    pub fn ann_joins(&self, room: &str) -> Live {
        let mut socket = self.host.live(room, &self.ann);
        socket.expect("view");
        socket
    }

    /// The `B@S` that a token stands for, by the command line.
    pub fn open(&self, room: &str, at: &Value) -> String {
        assert!(is_token(at), "{at}");
        text(&self.roomlog.get(&format!("state {room} --at {}", text(at)))["at"])
    }

    /// Stops the host as a deploy does, and starts another.
    pub fn restarted(self) -> Self {
        self.host.process.signal("TERM");
        assert_eq!(self.host.process.finish().status, Some(0));
        Self {
            host: Served::start(&self.roomlog, ""),
            ..self
        }
    }
}

pub fn text(value: &Value) -> String {
    value.as_str().expect("a string").into()
}

pub fn is_token(at: &Value) -> bool {
    matches!(text(at).parse(), Ok(Position::Token(_)))
}

pub fn monster(id: &str) -> Value {
    json!({
        "type": "AddCreature", "creature": id, "name": id, "side": "monster",
        "max_hp": 1000, "armour": 10, "cell": { "x": 1, "y": 1 },
    })
}

pub fn hidden_monster(id: &str) -> Value {
    let mut command = monster(id);
    command["hidden"] = json!(true);
    command
}

pub fn step(creature: &str, x: u16) -> Value {
    json!({ "type": "Move", "creature": creature, "to": { "x": x, "y": 1 } })
}

pub fn note(text: &str) -> Value {
    json!({ "type": "SetNote", "title": "plot", "text": text })
}

pub fn say(text: &str) -> Value {
    json!({ "type": "Say", "text": text })
}

/// Sends a queue of one intent, and returns its result.
pub fn intend(socket: &mut Live, at: &Value, after: &[&str], id: &str, command: &Value) -> Value {
    let intents = json!([{ "id": id, "command": command }]);
    socket.send(&json!({ "type": "intents", "at": at, "after": after, "intents": intents }));
    socket.expect("intents")["results"][0].take()
}
