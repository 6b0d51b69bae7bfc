//! A command that has been read, and the form in which a timer keeps one.
//!
//! Commands outlive the rules that they were made for: timers hold them, and clients send them
//! again after a deploy. So they have versions and upcasters, as events do.

use serde_json::value::RawValue;
use smol_str::SmolStr;

use super::event::NewEvent;
use super::versions::Versions;
use crate::refusal::Refusal;
use crate::wire;

/// The field that names a command's version. A timer's command has it from version 2 on.
pub(crate) const VERSION_FIELD: &str = "$version";

/// A command that its cartridge has read, at its type's current version.
#[derive(Clone)]
pub struct Command {
    pub(crate) kind: SmolStr,
    /// A JSON object, which may hold personal values.
    pub(crate) fields: String,
    /// The wire form in the cartridge's own spelling, with no personal value.
    pub(crate) normalised: Box<RawValue>,
}

impl PartialEq for Command {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind && self.fields == other.fields
    }
}

impl std::fmt::Debug for Command {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(self.normalised.get())
    }
}

/// The wire form that a timer keeps.
pub(super) fn timer_command(
    versions: &Versions,
    command: &NewEvent,
) -> Result<Box<RawValue>, Refusal> {
    let json = wire::join(&command.kind, &command.data)?;
    match versions.current(&command.kind) {
        Some(version) if version > 1 => {
            let after_brace = &json.get()[1..];
            RawValue::from_string(format!("{{\"{VERSION_FIELD}\":{version},{after_brace}"))
                .map_err(Refusal::invalid)
        }
        _ => Ok(json),
    }
}
