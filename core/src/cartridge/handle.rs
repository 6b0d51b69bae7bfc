use std::fmt;
use std::sync::Arc;

use schemars::Schema;

use super::command::{Command, SentCommand};
use super::event::NewEvent;
use super::interface::Adapter;
use super::manifest::{Manifest, Schemas, SnapshotFormat};
use crate::code::Code;
use crate::disclosure::Loss;
use crate::engine::EngineEvent;
use crate::journal::{ENGINE_PREFIX, Event, check_name};
use crate::refusal::Refusal;
use crate::text::excerpt;
use crate::wire;

/// A cartridge that has been checked, whatever it is written in. Cheap to clone.
#[derive(Clone)]
pub struct Cartridge(Arc<Checked>);

struct Checked {
    adapter: Box<dyn Adapter>,
    /// A copy, so that looking a type up does not cross the interface.
    manifest: Manifest,
    major: u32,
}

impl Cartridge {
    /// Fails if the manifest has a name or a version that cannot be stored, or if a command has no
    /// form on the wire.
    pub fn new(adapter: impl Adapter) -> Result<Self, Refusal> {
        let manifest = adapter.manifest().clone();
        check_name("cartridge name", &manifest.name)?;
        let faulty = |fault: &str| Self::faulty(&manifest.name, fault);

        let numbers: Vec<_> = manifest.version.split('.').map(str::parse::<u32>).collect();
        let [Ok(major), Ok(_), Ok(_)] = numbers[..] else {
            return Err(faulty("its version must be three numbers, such as 1.0.0"));
        };
        for (kind, _) in manifest.events.iter() {
            check_name("event type", kind)?;
            if kind.starts_with(ENGINE_PREFIX) || kind.contains(['"', '\\']) {
                return Err(faulty(&format!("{kind:?} cannot be an event type")));
            }
        }

        let cartridge = Self(Arc::new(Checked {
            adapter: Box::new(adapter),
            manifest,
            major,
        }));
        cartridge.command_schema()?;
        Ok(cartridge)
    }

    /// The refusal of a cartridge that cannot be registered.
    pub fn faulty(name: &str, fault: impl fmt::Display) -> Refusal {
        Refusal::new(
            Code::InvalidCartridge,
            format_args!("cartridge {name}: {fault}"),
        )
    }

    /// What it says of itself.
    pub fn manifest(&self) -> &Manifest {
        &self.0.manifest
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.0.manifest.name
    }

    /// The version of its rules.
    pub fn version(&self) -> &str {
        &self.0.manifest.version
    }

    /// The first number of that version.
    pub fn major(&self) -> u32 {
        self.0.major
    }

    /// The version and shape of its snapshots.
    pub fn snapshot_format(&self) -> &SnapshotFormat {
        &self.0.manifest.snapshot
    }

    /// Its JSON Schemas.
    pub fn schemas(&self) -> Schemas {
        self.0.adapter.schemas()
    }

    /// The JSON Schema of its commands, as they are written on the wire.
    pub fn command_schema(&self) -> Result<Schema, Refusal> {
        wire::schema(self.schemas().commands)
            .map_err(|fault| Self::faulty(self.name(), format_args!("the command {fault}")))
    }

    pub(crate) fn adapter(&self) -> &dyn Adapter {
        &*self.0.adapter
    }

    /// A new event as it is to be stored. One of an unknown type is refused when it is folded.
    pub(crate) fn with_version<'a>(&self, event: &'a NewEvent) -> Event<'a> {
        Event {
            kind: &event.kind,
            version: self.manifest().events.current(&event.kind).unwrap_or(1),
            data: &event.data,
        }
    }

    /// Whether a stored event of this type and version can be read.
    pub fn reads(&self, kind: &str, version: u32) -> bool {
        EngineEvent::is_known(kind, version) || self.manifest().events.step(kind, version).is_ok()
    }

    /// Whether a stored event might be of the `wanted` type once upcast.
    pub fn may_become(&self, kind: &str, version: u32, wanted: &str) -> bool {
        if EngineEvent::is_known(kind, version) {
            return kind == wanted;
        }
        self.manifest().events.may_become(kind, version, wanted)
    }

    /// Passes the type and payload of each current-version event that a stored one stands for. One
    /// that is current already does not cross the interface.
    pub fn upcast(
        &self,
        event: Event,
        mut each: impl FnMut(&str, &str) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        if EngineEvent::is_known(event.kind, event.version)
            || self
                .manifest()
                .events
                .step(event.kind, event.version)?
                .is_none()
        {
            return each(event.kind, event.data);
        }
        for part in Refusal::catch_panic(|| self.adapter().upcast_event(event))? {
            each(&part.kind, &part.data)?;
        }
        Ok(())
    }

    /// Reads a command from a client. Unless it names its version, it is of the newest that it
    /// fits.
    pub fn read_command(&self, json: &str) -> Result<Command, Refusal> {
        let sent = SentCommand::parse(json)?;
        let newest = self.newest_version(&sent)?;
        if let Some(version) = sent.version {
            return self.read_version(&sent, version);
        }
        self.read_version(&sent, newest).or_else(|misfit| {
            let mut older = (1..newest).rev();
            older
                .find_map(|version| self.read_version(&sent, version).ok())
                .ok_or(misfit)
        })
    }

    /// Reads the command that a timer holds.
    pub fn read_timer_command(&self, json: &str) -> Result<Command, Refusal> {
        let sent = SentCommand::parse(json)?;
        self.read_version(&sent, sent.version.unwrap_or(1))
    }

    fn newest_version(&self, sent: &SentCommand) -> Result<u32, Refusal> {
        let newest = self.manifest().commands.newest(&sent.kind);
        newest.ok_or_else(|| Refusal::invalid(format_args!("unknown type {}", excerpt(&sent.kind))))
    }

    fn read_version(&self, sent: &SentCommand, version: u32) -> Result<Command, Refusal> {
        self.newest_version(sent)?;
        let step = self.manifest().commands.step(&sent.kind, version);
        let is_current = step.map_err(Refusal::invalid)?.is_none();
        Refusal::catch_panic(|| {
            let NewEvent { kind, data: fields } = if is_current {
                NewEvent {
                    kind: sent.kind.as_str().into(),
                    data: sent.fields.clone(),
                }
            } else {
                self.adapter().upcast_command(Event {
                    kind: &sent.kind,
                    version,
                    data: &sent.fields,
                })?
            };
            let normalised = self.adapter().normalise_command(&kind, &fields)?;
            Ok(Command {
                normalised: wire::join(&kind, &normalised)?,
                kind,
                fields,
            })
        })
    }

    /// What to tell a player whose sight is reduced, or with none, restored.
    pub fn describe_loss(&self, loss: Option<Loss>) -> Result<String, Refusal> {
        Refusal::catch_panic(|| Ok(self.adapter().describe_loss(loss)))
    }
}

impl fmt::Debug for Cartridge {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.name(), self.version())
    }
}
