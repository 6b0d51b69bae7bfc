//! Cartridges in JavaScript, through the binary. The rules and tests in JavaScript are in `js/`.

mod document;
mod faults;
mod hints;
mod hosting;
mod kit;
mod loading;
mod releasing;
mod watching;

use std::path::PathBuf;

use roomlog::serde_json::{Value, json};
use tempfile::TempDir;
use test_support::{Binary, Served, token};

use crate::support::{SECRET, stock};

/// It has a little of everything.
const AUCTION: &str = include_str!("js/auction.js");

const DICE: &str = r#"export default {
  name: "dice", version: "1.0.0", schemaVersion: 1,
  initial: { scores: {} },
  events: {
    Rolled(state, { player, pips }) { state.scores[player] = (state.scores[player] ?? 0) + pips; },
  },
  commands: {
    Roll: (state, command, context) => [{ type: "Rolled", player: context.caller.actor, pips: command.pips ?? context.roll(6) }],
  },
  view: (state, viewer) => ({ mine: state.scores[viewer.actor] ?? 0 }),
};
"#;

/// A game's folder.
struct Project(TempDir);

impl Project {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    fn write(&self, name: &str, text: impl AsRef<[u8]>) -> String {
        let path = PathBuf::from(self.path(name));
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, text).unwrap();
        self.path(name)
    }

    /// The binary with no rules, on a database in this folder.
    fn roomlog(&self) -> Binary {
        self.on(&self.path("roomlog.db"))
    }

    fn on(&self, database: &str) -> Binary {
        stock(database)
            .with("ROOMLOG_SECRET", SECRET)
            .with("ROOMLOG_LOCK", self.path("lock.json"))
    }

    /// The same with only these rules, as `game.js`.
    fn with_rules(&self, rules: &str) -> Binary {
        only(self.roomlog(), &self.write("game.js", rules))
    }
}

fn only(roomlog: Binary, rules: &str) -> Binary {
    roomlog
        .with("ROOMLOG_RULES", rules)
        .with("ROOMLOG_ONLY_RULES", true)
}

/// The text with one passage changed.
#[track_caller]
fn edit(text: &str, old: &str, new: &str) -> String {
    assert_eq!(text.matches(old).count(), 1, "{old}");
    text.replace(old, new)
}

/// A history line of the dice game.
fn rolled(room: &str, player: &str, pips: u32) -> String {
    let data = json!({ "player": player, "pips": pips });
    let line = json!({ "room": room, "cartridge": "dice", "type": "Rolled", "data": data });
    format!("{line}\n")
}

/// A host with the room `r`, and the tokens of its GM and of Ann.
fn serve(roomlog: &Binary, cartridge: &str, arguments: &str) -> (Served, String, String) {
    let host = Served::start(roomlog, arguments);
    let gm = token(roomlog, "gm", "gm", "");
    host.create("r", cartridge, &gm);
    (host, gm, token(roomlog, "ann", "player", ""))
}

fn view(host: &Served, token: &str) -> Value {
    host.get("/v1/rooms/r/view", token).ok()["view"].clone()
}
