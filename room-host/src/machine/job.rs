//! A job is one thing for the room to decide and store. Here are its kinds, and what is checked of
//! each before it is queued.

use std::collections::BTreeSet;

use roomlog_core::{At, Batch, Caller, ENGINE_ACTOR, Entrance, Refusal, check_name};
use serde_json::value::RawValue;
use smol_str::SmolStr;

use super::candidate::command_id;
use super::clocks::Moment;
use super::effect::Effect;
use super::io::Ticket;
use super::lateness::CROSSING;
use super::staleness::Past;
use super::view_work::ViewWork;
use crate::messages::{Intent, IntentResult, Seen};
use crate::premise::Premise;

/// Intents in one queue. All of them are decided before the room does anything else.
const LONGEST_QUEUE: usize = 256;

pub(super) struct Job {
    /// None for the engine's own, which nobody asked for.
    pub ticket: Option<Ticket>,
    pub task: Task,
    /// How often another writer has got in first.
    pub conflicts: u32,
    /// The connection that it came over, if that is known. What it stores makes none of that
    /// connection's later commands stale.
    pub client: Option<Ticket>,
    /// For a command that names the view that it was made on. It stays if the command becomes an
    /// effect.
    pub view: Option<SendersView>,
    /// The earlier states that have been loaded for it.
    pub past: Past,
    /// Whether the rules must let its sender in.
    pub is_visitor: bool,
    /// For a command that comes through the lobby.
    pub entrance: Option<Entrance>,
    /// Whether the rules have answered it with a take-back.
    pub is_take_back: bool,
}

pub(super) enum Task {
    Command {
        caller: Caller,
        id: SmolStr,
        command: Box<RawValue>,
    },
    Effect(Box<Effect>),
    Intents(IntentQueue),
    Confirm {
        caller: Caller,
        id: SmolStr,
    },
    Timer(SmolStr),
    /// Fire a timer whose take-back could not be made.
    TimerWithoutCommand(SmolStr),
    /// Run whichever command is due for someone's coming or going.
    Presence,
    Migrate,
    /// Take a room that these rules do not list out of the lobby.
    Unlist,
}

/// The commands that one client made while offline.
pub(super) struct IntentQueue {
    pub caller: Caller,
    /// Where the client last saw the room.
    pub at: At,
    /// The ids of its earlier commands that have been answered.
    after: Vec<String>,
    intents: Vec<Intent>,
    /// How far it has got, if it has paused.
    pub pause: Option<Box<Pause>>,
}

/// A queue of intents that waits for an effect batch to come due.
pub(super) struct Pause {
    pub due: Moment,
    /// The results of the intents before the batch's.
    pub settled: Vec<IntentResult>,
    pub effect: Effect,
}

#[derive(Clone, Copy)]
pub(super) struct SendersView {
    pub client: Ticket,
    pub at: At,
    /// From here on the command is late, whatever its sender has been shown.
    pub on_time_until: Moment,
}

impl Job {
    pub fn internal(task: Task) -> Self {
        Self {
            ticket: None,
            task,
            conflicts: 0,
            client: None,
            view: None,
            past: Past::new(),
            is_visitor: false,
            entrance: None,
            is_take_back: false,
        }
    }

    /// None for the engine's own.
    pub fn actor(&self) -> Option<&SmolStr> {
        match &self.task {
            Task::Command { caller, .. } | Task::Confirm { caller, .. } => Some(&caller.actor),
            Task::Intents(queue) => Some(&queue.caller.actor),
            Task::Effect(effect) => Some(&effect.actor),
            Task::Timer(_)
            | Task::TimerWithoutCommand(_)
            | Task::Presence
            | Task::Migrate
            | Task::Unlist => None,
        }
    }

    /// What it may take to judge its premises.
    pub fn view_work(&self) -> ViewWork {
        match self.task {
            Task::Intents(_) => ViewWork::Whole,
            _ if self.is_take_back => ViewWork::Whole,
            Task::Effect(_) => ViewWork::Judging,
            _ if self.view.is_some() => ViewWork::Judging,
            _ => ViewWork::None,
        }
    }

