//! A game in several major versions. Each migration multiplies the gold by ten.

use roomlog::{Context, Fold, Refusal, Rules, Snapshot, Viewer};
use roomlog_core::Cartridge;

#[roomlog::state]
#[derive(Default)]
pub struct Vault<const MAJOR: u8> {
    pub gold: u64,
}

#[roomlog::data]
pub enum Event {
    Added { gold: u64 },
}

impl<const MAJOR: u8> Fold for Vault<MAJOR> {
    const NAME: &str = "vault";
    const VERSION: &str = if MAJOR == 1 { "1.0.0" } else { "2.0.0" };
    type Event = Event;

    fn apply(&mut self, Event::Added { gold }: Event) -> Result<(), Refusal> {
        self.gold += gold;
        Ok(())
    }
}

/// Both majors share their snapshots, which is the harder case.
impl<const MAJOR: u8> Snapshot for Vault<MAJOR> {
    const SCHEMA_VERSION: u32 = 1;
}

impl<const MAJOR: u8> Rules for Vault<MAJOR> {
    type Command = Event;
    type View = u64;

    fn decide(&self, command: Event, _: &mut Context<Self>) -> Result<Vec<Event>, Refusal> {
        Ok(vec![command])
    }

    fn view(&self, _: &Viewer) -> u64 {
        self.gold
    }

    fn migrate(&self, _from_major: u32) -> Vec<Event> {
        match self.gold {
            0 => Vec::new(),
            gold => vec![Event::Added { gold: 9 * gold }],
        }
    }
}

pub fn vault<const MAJOR: u8>() -> Cartridge {
    roomlog_sdk::cartridge::<Vault<MAJOR>>().unwrap()
}
