//! The context that `Rules::decide` is given: the caller, the time, dice, timers and the like.

use std::rc::Rc;
use std::time::Duration;

use roomlog_core::cartridge::DecisionContext;
use roomlog_core::disclosure::Cell;
use roomlog_core::{Batch, Caller, NewEvent, Refusal, Savepoint, Time, variant};
use serde::Serialize;

use crate::personal::Personal;
use crate::sensitive::{Sensitive, redacting};
use crate::traits::Rules;

/// What a decision may know and ask for, beyond the state.
pub struct Context<'a, C> {
    engine: DecisionContext<'a>,
    state: &'a C,
    emitted: Vec<NewEvent>,
    /// The state after the emitted events; none until there is one.
    emitted_state: Option<Rc<C>>,
}

impl<'a, C: Rules> Context<'a, C> {
    pub(crate) fn new(engine: DecisionContext<'a>, state: &'a C) -> Self {
        Self {
            engine,
            state,
            emitted: Vec::new(),
            emitted_state: None,
        }
    }

    pub(crate) fn finish(mut self, events: Vec<NewEvent>) -> Result<Batch, Refusal> {
        self.emitted.extend(events);
        self.engine.finish(self.emitted)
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

    /// True from an upgrade of roomlog until `upgrade --finish`. The older binary may then still load
    /// the room, and could not after an event that it does not know.
    pub fn may_roll_back(&self) -> bool {
        self.engine.may_roll_back()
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

    /// Shuffles with the room's dice. Put the result in an event.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        self.engine.shuffle(items);
    }

    /// Picks one item with the room's dice; none if there are none.
    pub fn choose<'i, T>(&mut self, items: &'i [T]) -> Option<&'i T> {
        self.engine.choose(items)
    }

    /// Adds an event to this decision, and gives the state after it and those emitted before. The
    /// events that `decide` returns come after all of them. If it refuses, none is stored.
    ///
    /// An event that `apply` refuses is left out, and changes nothing.
    pub fn emit(&mut self, event: C::Event) -> Result<Rc<C>, Refusal> {
        if self.engine.is_take_back() {
            return Err("the state after a take-back is not known yet: return the event".into());
        }
        let stored = NewEvent::of(&event)?;
        let mut state = self.emitted_state.as_deref().unwrap_or(self.state).clone();
        // From its stored form, as every later fold will have it.
        state.apply(variant::decode(&stored.kind, &stored.data)?)?;

        self.emitted.push(stored);
        Ok(self.emitted_state.insert(Rc::new(state)).clone())
    }

    /// The room as it is before this command. Put it in an event, to [take play
    /// back](Self::take_back) to later.
    pub fn savepoint(&self) -> Savepoint {
        self.engine.savepoint()
    }

    /// Takes play back, as a GM's checkout does, and with it all that this decision has done so far.
    /// The events that it returns, and the timers that it sets from here on, are applied to the state
    /// there. They follow what the rules [carry over](Rules::carry_over), in the same commit.
    pub fn take_back(&mut self, to: Savepoint) {
        self.emitted.clear();
        self.engine.take_back(to);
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
