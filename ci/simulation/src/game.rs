//! A cartridge whose state tells any two histories apart, in two builds that fold alike but for one
//! number.

use std::time::Duration;

use roomlog::{Context, Fold, Refusal, Rules, Snapshot, Viewer};
use roomlog_core::Cartridges;

/// Only a GM's view may hold it.
const SECRET: &str = "the butler did it";

#[roomlog::data]
pub enum Command {
    /// One commit of this many events.
    Add { id: String, events: u32 },
    /// Sets a timer that adds one.
    AddLater { id: String, after_ms: u64 },
}

impl Command {
    /// It is sent under this id too.
    pub fn id(&self) -> &str {
        match self {
            Self::Add { id, .. } | Self::AddLater { id, .. } => id,
        }
    }

    /// How many events its own commit adds.
    pub fn events(&self) -> usize {
        match self {
            Self::Add { events, .. } => *events as usize,
            Self::AddLater { .. } => 1,
        }
    }
}

#[roomlog::data]
pub enum Event {
    Added { id: String, roll: u32 },
}

macro_rules! build {
    ($name:ident, $version:literal) => {
        #[roomlog::state]
        #[derive(Default)]
        pub struct $name {
            digest: u64,
        }

        impl Fold for $name {
            const NAME: &str = "ledger";
            type Event = Event;

            fn apply(&mut self, Event::Added { id, roll }: Event) -> Result<(), Refusal> {
                let factor = 1001 + 2 * $version;
                let values = id.bytes().map(u64::from).chain([u64::from(roll)]);
                for value in values {
                    self.digest = self.digest.wrapping_mul(factor).wrapping_add(value);
                }
                Ok(())
            }
        }

        impl Snapshot for $name {
            const SCHEMA_VERSION: u32 = $version;
        }

        impl Rules for $name {
            type Command = Command;
            type View = (Self, Option<&'static str>);

            fn decide(
                &self,
                command: Command,
                context: &mut Context<Self>,
            ) -> Result<Vec<Event>, Refusal> {
                let (id, events) = match command {
                    Command::Add { id, events } => (id, events),
                    Command::AddLater { id, after_ms } => {
                        let add = Command::Add {
                            id: format!("{id} later"),
                            events: 1,
                        };
                        context.set_timer(&id, Duration::from_millis(after_ms), &add)?;
                        (id, 1)
                    }
                };
                let added = (0..events).map(|_| Event::Added {
                    id: id.clone(),
                    roll: context.roll(20),
                });
                Ok(added.collect())
            }

            fn view(&self, viewer: &Viewer) -> Self::View {
                (self.clone(), viewer.is_gm().then_some(SECRET))
            }
        }
    };
}

build!(Old, 1);
build!(New, 2);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Build {
    Old,
    New,
}

impl Build {
    pub const BOTH: [Self; 2] = [Self::Old, Self::New];

    pub fn other(self) -> Self {
        match self {
            Self::Old => Self::New,
            Self::New => Self::Old,
        }
    }

    pub fn cartridges(self) -> Cartridges {
        let cartridge = match self {
            Self::Old => roomlog_sdk::cartridge::<Old>(),
            Self::New => roomlog_sdk::cartridge::<New>(),
        };
        cartridge.expect("the cartridge is sound").into()
    }
}
