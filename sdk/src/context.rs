use std::marker::PhantomData;
use std::time::Duration;

use roomlog_core::cartridge::DecisionContext;
use roomlog_core::disclosure::Cell;
use roomlog_core::{Batch, Caller, NewEvent, Refusal, Time, variant};
use serde::Serialize;

use crate::personal::Personal;
use crate::sensitive::{Sensitive, redacting};
use crate::traits::Rules;

/// What a decision may know and ask for, beyond the state.
pub struct Context<'a, C> {
    engine: DecisionContext<'a>,
    rules: PhantomData<fn() -> C>,
}

impl<'a, C: Rules> Context<'a, C> {
    pub(crate) fn new(engine: DecisionContext<'a>) -> Self {
        Self {
            engine,
            rules: PhantomData,
        }
    }

    pub(crate) fn finish(self, events: Vec<NewEvent>) -> Result<Batch, Refusal> {
        self.engine.finish(events)
    }

    pub(crate) fn needs_reads(&self) -> bool {
        self.engine.needs_reads()
    }

    /// Who sent the command. A timer's is the GM `roomlog`.
    pub fn caller(&self) -> &Caller {
        self.engine.caller()
    }

    /// The server's time.
    pub fn now(&self) -> Time {
        self.engine.now()
    }

    /// Whether the caller may see a cell, by the game's [`sight`](Rules::sight). A GM always may.
    ///
    /// It costs nothing while the sight is unchanged, and what the sight rests on does not become a
    /// premise.
    pub fn sees(&self, cell: Cell) -> bool {
        self.engine.sees(cell)
    }

    /// A fair die, from 1 to `sides`. Put the result in an event: nothing rolls it again.
    pub fn roll(&mut self, sides: u32) -> u32 {
        self.engine.roll(sides)
    }

    /// Keeps a value of `subject` beside the journal, where it can be erased, and gives what stands
    /// for it in an event.
    pub fn personal<T: Serialize>(
        &mut self,
        subject: &str,
        value: Sensitive<T>,
    ) -> Result<Personal<T>, Refusal> {
        let json = serde_json::to_string(&value.0).map_err(Refusal::invalid)?;
        self.engine.personal(subject, &json).map(Personal::of)
    }

    /// Runs `command` once, `after` from now, even if the host crashes meanwhile. Replaces any
    /// timer with this name.
    pub fn set_timer(
        &mut self,
        name: &str,
        after: Duration,
        command: &C::Command,
    ) -> Result<(), Refusal> {
        let command = redacting(|| NewEvent::of(command))?;
        if command.had_sensitive {
            return Err(Refusal::invalid(
                "a timer's command is stored for good, so it cannot hold a `Sensitive` value",
            ));
        }
        // A value such as NaN is written, but cannot be read back.
        let command = command.value;
        variant::decode::<C::Command>(&command.kind, &command.data)?;
        self.engine.set_timer(name, after, &command)
    }

    /// Stops the timer with this name, if there is one.
    pub fn cancel_timer(&mut self, name: &str) {
        self.engine.cancel_timer(name);
    }

    /// Makes this decision an effect batch, applied at the first tick after `delay` (ten seconds at
    /// most).
    ///
    /// If anything that the decision read looks different to its sender by then, or deciding it
    /// again with the same dice gives other events, the whole batch is void. The sender gets the
    /// refusal `script:stale`. So read only what you need.
    pub fn defer(&mut self, delay: Duration) {
        self.engine.defer(delay);
    }
}
