//! The engine's own events, and the state that they fold to: timers, and the lobby's listing.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use smol_str::SmolStr;

use crate::cartridge::NewEvent;
use crate::code::Code;
use crate::journal::{ENGINE_PREFIX, Event};
use crate::refusal::Refusal;
use crate::text::excerpt;
use crate::time::Time;
use crate::variant;

/// The events that the engine writes into any room.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum EngineEvent {
    /// Starts a timer, in place of any other with its name.
    #[serde(rename = "roomlog.TimerSet")]
    TimerSet {
        /// Unique among the room's pending timers.
        name: SmolStr,
        /// When it fires.
        due: Time,
        /// The cartridge's command to run then.
        command: Box<RawValue>,
    },
    /// A timer came due. What its command did follows in the same commit.
    #[serde(rename = "roomlog.TimerFired")]
    TimerFired {
        /// The timer.
        name: SmolStr,
    },
    /// A timer was stopped before it came due.
    #[serde(rename = "roomlog.TimerCancelled")]
    TimerCancelled {
        /// The timer.
        name: SmolStr,
    },
    /// What the lobby shows of the room has changed.
    #[serde(rename = "roomlog.Listed")]
    Listed {
        /// The room's cartridge.
        cartridge: SmolStr,
        /// None once the room is not listed.
        listing: Option<Box<RawValue>>,
    },
    /// The record's actor came in through the lobby.
    #[serde(rename = "roomlog.Entered")]
    Entered {
        /// The room's cartridge.
        cartridge: SmolStr,
    },
}

impl EngineEvent {
    /// Whether a stored type and version is one of these.
    pub(crate) fn is_known(kind: &str, version: u32) -> bool {
        if !kind.starts_with(ENGINE_PREFIX) || version != 1 {
            return false;
        }
        variant::names::<Self>().is_some_and(|names| names.contains(&kind))
    }

    /// The name of the timer that it is about.
    pub(crate) fn timer(&self) -> Option<&str> {
        match self {
            Self::TimerSet { name, .. }
            | Self::TimerFired { name }
            | Self::TimerCancelled { name } => Some(name),
            Self::Listed { .. } | Self::Entered { .. } => None,
        }
    }
}

/// A pending timer.
#[derive(
    Clone,
    Debug,
    PartialEq,
    Eq,
    rkyv::Archive,
    rkyv::Serialize,
    rkyv::Deserialize,
    roomlog_schemas::Shape,
)]
pub struct Timer {
    /// When it fires.
    pub due: Time,
    /// The command to run then, as JSON.
    pub command: String,
    /// The seq of the event that set it.
    pub set_at: u64,
}

/// What the engine folds out of a room's events, beside the cartridge's own state.
#[derive(
    Clone,
    Debug,
    Default,
    PartialEq,
    Eq,
    rkyv::Archive,
    rkyv::Serialize,
    rkyv::Deserialize,
    roomlog_schemas::Shape,
)]
pub struct Engine {
    timers: BTreeMap<SmolStr, Timer>,
    /// The highest major version of the rules that has written to the lineage.
    pub(crate) major: Option<u32>,
    /// What the lobby was last told, as JSON.
    pub(crate) listing: Option<String>,
}

impl Engine {
    /// The pending timers, by name.
    pub fn timers(&self) -> &BTreeMap<SmolStr, Timer> {
        &self.timers
    }

    /// When the earliest timer is due.
    pub fn next_due(&self) -> Option<Time> {
        self.timers.values().map(|timer| timer.due).min()
    }

    /// The events, less those that would cancel a timer which is not pending by then.
    pub(crate) fn without_idle_cancellations(
        &self,
        events: Vec<NewEvent>,
    ) -> Result<Vec<NewEvent>, Refusal> {
        let mut kept = Vec::with_capacity(events.len());
        let mut is_pending = BTreeMap::new();
        for event in events {
            if event.kind.starts_with(ENGINE_PREFIX) {
                match variant::decode(&event.kind, &event.data)? {
                    EngineEvent::TimerSet { name, .. } => {
                        is_pending.insert(name, true);
                    }
                    EngineEvent::TimerCancelled { name } => {
                        let was_stored = self.timers.contains_key(&name);
                        if !is_pending.insert(name, false).unwrap_or(was_stored) {
                            continue;
                        }
                    }
                    _ => {}
                }
            }
            kept.push(event);
        }
        Ok(kept)
    }

    pub(crate) fn apply(&mut self, seq: u64, event: Event) -> Result<(), Refusal> {
        let Event {
            kind,
            version,
            data,
        } = event;
        if !EngineEvent::is_known(kind, version) {
            let message = format!("unknown event type {} at version {version}", excerpt(kind));
            return Err(Refusal::new(Code::UnknownEvent, message));
        }

        match variant::decode(kind, data)? {
            EngineEvent::TimerSet { name, due, command } => {
                let timer = Timer {
                    due,
                    command: command.get().into(),
                    set_at: seq,
                };
                self.timers.insert(name, timer);
            }
            EngineEvent::TimerFired { name } | EngineEvent::TimerCancelled { name } => {
                if self.timers.remove(&name).is_none() {
                    return Err(format!("no timer named {} is pending", excerpt(&name)).into());
                }
            }
            EngineEvent::Listed { listing, .. } => {
                self.listing = listing.map(|listing| listing.get().into());
            }
            EngineEvent::Entered { .. } => {}
        }
        Ok(())
    }
}
