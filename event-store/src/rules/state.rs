use std::any::Any;
use std::fmt;

use serde_json::value::RawValue;
use smol_str::SmolStr;

use super::engine::ENGINE_PREFIX;
use super::{entities, touches, variant};
use crate::{CHECKOUT, Cartridge, Engine, Fold, Record, Refusal};

/// A [`Fold`] behind a pointer, so that the engine is compiled once and not for each cartridge.
pub(super) trait Game: Any + Send + Sync {
    fn fold(&mut self, kind: &str, data: &str) -> Result<(), Refusal>;
    fn duplicate(&self) -> Box<dyn Game>;
    fn to_json(&self) -> serde_json::Result<Box<RawValue>>;
}

impl<C: Fold> Game for C {
    fn fold(&mut self, kind: &str, data: &str) -> Result<(), Refusal> {
        self.apply(variant::decode(kind, data)?)
    }

    fn duplicate(&self) -> Box<dyn Game> {
        Box::new(self.clone())
    }

    fn to_json(&self) -> serde_json::Result<Box<RawValue>> {
        serde_json::value::to_raw_value(self)
    }
}

/// A room after some number of events: the cartridge's state and the engine's.
pub struct RoomState {
    cartridge: Cartridge,
    game: Box<dyn Game>,
    engine: Engine,
    seq: u64,
}

impl RoomState {
    /// The state before any event.
    pub fn new(cartridge: &Cartridge) -> Self {
        Self {
            cartridge: cartridge.clone(),
            game: cartridge.new_game(),
            engine: Engine::default(),
            seq: 0,
        }
    }

    /// The state after `seq` events, put together from a snapshot.
    pub fn resume<C: Fold>(cartridge: &Cartridge, game: C, engine: Engine, seq: u64) -> Self {
        assert_eq!(
            C::NAME,
            cartridge.name(),
            "the state belongs to the cartridge"
        );
        Self {
            cartridge: cartridge.clone(),
            game: Box::new(game),
            engine,
            seq,
        }
    }

    /// The rules that fold it.
    pub fn cartridge(&self) -> &Cartridge {
        &self.cartridge
    }

    /// The number of stored events folded so far.
    pub fn seq(&self) -> u64 {
        self.seq
    }

    /// The cartridge's state.
    ///
    /// # Panics
    ///
    /// If the room's cartridge is not `C`.
    pub fn game<C: Fold>(&self) -> &C {
        let game: &dyn Any = &*self.game;
        game.downcast_ref().unwrap_or_else(|| {
            panic!(
                "the room is played with {}, not {}",
                self.cartridge.name(),
                C::NAME
            )
        })
    }

    /// The engine's state.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// The cartridge's state as JSON.
    pub fn to_json(&self) -> Result<Box<RawValue>, Refusal> {
        Refusal::catch_panic(|| {
            self.game
                .to_json()
                .map_err(|error| format!("the state is not JSON: {error}").into())
        })
    }

    /// The named entities, wherever in the state they are.
    pub fn entities(&self, names: &[SmolStr]) -> crate::EntityValues {
        entities::seek(names, || drop(self.to_json()))
    }

    /// Folds the next stored event. After a refusal the state may be half changed.
    pub fn fold(&mut self, kind: &str, version: u32, data: &str) -> Result<(), Refusal> {
        self.fold_and(kind, version, data, |_| {})
    }

    /// Folds the events among records that follow this state.
    pub fn fold_records(&mut self, records: &[Record]) -> Result<(), Refusal> {
        let mut events = records.iter().filter(|record| record.kind != CHECKOUT);
        events.try_for_each(|event| self.fold(&event.kind, event.version, &event.data))
    }

    pub(crate) fn fold_naming_entities(
        &mut self,
        kind: &str,
        version: u32,
        data: &str,
    ) -> Result<Vec<SmolStr>, Refusal> {
        let mut named = Vec::new();
        self.fold_and(kind, version, data, |touches| {
            named = [&touches.changed[..], &touches.read].concat()
        })?;
        named.sort_unstable();
        named.dedup();
        Ok(named)
    }

    fn fold_and(
        &mut self,
        kind: &str,
        version: u32,
        data: &str,
        inspect: impl FnOnce(&touches::Touches),
    ) -> Result<(), Refusal> {
        let Self {
            cartridge,
            game,
            engine,
            seq,
        } = self;
        *seq += 1;
        if kind.starts_with(ENGINE_PREFIX) {
            return cartridge.upcast(kind, version, data, |kind, data| {
                engine.apply(*seq, variant::decode(kind, data)?)
            });
        }
        let fold = || cartridge.upcast(kind, version, data, |kind, data| game.fold(kind, data));
        touches::record(false, fold, |touches| {
            engine.note_changes(*seq, touches);
            inspect(touches);
        })
    }
}

impl Clone for RoomState {
    fn clone(&self) -> Self {
        Self {
            cartridge: self.cartridge.clone(),
            game: self.game.duplicate(),
            engine: self.engine.clone(),
            seq: self.seq,
        }
    }
}

impl fmt::Debug for RoomState {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} after {} events", self.cartridge.name(), self.seq)
    }
}
