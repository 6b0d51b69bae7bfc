//! How a test writes events and commands.

use roomlog_core::{ENGINE_PREFIX, NewEvent, Refusal, wire};
use roomlog_sdk::{Rules, decode_event};
use serde::Serialize;
use serde_json::value::RawValue;

/// Every type with [`Rules`] is one, with its own events and commands.
pub trait Messages {
    /// An event.
    type Event: Serialize;
    /// A command.
    type Command;

    #[doc(hidden)]
    fn encode_event(event: &Self::Event) -> NewEvent;

    /// One of the engine's gives none.
    #[doc(hidden)]
    fn decode_event(kind: &str, data: &str) -> Result<Option<Self::Event>, Refusal>;

    #[doc(hidden)]
    fn encode_command(command: &Self::Command) -> Box<RawValue>;
}

impl<C: Rules> Messages for C {
    type Event = <C as roomlog_sdk::Fold>::Event;
    type Command = <C as Rules>::Command;

    fn encode_event(event: &Self::Event) -> NewEvent {
        NewEvent::of(event).expect("the event has a stored form")
    }

    fn decode_event(kind: &str, data: &str) -> Result<Option<Self::Event>, Refusal> {
        decode_event::<C>(kind, data)
    }

    fn encode_command(command: &Self::Command) -> Box<RawValue> {
        wire::encode(command).expect("the command has a wire form")
    }
}

/// For a cartridge that no Rust type describes. An event is its type and its payload, and a command
/// is as on the wire.
#[derive(Debug)]
pub enum Untyped {}

impl Messages for Untyped {
    type Event = (String, Box<RawValue>);
    type Command = Box<RawValue>;

    fn encode_event((kind, data): &Self::Event) -> NewEvent {
        NewEvent {
            kind: kind.into(),
            data: data.get().into(),
        }
    }

    fn decode_event(kind: &str, data: &str) -> Result<Option<Self::Event>, Refusal> {
        if kind.starts_with(ENGINE_PREFIX) {
            return Ok(None);
        }
        let data = RawValue::from_string(data.into()).map_err(Refusal::invalid)?;
        Ok(Some((kind.into(), data)))
    }

    fn encode_command(command: &Self::Command) -> Box<RawValue> {
        command.clone()
    }
}
