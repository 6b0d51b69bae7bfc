use std::time::Duration;

use rand::RngExt;
use rand::rngs::ChaCha12Rng;
use roomlog_event_store::{
    Engine, EngineEvent, Personal, PersonalText, Refusal, Salt, Sensitive, Time, check_name,
    redacting,
};
use roomlog_snapshotter::Snapshot;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use smol_str::SmolStr;

use crate::disclosure::{Loss, Sight};
use crate::{Viewer, wire};

/// The longest that an effect can be put off. Its sender waits, and it is held only in memory.
const LONGEST_DELAY: Duration = Duration::from_secs(10);

/// Timers that a room may have pending. Each is in its snapshots, and keeps it Active.
const MOST_TIMERS: usize = 1000;

/// The part of a cartridge that hosting needs: what commands lead to, and what each person sees.
///
/// Like the fold, these are pure. Time and dice come from the [`Context`].
pub trait Rules: Snapshot {
    /// An enum of struct and unit variants, in serde's default representation. On the wire the variant's name is the
    /// field `type`, beside the variant's own fields.
    type Command: Serialize + DeserializeOwned + JsonSchema;

    /// What one person sees of the room. Nothing else about it ever reaches a player.
    type View: Serialize + JsonSchema;

    /// The events that a command leads to. They are folded, stored as one commit, and only then shown.
    fn decide(
        &self,
        command: Self::Command,
        context: &mut Context<Self>,
    ) -> Result<Vec<Self::Event>, Refusal>;

    /// What `viewer` sees now.
    fn view(&self, viewer: &Viewer) -> Self::View;

    /// Who sees which cells, for a game with fog of war. [`view`](Self::view) must go by its `viewer`, not by this.
    fn sight(&self) -> Option<Sight> {
        None
    }

    /// What to tell a player, in the game's own words, when the host reduces their sight, or with none, restores it.
    fn describe_loss(loss: Option<Loss>) -> &'static str {
        loss.map_or(
            "Your sight has cleared.",
            |_| "For now, you cannot see as much as usual.",
        )
    }

    /// An instant before which the host refuses every command, as for a start that all must share. Timers still fire.
    fn opens_at(&self) -> Option<Time> {
        None
    }

    /// The events that bring a state written under an earlier major version of the rules up to this one.
    fn migrate(&self, _from_major: u32) -> Vec<Self::Event> {
        Vec::new()
    }
}

/// Someone at the table.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Caller {
    /// Their opaque id.
    pub actor: SmolStr,
    /// What they may do.
    pub role: Role,
}

/// A seat at the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// May view and command.
    Player,
    /// May also create rooms and check out.
    Gm,
}

impl Caller {
    /// A player.
    pub fn player(actor: &str) -> Self {
        Self {
            actor: actor.into(),
            role: Role::Player,
        }
    }

    /// A GM.
    pub fn gm(actor: &str) -> Self {
        Self {
            actor: actor.into(),
            role: Role::Gm,
        }
    }

    /// Whether they are a GM.
    pub fn is_gm(&self) -> bool {
        self.role == Role::Gm
    }

    /// Refuses anyone but a GM.
    pub fn must_be_gm(&self) -> Result<(), Refusal> {
        if self.is_gm() {
            Ok(())
        } else {
            Err(Refusal::new("Forbidden", "only a GM may do that"))
        }
    }
}

/// What a decision may know and ask for, beyond the state.
pub struct Context<'a, C> {
    pub(crate) given: Given<'a>,
    pub(crate) timers: Vec<EngineEvent>,
    pub(crate) texts: Vec<PersonalText>,
    pub(crate) delay: Option<Duration>,
    pub(crate) cartridge: std::marker::PhantomData<fn() -> C>,
}

/// The part of a [`Context`] that the host supplies.
pub(crate) struct Given<'a> {
    pub caller: &'a Caller,
    pub now: Time,
    pub dice: &'a mut ChaCha12Rng,
    pub engine: &'a Engine,
}

impl<C: Rules> Context<'_, C> {
    /// Who sent the command. A timer's is the GM `roomlog`.
    pub fn caller(&self) -> &Caller {
        self.given.caller
    }

    /// The server's time.
    pub fn now(&self) -> Time {
        self.given.now
    }

    /// A fair die, from 1 to `sides`. Put the result in an event: nothing rolls it again.
    pub fn roll(&mut self, sides: u32) -> u32 {
        self.given.dice.random_range(1..=sides.max(1))
    }

    /// Keeps a value of `subject` beside the journal, where it can be erased, and gives what stands for it in an event.
    pub fn personal<T: Serialize>(
        &mut self,
        subject: &str,
        Sensitive(value): Sensitive<T>,
    ) -> Result<Personal<T>, Refusal> {
        let (personal, text) = Personal::seal(subject, &value, Salt(self.given.dice.random()))?;
        self.texts.push(text);
        Ok(personal)
    }

    /// Runs `command` once, `after` from now, even if the host crashes meanwhile. Replaces any timer with this name.
    pub fn set_timer(
        &mut self,
        name: &str,
        after: Duration,
        command: &C::Command,
    ) -> Result<(), Refusal> {
        check_name("timer name", name)?;
        if self.given.engine.timers().len() + self.timers.len() >= MOST_TIMERS
            && !self.has_timer(name)
        {
            return Err(Refusal::new(
                "TooManyTimers",
                format_args!("a room has at most {MOST_TIMERS} pending timers"),
            ));
        }
        let (command, false) = redacting(|| wire::encode(command))? else {
            return Err(Refusal::invalid(
                "a timer's command is stored for good, so it cannot hold a `Sensitive` value",
            ));
        };
        self.timers.push(EngineEvent::TimerSet {
            name: name.into(),
            due: self.now() + after,
            command,
        });
        Ok(())
    }

    /// Stops the timer with this name, if there is one.
    pub fn cancel_timer(&mut self, name: &str) {
        if self.has_timer(name) {
            self.timers
                .push(EngineEvent::TimerCancelled { name: name.into() });
        }
    }

    fn has_timer(&self, wanted: &str) -> bool {
        let latest = self.timers.iter().rev().find_map(|event| match event {
            EngineEvent::TimerSet { name, .. } => (name == wanted).then_some(true),
            EngineEvent::TimerFired { name } | EngineEvent::TimerCancelled { name } => {
                (name == wanted).then_some(false)
            }
        });
        latest.unwrap_or_else(|| self.given.engine.timers().contains_key(wanted))
    }

    /// Makes this decision an effect batch, applied at the first tick after `delay` (ten seconds at most).
    ///
    /// If any entity that the decision read has changed by then, the whole batch is void and the sender gets the
    /// refusal `script:stale`. So read only what you need.
    pub fn defer(&mut self, delay: Duration) {
        self.delay = Some(delay.min(LONGEST_DELAY));
    }
}
