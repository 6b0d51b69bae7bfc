//! Events that have been decided, and are not yet in a commit.

use std::time::Duration;

use serde::Serialize;
use smol_str::SmolStr;

use crate::journal::{PersonalText, RequestDigest};
use crate::refusal::Refusal;
use crate::savepoint::Savepoint;
use crate::variant;

/// An event at its type's current version.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NewEvent {
    /// Its type.
    pub kind: SmolStr,
    /// Its payload, as JSON on one line.
    pub data: String,
}

/// Events that are decided and not yet folded.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    /// The events.
    pub events: Vec<NewEvent>,
    /// The texts behind the commitments in their payloads.
    pub texts: Vec<PersonalText>,
    /// For an effect batch: how long it is put off.
    pub delay: Option<Duration>,
    /// For a take-back: where to. The events follow the checkout.
    pub take_back: Option<Savepoint>,
}

impl NewEvent {
    /// A variant of an enum in serde's default representation.
    pub fn of(event: &impl Serialize) -> Result<Self, Refusal> {
        let (kind, data) = variant::encode(event)?;
        Ok(Self { kind, data })
    }
}

impl Batch {
    /// These events, to be applied at once.
    pub fn of<E: Serialize>(events: impl IntoIterator<Item = E>) -> Result<Self, Refusal> {
        let events = events.into_iter().map(|event| NewEvent::of(&event));
        Ok(events.collect::<Result<Vec<_>, _>>()?.into())
    }

    /// Whether it comes to nothing.
    pub fn is_empty(&self) -> bool {
        self.events.is_empty() && self.take_back.is_none()
    }

    /// Whether it is an effect batch with something to apply.
    pub fn is_put_off(&self) -> bool {
        self.delay.is_some() && !self.is_empty()
    }

    /// What tells a repeat of this batch from another under the same command id.
    pub fn digest(&self, actor: &str) -> RequestDigest {
        let mut content = String::new();
        for event in &self.events {
            content.push_str(&event.kind);
            content.push_str(&event.data);
        }
        RequestDigest::of(actor, &content)
    }
}

impl From<Vec<NewEvent>> for Batch {
    fn from(events: Vec<NewEvent>) -> Self {
        Self {
            events,
            ..Self::default()
        }
    }
}
