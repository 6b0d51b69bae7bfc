//! Things to store, and what is checked of them before they are queued.

use std::collections::BTreeSet;

use roomlog_core::{At, Batch, Caller, ENGINE_ACTOR, Refusal, Submission, check_name};
use serde_json::value::RawValue;
use smol_str::SmolStr;

use super::candidate::command_id;
use super::clocks::Moment;
use super::io::Ticket;
use super::lateness::CROSSING;
use crate::messages::{Intent, Seen};
use crate::premise::Premise;

/// Intents in one queue. All of them are decided before the room does anything else.
const LONGEST_QUEUE: usize = 256;

pub(super) struct Job {
    /// None for a timer or a migration, which nobody asked for.
    pub ticket: Option<Ticket>,
    pub task: Task,
    /// How often another writer has got in first.
    pub conflicts: u32,
    /// For a command that names the view that it was made on. It stays if the command becomes an
    /// effect.
    pub view: Option<SendersView>,
}

pub(super) enum Task {
    Command {
        caller: Caller,
        id: SmolStr,
        command: Box<RawValue>,
    },
    Effect(Effect),
    Intents(IntentQueue),
    Confirm {
        caller: Caller,
        id: SmolStr,
    },
    Timer(SmolStr),
    Migrate,
}

/// Events that were decided earlier, or outside the room.
pub(super) struct Effect {
    pub actor: SmolStr,
    pub id: SmolStr,
    pub submission: Submission,
    pub premise: Premise,
    pub batch: Batch,
}

/// The commands that one client made while offline.
pub(super) struct IntentQueue {
    pub caller: Caller,
    /// Where the client last saw the room.
    pub at: At,
    pub intents: Vec<Intent>,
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
            view: None,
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
        Ok(Self::Effect(Effect {
            submission: batch.digest(&actor).into(),
            actor,
            id,
            premise,
            batch,
        }))
    }

    pub fn intents(caller: Caller, at: At, intents: Vec<Intent>) -> Result<Self, Refusal> {
        if intents.len() > LONGEST_QUEUE {
            return Err(Refusal::invalid(format_args!(
                "a queue holds at most {LONGEST_QUEUE} intents"
            )));
        }
        for intent in &intents {
            check_id(&intent.id)?;
        }
        let ids: BTreeSet<_> = intents.iter().map(|intent| &intent.id).collect();
        if ids.len() < intents.len() {
            return Err(Refusal::invalid("two intents have the same id"));
        }

        Ok(Self::Intents(IntentQueue {
            caller,
            at,
            intents,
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

    pub fn ids(&self) -> Vec<SmolStr> {
        self.intents
            .iter()
            .map(|intent| SmolStr::new(&intent.id))
            .collect()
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