    /// The effect batch that it waits for.
    pub fn effect(&self) -> Option<&Effect> {
        match &self.task {
            Task::Effect(effect) => Some(effect),
            Task::Intents(queue) => queue.effect(),
            _ => None,
        }
    }

    pub fn is_migration(&self) -> bool {
        matches!(self.task, Task::Migrate)
    }
}

impl Task {
    pub fn command(caller: Caller, id: SmolStr, command: Box<RawValue>) -> Result<Self, Refusal> {
        check_id(&id)?;
        Ok(Self::Command {
            caller,
            id,
            command,
        })
    }

    pub fn effect(
        actor: SmolStr,
        id: SmolStr,
        premise: Premise,
        batch: Batch,
    ) -> Result<Self, Refusal> {
        check_id(&id)?;
        Ok(Self::Effect(Box::new(Effect {
            submission: batch.digest(&actor).into(),
            actor,
            id,
            premise,
            batch,
            inputs: None,
        })))
    }

    pub fn intents(
        caller: Caller,
        at: At,
        after: Vec<String>,
        intents: Vec<Intent>,
    ) -> Result<Self, Refusal> {
        if intents.len() > LONGEST_QUEUE || after.len() > LONGEST_QUEUE {
            return Err(Refusal::invalid(format_args!(
                "a queue holds at most {LONGEST_QUEUE} intents, and comes `after` at most as many"
            )));
        }
        for id in intents.iter().map(|intent| &intent.id).chain(&after) {
            check_id(id)?;
        }
        let ids: BTreeSet<_> = intents.iter().map(|intent| &intent.id).collect();
        if ids.len() < intents.len() {
            return Err(Refusal::invalid("two intents have the same id"));
        }

        Ok(Self::Intents(IntentQueue {
            caller,
            at,
            after,
            intents,
            pause: None,
        }))
    }

    pub fn confirm(caller: Caller, candidate: &str) -> Result<Self, Refusal> {
        caller.must_be_gm()?;
        let id = command_id(candidate);
        check_name("candidate", &id)?;
        Ok(Self::Confirm { caller, id })
    }
}

impl IntentQueue {
    pub fn contains(&self, id: &str) -> bool {
        self.intents.iter().any(|intent| intent.id == id)
    }

    /// The ids of its intents and of the commands that it comes after, each once.
    pub fn ids(&self) -> Vec<SmolStr> {
        let intents = self.intents.iter().map(|intent| &intent.id);
        let ids: BTreeSet<_> = intents.chain(&self.after).map(SmolStr::new).collect();
        ids.into_iter().collect()
    }

    pub fn settled(&self) -> &[IntentResult] {
        match &self.pause {
            Some(pause) => &pause.settled,
            None => &[],
        }
    }

    pub fn unsettled(&self) -> &[Intent] {
        &self.intents[self.settled().len()..]
    }

    pub fn with_rest_refused(&self, refusal: &Refusal) -> Vec<IntentResult> {
        let rest = self.unsettled().iter().map(|intent| IntentResult {
            id: intent.id.as_str().into(),
            at: None,
            refused: Some(refusal.clone()),
        });
        self.settled().iter().cloned().chain(rest).collect()
    }

    pub fn effect(&self) -> Option<&Effect> {
        Some(&self.pause.as_ref()?.effect)
    }
}

impl SendersView {
    pub fn new(client: Ticket, seen: Seen, now: Moment) -> Self {
        Self {
            client,
            at: seen.at,
            on_time_until: now + CROSSING.saturating_sub(seen.age),
        }
    }
}

fn check_id(id: &str) -> Result<(), Refusal> {
    check_name("command id", id)?;
    if let Some(rest) = id.strip_prefix(ENGINE_ACTOR)
        && rest.starts_with(':')
    {
        return Err(Refusal::invalid(format_args!(
            "command ids that start with {ENGINE_ACTOR}: are the host's"
        )));
    }
    Ok(())
}
