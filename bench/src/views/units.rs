//! The rooms that are measured, and their changes. `bench/colyseus` makes the same ones.

use serde_json::{Value, json};

use super::room::{Change, actor};
use crate::bench::Bench;

/// A prime, so that changes go all over a room.
const STRIDE: u64 = 7919;

#[derive(Clone, Copy)]
pub struct Size {
    /// As it is written in a figure's name, which stays the same when sizes shrink.
    pub name: &'static str,
    pub entities: u64,
    pub viewers: usize,
}

pub const SMALL: Size = Size {
    name: "1,000 entities",
    entities: 1000,
    viewers: 6,
};
pub const LARGE: Size = Size {
    name: "100,000 entities",
    entities: 100_000,
    viewers: 6,
};
pub const CROWDED: Size = Size {
    name: "10,000 entities",
    entities: 10_000,
    viewers: 100,
};
pub const SIZES: [Size; 3] = [SMALL, LARGE, CROWDED];

impl Size {
    /// The name of the work of showing one change.
    pub fn work(self) -> String {
        format!("a change, {}, {} viewers", self.name, self.viewers)
    }

    /// Two viewers are left, so that a secret is kept from someone.
    pub fn shrunk(self, bench: &Bench) -> Self {
        Self {
            entities: bench.size(self.entities),
            viewers: bench.size(self.viewers as u64).max(2) as usize,
            ..self
        }
    }
}

#[derive(Clone, Copy)]
pub struct Game {
    pub cartridge: &'static str,
    /// What its figures go by.
    pub subject: &'static str,
    pub has_secrets: bool,
}

pub const SHARED: Game = Game {
    cartridge: "shared",
    subject: "one view",
    has_secrets: false,
};
pub const OWNED: Game = Game {
    cartridge: "owned",
    subject: "a view each",
    has_secrets: true,
};
pub const SHARED_BY_HAND: Game = Game {
    cartridge: "shared-by-hand",
    subject: "one view, by hand",
    has_secrets: false,
};
pub const OWNED_BY_HAND: Game = Game {
    cartridge: "owned-by-hand",
    subject: "a view each, by hand",
    has_secrets: true,
};
pub const DOCUMENT: Game = Game {
    cartridge: "document",
    subject: "document",
    has_secrets: false,
};
pub const OLD_DOCUMENT: Game = Game {
    subject: "old document",
    ..DOCUMENT
};

/// A room's units, which its viewers own in turn.
#[derive(Clone, Copy)]
pub struct Units {
    pub game: Game,
    pub size: Size,
}

impl Units {
    pub fn new(bench: &Bench, game: Game, size: Size) -> Self {
        let size = size.shrunk(bench);
        Self { game, size }
    }

    pub fn history(self, room: &str) -> String {
        let line = |number| {
            let data = self.set(number, 0, 0);
            let cartridge = self.game.cartridge;
            let line = json!({ "room": room, "cartridge": cartridge, "type": "Set", "data": data });
            format!("{line}\n")
        };
        (0..self.size.entities).map(line).collect()
    }

    /// A unit's owner changes its `x` and its `secret`, each to a number that is nowhere else.
    pub fn change(self, nth: u64) -> Change {
        let number = nth * STRIDE % self.size.entities;
        let x = 1_000_000 + nth;
        let secret = 2_000_000 + nth;
        let mut command = self.set(number, x, secret);
        command["type"] = "Set".into();
        Change {
            sender: self.owner(number),
            command,
            shown: x.to_string(),
            secret: self.game.has_secrets.then(|| secret.to_string()),
        }
    }

    fn set(self, number: u64, x: u64, secret: u64) -> Value {
        let owner = actor(self.owner(number));
        let unit = json!({ "owner": owner, "x": x, "y": 0, "secret": secret });
        json!({ "key": format!("unit-{number}"), "value": unit })
    }

    fn owner(self, number: u64) -> usize {
        number as usize % self.size.viewers
    }
}

/// A command that `decide` lets through and the fold refuses, with the code [`REFUSAL`].
pub fn refused_command() -> Value {
    json!({ "type": "Remove", "key": "nothing" })
}

pub const REFUSAL: &str = "NoSuchEntry";
