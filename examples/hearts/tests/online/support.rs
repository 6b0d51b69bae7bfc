//! Hosts of the game, and guests who call them.

use std::sync::atomic::{AtomicU64, Ordering};

pub use serde_json::{Value, json};
pub use test_support::{Binary, Reply, Served, TestDatabase, on_both_backends, token, wait_until};

pub fn hearts(database: &TestDatabase) -> Binary {
    Binary::new(env!("CARGO_BIN_EXE_hearts"), database.location())
        .with("ROOMLOG_SECRET", "a secret for the tests, and long enough")
}

pub fn serve(database: &TestDatabase, flags: &str) -> Served {
    Served::start(&hearts(database), &format!("--guests {flags}"))
}

pub fn new_id() -> String {
    static IDS: AtomicU64 = AtomicU64::new(0);
    format!("c{}", IDS.fetch_add(1, Ordering::Relaxed))
}

pub fn open(target: u32, private: bool) -> Value {
    let settings = json!({ "target": target, "turn_seconds": 600, "private": private });
    json!({ "command": { "type": "Open", "name": "Ann", "settings": settings } })
}

pub fn sit() -> Value {
    json!({ "command": { "type": "Sit", "name": "Someone" } })
}

pub const ROOMS: &str = "/v1/lobbies/hearts/rooms";
pub const MATCH: &str = "/v1/lobbies/hearts/match";

pub struct Guest {
    pub token: String,
    pub actor: String,
}

impl Guest {
    pub fn of(host: &Served) -> Self {
        let guest = host.send("POST", "/v1/guests", "", &Value::Null).ok();
        Self {
            token: guest["token"].as_str().unwrap().into(),
            actor: guest["actor"].as_str().unwrap().into(),
        }
    }

    pub fn post_as(&self, host: &Served, path: &str, id: &str, body: &Value) -> Reply {
        host.try_send("POST", path, &self.token, id, &body.to_string())
            .unwrap()
    }

    pub fn post(&self, host: &Served, path: &str, body: &Value) -> Reply {
        self.post_as(host, path, &new_id(), body)
    }

    pub fn creates(&self, host: &Served, settings: &Value) -> String {
        self.post(host, ROOMS, settings).ok()["room"]
            .as_str()
            .unwrap()
            .into()
    }

    pub fn joins(&self, host: &Served, room: &str, body: &Value) -> Reply {
        self.post(host, &format!("/v1/rooms/{room}/join"), body)
    }

    pub fn sends(&self, host: &Served, room: &str, command: &Value) -> Reply {
        host.command(room, &self.token, &new_id(), command)
    }

    pub fn get(&self, host: &Served, room: &str, rest: &str) -> Reply {
        host.get(&format!("/v1/rooms/{room}/{rest}"), &self.token)
    }

    /// Waits until the lobby lists just these rooms, and gives their entries.
    pub fn sees_listed(&self, host: &Served, query: &str, expected: &[&str]) -> Vec<Value> {
        let mut rooms = Vec::new();
        wait_until("the lobby listed them", || {
            let page = host.get(&format!("{ROOMS}{query}"), &self.token).ok();
            rooms = page["rooms"].as_array().unwrap().clone();
            rooms.iter().map(|room| &room["room"]).eq(expected.iter())
        });
        rooms
    }
}
