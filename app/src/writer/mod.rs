//! Writing a room from a tool or a test, with no host. This file adds the Rust types to
//! [`untyped`].

mod untyped;

use std::marker::PhantomData;

use roomlog_core::{At, Head, Origin, Receipt, Result};
use roomlog_event_store::Store;
use roomlog_sdk::{Rules, cartridge, game_of};

pub use self::untyped::UntypedWriter;

/// Writes one room directly, with no host: for tools and tests. Loads by replay.
///
/// It treats a room as a host does. One of an earlier major version is migrated first, one of a
/// later major version is refused, and a checkout carries over what the rules keep and restarts the
/// timers that were pending then.
///
/// After an error other than a refusal, the next call reloads the room. A writer that was fenced
/// stays fenced.
#[derive(Debug)]
pub struct Writer<C> {
    untyped: UntypedWriter,
    rules: PhantomData<fn() -> C>,
}

impl<C: Rules> Writer<C> {
    /// Takes the room, creating it if need be, and fences its last writer.
    pub async fn open(store: &Store, room: &str) -> Result<Self> {
        Ok(Self {
            untyped: UntypedWriter::open(store, room, &cartridge::<C>()?).await?,
            rules: PhantomData,
        })
    }

    /// The state after everything that this writer knows to be stored.
    pub fn state(&self) -> &C {
        game_of(self.untyped.state()).expect("the cartridge was made from this type")
    }

    /// The head that goes with [`state`](Self::state).
    pub fn head(&self) -> &Head {
        self.untyped.head()
    }

    /// Stores the events as one commit. A repeat of `command` with the same events returns the
    /// first result.
    pub async fn commit(
        &mut self,
        command: &str,
        origin: &Origin,
        events: &[C::Event],
    ) -> Result<Receipt> {
        self.untyped.commit(command, origin, events).await
    }

    /// Opens a new branch that continues from `to`. A repeat of `command` returns the first result.
    pub async fn checkout(&mut self, command: &str, origin: &Origin, to: At) -> Result<Receipt> {
        self.untyped.checkout(command, origin, to).await
    }
}
