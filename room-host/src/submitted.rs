//! Reading a command as it came off the wire.

use roomlog_core::{Cartridge, Command, Refusal, Submission};
use serde_json::value::RawValue;

/// A command, and what a repeat of it is known by.
pub(crate) struct Submitted {
    pub command: Result<Command, Refusal>,
    /// Even a command that these rules cannot read has one: another release may have stored it.
    pub submission: Submission,
}

impl Submitted {
    pub fn read(cartridge: &Cartridge, actor: &str, sent: &RawValue) -> Self {
        let command = cartridge.read_command(sent.get());
        let submission = match &command {
            Ok(command) => Submission::of_command(cartridge, actor, sent, command),
            Err(_) => Submission::of_unread(actor, sent),
        };
        Self {
            command,
            submission,
        }
    }
}
