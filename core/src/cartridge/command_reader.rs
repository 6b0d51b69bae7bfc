//! Reading a command: finding which version it is of, and bringing it to the current one.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::value::RawValue;

use super::command::{Command, VERSION_FIELD};
use super::event::NewEvent;
use super::interface::Adapter;
use super::versions::Versions;
use crate::journal::Event;
use crate::refusal::Refusal;
use crate::text::excerpt;
use crate::wire;

pub(super) struct CommandReader<'a> {
    pub adapter: &'a dyn Adapter,
    pub versions: &'a Versions,
    /// The fields that each command has at its current version.
    pub current_fields: &'a BTreeMap<String, BTreeSet<String>>,
}

impl CommandReader<'_> {
    /// A client need not name the version, which is then found by trying them, newest first.
    pub fn read_from_client(&self, json: &str) -> Result<Command, Refusal> {
        let sent = SentCommand::parse(json)?;
        let newest = self.newest_version(&sent)?;
        if let Some(version) = sent.version {
            return self.read_version(&sent, version);
        }
        if let Some(older) = self.read_by_former_fields(&sent, newest) {
            return Ok(older);
        }

        let misfit = match self.read_version(&sent, newest) {
            Ok(command) => return Ok(command),
            Err(misfit) => misfit,
        };
        for version in (1..newest).rev() {
            if let Ok(command) = self.read_version(&sent, version) {
                return Ok(command);
            }
        }
        Err(misfit)
    }

    /// A timer's command names its version, unless that is 1.
    pub fn read_from_timer(&self, json: &str) -> Result<Command, Refusal> {
        let sent = SentCommand::parse(json)?;
        self.newest_version(&sent)?;
        self.read_version(&sent, sent.version.unwrap_or(1))
    }

    /// The command at an older version, if it has a field that only that one reads. The newest may
    /// well fit too, by ignoring the field and taking a default.
    fn read_by_former_fields(&self, sent: &SentCommand, newest: u32) -> Option<Command> {
        if newest == 1 {
            return None;
        }
        let current_part = sent.with_only(self.current_fields.get(&sent.kind)?)?;

        for version in (1..newest).rev() {
            let Ok(whole) = self.read_version(sent, version) else {
                continue;
            };
            let is_same_without = self
                .read_version(&current_part, version)
                .is_ok_and(|part| part.normalised.get() == whole.normalised.get());
            if !is_same_without {
                return Some(whole);
            }
        }
        None
    }

    /// Refuses a type that the cartridge has never had.
    fn newest_version(&self, sent: &SentCommand) -> Result<u32, Refusal> {
        let newest = self.versions.newest(&sent.kind);
        newest.ok_or_else(|| Refusal::invalid(format_args!("unknown type {}", excerpt(&sent.kind))))
    }

    fn read_version(&self, sent: &SentCommand, version: u32) -> Result<Command, Refusal> {
        let step = self.versions.step(&sent.kind, version);
        let is_current = step.map_err(Refusal::invalid)?.is_none();
        Refusal::catch_panic(|| {
            let NewEvent { kind, data: fields } = if is_current {
                NewEvent {
                    kind: sent.kind.as_str().into(),
                    data: sent.fields.clone(),
                }
            } else {
                self.adapter.upcast_command(Event {
                    kind: &sent.kind,
                    version,
                    data: &sent.fields,
                })?
            };
            let normalised = self.adapter.normalise_command(&kind, &fields)?;
            Ok(Command {
                normalised: wire::join(&kind, &normalised)?,
                kind,
                fields,
            })
        })
    }
}

/// A command's wire form, taken apart.
struct SentCommand {
    kind: String,
    version: Option<u32>,
    fields: String,
}

impl SentCommand {
    fn parse(json: &str) -> Result<Self, Refusal> {
        let mut message = wire::Message::parse(json)?;
        let version = message.take(VERSION_FIELD).map(parse_version).transpose()?;
        Ok(Self {
            version,
            fields: message.fields(),
            kind: message.kind,
        })
    }

    /// The same command with only these fields; none if it has no others.
    fn with_only(&self, names: &BTreeSet<String>) -> Option<Self> {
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

fn parse_version(version: &RawValue) -> Result<u32, Refusal> {
    let number = version.get().parse();
    number.map_err(|_| Refusal::invalid(format_args!("`{VERSION_FIELD}` must be a whole number")))
}
