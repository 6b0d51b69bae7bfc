//! Commands outlive the rules that they were made for: timers hold them, and clients send them
//! again after a deploy. So they have versions and upcasters, as events do.

use std::collections::{BTreeMap, BTreeSet};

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

/// A command's wire form, taken apart.
pub(super) struct SentCommand {
    pub kind: String,
    pub version: Option<u32>,
    pub fields: String,
}

impl SentCommand {
    pub fn parse(json: &str) -> Result<Self, Refusal> {
        let mut message = wire::Message::parse(json)?;
        let version = message
            .take(VERSION_FIELD)
            .map(|version| version.get().parse());
        let version = version.transpose().map_err(|_| {
            Refusal::invalid(format_args!("`{VERSION_FIELD}` must be a whole number"))
        })?;
        Ok(Self {
            version,
            fields: message.fields(),
            kind: message.kind,
        })
    }

    /// The same command with only these fields; none if it has no others.
    pub fn with_only(&self, names: &BTreeSet<String>) -> Option<Self> {
        let mut fields: BTreeMap<String, &RawValue> = serde_json::from_str(&self.fields).ok()?;
        let sent = fields.len();
        fields.retain(|name, _| names.contains(name));
        if fields.len() == sent {
            return None;
        }
        Some(Self {
            kind: self.kind.clone(),
            version: self.version,
            fields: serde_json::to_string(&fields).ok()?,
        })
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
            let rest = &json.get()[1..];
            RawValue::from_string(format!("{{\"{VERSION_FIELD}\":{version},{rest}"))
                .map_err(Refusal::invalid)
        }
        _ => Ok(json),
    }
}
