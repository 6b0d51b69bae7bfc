//! Sound data that several targets start from.

use std::io::Cursor;
use std::sync::{Arc, LazyLock};

use roomlog::Snapshot;
use roomlog_cartridges::document::Document;
use roomlog_cartridges::route::Race;
use roomlog_cartridges::tabletop::Tabletop;
use roomlog_core::{Cartridge, Room, RoomKey, RoomState};
use roomlog_event_store::fold_history;

use crate::input::block_on;

/// What `export` wrote of a few rooms.
pub const EXPORT: &str = include_str!("../../../cartridges/tests/formats/0.1.0/export.jsonl");

/// A stock cartridge.
pub struct Stock {
    pub cartridge: Cartridge,
    pub fixtures: &'static [&'static str],
}

pub static STOCK: LazyLock<[Stock; 3]> =
    LazyLock::new(|| [stock::<Document>(), stock::<Tabletop>(), stock::<Race>()]);

fn stock<C: roomlog::Rules + Snapshot>() -> Stock {
    Stock {
        cartridge: roomlog_sdk::cartridge::<C>().unwrap(),
        fixtures: C::FIXTURES,
    }
}

/// The state that each fixture history ends in.
pub static STATES: LazyLock<Vec<RoomState>> = LazyLock::new(|| {
    let mut states = Vec::new();
    for stock in STOCK.iter() {
        for history in stock.fixtures {
            states.push(last_state(&stock.cartridge, history));
        }
    }
    states
});

fn last_state(cartridge: &Cartridge, history: &'static str) -> RoomState {
    let mut last = RoomState::new(cartridge);
    let folding = fold_history(cartridge, Cursor::new(history), |_, _, state| {
        last = state.clone();
        Ok(())
    });
    block_on(folding).unwrap();
    last
}

pub fn room(name: &str, cartridge: &str) -> Arc<Room> {
    Arc::new(Room {
        key: RoomKey { part: 0, id: 1 },
        name: name.into(),
        cartridge: cartridge.into(),
    })
}
