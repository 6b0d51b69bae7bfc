//! Deciding a command: what the rules may know and ask for, and what comes of it.

use std::cell::OnceCell;
use std::time::Duration;

use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};

use super::command::timer_command;
use super::event::{Batch, NewEvent};
use super::versions::Versions;
use crate::caller::Caller;
use crate::code::Code;
use crate::disclosure::{Cell, ViewersFog};
use crate::engine::{Engine, EngineEvent};
use crate::fields::Reads;
use crate::journal::{Hash, PersonalText, Salt, check_name};
use crate::refusal::Refusal;
use crate::savepoint::Savepoint;
use crate::time::Time;

/// The longest that an effect can be put off. Its sender waits, and it is held only in memory.
const LONGEST_DELAY: Duration = Duration::from_secs(10);

/// Timers that a room may have pending. Each is in its snapshots.
const MOST_TIMERS: usize = 1000;

/// Where a room's rolls and salts come from. Its seed must be secret.
pub type Dice = rand::rngs::ChaCha12Rng;

/// What a command came to.
#[derive(Debug)]
pub struct Decision {
    /// What to store, or why not.
    pub batch: Result<Batch, Refusal>,
    /// What that rests on. It may be left empty for a refusal, or unless the context
    /// [needs it](DecisionContext::needs_reads).
    pub reads: Reads,
}

/// Who has a command decided, and when.
#[derive(Clone, Copy, Debug)]
pub struct Occasion<'a> {
    /// Its sender.
    pub caller: &'a Caller,
    /// The server's time.
    pub now: Time,
    /// Where the room stood before the command's commit.
    pub savepoint: Savepoint,
    /// Whether it was made earlier, so that the decision must say what it read.
    pub is_late: bool,
    /// Whether hosts of an older roomlog may still load the room.
    pub may_roll_back: bool,
}

/// What a decision may know and ask for, beyond the state.
pub struct DecisionContext<'a> {
    occasion: Occasion<'a>,
    dice: &'a mut Dice,
    engine: &'a Engine,
    commands: &'a Versions,
    timers: Vec<EngineEvent>,
    texts: Vec<PersonalText>,
    delay: Option<Duration>,
    take_back: Option<Savepoint>,
    find_fog: &'a dyn Fn() -> FoundFog,
    fog: OnceCell<FoundFog>,
}

/// The caller's fog; none if they have none.
type FoundFog = Result<Option<ViewersFog>, Refusal>;

impl<'a> DecisionContext<'a> {
    pub(crate) fn new(
        occasion: Occasion<'a>,
        dice: &'a mut Dice,
        engine: &'a Engine,
        commands: &'a Versions,
        find_fog: &'a dyn Fn() -> FoundFog,
    ) -> Self {
        Self {
            occasion,
            dice,
            engine,
            commands,
            timers: Vec::new(),
            texts: Vec::new(),
            delay: None,
            take_back: None,
            find_fog,
            fog: OnceCell::new(),
        }
    }

    /// Whether the decision must say what it read: it was made earlier, or is to be applied later.
    pub fn needs_reads(&self) -> bool {
        self.occasion.is_late || self.delay.is_some()
    }

    /// Whether the caller may see a cell, at full fidelity.
    pub fn sees(&self, cell: Cell) -> bool {
        match self.fog.get_or_init(self.find_fog) {
            Ok(Some(fog)) => fog.visible.contains(cell),
            Ok(None) => true,
            Err(_) => false,
        }
    }

    /// Who sent the command.
    pub fn caller(&self) -> &Caller {
        self.occasion.caller
    }

    /// The server's time.
    pub fn now(&self) -> Time {
        self.occasion.now
    }

    /// Whether hosts of an older roomlog may still load the room.
    pub fn may_roll_back(&self) -> bool {
        self.occasion.may_roll_back
    }

    /// A fair die, from 1 to `sides`.
    pub fn roll(&mut self, sides: u32) -> u32 {
        self.dice.random_range(1..=sides.max(1))
    }

    /// Puts the items in a random order, each order as likely as any other.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        items.shuffle(self.dice);
    }

    /// One of the items, each as likely as any other.
    pub fn choose<'i, T>(&mut self, items: &'i [T]) -> Option<&'i T> {
        items.choose(self.dice)
    }

    /// The room as it is before this command.
    pub fn savepoint(&self) -> Savepoint {
        self.occasion.savepoint
    }

    /// Makes this decision a checkout, with its events after it. What it has done to timers so far
    /// is taken back too.
    pub fn take_back(&mut self, to: Savepoint) {
        self.timers.clear();
        self.take_back = Some(to);
    }

    /// Whether [`take_back`](Self::take_back) has been called.
    pub fn is_take_back(&self) -> bool {
        self.take_back.is_some()
    }

    /// Keeps a JSON value of `subject` beside the journal, and gives the commitment for the event.
    pub fn personal(&mut self, subject: &str, json: &str) -> Result<Hash, Refusal> {
        let text = PersonalText::seal(subject, json, Salt(self.dice.random()))?;
        let commitment = text.commitment;
        self.texts.push(text);
        Ok(commitment)
    }

    /// Runs a command once, `after` from now, in place of any timer with this name.
    pub fn set_timer(
        &mut self,
        name: &str,
        after: Duration,
        command: &NewEvent,
    ) -> Result<(), Refusal> {
        check_name("timer name", name)?;
        let is_set = |event: &&EngineEvent| matches!(event, EngineEvent::TimerSet { .. });
        let pending = self.engine.timers().len() + self.timers.iter().filter(is_set).count();
        if pending >= MOST_TIMERS && !self.has_timer(name) {
            let message = format!("a room has at most {MOST_TIMERS} pending timers");
            return Err(Refusal::new(Code::TooManyTimers, message));
        }
        self.timers.push(EngineEvent::TimerSet {
            name: name.into(),
            due: self.now() + after,
            command: timer_command(self.commands, command)?,
        });
        Ok(())
    }

    /// Stops the timer with this name, if there is one.
    pub fn cancel_timer(&mut self, name: &str) {
        self.timers
            .push(EngineEvent::TimerCancelled { name: name.into() });
    }

    fn has_timer(&self, name: &str) -> bool {
        let is_about_it = |event: &&EngineEvent| event.timer() == Some(name);
        match self.timers.iter().rfind(is_about_it) {
            Some(latest) => matches!(latest, EngineEvent::TimerSet { .. }),
            None => self.engine.timers().contains_key(name),
        }
    }

    /// Makes this decision an effect batch, which is applied only after `delay`.
    pub fn defer(&mut self, delay: Duration) {
        self.delay = Some(delay.min(LONGEST_DELAY));
    }

    /// The batch of these events and all that was asked for.
    pub fn finish(self, mut events: Vec<NewEvent>) -> Result<Batch, Refusal> {
        if let Some(Err(failure)) = self.fog.into_inner() {
            return Err(failure);
        }
        if self.take_back.is_some() && self.delay.is_some() {
            return Err(Refusal::invalid("a take-back cannot be deferred"));
        }

        for timer in &self.timers {
            events.push(NewEvent::of(timer)?);
        }
        // Which timers are pending after a take-back is known only once its target is loaded.
        if self.take_back.is_none() {
            events = self.engine.without_idle_cancellations(events)?;
        }
        Ok(Batch {
            events,
            texts: self.texts,
            delay: self.delay,
            take_back: self.take_back,
        })
    }
}

/// It shows no dice, which are secret.
impl std::fmt::Debug for DecisionContext<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("DecisionContext")
            .field("caller", self.caller())
            .finish_non_exhaustive()
    }
}
