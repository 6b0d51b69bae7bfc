//! The cartridge that the tests play.

use std::time::Duration;

use roomlog_core::Refusal;
use roomlog_sdk::Snapshot;
use roomlog_sdk::{Context, Rules};
use roomlog_sdk::{Entities, Fold};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::task::block_in_place;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub enum Event {
    Set { name: String, hp: i64 },
    Killed { name: String },
    Whispered { text: String },
    Cursed,
    Stalled,
}

/// While a test holds this, the fold of [`Event::Stalled`] waits.
pub static STALL: Mutex<()> = Mutex::const_new(());

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Command {
    Spawn { name: String, hp: i64 },
    Hit { name: String },
    Finish { name: String },
    Summon { name: String },
    Census,
    Poison { name: String, seconds: u64 },
    Echo,
    Whisper { text: String },
    Roll,
    PanicInDecide,
    PanicInFold,
}

pub fn set(name: &str, hp: i64) -> Event {
    Event::Set {
        name: name.into(),
        hp,
    }
}

pub fn spawn(name: &str, hp: i64) -> Command {
    Command::Spawn {
        name: name.into(),
        hp,
    }
}

pub fn hit(name: &str) -> Command {
    Command::Hit { name: name.into() }
}

pub fn finish(name: &str) -> Command {
    Command::Finish { name: name.into() }
}

pub fn poison(name: &str, seconds: u64) -> Command {
    Command::Poison {
        name: name.into(),
        seconds,
    }
}

fn decide<C: Rules<Command = Command>>(
    fighters: &Entities<i64>,
    command: Command,
    context: &mut Context<C>,
) -> Result<Vec<Event>, Refusal> {
    let hp = |name: &str| {
        fighters
            .get(name)
            .copied()
            .ok_or_else(|| Refusal::new("NoTarget", format!("no {name}")))
    };
    if matches!(
        command,
        Command::Finish { .. } | Command::Summon { .. } | Command::Census
    ) {
        context.defer(Duration::ZERO);
    }
    Ok(match command {
        Command::Spawn { name, .. } | Command::Summon { name } if fighters.contains(&name) => {
            return Err(Refusal::new("Exists", "that name is taken"));
        }
        Command::Spawn { name, hp } => vec![set(&name, hp)],
        Command::Summon { name } => vec![set(&name, 1)],
        Command::Hit { name } => vec![set(&name, hp(&name)? - 1)],
        Command::Finish { name } if hp(&name)? <= 10 => {
            vec![
                Event::Killed { name: name.clone() },
                set(&format!("loot of {name}"), 1),
            ]
        }
        Command::Finish { .. } => Vec::new(),
        Command::Census => vec![set("census", fighters.len() as i64)],
        Command::Poison { name, seconds } => context
            .set_timer(&name, Duration::from_secs(seconds), &hit(&name))
            .map(|()| Vec::new())?,
        Command::Echo => context
            .set_timer("echo", Duration::ZERO, &Command::Echo)
            .map(|()| Vec::new())?,
        Command::Whisper { text } => vec![Event::Whispered { text }],
        Command::Roll => vec![set("die", context.roll(1_000_000).into())],
        Command::PanicInDecide => panic!("a faulty decision"),
        Command::PanicInFold => vec![set("half done", 1), Event::Cursed],
    })
}

/// Defines one major version of the cartridge. Migrating multiplies hit points by ten.
macro_rules! arena {
    ($name:ident, $version:literal) => {
        #[derive(
            Clone, Debug, Default, Serialize, rkyv::Archive, rkyv::Serialize, rkyv::Deserialize, roomlog_schemas::Shape,
        )]
        pub struct $name {
            pub fighters: Entities<i64>,
            secrets: Entities<String>,
        }

        impl Fold for $name {
            const NAME: &str = "arena";
            const VERSION: &str = $version;
            type Event = Event;

            fn apply(&mut self, event: Event) -> Result<(), Refusal> {
                match event {
                    Event::Set { name, hp } => _ = self.fighters.insert(&name, hp),
                    Event::Killed { name } => _ = self.fighters.remove(&name).ok_or("already dead")?,
                    Event::Whispered { text } => _ = self.secrets.insert("secret", text),
                    Event::Cursed => panic!("a faulty fold"),
                    Event::Stalled => block_in_place(|| drop(STALL.blocking_lock())),
                }
                Ok(())
            }
        }

        impl Snapshot for $name {
            const SCHEMA_VERSION: u32 = 1;
        }

        impl Rules for $name {
            type Command = Command;
            type View = Value;

            fn decide(&self, command: Command, context: &mut Context<Self>) -> Result<Vec<Event>, Refusal> {
                decide(&self.fighters, command, context)
            }

            fn view(&self, viewer: &roomlog_core::disclosure::Viewer) -> Value {
                assert!(viewer.actor != "medusa" || !self.fighters.contains("mirror"), "a faulty view");
                let secret = self.secrets.get("secret").filter(|_| viewer.is_gm());
                // The scenery makes a patch shorter than the view.
                json!({ "hp": self.fighters, "secret": secret, "scenery": "sand ".repeat(40) })
            }

            fn migrate(&self, _from_major: u32) -> Vec<Event> {
                assert!(!self.fighters.contains("fossil"), "a faulty migration");
                self.fighters.iter().map(|(name, hp)| set(name, hp * 10)).collect()
            }
        }
    };
}

arena!(Arena, "1.0.0");
arena!(NextArena, "2.0.0");
