//! Commands, as clients send them and timers keep them.

use std::sync::LazyLock;

use roomlog::{CommandUpcasters, Context, Fold, Refusal, Rules, Snapshot, Viewer};
use roomlog_core::Cartridge;
use serde_json::json;

use crate::Target;
use crate::checks::accepted_by_rules;
use crate::input::{seeds, text};
use crate::samples::STOCK;

pub const TARGETS: &[Target] = &[
    Target {
        name: "command",
        seeds: || seeds(SHOWCASE.lines().chain(STOCK_COMMANDS)),
        run: stock_command,
    },
    Target {
        name: "command_versions",
        seeds: || seeds(VERSIONED_COMMANDS),
        run: |input| command(&DICE, &text(input)),
    },
];

const SHOWCASE: &str = include_str!("../../../cartridges/src/tabletop/showcase.jsonl");

const STOCK_COMMANDS: [&str; 4] = [
    r#"{"type":"Set","key":"a","value":{"z":1.0,"a":[9007199254740993,null]}}"#,
    r#"{"type":"Splice","key":"a","at":4,"delete":3,"insert":"é"}"#,
    r#"{"type":"SetAway","player":"ann","away":true}"#,
    r#"{"type":"Join"}"#,
];

const VERSIONED_COMMANDS: [&str; 4] = [
    r#"{"type":"Roll","dice":[6,20]}"#,
    r#"{"type":"Roll","sides":6}"#,
    r#"{"$version":2,"type":"Roll","dice":[]}"#,
    r#"{"type":"Throw","sides":6}"#,
];

fn stock_command(input: &[u8]) -> bool {
    let json = text(input);
    STOCK.iter().any(|stock| command(&stock.cartridge, &json))
}

fn command(cartridge: &Cartridge, json: &str) -> bool {
    let from_timer = accepted_by_rules(cartridge.read_timer_command(json));
    let from_client = accepted_by_rules(cartridge.read_command(json));
    assert!(from_client.is_some() || from_timer.is_none());
    from_client.is_some()
}

/// No stock cartridge has a command with several versions.
static DICE: LazyLock<Cartridge> = LazyLock::new(|| roomlog_sdk::cartridge::<Dice>().unwrap());

#[roomlog::state]
#[derive(Default)]
struct Dice {
    rolls: u64,
}

#[roomlog::data]
enum Play {
    Roll {
        #[serde(default)]
        dice: Vec<u32>,
    },
}

#[derive(serde::Deserialize)]
struct OneDie {
    sides: u32,
}

impl Fold for Dice {
    const NAME: &str = "dice";
    type Event = Play;

    fn apply(&mut self, _: Play) -> Result<(), Refusal> {
        self.rolls += 1;
        Ok(())
    }
}

impl Snapshot for Dice {
    const SCHEMA_VERSION: u32 = 1;
}

impl Rules for Dice {
    type Command = Play;
    type View = u64;

    fn decide(&self, command: Play, _: &mut Context<Self>) -> Result<Vec<Play>, Refusal> {
        Ok(vec![command])
    }

    fn view(&self, _: &Viewer) -> u64 {
        self.rolls
    }

    fn command_upcasters(upcasters: &mut CommandUpcasters) {
        upcasters.revise("Roll", 1, |old: OneDie| json!({ "dice": [old.sides] }));
        let unchanged = |old: OneDie| json!({ "sides": old.sides });
        upcasters.rename("Throw", 1, ("Roll", 1), unchanged);
    }
}
